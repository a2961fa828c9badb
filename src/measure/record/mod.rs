//! Records: the backend's samples go through the unwinder into a file.
//!
//! The calling thread runs the backend and only collects records. A second thread unwinds and writes
//! them, and a third adds the names to each piece that has ended.

mod backlog;
mod introductions;
mod naming;
mod output;
mod piece;
mod pipeline;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::sync::{Arc, mpsc};
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::queue;
use super::workload::Workload;
use crate::backend::{Caveat, Sampled, SamplingPlan};
use crate::binary::Search;
use crate::bytes::ByteOrder;
use crate::child::{Outcome, Repetition, Signals};
use crate::host;
use crate::output_file::{Destination, pieces};
use crate::perf_data::appendix::Appendix;
use crate::perf_data::writer::{Description, Target};
use crate::profile::build::name_cache::{self, NameCache};
use crate::resolve::Resolver;
use crate::sample::{CounterTime, EventDescription, Run};
use crate::scope::Subject;
pub use backlog::MAX_BYTES as MAX_BACKLOG_BYTES;
use naming::Unnamed;
use output::{Delivery, Output};
pub use output::{Files, Switch};
use pipeline::EventTotal;
use pipeline::Pipeline;
pub use pipeline::Progress;

/// With more than this many waiting for their names, unwinding waits too.
const MAX_UNNAMED_PIECES: usize = 8;

pub struct Options<'o> {
    pub workload: Workload,
    pub runs: u32,
    pub store: Option<Store>,
    /// How often to pass on a recording of the time since the last, and to what.
    pub periodic: Option<(Duration, &'o (dyn Fn(File) + Sync))>,
    pub max_bytes: Option<u64>,
    pub compress: bool,
    pub store_symbols: bool,
    pub shows_notes: bool,
    pub search: Search,
}

pub enum Store {
    Files(Files),
    Pipe(File),
}

impl Options<'_> {
    pub fn store_name(&self) -> String {
        match &self.store {
            Some(Store::Files(files)) => files.path.display().to_string(),
            Some(Store::Pipe(_)) => "standard output".into(),
            None => "the recording".into(),
        }
    }
}

pub struct Summary {
    pub events: Vec<EventDescription>,
    /// Of all runs together.
    pub outcome: Outcome,
    pub runs: u32,
    pub planned_runs: u32,
    pub changed_credentials: bool,
    pub caveats: Vec<Caveat>,
    pub progress: Progress,
    /// As in [`Sampled`].
    pub counter_times: Vec<CounterTime>,
    /// As in [`Run`].
    pub cpu_times: Option<(u64, u64)>,
    pub stored_bytes: u64,
}

pub fn record(plan: &dyn SamplingPlan, options: &Options) -> Result<Summary> {
    let name = options.store_name();
    let cannot_write = || format!("cannot write {name}");
    let signals = Signals::catch()?;
    let workload @ Workload { scope, schedule, .. } = &options.workload;
    let launch = workload.prepare(&signals)?;
    let sampler = plan.attach(launch.pid())?;
    let changed_credentials = workload.changes_credentials();
    let events = sampler.events();

    let (destination, outputs) = open(plan, &events, options).with_context(cannot_write)?;
    let is_whole = outputs.iter().all(Output::is_whole);
    let (to_name, unnamed) = mpsc::sync_channel(MAX_UNNAMED_PIECES);
    let pipeline = Pipeline {
        outputs,
        progress: Progress {
            totals: vec![EventTotal::default(); events.len()],
            ..Progress::default()
        },
        title: options.store_symbols.then(|| workload.title()),
        max_bytes: options.max_bytes,
        to_name,
    };
    let mut resolver =
        Resolver::live(&events, sampler.switch_tracking(), options.search.clone(), &scope.subject);
    // A script's frames would mean nothing without their names.
    resolver.processes.reads_scripts = options.store_symbols;
    let (sender, receiver) = queue::new(Some(resolver.processes.inspector()));
    let (hand_over, signals) = (options.periodic.map(|(_, receiver)| receiver), &signals);

    std::thread::scope(move |threads| {
        let (mut pipeline, mut sender) = (pipeline, sender);
        let (commits, is_committed) = mpsc::channel::<()>();
        let namer =
            spawn(threads, "perfmon-name", move || name_pieces(unnamed, is_whole, hand_over))?;
        let worker = spawn(threads, "perfmon-unwind", move || {
            // No piece can be set aside before the first has its name.
            let _ = is_committed.recv();
            (pipeline.run(receiver, &mut resolver, signals), pipeline, resolver)
        })?;
        let commit = move || {
            let _until_done = commits;
            destination.map_or(Ok(()), Destination::commit).with_context(cannot_write)
        };
        let sampled = launch
            .sample(sampler, &mut sender, commit)
            .map(|(sampled, ())| repeat(sampled, plan, options, signals, &mut sender));
        drop(sender);
        let (written, pipeline, mut resolver) = join(worker)?;
        let Runs { total: sampled, count: runs, failure } = sampled?;

        // They can be set against the samples only if those are of the whole command.
        let is_whole_run = scope.is_whole_command()
            && !scope.starts_paused
            && schedule.control.is_none()
            && !pipeline.progress.reached_max_size;
        let usage = sampled.outcome.usage.filter(|_| is_whole_run);
        let cpu_times =
            usage.map(|it| (it.user_time.as_nanos() as u64, it.system_time.as_nanos() as u64));
        let run = Run {
            command: workload.title(),
            wall_time: sampled.outcome.wall_time.as_nanos() as u64,
            cpu_times,
            repeats: runs,
            ending: sampled.outcome.status.ending().filter(|_| scope.subject == Subject::Command),
        };
        let counter_times = sampled.counter_times.clone();
        let left_running = scope.is_whole_command().then_some(sampled.outcome.left_running);
        let of_run = Appendix {
            run,
            counter_times,
            left_running,
            has_shown_notes: options.shows_notes,
            ..Appendix::default()
        };
        let progress =
            written.and_then(move |()| pipeline.finish(&of_run, &mut resolver.processes));
        let (stored_bytes, progress) =
            join(namer)?.and_then(|bytes| Ok((bytes, progress?))).with_context(|| {
                format!(
                    "cannot finish {}, though what it holds so far can be reported",
                    options.store_name()
                )
            })?;
        if let Some(failure) = failure {
            let name = options.store_name();
            return Err(
                failure.context(format!("{name} ends after run {runs} of {}", options.runs))
            );
        }
        Ok(Summary {
            events,
            outcome: sampled.outcome,
            runs,
            planned_runs: options.runs,
            changed_credentials,
            caveats: sampled.caveats,
            progress,
            counter_times: sampled.counter_times,
            cpu_times,
            stored_bytes,
        })
    })
}

