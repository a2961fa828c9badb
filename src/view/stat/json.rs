//! Counts as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::Number;

use super::{Measurement, Row};
use crate::counts::{CountStatus, Part, Reading, Reason, Timestamp};
use crate::measure::compare::Quality;
use crate::measure::stat::budget::Check;
use crate::metric::derived::Derived;
use crate::metric::{Advice, Figure, Gap};
use crate::sample::Pid;
use crate::statistics::Summary;
use crate::view::text::shell_words;
use crate::view::{SCHEMA, write_json};

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    /// The end of an interval, since the start of the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<u64>,
    command: Option<String>,
    subject: Option<&'a str>,
    /// Unknown without a command, and before the last interval.
    exit_code: Option<u8>,
    runs: usize,
    passes: usize,
    backend: &'a str,
    #[serde(flatten)]
    counts: Counts,
    /// One list, named for the kind of its parts.
    #[serde(flatten)]
    parts: BTreeMap<&'static str, Vec<PartEntry>>,
    wall_time: Option<u64>,
    user_time: Option<u64>,
    system_time: Option<u64>,
    peak_rss: Option<u64>,
    peak_rss_status: Option<Quality>,
    cpu_times_status: Option<Quality>,
    left_running: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    spread: Option<RunSpreads>,
    tsc: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    budgets: Vec<BudgetEntry<'a>>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct EventEntry {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<String>,
    value: Option<Number>,
    unit: String,
    status: CountStatus,
    reason_code: Option<Reason>,
    coverage: Option<f64>,
    metric: Option<MetricEntry>,
    #[serde(flatten)]
    spread: Option<Spread>,
}

#[derive(Serialize)]
struct MetricEntry {
    name: String,
    value: f64,
}

#[derive(Default, Serialize)]
struct Spread {
    stddev: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
}

#[derive(Serialize)]
struct RunSpreads {
    wall_time: Option<Spread>,
    user_time: Option<Spread>,
    system_time: Option<Spread>,
    peak_rss: Option<Spread>,
}

#[derive(Serialize)]
struct Counts {
    events: Vec<EventEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metrics: Vec<FigureEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<AdviceEntry>,
}

#[derive(Serialize)]
struct FigureEntry {
    name: String,
    pmu: Option<String>,
    parent: Option<&'static str>,
    value: Option<f64>,
    unit: &'static str,
    status: CountStatus,
    reason_code: Option<Reason>,
    #[serde(flatten)]
    spread: Option<Spread>,
}

#[derive(Serialize)]
struct AdviceEntry {
    largest: String,
    part: Option<String>,
    meaning: &'static str,
    record: Option<String>,
}

#[derive(Serialize)]
struct PartEntry {
    #[serde(flatten)]
    part: PartKeys,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
#[serde(untagged)]
enum PartKeys {
    Thread { tid: Pid, comm: String },
    Cpu { cpu: u32 },
    Core { socket: u32, die: u32, core: u32, cpus: Vec<u32> },
    Socket { socket: u32, cpus: Vec<u32> },
}

#[derive(Serialize)]
pub struct BudgetEntry<'a> {
    name: &'a str,
    value: Option<f64>,
    unit: &'a str,
    relation: &'static str,
    limit: f64,
    baseline: Option<f64>,
    holds: Option<bool>,
}

impl From<Summary> for Spread {
    fn from(Summary { deviation, min, max, .. }: Summary) -> Self {
        Self { stddev: deviation, min: Some(min), max: Some(max) }
    }
}

impl EventEntry {
    fn new(
        Row { count, value, spread, metric, filter, .. }: Row,
        measurement: &Measurement,
    ) -> Self {
        let is_whole = count.scale == 1.0 && value.is_some_and(|value| value.fract() == 0.0);
        Self {
            value: match is_whole {
                true => count.reading.ticks().map(Into::into),
                false => value.and_then(Number::from_f64),
            },
            status: count.reading.status(),
            reason_code: measurement.reason(count.reading),
            coverage: count.reading.coverage(),
            name: count.label,
            filter,
            unit: count.unit,
            metric: metric.map(|Derived { name, value, .. }| MetricEntry { name, value }),
            spread: measurement.is_repeated().then(|| spread.map(Spread::from).unwrap_or_default()),
        }
    }
}

