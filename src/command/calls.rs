//! `perfmon calls`

use anyhow::{Result, bail};
use nix::unistd::geteuid;

use super::output::{self, Output};
use crate::backend::Selection;
use crate::backend::probing::Moment;
use crate::child::Status;
use crate::cli::CallsArgs;
use crate::measure::calls::{self, Calls};
use crate::measure::stat::budget::Check;
use crate::probe::{InlinedEverywhere, Planner};
use crate::usage::bad_usage;
use crate::view::calls::{Measurement, notes, write_document, write_tables};
use crate::view::stat;
use crate::view::text::listed;

pub fn run(args: &CallsArgs) -> Result<u8> {
    let workload = args.workload();
    if workload.changes_credentials() && !geteuid().is_root() {
        bail!(
            "the command is set-uid or set-gid, and would run without that privilege; run perfmon as root"
        );
    }
    let backend = Selection::default().backend()?;
    let mut planner = Planner::new(args.selectors(), args.debug_data.search(None)?);
    let output = Output::file_or_stderr(args.output.as_deref())?;
    let plan = backend.plan_probes(&backend.expand(args.event_groups()?))?;
    let calls = calls::measure(&*plan, &workload, &mut planner, args.slowest.into(), &mut review)?;

    let mut checks = Vec::new();
    for budget in &args.budgets {
        let is_its = |&index: &usize| planner.selectors[index].text == budget.selector.text;
        let functions = calls.functions.iter().filter(|it| it.selectors.iter().any(is_its));
        checks.extend(functions.map(|function| budget.check(function, &calls.setup.metrics)));
    }
    if calls.functions.iter().any(|function| !function.is_unmeasured()) {
        let command = workload.command.iter().map(|word| word.to_string_lossy().into()).collect();
        let measurement = Measurement {
            calls: &calls,
            command,
            subject: workload.scope.subject.name(),
            checks: &checks,
        };
        output.write(|out, terminal| match args.json() {
            true => write_document(out, &measurement),
            false => write_tables(out, &measurement, terminal)
                .and_then(|()| stat::write_verdicts(out, &checks, terminal)),
        })?;
        let broken = checks.iter().filter(|it| args.output.is_some() && it.is_broken());
        Output::stderr()?.write(|out, terminal| stat::write_verdicts(out, broken, terminal))?;
    }
    refuse_unmeasured(&planner, &calls)?;
    match calls.outcome.status {
        Status::Exited(0) => verdict(&checks),
        status => Ok(status.exit_code()),
    }
}

fn review(planner: &Planner, moment: Moment) -> Result<()> {
    match (moment, planner.unmatched().first()) {
        (Moment::Start, Some(&missing)) if !planner.may_see_more() => {
            bad_usage!(
                "{}",
                notes::not_found(planner, missing, &planner.remarks().inlined_everywhere)
            )
        }
        (Moment::Start, _) => return refuse_obstacles(planner),
        (Moment::SoonAfter, Some(&missing)) => {
            let note =
                format!("so far {}", notes::not_found(planner, missing, &InlinedEverywhere::new()));
            // A note that cannot be written is no reason to kill the command.
            let _ = output::note(note);
        }
        (Moment::SoonAfter, None) => {}
    }
    Ok(())
}

/// A pattern may do without some of its functions.
fn refuse_obstacles(planner: &Planner) -> Result<()> {
    for index in 0..planner.selectors.len() {
        let mut functions = planner.functions.iter().filter(|it| it.selectors.contains(&index));
        if let Some(first) = functions.next()
            && let Some(obstacle) =
                first.obstacle.filter(|_| functions.all(|it| it.obstacle.is_some()))
        {
            bail!("cannot probe {}: {}", first.name, notes::of_obstacle(obstacle));
        }
    }
    Ok(())
}

fn refuse_unmeasured(planner: &Planner, calls: &Calls) -> Result<()> {
    for index in 0..planner.selectors.len() {
        let mut functions =
            calls.functions.iter().filter(|it| it.selectors.contains(&index)).peekable();
        let Some(&first) = functions.peek() else {
            let doubt = if calls.missed_library { notes::MISSED_LIBRARY } else { "" };
            bad_usage!("{}{doubt}", notes::not_found(planner, index, &calls.inlined_everywhere));
        };
        if functions.all(|function| function.is_unmeasured()) {
            bail!("cannot probe {}: {}", first.name, notes::shortfall(first).unwrap_or_default());
        }
    }
    Ok(())
}

fn verdict(checks: &[Check]) -> Result<u8> {
    if checks.iter().any(Check::is_broken) {
        return Ok(super::LIMIT_BROKEN);
    }
    let open = Vec::from_iter(checks.iter().filter(|check| check.holds().is_none()));
    let Some(first) = open.first() else { return Ok(0) };
    let names =
        open.iter().filter(|it| it.value.is_some() == first.value.is_some()).map(|it| &it.name);
    let cause = match first.value {
        Some(_) => {
            "could be on either side of it, given the probe overhead and the calls that were missed or did not return"
        }
        None => "was not measured in any call",
    };
    bail!("cannot tell whether the limit holds, as {} {cause}", listed(&Vec::from_iter(names)))
}
