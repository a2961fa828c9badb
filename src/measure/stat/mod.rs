//! Counts events over as many runs as were asked for, and as exact counts need.

mod baseline;
pub mod budget;
pub mod detail;
mod passes;
mod series;

use anyhow::Result;

pub use baseline::Baseline;
pub use passes::Passes;
pub use series::{Series, between};

use super::workload::Workload;
use crate::backend::{Caveat, Counted, CountingPlan, Intervals};
use crate::child::{Repetition, Signals};

pub struct Options {
    pub workload: Workload,
    pub runs: u32,
    pub warmups: u32,
    /// Whether to open further counters, to learn for sure if the accounts miss a descendant.
    pub audits: bool,
}

/// `intervals` are those of the first run.
pub fn count(
    passes: &mut Passes,
    options: &Options,
    intervals: Option<Intervals>,
) -> Result<Series> {
    let changed_credentials = options.workload.changes_credentials();
    let signals = Signals::catch()?;
    let mut runner =
        Runner { options, signals: &signals, intervals, repetition: Repetition::new(&signals) };
    let mut runs = Vec::new();
    for _ in 0..options.warmups {
        let counted = runner.run(passes.plan(0))?;
        if runner.repetition.is_broken() {
            runs.push(passes.merge(vec![counted]));
            break;
        }
    }
    let (mut whole_runs, ended_in_warmup) = (0, !runs.is_empty());
    while whole_runs < options.runs && !runner.repetition.is_broken() {
        let counted = runner.run_each(passes)?;
        // A run that was cut short would only skew the mean of the others.
        if runs.is_empty() || !runner.repetition.is_broken() {
            runs.push(counted);
        }
        whole_runs += u32::from(!runner.repetition.is_broken());
    }
    let is_series = options.runs > 1 || options.warmups > 0 || passes.len() > 1;
    let was_cut_short = is_series && whole_runs < options.runs;
    Ok(Series {
        runs,
        planned_runs: options.runs,
        passes: passes.len(),
        was_cut_short,
        ended_in_warmup,
        status: runner.repetition.status(was_cut_short),
        changed_credentials,
    })
}

struct Runner<'r, 'i> {
    options: &'r Options,
    signals: &'r Signals,
    intervals: Option<Intervals<'i>>,
    repetition: Repetition<'r>,
}

impl Runner<'_, '_> {
    /// One run for each pass. A pass that turns out not to fit is divided, and run again.
    fn run_each(&mut self, passes: &mut Passes) -> Result<Counted> {
        let mut done = Vec::new();
        while done.len() < passes.len() {
            let counted = self.run(passes.plan(done.len()))?;
            if self.repetition.is_broken() {
                done.push(counted);
                break;
            }
            let was_crowded = !counted.caveats.contains(&Caveat::NeverEnabled)
                && counted.counts.iter().any(|count| count.reading.status().was_crowded_out());
            if !(was_crowded && passes.divide(done.len())?) {
                done.push(counted);
            }
        }
        Ok(passes.merge(done))
    }

    fn run(&mut self, plan: &dyn CountingPlan) -> Result<Counted> {
        let launch = self.options.workload.prepare(self.signals)?;
        let (counted, _) = launch.count(Some(plan), self.options.audits, self.intervals.take())?;
        self.repetition.note(counted.outcome.status);
        Ok(counted)
    }
}
