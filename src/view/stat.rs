//! The counts of one run: as a table, as JSON, or in perf's separated columns.

use std::io::{self, Write};

use serde::Serialize;

use super::table::{self, Cell, Kind, column};
use super::terminal::Terminal;
use super::text::{listed, printable, shell_words, spreadsheet_cell};
use super::{SCHEMA, notes, number, write_json};
use crate::backend::Counted;
use crate::counts::metrics::{self, Form, Metric};
use crate::counts::{Count, CountStatus, NANOSECONDS, Reading, Timestamp};

pub struct Measurement {
    pub command: Vec<String>,
    pub backend: &'static str,
    pub counted: Counted,
    /// Whether the user chose the events. Default ones that the machine lacks get no row in the table.
    pub events_were_named: bool,
    pub changed_credentials: bool,
}

impl Measurement {
    fn with_metrics(&self) -> impl Iterator<Item = (&Count, Option<Metric>)> {
        let Counted { counts, outcome, .. } = &self.counted;
        counts.iter().map(|count| (count, metrics::for_count(count, counts, outcome.wall_time)))
    }

    pub fn notes(&self) -> Vec<String> {
        let labels = |status| -> Vec<&str> {
            self.counted
                .counts
                .iter()
                .filter(|count| count.reading.status() == status)
                .map(|count| &*count.label)
                .collect()
        };
        let mut all = notes::of_run(self.counted.outcome.status, self.changed_credentials);
        all.extend(notes::of_caveats(&self.counted.caveats));
        if !labels(CountStatus::Scaled).is_empty() {
            all.push("figures marked ~ are estimates, scaled up from the part of the run in which the event had a \
                      counter; ask for fewer events to get exact counts".into());
        }
        if let idle @ [_, ..] = &*labels(CountStatus::NotCounted) {
            all.push(format!(
                "{} never got a counter: the run was too short for every event to have a turn, or a group needs \
                 a counter that the NMI watchdog holds (`sysctl kernel.nmi_watchdog=0`)",
                listed(idle)
            ));
        }
        all
    }
}

pub fn write_table(
    out: &mut dyn Write,
    measurement: &Measurement,
    terminal: Terminal,
) -> io::Result<()> {
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    let mut add = |value: String, unit: &str, label: &str, derived: String, coverage: String| {
        rows.push(vec![value.into(), unit.into(), label.into(), derived.into(), coverage.into()]);
    };
    for (count, metric) in measurement.with_metrics() {
        let status = count.reading.status();
        let (value, unit) = match (count.reading.ticks(), &*count.unit) {
            (None, _) if status == CountStatus::NotCounted => ("not counted".into(), ""),
            (None, _) if measurement.events_were_named => ("not supported".into(), ""),
            (None, _) => continue,
            (Some(ticks), NANOSECONDS) => {
                (number::grouped_with_hundredths(ticks as f64 / 1e6), "ms")
            }
            (Some(ticks), unit) if count.scale == 1.0 => (number::grouped(ticks), unit),
            (Some(ticks), unit) => {
                (number::grouped_with_hundredths(ticks as f64 * count.scale), unit)
            }
        };
        let coverage = count.reading.coverage().filter(|_| status == CountStatus::Scaled);
        let value = if coverage.is_some() { format!("~{value}") } else { value };
        let coverage = coverage.map(|share| number::percent(100.0 * share)).unwrap_or_default();
        add(value, unit, &count.label, metric.as_ref().map(describe).unwrap_or_default(), coverage);
    }

    let Counted { outcome, timestamp, .. } = &measurement.counted;
    let mut add = |value, unit, label, derived| add(value, unit, label, derived, String::new());
    let milliseconds =
        |time: std::time::Duration| number::grouped_with_hundredths(time.as_secs_f64() * 1e3);
    add(String::new(), "", "", String::new());
    add(milliseconds(outcome.wall_time), "ms", "wall time", String::new());
    if let Some(usage) = outcome.usage {
        add(milliseconds(usage.user_time), "ms", "user time", String::new());
        add(milliseconds(usage.system_time), "ms", "system time", String::new());
        add(
            number::grouped_with_hundredths(usage.peak_rss_bytes as f64 / f64::from(1 << 20)),
            "MiB",
            "peak memory",
            String::new(),
        );
    }
    if let Some(Timestamp { cycles, hz }) = *timestamp {
        add(number::grouped(cycles), "", "TSC cycles", format!("{:.3} GHz", hz as f64 / 1e9));
    }

    let command = printable(&shell_words(&measurement.command)).into_owned();
    writeln!(
        out,
        "\n{}\n",
        super::names::shorten(
            &format!("Counts for {command}"),
            terminal.width,
            terminal.ellipsis()
        )
    )?;
    let columns = [
        column("Value", Kind::Number),
        column("", Kind::Label),
        column("Event", Kind::Name),
        column("Derived", Kind::Label),
        column("Counted", Kind::Number),
    ];
    table::write(out, &columns, &rows, terminal)?;
    let notes = measurement.notes();
    writeln!(out)?;
    notes::write(out, &notes, terminal)
}

