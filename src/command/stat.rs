//! `perfmon stat`

use anyhow::{Result, bail};

use super::latency;
use super::output::Output;
use crate::backend::{Backend, Counted, Intervals};
use crate::child::Status;
use crate::cli::StatArgs;
use crate::event::{self, EventGroup};
use crate::measure::stat::budget::{Budget, Check};
use crate::measure::stat::{Options, Passes, Series};
use crate::measure::{self, Workload};
use crate::metric::{Metrics, Wanted};
use crate::view::stat::{self, Interval, Measurement, Request};
use crate::view::text::listed;
use crate::view::{dry_run, gate, notes};

pub fn run(args: &StatArgs) -> Result<u8> {
    let backend = args.measure.backend()?;
    if let Some(event) = args.latency_event()? {
        return latency::run(args, &*backend, event);
    }
    let (scope, baseline) = (args.scope()?, args.baseline()?);
    let (typed, wanted) = (args.measure.event_groups()?, args.metrics()?);
    let named = match &baseline {
        Some(baseline) if typed.is_empty() => baseline.events()?,
        _ => backend.expand(typed.clone()),
    };
    let events_were_named = !(named.is_empty() && wanted.is_empty());
    let mut groups = match events_were_named {
        true => named.clone(),
        false => event::parse(backend.default_events())?,
    };
    let metrics = add_events(args, &*backend, &wanted, &mut groups)?;
    let mut passes = match args.no_multiplex {
        true => Passes::exact(&*backend, &groups, !args.measure.dry_run)?,
        false => Passes::single(&*backend, &groups)?,
    };
    if args.measure.dry_run {
        let steps = [passes.describe(&scope)?, metrics.describe()];
        let steps: Vec<_> = steps.into_iter().flatten().collect();
        return Output::stdout()?.write(|out, _| dry_run::write(out, &steps)).map(|()| 0);
    }

    let request = Request {
        command: args.measure.command_words(),
        subject: scope.subject.name(),
        backend: backend.name(),
        events_were_named,
        from_pattern: from_pattern(&typed, &named),
        filters: named.iter().flat_map(|it| &it.members).map(|it| it.filter.clone()).collect(),
        metrics,
        shows_counts: !args.metric_only,
    };
    let options = Options {
        workload: Workload { scope, ..args.measure.workload()? },
        runs: args.repeat,
        warmups: args.warmup,
        audits: events_were_named || !args.budgets.is_empty(),
    };
    let output = Output::file_or_stderr(args.output.as_deref())?;
    let mut printer = Printer { args, request, output, previous: None };
    let mut report = |totals| printer.interval(Series::of_one(totals), None);
    let intervals = args.interval.map(|length| Intervals {
        first_end: options.workload.schedule.start.delay().unwrap_or_default() + length,
        length,
        report: &mut report,
    });
    let series = measure::stat::count(&mut passes, &options, intervals)?;

    let figures = printer.request.metrics.figures(&series.runs);
    let checks = args.budgets.iter().flat_map(|it| it.check(&groups, &figures, &series));
    let mut checks: Vec<_> = checks.collect();
    let filters = &printer.request.filters;
    let compared = baseline.map(|baseline| baseline.check(filters, &series)).transpose();
    let compared = compared.map(|more| checks.extend(more.into_iter().flatten()));
    let (status, left_running) = (series.status, series.left_running());
    printer.finish(series, &checks)?;
    if status != Status::Exited(0) {
        return Ok(status.exit_code());
    }
    compared.and_then(|()| verdict(&checks, left_running))
}

/// Those of `-d`, of the budgets and of the metrics.
fn add_events(
    args: &StatArgs,
    backend: &dyn Backend,
    wanted: &[Wanted],
    groups: &mut Vec<EventGroup>,
) -> Result<Metrics> {
    groups.extend(measure::stat::detail::events(backend, args.detailed, groups)?);
    *groups = args.measure.in_chosen_mode(std::mem::take(groups))?;
    args.budgets.iter().for_each(|budget| budget.require_in(groups));
    let (earlier, limited) =
        (groups.len(), Vec::from_iter(args.budgets.iter().filter_map(Budget::metric)));
    let metrics = Metrics::select(backend, wanted, &limited, groups, !args.measure.dry_run)?;
    let added = args.measure.in_chosen_mode(groups.split_off(earlier))?;
    groups.extend(added);
    Ok(metrics)
}

