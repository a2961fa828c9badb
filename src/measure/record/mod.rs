//! Records: the backend's samples go through the unwinder into a file.
//!
//! The calling thread runs the backend and only collects records. A second thread does everything
//! that can be slow.

mod pipeline;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::queue;
use super::workload::Workload;
use crate::backend::{Caveat, Sampled, SamplingPlan};
use crate::binary::Search;
use crate::bytes::ByteOrder;
use crate::child::{Outcome, Repetition, Signals};
use crate::output_file::Destination;
use crate::perf_data::appendix::Appendix;
use crate::perf_data::writer::Writer;
use crate::resolve::Resolver;
use crate::sample::{CounterTime, EventDescription, Run, SampleStats};
use crate::scope::Subject;
pub use pipeline::EventTotal;
use pipeline::Pipeline;

pub struct Options {
    pub workload: Workload,
    pub runs: u32,
    pub output: PathBuf,
    pub compress: bool,
    pub store_symbols: bool,
    pub search: Search,
}

pub struct Summary {
    pub events: Vec<EventDescription>,
    /// Of all runs together.
    pub outcome: Outcome,
    pub runs: u32,
    pub planned_runs: u32,
    pub changed_credentials: bool,
    pub caveats: Vec<Caveat>,
    pub stats: SampleStats,
    /// By event.
    pub totals: Vec<EventTotal>,
    /// As in [`Sampled`].
    pub counter_times: Vec<CounterTime>,
    /// As in [`Run`].
    pub cpu_times: Option<(u64, u64)>,
    pub file_bytes: u64,
}

pub fn record(plan: &dyn SamplingPlan, options: &Options) -> Result<Summary> {
    let cannot_write = || format!("cannot write {}", options.output.display());
    let signals = Signals::catch()?;
    let workload @ Workload { scope, schedule, .. } = &options.workload;
    let launch = workload.prepare(&signals)?;
    let sampler = plan.attach(launch.pid())?;
    let changed_credentials = workload.changes_credentials();
    let events = sampler.events();

    let (destination, file) = Destination::create(&options.output).with_context(cannot_write)?;
    let writer =
        Writer::new(file, ByteOrder::NATIVE, crate::host::describe(), &events, options.compress);
    let mut writer = writer.with_context(cannot_write)?;
    writer.describe_tracepoints(plan.tracepoint_formats());
    let mut pipeline = Pipeline::new(writer, events.len());
    let mut resolver =
        Resolver::live(&events, sampler.switch_tracking(), options.search.clone(), &scope.subject);
    // A script's frames would mean nothing without their names.
    resolver.processes.reads_scripts = options.store_symbols;
    let (mut sender, receiver) = queue::new(Some(resolver.processes.inspector()));

    let (Runs { total: sampled, count: runs, failure }, written) =
        std::thread::scope(|threads| -> Result<_> {
            let worker = std::thread::Builder::new().name("perfmon-unwind".into());
            let worker = worker
                .spawn_scoped(threads, || pipeline.run(receiver, &mut resolver))
                .context("cannot start a thread")?;
            let commit = || destination.commit().with_context(cannot_write);
            let sampled = launch
                .sample(sampler, &mut sender, commit)
                .map(|(sampled, ())| repeat(sampled, plan, options, &signals, &mut sender));
            drop(sender);
            Ok((sampled?, worker.join().map_err(|_| anyhow!("the unwinding thread failed"))?))
        })?;

    // They can be set against the samples only if those are of the whole command.
    let is_whole = scope.is_whole_command() && !scope.starts_paused && schedule.control.is_none();
    let cpu_times = sampled
        .outcome
        .usage
        .filter(|_| is_whole)
        .map(|usage| (usage.user_time.as_nanos() as u64, usage.system_time.as_nanos() as u64));
    let run = Run {
        command: workload.title(),
        wall_time: sampled.outcome.wall_time.as_nanos() as u64,
        cpu_times,
        repeats: runs,
        ending: sampled.outcome.status.ending().filter(|_| scope.subject == Subject::Command),
    };
    let (totals, counter_times) = (pipeline.totals.clone(), sampled.counter_times.clone());
    let left_running = scope.is_whole_command().then_some(sampled.outcome.left_running);
    let appendix = Appendix { run, counter_times, left_running, ..Appendix::default() };
    let appendix = options.store_symbols.then_some(appendix);
    let (stats, file_bytes) = written
        .and_then(|()| pipeline.finish(appendix, &mut resolver.processes))
        .with_context(|| {
            format!(
                "cannot finish {}, though what it holds so far can be reported",
                options.output.display()
            )
        })?;
    if let Some(failure) = failure {
        let output = options.output.display();
        return Err(failure.context(format!("{output} ends after run {runs} of {}", options.runs)));
    }
    Ok(Summary {
        events,
        outcome: sampled.outcome,
        runs,
        planned_runs: options.runs,
        changed_credentials,
        caveats: sampled.caveats,
        stats,
        totals,
        counter_times: sampled.counter_times,
        cpu_times,
        file_bytes,
    })
}

struct Runs {
    total: Sampled,
    count: u32,
    /// Of the next run. Those before it are still worth their names.
    failure: Option<anyhow::Error>,
}

/// Runs the command until `total` covers as many runs as were asked for.
fn repeat(
    mut total: Sampled,
    plan: &dyn SamplingPlan,
    options: &Options,
    signals: &Signals,
    sender: &mut queue::Sender,
) -> Runs {
    let (mut repetition, mut count) = (Repetition::new(signals), 1);
    repetition.note(total.outcome.status);
    while count < options.runs && !repetition.is_broken() && !sender.has_failed() {
        let next = options.workload.prepare(signals).and_then(|launch| {
            let sampler = plan.attach(launch.pid())?;
            launch.sample(sampler, sender, || Ok(()))
        });
        let Sampled {
            outcome: Outcome { status, wall_time, usage, left_running },
            counter_times,
            ..
        } = match next {
            Ok((sampled, ())) => sampled,
            Err(failure) => return Runs { total, count, failure: Some(failure) },
        };
        total.outcome.wall_time += wall_time;
        total.outcome.left_running += left_running;
        total.outcome.usage = total.outcome.usage.zip(usage).map(|(sum, more)| sum.and(more));
        for (sum, more) in total.counter_times.iter_mut().zip(counter_times) {
            *sum = sum.and(more);
        }
        repetition.note(status);
        count += 1;
    }
    total.outcome.status = repetition.status(count < options.runs);
    Runs { total, count, failure: None }
}
