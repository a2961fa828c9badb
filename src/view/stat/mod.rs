//! Counts: as a table, as JSON, or in perf's separated columns.

mod budgets;
mod intervals;
mod json;
mod metrics;
mod parts;
mod separated;
mod table;

use std::time::Duration;

pub use budgets::write_verdicts;
pub use intervals::write_interval;
pub use json::{BudgetEntry, write_document, write_line};
pub use separated::write_separated;
pub use table::write_table;

use super::text::listed;
use super::{notes, number};
use crate::backend::{Caveat, Refusal};
use crate::counts::{Count, CountStatus, Part, Reading, Reason};
use crate::measure::stat::Series;
use crate::measure::stat::budget::Check;
use crate::metric::derived::{self, Derived};
use crate::metric::{Figure, Metrics};
use crate::statistics::Summary;

/// What was asked for.
pub struct Request {
    pub command: Vec<String>,
    /// In words, if it is not the command.
    pub subject: Option<String>,
    pub backend: &'static str,
    /// Whether the user chose the events. Default ones that the machine lacks get no row in the table.
    pub events_were_named: bool,
    /// For the first events, whether each matched a pattern such as `sched:*`.
    pub from_pattern: Vec<bool>,
    /// Likewise, the filter of each.
    pub filters: Vec<Option<String>>,
    pub metrics: Metrics,
    /// False with `--metric-only`.
    pub shows_counts: bool,
}

#[derive(Clone, Copy)]
pub struct Measurement<'m> {
    pub request: &'m Request,
    pub series: &'m Series,
    pub checks: &'m [Check],
    /// If it is one of several.
    pub interval: Option<Interval>,
}

#[derive(Clone, Copy)]
pub struct Interval {
    /// Since the start of the run.
    pub end: Duration,
    pub is_first: bool,
    pub is_last: bool,
}

struct Row {
    count: Count,
    /// In the count's unit. Of several runs it is the mean, which need not be a whole number.
    value: Option<f64>,
    /// Only of several runs.
    spread: Option<Summary>,
    metric: Option<Derived>,
    is_from_pattern: bool,
    filter: Option<String>,
    /// Whether a table has it.
    is_shown: bool,
}

impl Row {
    /// For a person to read.
    fn label(&self) -> String {
        let condition = self.filter.as_ref().map(|filter| format!(" if {filter}"));
        format!("{}{}", self.count.label, condition.unwrap_or_default())
    }

    /// A pattern can match hundreds of events that never happen.
    fn is_folded(&self) -> bool {
        self.is_from_pattern && self.value == Some(0.0)
    }
}