fn describe(metric: &Metric) -> String {
    let mark = if metric.estimated { "~" } else { "" };
    match &metric.form {
        Form::Quotient(words) => format!("{mark}{:.2} {words}", metric.value),
        Form::Share(whole) => format!("{mark}{:.2}% of {whole}", 100.0 * metric.value),
        Form::PerCpuSecond => format!("{mark}{} per CPU second", number::with_prefix(metric.value)),
    }
}

/// Value, unit, event, time on the counter, its percentage, metric, metric's unit.
pub fn write_separated(
    out: &mut dyn Write,
    measurement: &Measurement,
    separator: &str,
) -> io::Result<()> {
    for (count, metric) in measurement.with_metrics() {
        let is_time = count.unit == NANOSECONDS;
        let value = match count.reading.ticks() {
            None if count.reading == Reading::NotSupported => "<not supported>".into(),
            None => "<not counted>".into(),
            Some(ticks) if is_time => format!("{:.2}", ticks as f64 / 1e6),
            Some(ticks) if count.scale == 1.0 => ticks.to_string(),
            Some(ticks) => format!("{:.2}", ticks as f64 * count.scale),
        };
        let running = match count.reading {
            Reading::Ticks { running, .. } => running,
            Reading::NotSupported => 0,
        };
        let (metric_value, metric_unit) = match metric.map(|metric| (metric.value, metric.form)) {
            Some((value, Form::Quotient(words))) => (format!("{value:.3}"), words.to_owned()),
            Some((value, Form::Share(whole))) => {
                (format!("{:.2}", 100.0 * value), format!("% of {whole}"))
            }
            Some((value, Form::PerCpuSecond)) => (format!("{value:.3}"), "/sec".into()),
            None => Default::default(),
        };
        let fields = [
            value,
            if is_time { "msec".into() } else { spreadsheet_cell(&count.unit) },
            spreadsheet_cell(&count.label),
            running.to_string(),
            format!("{:.2}", 100.0 * count.reading.coverage().unwrap_or(0.0)),
            metric_value,
            metric_unit,
        ];
        let quoted = |field: String| match field.contains(separator) || field.contains('"') {
            true => format!("\"{}\"", field.replace('"', "\"\"")),
            false => field,
        };
        writeln!(out, "{}", fields.map(quoted).join(separator))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    command: String,
    exit_code: u8,
    runs: u32,
    backend: &'a str,
    events: Vec<EventEntry<'a>>,
    wall_time: u64,
    user_time: Option<u64>,
    system_time: Option<u64>,
    peak_rss: Option<u64>,
    tsc: Option<Timestamp>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct EventEntry<'a> {
    name: &'a str,
    value: Option<serde_json::Number>,
    unit: &'a str,
    status: CountStatus,
    coverage: Option<f64>,
    metric: Option<MetricEntry>,
}

#[derive(Serialize)]
struct MetricEntry {
    name: String,
    value: f64,
}

pub fn write_document(out: &mut dyn Write, measurement: &Measurement) -> io::Result<()> {
    let events = measurement.with_metrics().map(|(count, metric)| EventEntry {
        name: &count.label,
        value: match count.scale == 1.0 {
            true => count.reading.ticks().map(Into::into),
            false => count.value().and_then(serde_json::Number::from_f64),
        },
        unit: &count.unit,
        status: count.reading.status(),
        coverage: count.reading.coverage(),
        metric: metric.map(|Metric { name, value, .. }| MetricEntry { name, value }),
    });
    let outcome = &measurement.counted.outcome;
    let document = Document {
        schema: SCHEMA,
        command: shell_words(&measurement.command),
        exit_code: outcome.status.exit_code(),
        runs: 1,
        backend: measurement.backend,
        events: events.collect(),
        wall_time: outcome.wall_time.as_nanos() as u64,
        user_time: outcome.usage.map(|usage| usage.user_time.as_nanos() as u64),
        system_time: outcome.usage.map(|usage| usage.system_time.as_nanos() as u64),
        peak_rss: outcome.usage.map(|usage| usage.peak_rss_bytes),
        tsc: measurement.counted.timestamp,
        notes: measurement.notes(),
    };
    write_json(out, &document)
}