/// For each of the `named` events, whether it was not typed but matched.
fn from_pattern(typed: &[EventGroup], named: &[EventGroup]) -> Vec<bool> {
    let typed: Vec<_> = typed.iter().flat_map(|group| &group.members).collect();
    let named = named.iter().flat_map(|group| &group.members);
    named.map(|event| !typed.is_empty() && !typed.contains(&event)).collect()
}

fn verdict(checks: &[Check], left_running: u32) -> Result<u8> {
    if checks.iter().any(Check::is_broken) {
        return Ok(super::LIMIT_BROKEN);
    }
    let cause = |check: &Check| match (check.value, check.growth) {
        (None, _) => "could not be measured".into(),
        _ if check.is_estimate => {
            "could only be estimated, because of multiplexing; use --no-multiplex or fewer events"
                .into()
        }
        _ if check.may_be_more && left_running > 0 => {
            "may have grown after the command ended, in the processes that it left running".into()
        }
        _ if check.may_be_more => "may leave out child processes that were never waited for".into(),
        (_, None) => "could only be given an upper bound".into(),
        (_, Some((growth, allowance))) => format!(
            "changed by {}, where {} is allowed; {}",
            gate::interval(growth.interval()),
            gate::allowance(allowance),
            gate::remedy(&growth, allowance, "count")
        ),
    };
    let mut open = checks.iter().filter(|check| check.holds().is_none()).peekable();
    let Some(first) = open.peek().map(|check| cause(check)) else { return Ok(0) };
    let names: Vec<_> = open.filter(|it| cause(it) == first).map(|check| &check.name).collect();
    bail!("cannot tell whether the limit holds, as {} {first}", listed(&names))
}

struct Printer<'a> {
    args: &'a StatArgs,
    request: Request,
    output: Output,
    /// The totals at the end of the last interval.
    previous: Option<Counted>,
}

impl Printer<'_> {
    /// `totals` are those of one run so far. Only the last interval has `checks`.
    fn interval(&mut self, mut totals: Series, checks: Option<&[Check]>) -> Result<()> {
        let end = totals.runs[0].elapsed;
        let interval =
            Interval { end, is_first: self.previous.is_none(), is_last: checks.is_some() };
        let stretch = measure::stat::between(self.previous.as_ref(), &totals.runs[0]);
        self.previous = Some(std::mem::replace(&mut totals.runs[0], stretch));
        let measurement = Measurement {
            request: &self.request,
            series: &totals,
            checks: checks.unwrap_or_default(),
            interval: Some(interval),
        };
        self.output.write_part(|out, _| match self.args.separator() {
            Some(separator) => stat::write_separated(out, &measurement, separator),
            None if self.args.json() => stat::write_line(out, &measurement),
            None => stat::write_interval(out, &measurement, interval),
        })
    }

    fn finish(mut self, series: Series, checks: &[Check]) -> Result<()> {
        let StatArgs { interval, output, .. } = self.args;
        let separator = self.args.separator();
        if interval.is_some() {
            self.interval(series.clone(), Some(checks))?;
        }
        let measurement =
            Measurement { request: &self.request, series: &series, checks, interval: None };
        self.output.write(|out, terminal| match (separator, self.args.json()) {
            (None, false) => {
                stat::write_table(out, &measurement, terminal)?;
                stat::write_verdicts(out, checks, terminal)
            }
            _ if interval.is_some() => Ok(()),
            (Some(separator), _) => stat::write_separated(out, &measurement, separator),
            (None, true) => stat::write_document(out, &measurement),
        })?;
        Output::stderr()?.write(|out, terminal| {
            // Among separated lines on standard error, notes would break their reader.
            if separator.is_some() && output.is_some() {
                notes::write(out, &measurement.notes(), terminal)?;
            }
            let is_unsaid = separator.is_some() || output.is_some();
            stat::write_verdicts(
                out,
                checks.iter().filter(|it| is_unsaid && it.is_broken()),
                terminal,
            )
        })
    }
}
