//! Commands measured against the first: as tables, as JSON or as Markdown.

mod json;
mod markdown;
mod progress;
mod row;
mod verdicts;

use std::io::{self, Write};

pub use json::write_document;
pub use markdown::write_markdown;
pub use progress::Progress;

use super::table::{self, Cell, Kind, column};
use super::terminal::Terminal;
use super::text::{listed, printable};
use super::tint::Tint;
use super::{notes, number, stat};
use crate::counts::WALL_TIME;
use crate::measure::compare::{Comparison, Contender, Metric, PEAK_RSS, Quality};
use crate::statistics::{Change, Verdict};

/// Fewer disturbed runs than this share are found in every long comparison.
const NOTEWORTHY_OUTLIERS: f64 = 0.05;
/// A smaller change reads better as the table's percentage.
const NOTEWORTHY_FACTOR: f64 = 1.1;

const PEAK_MEANING: &str = "The peak-rss is that of a command's largest process.";

impl Comparison {
    /// Each command with its number, from 1, and its metrics.
    fn results(&self) -> impl Iterator<Item = (usize, &Contender, Vec<Metric<'_>>)> {
        (1..).zip(&self.contenders).map(|(number, contender)| {
            let base = (number > 1).then(|| &self.contenders[0].measurements);
            (number, contender, contender.measurements.metrics(base))
        })
    }

    /// A sentence for each command whose wall time is clearly not that of the first.
    fn conclusions(&self) -> impl Iterator<Item = String> {
        self.results().filter_map(|(number, _, metrics)| {
            let change = metrics.iter().find(|metric| metric.name == WALL_TIME)?.change?;
            Some(format!("Command {number} {} command 1.", as_a_factor(change)?))
        })
    }

    fn method(&self) -> String {
        let warmup = match self.warmup {
            0 => String::new(),
            runs => format!(", after {} to warm up", number::grouped(runs)),
        };
        let runs = number::counted(self.rounds, "run");
        format!("{runs} of each command, in random order{warmup}.")
    }

    fn notes(&self) -> Vec<String> {
        let mut all = Vec::new();
        if self.interruption.is_some() {
            all.push(
                "the comparison was interrupted; these are the rounds that it finished".into(),
            );
        }
        let (mut bounded, mut qualities) = (Vec::new(), Vec::new());
        for (number, contender, metrics) in self.results() {
            all.extend(self.notes_on(number, contender, &metrics));
            if metrics.iter().any(|metric| metric.quality == Quality::UpperBound) {
                bounded.push(number.to_string());
            }
            let events = metrics.iter().filter(|metric| metric.name != PEAK_RSS);
            qualities.extend(events.map(|metric| metric.quality));
        }
        all.extend(notes::of_caveats(&self.caveats));
        if !bounded.is_empty() {
            all.push(format!(
                "the peak-rss of command{} {} is only an upper bound (<=): the kernel includes the \
                 process that launched it, which may have been the larger",
                if bounded.len() == 1 { "" } else { "s" },
                listed(&bounded)
            ));
        }
        if qualities.contains(&Quality::Scaled) {
            all.push(
                "figures marked ~ are estimates, scaled up because the events were multiplexed; \
                 ask for fewer events to get exact counts"
                    .into(),
            );
        }
        if qualities.contains(&Quality::NotCounted) {
            all.push(
                "an event shown as not counted got no counter in at least one run; ask for fewer events".into(),
            );
        }
        all
    }

    fn notes_on(&self, number: usize, contender: &Contender, metrics: &[Metric]) -> Vec<String> {
        let of_all =
            |runs| format!("{} of {}", number::grouped(runs), number::grouped(self.rounds));
        let wall_time = metrics.iter().find(|it| it.name == WALL_TIME).and_then(|it| it.summary);
        let outliers = wall_time.map_or(0, |summary| summary.outliers as u64);
        let notes = [
            (contender.failures > 0)
                .then(|| format!("command {number} failed in {} runs", of_all(contender.failures))),
            stat::of_descendants(
                &format!("command {number}"),
                contender.left_running,
                contender.is_partial,
            ),
            contender.changed_credentials.then(|| {
                format!(
                    "command {number} is set-uid or set-gid, so the kernel stopped counting its \
                     events when it started; run perfmon as the user that it becomes"
                )
            }),
            wall_time.is_some_and(|summary| summary.cold_first).then(|| {
                format!("the first run of command {number} was by far the slowest; raise --warmup")
            }),
            (outliers as f64 >= NOTEWORTHY_OUTLIERS * self.rounds as f64).then(|| {
                format!(
                    "{} runs of command {number} were far from its usual time, which widens the \
                     intervals; a quieter machine would narrow them",
                    of_all(outliers)
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

fn as_a_factor(change: Change) -> Option<String> {
    let ratio = 1.0 + change.fraction?;
    let (verb, factor, adjective) = match change.verdict {
        Verdict::Lower => ("is", ratio.recip(), "fast"),
        Verdict::Higher => ("takes", ratio, "long"),
        Verdict::NoDifference => return None,
    };
    (factor >= NOTEWORTHY_FACTOR).then(|| format!("{verb} {factor:.1} times as {adjective} as"))
}

fn table_row(metric: &Metric) -> Vec<Cell> {
    let tint = match metric.regression().map(|change| change.verdict) {
        Some(Verdict::Lower) => Tint::Good,
        Some(Verdict::Higher) => Tint::Bad,
        Some(Verdict::NoDifference) | None => Tint::Faint,
    };
    let cell = |(text, title)| match title {
        row::CHANGE | row::VERDICT => Cell::tinted(text, tint),
        _ => Cell::from(text),
    };
    row::cells(metric).into_iter().zip(row::TITLES).map(cell).collect()
}

/// One table for each command, so that no command has to be shortened to fit beside its figures.
pub fn write_table(
    out: &mut dyn Write,
    comparison: &Comparison,
    terminal: Terminal,
) -> io::Result<()> {
    let columns = row::TITLES.map(|title| match title {
        row::METRIC => column(title, Kind::Name),
        row::VERDICT => column(title, Kind::Label),
        _ => column(title, Kind::Number),
    });
    for (number, contender, metrics) in comparison.results() {
        let role = if number == 1 { " (baseline)" } else { "" };
        writeln!(out, "Command {number}{role}: {}\n", printable(&contender.command))?;
        let rows: Vec<_> = metrics.iter().map(table_row).collect();
        table::write(out, &columns, &rows, terminal)?;
        writeln!(out)?;
    }
    comparison.conclusions().try_for_each(|sentence| writeln!(out, "{sentence}"))?;
    writeln!(out, "{}\n{PEAK_MEANING}", comparison.method())?;
    notes::write(out, &comparison.notes(), terminal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_and_sure_change_is_put_as_a_factor() {
        let words = |fraction, verdict| {
            as_a_factor(Change { fraction: Some(fraction), interval: None, verdict })
        };
        assert_eq!(words(-0.98, Verdict::Lower).unwrap(), "is 50.0 times as fast as");
        assert_eq!(words(0.5, Verdict::Higher).unwrap(), "takes 1.5 times as long as");
        assert_eq!(words(0.03, Verdict::Higher), None);
        assert_eq!(words(2.0, Verdict::NoDifference), None);
    }
}
