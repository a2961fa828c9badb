//! `perfmon stat`

use anyhow::Result;

use super::output::Output;
use crate::child::{HeldChild, Signals};
use crate::cli::StatArgs;
use crate::view::stat::{self, Measurement};
use crate::view::{dry_run, notes};

pub fn run(args: &StatArgs) -> Result<u8> {
    let backend = args.measure.backend.selection().backend()?;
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
        command: args
            .measure
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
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
