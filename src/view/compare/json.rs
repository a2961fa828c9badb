//! A comparison for programs.

use std::io::{self, Write};

use serde::Serialize;

use super::Comparison;
use crate::measure::compare::{Judgement, Metric, Quality};
use crate::statistics::Verdict;
use crate::view::{SCHEMA, write_json};

#[derive(Serialize)]
struct Document<'c> {
    schema: u32,
    runs: u64,
    warmup: u64,
    backend: Option<&'c str>,
    commands: Vec<Command<'c>>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Command<'c> {
    command: &'c str,
    failures: u64,
    left_running: u32,
    metrics: Vec<Figures<'c>>,
}

#[derive(Serialize)]
struct Figures<'c> {
    name: &'c str,
    unit: &'c str,
    status: Quality,
    mean: Option<f64>,
    median: Option<f64>,
    stddev: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    change: Option<f64>,
    change_low: Option<f64>,
    change_high: Option<f64>,
    verdict: Option<Verdict>,
    limit: Option<f64>,
    holds: Option<bool>,
    values: &'c [f64],
}

impl<'c> Figures<'c> {
    fn new(metric: &Metric<'c>, judgement: Option<Judgement>) -> Self {
        let Metric { name, unit, quality, values, summary, change, .. } = *metric;
        let (change_low, change_high) = change.and_then(|change| change.interval).unzip();
        Self {
            name,
            unit,
            status: quality,
            mean: summary.map(|summary| summary.mean),
            median: summary.map(|summary| summary.median),
            stddev: summary.and_then(|summary| summary.deviation),
            min: summary.map(|summary| summary.min),
            max: summary.map(|summary| summary.max),
            change: change.and_then(|change| change.fraction),
            change_low,
            change_high,
            verdict: change.map(|change| change.verdict),
            limit: judgement.as_ref().map(|it| it.limit),
            holds: judgement.and_then(|it| it.holds.ok()),
            values,
        }
    }
}

/// `backend` is what counted the events, if there were any.
pub fn write_document(
    out: &mut dyn Write,
    comparison: &Comparison,
    backend: Option<&str>,
) -> io::Result<()> {
    let commands = comparison.results().map(|(_, contender, metrics)| Command {
        command: &contender.command,
        failures: contender.failures,
        left_running: contender.left_running,
        metrics: std::iter::zip(&metrics, comparison.judge(contender, &metrics))
            .map(|(metric, judgement)| Figures::new(metric, judgement))
            .collect(),
    });
    let document = Document {
        schema: SCHEMA,
        runs: comparison.rounds,
        warmup: comparison.warmup,
        backend,
        commands: commands.collect(),
        notes: comparison.notes(),
    };
    write_json(out, &document)
}
