//! Records a command: the backend's samples go through the unwinder into a file.
//!
//! The calling thread runs the backend and only collects records. A second thread does everything
//! that can be slow.

mod destination;
mod jit_files;
mod pipeline;
mod queue;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::backend::{Caveat, SamplingPlan};
use crate::binary::Search;
use crate::child::{HeldChild, Outcome, Signals};
use crate::recording::EventDescription;
use crate::recording::appendix::Run;
use crate::recording::bytes::ByteOrder;
use crate::recording::tally::Tally;
use crate::recording::writer::Writer;
use destination::Destination;
use pipeline::Pipeline;

pub struct Options {
    pub command: Vec<OsString>,
    pub output: PathBuf,
    pub compress: bool,
    pub store_symbols: bool,
    pub complete_stacks: bool,
    pub search: Search,
}

pub struct Summary {
    pub events: Vec<EventDescription>,
    pub outcome: Outcome,
    pub changed_credentials: bool,
    pub caveats: Vec<Caveat>,
    pub tally: Tally,
    pub file_bytes: u64,
}

pub fn record(plan: &dyn SamplingPlan, options: &Options) -> Result<Summary> {
    let cannot_write = || format!("cannot write {}", options.output.display());
    let signals = Signals::catch()?;
    let held = HeldChild::spawn(&options.command, &signals)?;
    let changed_credentials = held.changes_credentials();
    let sampler = plan.attach(held.pid())?;
    let events = sampler.events();

    let (destination, file) = Destination::create(&options.output).with_context(cannot_write)?;
    let writer =
        Writer::new(file, ByteOrder::NATIVE, crate::host::describe(), &events, options.compress);
    let mut pipeline = Pipeline::new(writer.with_context(cannot_write)?, &events, options);
    let (mut sender, receiver) = queue::new();

    let (sampled, written) = std::thread::scope(|scope| -> Result<_> {
        let worker = std::thread::Builder::new().name("perfmon-unwind".into());
        let worker = worker
            .spawn_scoped(scope, || pipeline.run(receiver))
            .context("cannot start a thread")?;
        let sampled = held.release().and_then(|mut child| {
            let in_place = destination.commit();
            if in_place.is_err() {
                child.request_stop();
            }
            let sampled = sampler.run(&mut child, &mut sender)?;
            in_place.with_context(cannot_write).map(|()| sampled)
        });
        drop(sender);
        Ok((sampled?, worker.join().map_err(|_| anyhow!("the unwinding thread failed"))?))
    })?;

    let run = Run {
        command: options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        wall_time: sampled.outcome.wall_time.as_nanos() as u64,
        cpu_times: sampled
            .outcome
            .usage
            .map(|usage| (usage.user_time.as_nanos() as u64, usage.system_time.as_nanos() as u64)),
    };
    let (tally, file_bytes) = written.and_then(|()| pipeline.finish(run)).with_context(|| {
        format!(
            "cannot finish {}, though what it holds so far can be reported",
            options.output.display()
        )
    })?;
    Ok(Summary {
        events,
        outcome: sampled.outcome,
        changed_credentials,
        caveats: sampled.caveats,
        tally,
        file_bytes,
    })
}
