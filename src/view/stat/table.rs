//! Counts for people to read.

use std::io::{self, Write};

use super::{Interval, Measurement, Row};
use crate::counts::metrics::{Form, Metric};
use crate::counts::{Count, CountStatus, NANOSECONDS, ThreadCounts, Timestamp};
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
fn shown_unit(count: &Count) -> (&str, f64) {
    if count.unit == NANOSECONDS { ("ms", NANOSECONDS_PER_MS) } else { (&count.unit, 1.0) }
}

impl Row {
    /// The value and its unit.
    fn amount(&self) -> (String, &str) {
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
        (if status == CountStatus::Scaled { format!("~{text}") } else { text }, unit)
    }

    fn is_shown(&self, measurement: &Measurement) -> bool {
        measurement.request.events_were_named
            || self.count.reading.status() != CountStatus::NotSupported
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
    write_threads(out, measurement, terminal)?;

    let rows = measurement.rows();
    let events = rows.iter().filter(|row| row.is_shown(measurement));
    let mut cells: Vec<_> = events.map(|row| event_cells(row, measurement)).collect();
    cells.push(vec![Cell::default(); 7]);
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
    let reading = row.count.reading;
    let coverage = reading.coverage().filter(|_| reading.status() == CountStatus::Scaled);
    let cells = [
        value,
        unit.into(),
        row.count.label.clone(),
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

/// The busiest first. Those that did nothing are only numbered, as a server may have thousands.
fn write_threads(
    out: &mut dyn Write,
    measurement: &Measurement,
    terminal: Terminal,
) -> io::Result<()> {
    let threads = &measurement.series.runs[0].threads;
    let Some(first) = threads.first() else { return Ok(()) };
    let mut busy: Vec<_> = threads.iter().filter(|thread| !is_idle(thread)).collect();
    busy.sort_by_key(|thread| std::cmp::Reverse(thread.counts[0].reading.ticks()));

    let titles = first.counts.iter().map(|count| match shown_unit(count).0 {
        "" => column(&count.label, Kind::Number),
        unit => column(format!("{}\n({unit})", count.label), Kind::Number),
    });
    let columns: Vec<_> = [column("TID", Kind::Number), column("Thread", Kind::Name)]
        .into_iter()
        .chain(titles)
        .collect();
    let cells = |thread: &&ThreadCounts| {
        let values = measurement.rows_of(&thread.counts).into_iter().map(|row| row.amount().0);
        [thread.tid.to_string(), thread.name.clone()]
            .into_iter()
            .chain(values)
            .map(Cell::from)
            .collect()
    };
    if !busy.is_empty() {
        table::write(out, &columns, &busy.iter().map(cells).collect::<Vec<_>>(), terminal)?;
    }
    if let idle @ 1.. = threads.len() - busy.len() {
        writeln!(out, "({} counted nothing)", number::counted(idle as u64, "thread"))?;
    }
    writeln!(out)
}

fn is_idle(thread: &ThreadCounts) -> bool {
    thread.counts.iter().all(|count| count.reading.ticks() == Some(0))
}

/// The columns have fixed widths, as later values are not yet known.
pub fn write_interval(
    out: &mut dyn Write,
    measurement: &Measurement,
    interval: Interval,
) -> io::Result<()> {
    let run = &measurement.series.runs[0];
    let mut rows = Vec::new();
    for thread in run.threads.iter().filter(|thread| !is_idle(thread)) {
        let name = format!("{}-{}", printable(&thread.name), thread.tid);
        rows.extend(measurement.rows_of(&thread.counts).into_iter().map(|row| (row, name.clone())));
    }
    if run.threads.is_empty() {
        let derived = |row: Row| {
            let text = row.metric.as_ref().map(describe).unwrap_or_default();
            (row, text)
        };
        rows.extend(measurement.rows().into_iter().map(derived));
    }
    let widest = |width: fn(&Count) -> usize| run.counts.iter().map(width).max().unwrap_or(0);
    let unit_width = widest(|count| shown_unit(count).0.len());
    let label_width = widest(|count| count.label.len()).max("Event".len());
    let mut line = |[time, value, unit, label, last]: [&str; 5]| {
        let text =
            format!("{time:>9}  {value:>17}  {unit:unit_width$}  {label:label_width$}  {last}");
        writeln!(out, "{}", printable(text.trim_end()))
    };
    if interval.is_first {
        let last = if run.threads.is_empty() { "Derived" } else { "Thread" };
        line(["Time (s)", "Value", "", "Event", last])?;
    }
    let time = format!("{:.3}", interval.end.as_secs_f64());
    for (row, last) in rows.iter().filter(|(row, _)| row.is_shown(measurement)) {
        let (value, unit) = row.amount();
        line([&time, &value, unit, &row.count.label, last])?;
    }
    Ok(())
}

fn describe(metric: &Metric) -> String {
    let mark = if metric.estimated { "~" } else { "" };
    match &metric.form {
        Form::Quotient(words) => format!("{mark}{:.2} {words}", metric.value),
        Form::Share(whole) => format!("{mark}{:.2}% of {whole}", 100.0 * metric.value),
        Form::PerCpuSecond => format!("{mark}{} per CPU second", number::with_prefix(metric.value)),
    }
}
