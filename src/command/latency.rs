//! `perfmon stat --latency`

use anyhow::Result;

use super::output::Output;
use crate::backend::{Backend, Programming};
use crate::child::{Signals, Status};
use crate::cli::StatArgs;
use crate::counts::latency::buckets;
use crate::event::EventSpec;
use crate::measure::Workload;
use crate::scope::Scope;
use crate::view::dry_run;
use crate::view::latency::{self, Distribution};

/// Runs the command until every threshold has been counted, or until it fails.
pub fn run(args: &StatArgs, backend: &dyn Backend, event: EventSpec) -> Result<u8> {
    let sweep = backend.plan_latency(&event, &args.thresholds())?;
    if args.measure.dry_run {
        let mut steps = Vec::new();
        for (number, run) in (1..).zip(&sweep.runs) {
            let title = format!("run {number} of {}", sweep.runs.len());
            steps.push(Programming::Step { title, fields: Vec::new() });
            steps.extend(run.plan.describe(&Scope::default())?);
        }
        return Output::stdout()?.write(|out, _| dry_run::write(out, &steps)).map(|()| 0);
    }
    let output = Output::file_or_stderr(args.output.as_deref())?;

    let (mut runs, mut caveats, mut status) = (Vec::new(), Vec::new(), Status::Exited(0));
    let workload = Workload { command: args.measure.command.clone(), ..Workload::default() };
    let signals = Signals::catch()?;
    for run in &sweep.runs {
        let (counted, _) = workload.prepare(&signals)?.count(Some(&*run.plan), false, None)?;
        let counts = counted.counts.iter().map_while(|count| count.reading.ticks());
        runs.push(run.thresholds.iter().copied().zip(counts).collect());
        caveats.extend(counted.caveats);
        status = counted.outcome.status;
        if status != Status::Exited(0) {
            break;
        }
    }
    let distribution = Distribution {
        event: event.label,
        command: args.measure.command_words(),
        backend: backend.name(),
        buckets: buckets(&runs),
        clock_hz: sweep.clock_hz,
        runs: runs.len(),
        planned_runs: sweep.runs.len(),
        status,
        caveats,
    };
    output.write(|out, terminal| match args.json() {
        true => latency::write_document(out, &distribution),
        false => latency::write_histogram(out, &distribution, terminal),
    })?;
    Ok(status.exit_code())
}
