//! `perfmon stat`

use anyhow::Result;

use super::output::Output;
use crate::backend::{Backend, Programming};
use crate::child::{HeldChild, Signals, Status};
use crate::cli::StatArgs;
use crate::counts::latency::buckets;
use crate::event::EventSpec;
use crate::view::latency::{self, Distribution};
use crate::view::stat::{self, Measurement};
use crate::view::{dry_run, notes};

pub fn run(args: &StatArgs) -> Result<u8> {
    let backend = args.measure.backend.selection().backend()?;
    if let Some(event) = args.latency_event()? {
        return sweep(args, &*backend, event);
    }
    let groups = args.measure.event_groups()?;
    let plan = backend.plan_counting(&groups)?;
    if args.measure.dry_run {
        return Output::stdout()?.write(|out, _| dry_run::write(out, &plan.describe())).map(|()| 0);
    }
    let output = args.output.as_deref().map_or_else(Output::stderr, Output::file)?;

    let signals = Signals::catch()?;
    let held = HeldChild::spawn(&args.measure.command, &signals)?;
    let changed_credentials = held.changes_credentials();
    let counters = plan.attach(held.pid())?;
    let measurement = Measurement {
        counted: counters.run(&mut held.release()?)?,
        command: command_words(args),
        backend: backend.name(),
        events_were_named: !groups.is_empty(),
        changed_credentials,
    };

    output.write(|out, terminal| match &args.field_separator {
        Some(separator) => stat::write_separated(out, &measurement, separator),
        None if args.json => stat::write_document(out, &measurement),
        None => stat::write_table(out, &measurement, terminal),
    })?;
    // Among separated lines on standard error, notes would break their reader.
    if args.field_separator.is_some() && args.output.is_some() {
        Output::stderr()?
            .write(|out, terminal| notes::write(out, &measurement.notes(), terminal))?;
    }
    Ok(measurement.counted.outcome.status.exit_code())
}

/// `--latency`: runs the command until every threshold has been counted, or until it fails.
fn sweep(args: &StatArgs, backend: &dyn Backend, event: EventSpec) -> Result<u8> {
    let sweep = backend.plan_latency(&event, &args.thresholds())?;
    if args.measure.dry_run {
        let steps = sweep.runs.iter().enumerate().flat_map(|(position, run)| {
            let title = format!("run {} of {}", position + 1, sweep.runs.len());
            [Programming { title, fields: Vec::new() }].into_iter().chain(run.plan.describe())
        });
        let steps: Vec<_> = steps.collect();
        return Output::stdout()?.write(|out, _| dry_run::write(out, &steps)).map(|()| 0);
    }
    let output = args.output.as_deref().map_or_else(Output::stderr, Output::file)?;

    let (mut runs, mut caveats, mut status) = (Vec::new(), Vec::new(), Status::Exited(0));
    let signals = Signals::catch()?;
    for run in &sweep.runs {
        let held = HeldChild::spawn(&args.measure.command, &signals)?;
        let counted = run.plan.attach(held.pid())?.run(&mut held.release()?)?;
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
        command: command_words(args),
        backend: backend.name(),
        buckets: buckets(&runs),
        clock_hz: sweep.clock_hz,
        runs: runs.len(),
        planned_runs: sweep.runs.len(),
        status,
        caveats,
    };
    output.write(|out, terminal| match args.json {
        true => latency::write_document(out, &distribution),
        false => latency::write_histogram(out, &distribution, terminal),
    })?;
    Ok(status.exit_code())
}

fn command_words(args: &StatArgs) -> Vec<String> {
    args.measure.command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}
