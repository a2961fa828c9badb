//! The change between two profiles, as a table or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::table::{self, Cell, Kind, column};
use super::terminal::Terminal;
use super::text::printable;
use super::tint::Tint;
use super::{SCHEMA, number, write_json};
use crate::profile::Event;
use crate::profile::difference::{Change, Difference};

const DEFAULT_ROWS: usize = 25;
const DEFAULT_NOISE_ROWS: usize = 3;
/// The least change that a short table shows, as a percentage of the whole before.
const DEFAULT_LIMIT: f64 = 0.2;

/// "+120 ms" and "+12.0%"
pub(super) fn signed(event: &Event, change: Change) -> (String, String) {
    let sign = if change.amount() < 0 { '-' } else { '+' };
    let relative = match change.fraction() {
        None if change.after.period == 0 => "none".into(),
        None => "new".into(),
        Some(_) if change.after.period == 0 => "gone".into(),
        Some(fraction @ 10.0..) => format!("x{:.0}", 1.0 + fraction),
        // Rounding would say that nothing is left.
        Some(..-0.999) => "<-99.9%".into(),
        Some(fraction) => format!("{:+.1}%", 100.0 * fraction),
    };
    (
        format!("{sign}{}", number::amount(event.unit, change.amount().unsigned_abs() as u64)),
        relative,
    )
}

/// "cpu-clock: 1.00 s before, 1.12 s after: +120 ms (+12.0%)"
pub fn totals(difference: &Difference) -> String {
    let event = difference.sides[0].described();
    sentence(&printable(&event.name), event, difference.whole)
}

pub fn summary(difference: &Difference) -> String {
    totals(difference) + doubt(difference.whole)
}

fn doubt(change: Change) -> &'static str {
    if change.exceeds_noise() { "" } else { ", within sampling noise" }
}

fn sentence(subject: &str, event: &Event, whole: Change) -> String {
    let (absolute, relative) = signed(event, whole);
    let [before, after] =
        [whole.before, whole.after].map(|cost| number::amount(event.unit, cost.period));
    format!("{subject}: {before} before, {after} after: {absolute} ({relative})")
}

fn reaching<'d>(
    difference: &'d Difference,
    limit: f64,
) -> impl Iterator<Item = &'d (&'d str, Change)> {
    let least = difference.whole.before.period as f64 * limit / 100.0;
    difference
        .functions
        .iter()
        .filter(move |(_, change)| change.amount().unsigned_abs() as f64 >= least)
}

pub fn write_table(
    out: &mut dyn Write,
    difference: &Difference,
    limit: Option<f64>,
    terminal: Terminal,
) -> io::Result<()> {
    let event = difference.sides[0].described();
    let mut noise_rows = 0;
    let (mut shown, mut left_out) = (Vec::new(), Vec::new());
    for &(function, change) in reaching(difference, limit.unwrap_or(DEFAULT_LIMIT)) {
        noise_rows += usize::from(!change.exceeds_noise());
        let has_room = shown.len() < DEFAULT_ROWS
            && (change.exceeds_noise() || noise_rows <= DEFAULT_NOISE_ROWS);
        match has_room || limit.is_some() {
            true => shown.push((function, change)),
            false => left_out.push(change),
        }
    }
    let rows = shown.into_iter().map(|(function, change)| {
        let (absolute, relative) = signed(event, change);
        let [before, after] = [change.before, change.after].map(|cost| {
            if cost.is_zero() { "-".into() } else { number::amount(event.unit, cost.period) }
        });
        let (doubt, tint) = match change.amount() {
            _ if !change.exceeds_noise() => ("noise", Tint::Faint),
            ..0 => ("", Tint::Good),
            _ => ("", Tint::Bad),
        };
        let verdict = [absolute, relative, doubt.into()].map(|text| Cell::tinted(text, tint));
        [before.into(), after.into()].into_iter().chain(verdict).chain([function.into()]).collect()
    });
    let rows: Vec<Vec<Cell>> = rows.collect();
    writeln!(out, "{}", terminal.paint(Tint::Strong, &summary(difference)))?;
    if let Some(off_cpu) = difference.off_cpu {
        writeln!(out, "{}{}", sentence("off the CPU", event, off_cpu), doubt(off_cpu))?;
    }
    if rows.is_empty() {
        return Ok(());
    }
    let numbers = ["Before", "After", "Change", ""].map(|title| column(title, Kind::Number));
    let columns: Vec<_> = numbers
        .into_iter()
        .chain([column("", Kind::Label), column("Function", Kind::Function)])
        .collect();
    writeln!(out)?;
    table::write(out, &columns, &rows, terminal)?;
    if left_out.is_empty() {
        return Ok(());
    }
    let all_noise = left_out.iter().all(|change| !change.exceeds_noise());
    let rows = number::counted(left_out.len() as u64, "more row");
    writeln!(
        out,
        "{rows}{}; --percent-limit 0 shows all",
        if all_noise { " within noise" } else { "" }
    )
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    events: Vec<EventEntry<'a>>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct EventEntry<'a> {
    name: &'a str,
    unit: &'static str,
    #[serde(flatten)]
    figures: Figures,
    off_cpu: Option<Figures>,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    symbol: &'a str,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Figures {
    before: u64,
    after: u64,
    change: Option<f64>,
    noise: u64,
    verdict: &'static str,
}

impl From<Change> for Figures {
    fn from(change: Change) -> Self {
        let verdict = match change.amount() {
            _ if !change.exceeds_noise() => "no-difference",
            ..0 => "lower",
            _ => "higher",
        };
        Self {
            before: change.before.period,
            after: change.after.period,
            change: change.fraction(),
            noise: change.noise() as u64,
            verdict,
        }
    }
}

pub fn write_document(
    out: &mut dyn Write,
    differences: &[Difference],
    limit: Option<f64>,
    notes: &[String],
) -> io::Result<()> {
    let events = differences.iter().map(|difference| EventEntry {
        name: &difference.sides[0].described().name,
        unit: super::report::json::period_unit(difference.sides[0].described()),
        figures: difference.whole.into(),
        off_cpu: difference.off_cpu.map(Into::into),
        rows: reaching(difference, limit.unwrap_or(0.0))
            .map(|&(symbol, change)| Row { symbol, figures: change.into() })
            .collect(),
    });
    write_json(out, &Document { schema: SCHEMA, events: events.collect(), notes })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Cost;

    #[test]
    fn only_what_is_gone_has_fallen_by_all() {
        let relative = |period| {
            let [before, after] = [100_000, period].map(|period| Cost { samples: 1, period });
            signed(&Event::default(), Change { before, after }).1
        };
        assert_eq!([0, 10, 200].map(relative), ["gone", "<-99.9%", "-99.8%"]);
    }
}
