//! Counts one event under many thresholds, to find how long its operations take.

use anyhow::Result;

use super::filter::{LEAST_THRESHOLD, Span};
use super::registers::EVENT_COUNTERS;
use super::request::{self, Request};
use super::setup::BlockSetup;
use super::target::Target;
use crate::backend::device::counting;
use crate::backend::{Sweep, SweepRun};
use crate::event::generic::normalise;
use crate::event::{EventSpec, Selector, Term};
use crate::usage::{UsageError, bad_usage};

/// As many as fit in one run, beside the least threshold.
const DEFAULT_THRESHOLDS: [u64; 7] = [32, 64, 128, 256, 512, 1024, 2048];

pub fn plan<'t>(target: &'t Target, event: &EventSpec, asked: &[u64]) -> Result<Sweep<'t>> {
    let (name, terms) = request::name_and_terms(event)?;
    let (code, entry) = request::look_up(&name, &target.chip)?;
    if code.counters().len() < EVENT_COUNTERS.count() || entry.is_some_and(|it| !it.is_duration) {
        bad_usage!(
            "'{name}' has no latency to measure; `perfmon list --cpu-model {} threshold=` shows \
             the events that have one",
            target.chip
        );
    }
    if let Some(term) = terms.iter().find(|term| normalise(&term.name) != "ccb-hz") {
        bad_usage!(
            "--latency programs the counters itself, and cannot take the term '{}'; \
             --thresholds chooses the steps",
            term.name
        );
    }
    let with_threshold = |cycles: &u64| {
        let threshold = Term { name: "threshold".into(), value: Some(cycles.to_string()) };
        let terms = terms.iter().cloned().chain([threshold]).collect();
        let selector = Selector::Named { name: name.clone(), terms };
        Request::new(&EventSpec { selector, ..event.clone() }, &target.chip)
    };

    let mut sweep = Sweep { runs: Vec::new(), clock_hz: None };
    for thresholds in runs(&encodable(asked)?) {
        let requests = thresholds.iter().map(with_threshold).collect::<Result<_, _>>()?;
        let setup = BlockSetup::new(target, requests)?;
        sweep.clock_hz = setup.clock_hz();
        sweep.runs.push(SweepRun { thresholds, plan: Box::new(counting::Plan(setup)) });
    }
    Ok(sweep)
}

/// The thresholds as the hardware will hold them, rising, and without the least.
fn encodable(asked: &[u64]) -> Result<Vec<u64>, UsageError> {
    let asked = if asked.is_empty() { &DEFAULT_THRESHOLDS } else { asked };
    let held = asked.iter().map(|&cycles| Span::threshold(cycles).map(Span::cycles));
    let mut held = held.collect::<Result<Vec<_>, _>>().map_err(UsageError)?;
    held.retain(|&cycles| cycles > LEAST_THRESHOLD);
    held.sort_unstable();
    held.dedup();
    Ok(held)
}

/// Each run counts all operations, and repeats the last threshold of the run before. So no bucket
/// is a difference between two runs, whose traffic is never the same.
fn runs(thresholds: &[u64]) -> Vec<Vec<u64>> {
    let mut runs = Vec::new();
    let mut run = vec![LEAST_THRESHOLD];
    for &threshold in thresholds {
        if run.len() == EVENT_COUNTERS.count() {
            let next = vec![LEAST_THRESHOLD, run[run.len() - 1]];
            runs.push(std::mem::replace(&mut run, next));
        }
        run.push(threshold);
    }
    runs.push(run);
    runs
}