fn spawn<'s, T: Send + 's>(
    threads: &'s Scope<'s, '_>,
    name: &str,
    work: impl FnOnce() -> T + Send + 's,
) -> Result<ScopedJoinHandle<'s, T>> {
    Builder::new().name(name.into()).spawn_scoped(threads, work).context("cannot start a thread")
}

fn join<T>(thread: ScopedJoinHandle<T>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a thread of the recorder failed"))
}

fn open(
    plan: &dyn SamplingPlan,
    events: &[EventDescription],
    options: &Options,
) -> Result<(Option<Destination>, Vec<Output>)> {
    let description = Arc::new(Description {
        order: ByteOrder::NATIVE,
        host: host::describe(),
        events: events.to_vec(),
        compress: options.compress,
        tracepoints: plan.tracepoint_formats(),
    });
    let now = host::clocks();
    let (destination, stored) = match &options.store {
        Some(Store::Files(files)) => {
            let (mut destination, file) = Destination::create(&files.path)?;
            if files.switch.is_some() || files.keep.is_some() {
                destination.keep_previous_as_piece()?;
                // A service that keeps crashing may never end a piece.
                files.most_pieces.map_or(Ok(()), |most| pieces::prune(&files.path, most))?;
            }
            (Some(destination), Some(Output::to_files(files, file, &description, now)))
        }
        Some(Store::Pipe(pipe)) => {
            (None, Some(Output::whole(Target::Pipe(pipe.try_clone()?), &description, now)))
        }
        None => (None, None),
    };
    let periodic = options.periodic.map(|(every, _)| Output::handed_over(every, &description, now));
    Ok((destination, stored.into_iter().chain(periodic).collect::<Result<_, _>>()?))
}

/// Returns the size of those that were stored.
fn name_pieces(
    pieces: mpsc::Receiver<(Unnamed, Delivery)>,
    is_only_one: bool,
    hand_over: Option<&(dyn Fn(File) + Sync)>,
) -> Result<u64> {
    let (mut names, mut stored_bytes) = (NameCache::default(), 0);
    for (piece, delivery) in pieces {
        let bytes = piece.finish(|wanted| match is_only_one {
            true => name_cache::look_up(wanted),
            false => names.look_up(wanted),
        })?;
        match delivery {
            Delivery::HandOver(file) => {
                hand_over.into_iter().zip([file]).for_each(|(to, file)| to(file))
            }
            Delivery::InPlace => stored_bytes += bytes,
            Delivery::Publish(Files { path, most_pieces, .. }, name) => {
                stored_bytes += bytes;
                pieces::publish(&path, &name)?;
                most_pieces.map_or(Ok(()), |most| pieces::prune(&path, most))?;
            }
        }
    }
    Ok(stored_bytes)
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