impl Measurement<'_> {
    fn is_repeated(&self) -> bool {
        self.series.runs.len() > 1
    }

    fn rows(&self) -> Vec<Row> {
        let (request, counts, wall_time) =
            (self.request, self.series.mean_counts(), self.series.mean_wall_time());
        let row = |(index, count): (usize, &Count)| {
            let spread = self.is_repeated().then(|| self.series.of_event(index)).flatten();
            let is_lacking = count.reading.status() == CountStatus::NotSupported;
            Row {
                count: count.clone(),
                value: if self.is_repeated() { spread.map(|it| it.mean) } else { count.value() },
                spread,
                // What is left running is counted for a moment longer than the wall time.
                metric: derived::for_count(count, &counts, wall_time)
                    .filter(|metric| self.series.left_running() == 0 || metric.name != "cpus-used"),
                is_from_pattern: request.from_pattern.get(index) == Some(&true),
                filter: request.filters.get(index).cloned().flatten(),
                is_shown: request.shows_counts
                    && (request.events_were_named || !is_lacking)
                    && !request.metrics.is_for_topdown(index),
            }
        };
        counts.iter().enumerate().map(row).collect()
    }

    /// The metrics that were asked for.
    fn figures(&self) -> Vec<Figure> {
        let mut figures = self.request.metrics.figures(&self.series.runs);
        figures.retain(|figure| figure.is_shown);
        figures
    }

    /// What `look` makes of each thread, CPU, core or socket.
    fn of_parts<T>(&self, look: impl Fn(&Measurement) -> T) -> Vec<(&Part, T)> {
        let parts = self.series.parts();
        parts
            .map(|(part, series)| (part, look(&Measurement { series: &series, ..*self })))
            .collect()
    }

    fn was_enabled(&self) -> bool {
        let run = &self.series.runs[0];
        !run.caveats.contains(&Caveat::NeverEnabled) && !run.outcome.wall_time.is_zero()
    }

    /// `None` if it has a value.
    fn reason(&self, reading: Reading) -> Option<Reason> {
        match reading {
            Reading::NotSupported(reason) => Some(reason),
            _ if reading.ticks().is_some() => None,
            // The runs ended before the one that was to count it.
            Reading::NOT_COUNTED if self.series.was_cut_short => Some(Reason::NeverEnabled),
            _ if self.was_enabled() => Some(Reason::NoFreeCounter),
            _ => Some(Reason::NeverEnabled),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes_with(notes::of_caveats)
    }

    /// Under the table. Whoever named no event sees these on every run.
    fn short_notes(&self) -> Vec<String> {
        self.notes_with(|caveats| {
            let short = (!self.request.events_were_named).then(|| in_one_note(caveats));
            short.flatten().map_or_else(|| notes::of_caveats(caveats), |note| vec![note])
        })
    }

    fn notes_with(&self, of_caveats: impl Fn(&[Caveat]) -> Vec<String>) -> Vec<String> {
        let Series { runs, status, changed_credentials, .. } = self.series;
        let caveats = &runs[0].caveats;
        let mut all = notes::of_run(*status, *changed_credentials, caveats);
        let of_every_run: Vec<_> = runs.iter().flat_map(|run| &run.caveats).collect();
        let is_new = |&(index, caveat): &(usize, &&Caveat)| !of_every_run[..index].contains(caveat);
        let distinct: Vec<_> = of_every_run
            .iter()
            .enumerate()
            .filter(is_new)
            .map(|(_, &caveat)| caveat.clone())
            .collect();
        all.extend(of_caveats(&distinct));
        if self.was_enabled() {
            all.extend(self.notes_on_sharing());
        }
        all.extend(metrics::notes(&self.figures()));
        all.extend(of_descendants(
            "the command",
            self.series.left_running(),
            self.series.usage_is_partial(),
        ));
        all.extend(self.notes_on_runs());
        all
    }

    fn notes_on_sharing(&self) -> Vec<String> {
        let counts = self.series.mean_counts();
        let labels = |status| -> Vec<&str> {
            let with_status = counts.iter().filter(|count| count.reading.status() == status);
            let mut labels: Vec<_> = Vec::new();
            for Count { label, .. } in with_status {
                labels.extend((!labels.contains(&&**label)).then_some(&**label));
            }
            labels
        };
        let mut all = Vec::new();
        if !labels(CountStatus::Scaled).is_empty() {
            all.push(
                "figures marked ~ are estimates, scaled up because the events were multiplexed; \
                 for exact counts, use --no-multiplex or fewer events"
                    .into(),
            );
        }
        if let (idle @ [_, ..], false) =
            (&*labels(CountStatus::NotCounted), self.series.was_cut_short)
        {
            all.push(format!(
                "{} never got a counter: the run was too short to multiplex all the events, or a \
                 group needs a counter that the NMI watchdog holds (`sysctl \
                 kernel.nmi_watchdog=0`)",
                listed(idle)
            ));
        }
        all
    }

    fn notes_on_runs(&self) -> Vec<String> {
        let &Series { ref runs, planned_runs, passes, was_cut_short, .. } = self.series;
        let wall_time = self.series.of_wall_time();
        let time = |nanoseconds: f64| number::duration(nanoseconds as u64);
        let all = [
            was_cut_short.then(|| match self.series.ended_in_warmup {
                true => {
                    "the runs ended early, during the warm-up: these figures are from the last warm-up run"
                        .into()
                }
                false => notes::of_early_end(runs.len(), planned_runs),
            }),
            (passes > 1).then(|| {
                format!(
                    "the events were divided among {passes} runs of the command to avoid \
                     multiplexing; a ratio may combine counts from two different runs"
                )
            }),
            wall_time.filter(|wall| wall.cold_first).map(|wall| {
                format!(
                    "the first run was cold: it took {}, against a usual {}; --warmup leaves such \
                     runs out",
                    time(wall.max),
                    time(wall.median)
                )
            }),
            wall_time.filter(|wall| wall.outliers > 0).map(|wall| {
                format!(
                    "{} among {} runs, far from the usual {}, but included in the mean; something \
                     else may have been running",
                    number::counted(wall.outliers as u64, "outlier"),
                    wall.count,
                    time(wall.median)
                )
            }),
        ];
        all.into_iter().flatten().collect()
    }
}

/// Says why figures leave out some of what `command` started, if they do.
pub(super) fn of_descendants(command: &str, left_running: u32, is_partial: bool) -> Option<String> {
    let processes = if left_running == 1 { "process" } else { "processes" };
    match left_running {
        0 => is_partial.then(|| {
            format!(
                "the kernel's process accounting may miss descendants of {command} that were \
                 never waited for, as when SIGCHLD is ignored; perf events such as task-clock \
                 cover them"
            )
        }),
        _ => Some(format!(
            "{command} left {left_running} {processes} running, whose work is not all in these \
             figures; make it wait for what it starts"
        )),
    }
}

/// For an ordinary user in a virtual machine, if there is no other caveat.
fn in_one_note(caveats: &[Caveat]) -> Option<String> {
    let (mut missing, mut lacks_pmu, mut paranoid) = (Vec::new(), false, None);
    for caveat in caveats {
        match caveat {
            Caveat::Unavailable {
                event,
                why: why @ (Refusal::NoPmu | Refusal::KernelForbidden(_)),
            } => {
                missing.push(event);
                lacks_pmu |= *why == Refusal::NoPmu;
            }
            Caveat::FromAccounting { why: Refusal::KernelForbidden(_), .. } => {}
            Caveat::UserOnly { paranoid: level } => paranoid = *level,
            _ => return None,
        }
    }
    Some(format!(
        "{} could not be counted, and :u is user mode only (no PMU, and \
         kernel.perf_event_paranoid is {}); `perfmon doctor` has the remedies",
        listed(&missing),
        paranoid.filter(|&level| lacks_pmu && level >= 2)?
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_usual_two_obstacles_share_a_note() {
        let missing = |event: &str, why| Caveat::Unavailable { event: event.into(), why };
        let caveats = [
            missing("cpu-migrations", Refusal::KernelForbidden(2)),
            Caveat::UserOnly { paranoid: Some(2) },
            missing("cycles", Refusal::NoPmu),
            missing("faults", Refusal::TooManyFiles),
        ];
        let note = in_one_note(&caveats[..3]).unwrap();
        assert!(note.starts_with("cpu-migrations and cycles could not be counted"), "{note}");
        for others in [&caveats[..2], &caveats[2..3], &caveats] {
            assert_eq!(in_one_note(others), None);
        }
    }
}
