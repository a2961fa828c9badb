//! A comparison for programs.

use std::io::{self, Write};

use serde::Serialize;

use super::Comparison;
use crate::comparison::{Metric, Quality};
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
    values: &'c [f64],
}

impl<'c> From<Metric<'c>> for Figures<'c> {
    fn from(Metric { name, unit, quality, values, summary, change }: Metric<'c>) -> Self {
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
        metrics: metrics.into_iter().map(Figures::from).collect(),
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
