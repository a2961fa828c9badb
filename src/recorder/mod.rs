//! Records: the backend's samples go through the unwinder into a file.
//!
//! The calling thread runs the backend and only collects records. A second thread does everything
//! that can be slow.

pub mod live;
mod pipeline;
mod queue;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::backend::{Caveat, Sampled, Sampler, SamplingPlan};
use crate::binary::Search;
use crate::child::{HeldChild, Outcome, Repetition, Signals};
use crate::output_file::Destination;
use crate::recording::EventDescription;
use crate::recording::appendix::{Appendix, Run};
use crate::recording::bytes::ByteOrder;
use crate::recording::tally::{CounterTime, Tally};
use crate::recording::writer::Writer;
use crate::resolve::Resolver;
use crate::scope::{Schedule, Scope, Subject, Watch};
pub use pipeline::EventTotal;
use pipeline::Pipeline;

pub struct Options {
    /// Empty if the subject alone says how long to record.
    pub command: Vec<OsString>,
    /// The one that was planned for.
    pub scope: Scope,
    pub schedule: Schedule,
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
    pub tally: Tally,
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
    let first = Prepared::new(plan, options, &signals)?;
    let changed_credentials = options.scope.is_escaped_by(&options.command);
    let events = first.sampler.events();

    let (destination, file) = Destination::create(&options.output).with_context(cannot_write)?;
    let writer =
        Writer::new(file, ByteOrder::NATIVE, crate::host::describe(), &events, options.compress);
    let mut writer = writer.with_context(cannot_write)?;
    writer.describe_tracepoints(plan.tracepoint_formats());
    let mut pipeline = Pipeline::new(writer, events.len());
    let mut resolver =
        Resolver::live(&events, first.sampler.switch_tracking(), options.search.clone());
    let (mut sender, receiver) = queue::new();

    let (Runs { total: sampled, count: runs, failure }, written) =
        std::thread::scope(|scope| -> Result<_> {
            let worker = std::thread::Builder::new().name("perfmon-unwind".into());
            let worker = worker
                .spawn_scoped(scope, || pipeline.run(receiver, &mut resolver))
                .context("cannot start a thread")?;
            let commit = || destination.commit().with_context(cannot_write);
            let sampled = first
                .run(&mut sender, commit)
                .map(|sampled| repeat(sampled, plan, options, &signals, &mut sender));
            drop(sender);
            Ok((sampled?, worker.join().map_err(|_| anyhow!("the unwinding thread failed"))?))
        })?;

    // They can be set against the samples only if those are of the whole command.
    let is_whole = options.scope.is_whole_command()
        && !options.scope.starts_paused
        && options.schedule.control.is_none();
    let cpu_times = sampled
        .outcome
        .usage
        .filter(|_| is_whole)
        .map(|usage| (usage.user_time.as_nanos() as u64, usage.system_time.as_nanos() as u64));
    let run = Run {
        command: title(&options.scope, &options.command),
        wall_time: sampled.outcome.wall_time.as_nanos() as u64,
        cpu_times,
        repeats: runs,
        ending: sampled
            .outcome
            .status
            .ending()
            .filter(|_| options.scope.subject == Subject::Command),
    };
    let (totals, counter_times) = (pipeline.totals.clone(), sampled.counter_times.clone());
    let left_running = options.scope.is_whole_command().then_some(sampled.outcome.left_running);
    let appendix = Appendix { run, counter_times, left_running, ..Appendix::default() };
    let appendix = options.store_symbols.then_some(appendix);
    let (tally, file_bytes) = written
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
        tally,
        totals,
        counter_times: sampled.counter_times,
        cpu_times,
        file_bytes,
    })
}

/// What a profile is of, as the words of a command.
fn title(scope: &Scope, command: &[OsString]) -> Vec<String> {
    match scope.subject.name() {
        Some(subject) => subject.split(' ').map(str::to_owned).collect(),
        None => command.iter().map(|word| word.to_string_lossy().into()).collect(),
    }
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
        let next = Prepared::new(plan, options, signals).and_then(|it| it.run(sender, || Ok(())));
        let Sampled {
            outcome: Outcome { status, wall_time, usage, left_running },
            counter_times,
            ..
        } = match next {
            Ok(sampled) => sampled,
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

/// One run, with its events open and its command not yet started.
struct Prepared<'p> {
    sampler: Box<dyn Sampler + 'p>,
    held: Option<HeldChild<'p>>,
    options: &'p Options,
    signals: &'p Signals,
}

impl<'p> Prepared<'p> {
    fn new(plan: &'p dyn SamplingPlan, options: &'p Options, signals: &'p Signals) -> Result<Self> {
        let held = HeldChild::spawn_if_any(&options.command, signals)?;
        let sampler = plan.attach(held.as_ref().map(HeldChild::pid))?;
        Ok(Self { sampler, held, options, signals })
    }

    /// Should `once_started` fail, the run is brought to an end.
    fn run(
        self,
        sender: &mut queue::Sender,
        once_started: impl FnOnce() -> Result<()>,
    ) -> Result<Sampled> {
        let Options { scope, schedule, .. } = self.options;
        let mut child = self.held.map(HeldChild::release).transpose()?;
        let mut watch = Watch::of(child.as_mut(), self.signals, scope, schedule);
        let started = once_started().inspect_err(|_| watch.request_stop());
        let mut sampled = self.sampler.run(&mut watch, sender)?;
        sampled.caveats.extend(Caveat::of_timing(&mut watch));
        started.map(|()| sampled)
    }
}