impl FigureEntry {
    fn new(figure: &Figure, measurement: &Measurement) -> Self {
        let (status, reason_code) = match figure.value {
            Ok(_) if figure.is_estimate => (CountStatus::Scaled, None),
            Ok(_) => (CountStatus::Counted, None),
            Err(Gap::NotSupported(reason)) => (CountStatus::NotSupported, Some(reason)),
            Err(Gap::NotCounted) => {
                (CountStatus::NotCounted, measurement.reason(Reading::NOT_COUNTED))
            }
            Err(Gap::CountedApart) => (CountStatus::NotCounted, Some(Reason::CountedApart)),
            Err(Gap::NoEvents) => (CountStatus::NotCounted, Some(Reason::NoEvents)),
            Err(Gap::Inconsistent) => (CountStatus::NotCounted, Some(Reason::Inconsistent)),
        };
        Self {
            name: figure.label(),
            pmu: figure.pmu.clone(),
            parent: figure.definition.parent,
            value: figure.mean(),
            unit: figure.definition.unit.name(),
            status,
            reason_code,
            spread: measurement
                .is_repeated()
                .then(|| figure.value.map(Spread::from).unwrap_or_default()),
        }
    }
}

impl Counts {
    fn of(measurement: &Measurement) -> Self {
        let figures = measurement.figures();
        Self {
            events: measurement
                .rows()
                .into_iter()
                .map(|row| EventEntry::new(row, measurement))
                .collect(),
            metrics: figures.iter().map(|figure| FigureEntry::new(figure, measurement)).collect(),
            advice: Advice::of(&figures).map(|advice| AdviceEntry {
                largest: advice.largest.label(),
                part: advice.part.map(Figure::label),
                meaning: advice.meaning(),
                record: advice.event_to_record(),
            }),
        }
    }
}

fn parts(measurement: &Measurement) -> BTreeMap<&'static str, Vec<PartEntry>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for (part, counts) in measurement.of_parts(Counts::of) {
        let (list, part) = match part.clone() {
            Part::Thread { tid, name } => ("threads", PartKeys::Thread { tid, comm: name }),
            Part::Cpu(cpu) => ("cpus", PartKeys::Cpu { cpu }),
            Part::Core { socket, die, core, cpus } => {
                ("cores", PartKeys::Core { socket, die, core, cpus })
            }
            Part::Socket { socket, cpus } => ("sockets", PartKeys::Socket { socket, cpus }),
        };
        lists.entry(list).or_default().push(PartEntry { part, counts });
    }
    lists
}

impl<'a> From<&'a Check> for BudgetEntry<'a> {
    fn from(check: &'a Check) -> Self {
        let &Check { ref name, ref unit, value, relation, limit, baseline, .. } = check;
        Self {
            name,
            value,
            unit,
            relation: relation.symbol(),
            limit,
            baseline,
            holds: check.holds(),
        }
    }
}

fn document<'a>(measurement: &Measurement<'a>) -> Document<'a> {
    let &Measurement { request, series, checks, interval } = measurement;
    let figures = [
        series.of_wall_time(),
        series.of_time(|usage| usage.user_time),
        series.of_time(|usage| usage.system_time),
        series.of_known_peak_memory(),
    ];
    let spread = measurement.is_repeated().then(|| {
        let [wall_time, user_time, system_time, peak_rss] = figures.map(|it| it.map(Spread::from));
        RunSpreads { wall_time, user_time, system_time, peak_rss }
    });
    let [wall_time, user_time, system_time, peak_rss] =
        figures.map(|figure| figure.map(|summary| summary.mean.round() as u64));
    let is_partial = series.usage_is_partial();
    let has_ended = interval.is_none_or(|interval| interval.is_last);
    let has_command = !request.command.is_empty();
    Document {
        schema: SCHEMA,
        time: interval.map(|interval| interval.end.as_nanos() as u64),
        command: has_command.then(|| shell_words(&request.command)),
        subject: request.subject.as_deref(),
        exit_code: (has_command && has_ended).then(|| series.status.exit_code()),
        runs: series.runs.len(),
        passes: series.passes,
        backend: request.backend,
        counts: Counts::of(measurement),
        parts: parts(measurement),
        wall_time,
        user_time,
        system_time,
        peak_rss,
        peak_rss_status: peak_rss
            .map(|_| Quality::of_bounds(is_partial, series.peak_memory_is_a_bound())),
        cpu_times_status: user_time.map(|_| Quality::of_bounds(is_partial, false)),
        left_running: series.left_running(),
        spread,
        tsc: series.mean_timestamp(),
        budgets: checks.iter().map(BudgetEntry::from).collect(),
        notes: if has_ended { measurement.notes() } else { Vec::new() },
    }
}

pub fn write_document(out: &mut dyn Write, measurement: &Measurement) -> io::Result<()> {
    write_json(out, &document(measurement))
}

/// One of the JSON Lines that intervals make.
pub fn write_line(out: &mut dyn Write, measurement: &Measurement) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &document(measurement))?;
    writeln!(out)
}
