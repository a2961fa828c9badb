//! The counts of an earlier `stat --json`, which later ones may exceed by only so much.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Series;
use super::budget::{Check, Relation};
use crate::event::generic::{self, normalise};
use crate::event::{self, EventGroup};
use crate::statistics::{Growth, Measured, Noise};
use crate::usage::bad_usage;

/// These say more about what else ran than about the command.
const SCHEDULING: [&str; 2] = ["context-switches", "cpu-migrations"];

#[derive(Deserialize)]
struct Document {
    exit_code: Option<u8>,
    #[serde(default)]
    runs: u32,
    #[serde(default)]
    left_running: u32,
    events: Vec<Entry>,
    metrics: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    filter: Option<String>,
    value: Option<f64>,
    stddev: Option<f64>,
}

pub struct Baseline {
    path: String,
    /// What was measured, by name and filter.
    figures: Vec<(String, Option<String>, Measured)>,
    has_metrics: bool,
    /// A fraction of each figure.
    allowance: f64,
}

fn measured(mean: f64, deviation: Option<f64>, runs: u32) -> Measured {
    let deviation = deviation.filter(|_| mean > 0.0).map_or(0.0, |deviation| deviation / mean);
    Measured { mean, runs, deviation: Some(deviation), sampling_variance: 0.0 }
}

impl Baseline {
    pub fn read(path: &Path, allowance: f64) -> Result<Self> {
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot read the baseline {name}"))?;
        let document: Document = match serde_json::from_reader(BufReader::new(file)) {
            Ok(document) => document,
            Err(error) => bad_usage!(
                "{name} is not a baseline ({error}); `perfmon stat --json -o {name} COMMAND` writes one"
            ),
        };
        if let Some(code @ 1..) = document.exit_code {
            bad_usage!(
                "{name} is of a run that failed with status {code}; write the baseline again"
            );
        }
        if document.left_running > 0 {
            bad_usage!(
                "{name} is of a command that left processes running, so its counts are incomplete"
            );
        }
        let runs = document.runs.max(1);
        let measured = |Entry { name, filter, value, stddev }| {
            Some((name, filter, measured(value?, stddev, runs)))
        };
        let figures = document.events.into_iter().filter_map(measured).collect();
        Ok(Self {
            path: name.to_string(),
            figures,
            has_metrics: document.metrics.is_some(),
            allowance,
        })
    }

    /// The events to count when none is named.
    pub fn events(&self) -> Result<Vec<EventGroup>> {
        if self.has_metrics {
            bad_usage!(
                "{} holds metrics, but --baseline checks only counts; name events with -e, or use \
                 --budget or `perfmon compare -M`",
                self.path
            );
        }
        // A name with a space is a figure that a backend derived, and not an event.
        let is_wanted = |name: &String| {
            !name.contains(' ')
                && generic::find(name).is_none_or(|event| !SCHEDULING.contains(&&*event.name))
        };
        let mut groups = Vec::new();
        for (name, filter, _) in self.figures.iter().filter(|(name, ..)| is_wanted(name)) {
            let mut own = event::parse(name)?;
            own.iter_mut().flat_map(|it| &mut it.members).for_each(|it| it.filter = filter.clone());
            groups.extend(own);
        }
        if groups.is_empty() {
            bad_usage!("{} has no counts to compare with; name the events with -e", self.path);
        }
        Ok(groups)
    }

    /// Holds the first counts of `series`, one for each of `filters`, against the earlier ones.
    pub fn check(&self, filters: &[Option<String>], series: &Series) -> Result<Vec<Check>> {
        let main_name =
            |name: &str| generic::find(name).map_or_else(|| normalise(name), |it| it.name);
        let mut checks = Vec::new();
        for (index, (count, filter)) in series.runs[0].counts.iter().zip(filters).enumerate() {
            let earlier = self.figures.iter().find(|(name, earlier_filter, _)| {
                main_name(name) == main_name(&count.label) && earlier_filter == filter
            });
            let &(.., before) = earlier.with_context(|| {
                format!(
                    "{} has no count of {} to compare with; write it again with the same events, \
                     filters and privileges",
                    self.path, count.label
                )
            })?;
            let summary = series.of_event(index).filter(|_| series.saw_the_command());
            let growth = summary.map(|it| Growth {
                before,
                after: measured(it.mean, it.deviation, it.count as u32),
                noise: Noise::of_event(&count.label),
                resolution: count.scale,
            });
            let baseline = before.mean;
            checks.push(Check {
                name: count.label.clone(),
                unit: count.unit.clone(),
                is_share: false,
                value: summary.map(|summary| summary.mean),
                may_be_more: series.event_is_partial(index),
                may_be_less: false,
                is_estimate: series.event_is_estimate(index),
                relation: Relation::AtMost,
                limit: baseline + baseline * self.allowance,
                baseline: Some(baseline),
                growth: growth.map(|growth| (growth, self.allowance)),
            });
        }
        Ok(checks)
    }
}
