//! Calls as JSON.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Measurement, notes};
use crate::backend::probing::{Mechanism, Metric};
use crate::measure::calls::{Calls, Distribution, Function, NamedCall, Statistic};
use crate::profile::TRUNCATED;
use crate::sample::Pid;
use crate::view::stat::BudgetEntry;
use crate::view::text::shell_words;
use crate::view::{SCHEMA, write_json};

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    command: Option<String>,
    subject: Option<&'a str>,
    exit_code: Option<u8>,
    wall_time: u64,
    probes: Mechanism,
    functions: Vec<FunctionEntry<'a>>,
    budgets: Vec<BudgetEntry<'a>>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct FunctionEntry<'a> {
    symbol: &'a str,
    dso: &'a str,
    calls: Option<u64>,
    unfinished: Option<u64>,
    lost: u64,
    left_by_jump: u64,
    exact: bool,
    too_short: bool,
    inlined_into: &'a BTreeSet<String>,
    metrics: Vec<MetricEntry<'a>>,
    slowest: Vec<CallEntry<'a>>,
}

#[derive(Serialize)]
struct MetricEntry<'a> {
    name: &'a str,
    unit: &'a str,
    #[serde(flatten)]
    statistics: Map<String, Value>,
    calls: u64,
    user_only: bool,
    probe_cost: Option<f64>,
    cold_first_call: Option<Value>,
    after_first_call: Option<Map<String, Value>>,
}

#[derive(Serialize)]
struct CallEntry<'a> {
    time: u64,
    start: u64,
    pid: Pid,
    tid: Pid,
    stack: Vec<&'a str>,
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 { (value as u64).into() } else { value.into() }
}

fn statistics(values: &Distribution, metric: &Metric) -> Map<String, Value> {
    let entry = |(name, statistic): (&str, Statistic)| {
        (name.to_owned(), statistic.of(values).map_or(Value::Null, |it| number(it * metric.scale)))
    };
    Statistic::ALL.into_iter().map(entry).collect()
}

fn function_entry<'a>(function: &'a Function, calls: &'a Calls) -> FunctionEntry<'a> {
    let metrics =
        function.figures.iter().zip(&calls.setup.metrics).map(|(figures, metric)| MetricEntry {
            name: &metric.name,
            unit: &metric.unit,
            statistics: statistics(&figures.all, metric),
            calls: figures.all.calls,
            user_only: metric.is_user_only,
            probe_cost: (figures.all.calls > 0).then_some(figures.probe_cost * metric.scale),
            cold_first_call: figures
                .cold
                .as_ref()
                .map(|(first, _)| number(*first as f64 * metric.scale)),
            after_first_call: figures.cold.as_ref().map(|(_, others)| statistics(others, metric)),
        });
    let call_entry =
        |&NamedCall { time, start, pid, tid, ref frames, is_truncated }: &'a NamedCall| {
            let stack = frames
                .iter()
                .map(|frame| &*frame.function)
                .chain(is_truncated.then_some(TRUNCATED));
            CallEntry {
                time,
                start: start.saturating_sub(calls.start),
                pid,
                tid,
                stack: stack.collect(),
            }
        };
    let is_measured = !function.is_unmeasured();
    FunctionEntry {
        symbol: &function.name,
        dso: &function.binary,
        calls: is_measured.then_some(function.calls),
        unfinished: is_measured.then_some(function.unfinished),
        lost: function.lost,
        left_by_jump: function.jumped,
        exact: function.is_exact(),
        too_short: function.is_too_short(),
        inlined_into: &function.remarks.inlined_into,
        metrics: metrics.collect(),
        slowest: function.slowest.iter().map(call_entry).collect(),
    }
}

pub fn write(out: &mut dyn Write, measurement: &Measurement) -> io::Result<()> {
    let Measurement { calls, command, subject, checks } = measurement;
    let has_command = !command.is_empty();
    let document = Document {
        schema: SCHEMA,
        command: has_command.then(|| shell_words(command)),
        subject: subject.as_deref(),
        exit_code: has_command.then(|| calls.outcome.status.exit_code()),
        wall_time: calls.outcome.wall_time.as_nanos() as u64,
        probes: calls.setup.mechanism,
        functions: calls.functions.iter().map(|function| function_entry(function, calls)).collect(),
        budgets: checks.iter().map(BudgetEntry::from).collect(),
        notes: notes::of(calls),
    };
    write_json(out, &document)
}
