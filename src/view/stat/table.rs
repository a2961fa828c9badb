//! Counts for people to read.

use std::io::{self, Write};

use super::{Measurement, Row, metrics, parts};
use crate::counts::{Count, CountStatus, NANOSECONDS, Timestamp};
use crate::metric::derived::{Derived, Form};
use crate::statistics::Summary;
use crate::view::table::{self, Cell, Kind, column};
use crate::view::terminal::Terminal;
use crate::view::text::{printable, shell_words};
use crate::view::{names, notes, number};

const NANOSECONDS_PER_MS: f64 = 1e6;
const BYTES_PER_MIB: f64 = (1 << 20) as f64;
/// Above this, the fraction of a mean says nothing.
const LARGEST_WITH_FRACTION: f64 = 1000.0;

/// The unit in which a count is shown, and how many of its own make one.
pub fn shown_unit(count: &Count) -> (&str, f64) {
    if count.unit == NANOSECONDS { ("ms", NANOSECONDS_PER_MS) } else { (&count.unit, 1.0) }
}

impl Row {
    /// The value and its unit.
    pub fn amount(&self) -> (String, &str) {
        let (status, (unit, divisor)) = (self.count.reading.status(), shown_unit(&self.count));
        let is_whole = |value: f64| value.fract() == 0.0 || value >= LARGEST_WITH_FRACTION;
        let text = match self.value.zip(self.count.reading.ticks()) {
            None if status == CountStatus::NotCounted => return ("not counted".into(), ""),
            None => return ("not supported".into(), ""),
            Some((value, ticks))
                if divisor == 1.0 && self.count.scale == 1.0 && is_whole(value) =>
            {
                number::grouped(ticks)
            }
            Some((value, _)) => number::grouped_with_hundredths(value / divisor),
        };
        (if self.count.is_scaled() { format!("~{text}") } else { text }, unit)
    }
}

pub fn write_table(
    out: &mut dyn Write,
    measurement: &Measurement,
    terminal: Terminal,
) -> io::Result<()> {
    let Measurement { request, series, .. } = measurement;
    let subject = request.subject.clone().unwrap_or_else(|| shell_words(&request.command));
    let title = match series.runs.len() {
        1 => format!("Counts for {}", printable(&subject)),
        runs => format!("Means of {runs} runs of {}", printable(&subject)),
    };
    writeln!(out, "\n{}\n", names::shorten(&title, terminal.width, terminal.ellipsis()))?;
    parts::write(out, measurement, terminal)?;

    let mut rows = measurement.rows();
    rows.retain(|row| row.is_shown);
    for matched in rows.chunk_by_mut(|one, next| one.is_from_pattern && next.is_from_pattern) {
        matched.sort_by(|one, other| {
            other.value.unwrap_or(-1.0).total_cmp(&one.value.unwrap_or(-1.0))
        });
    }
    let (folded, rows): (Vec<_>, Vec<_>) = rows.into_iter().partition(Row::is_folded);
    let mut cells: Vec<_> = rows.iter().map(|row| event_cells(row, measurement)).collect();
    if !folded.is_empty() {
        let other = if rows.iter().any(|row| row.is_from_pattern) { "other " } else { "" };
        let name = number::counted(folded.len() as u64, &format!("{other}tracepoint"));
        cells.push(["0", "", &format!("({name})"), "", "", "", ""].map(Cell::from).into());
    }
    cells.extend((!cells.is_empty()).then(|| vec![Cell::default(); 7]));
    cells.extend(run_cells(measurement));
    let columns = [
        column("Value", Kind::Number),
        column("", Kind::Label),
        column("Event", Kind::Name),
        column("Std dev", Kind::Number),
        column("Range", Kind::Label),
        column("Derived", Kind::Label),
        column("Counted", Kind::Number),
    ];
    table::write(out, &columns, &cells, terminal)?;
    writeln!(out)?;
    metrics::write(out, measurement, terminal)?;
    notes::write(out, &measurement.short_notes(), terminal)
}

fn event_cells(row: &Row, measurement: &Measurement) -> Vec<Cell> {
    let (value, unit) = row.amount();
    let [deviation, range] = spread_cells(row.spread, shown_unit(&row.count));
    let derived = row.metric.as_ref().map(|metric| match measurement.is_repeated() {
        // Beside the spread, room is short.
        true => describe(metric).replace("CPU second", "CPU s"),
        false => describe(metric),
    });
    let coverage = row.count.reading.coverage().filter(|_| row.count.is_scaled());
    let cells = [
        value,
        unit.into(),
        row.label(),
        deviation,
        range,
        derived.unwrap_or_default(),
        coverage.map(|share| number::percent(100.0 * share)).unwrap_or_default(),
    ];
    cells.map(Cell::from).into()
}

/// What is known of a run without counters.
fn run_cells(measurement: &Measurement) -> Vec<Vec<Cell>> {
    let series = measurement.series;
    let bound = if series.usage_is_partial() { ", at least" } else { "" };
    let peak_bound = if series.peak_memory_is_a_bound() { ", at most" } else { bound };
    let time = |summary, label| (summary, NANOSECONDS_PER_MS, "ms", label, "");
    let figures = [
        time(series.of_wall_time(), "wall time".into()),
        time(series.of_time(|usage| usage.user_time), format!("user time{bound}")),
        time(series.of_time(|usage| usage.system_time), format!("system time{bound}")),
        (
            series.of_known_peak_memory(),
            BYTES_PER_MIB,
            "MiB",
            format!("peak memory{peak_bound}"),
            "largest process",
        ),
    ];
    let figures = figures.into_iter().filter_map(|(summary, divisor, unit, label, remark)| {
        let value = number::grouped_with_hundredths(summary?.mean / divisor);
        let [deviation, range] = spread_cells(summary, (unit, divisor));
        Some([value, unit.into(), label, deviation, range, remark.into()])
    });
    let clock = series.mean_timestamp().map(|Timestamp { cycles, hz }| {
        let summary = series.summary(|run| Some(run.timestamp?.cycles as f64));
        let [deviation, range] = spread_cells(summary, ("", 1.0));
        let rate = format!("{:.3} GHz", hz as f64 / 1e9);
        [number::grouped(cycles), String::new(), "TSC cycles".into(), deviation, range, rate]
    });
    let with_no_coverage =
        |row: [String; 6]| row.map(Cell::from).into_iter().chain([Cell::default()]);
    figures.chain(clock).map(|row| with_no_coverage(row).collect()).collect()
}

fn spread_cells(summary: Option<Summary>, (unit, divisor): (&str, f64)) -> [String; 2] {
    let Some(summary) = summary.filter(|summary| summary.count > 1) else {
        return Default::default();
    };
    let short = if unit.is_empty() { number::with_prefix } else { number::without_prefix };
    let [least, most] = [summary.min, summary.max].map(|end| short(end / divisor));
    let deviation = summary.relative_deviation().unwrap_or(0.0);
    [number::percent(100.0 * deviation), format!("{least}..{most}")]
}

pub fn describe(metric: &Derived) -> String {
    let mark = if metric.estimated { "~" } else { "" };
    match &metric.form {
        Form::Quotient(words) => format!("{mark}{:.2} {words}", metric.value),
        Form::Share(whole) => format!("{mark}{:.2}% of {whole}", 100.0 * metric.value),
        Form::PerCpuSecond => format!("{mark}{} per CPU second", number::with_prefix(metric.value)),
    }
}
