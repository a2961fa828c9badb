//! The result for one function.

use std::collections::BTreeSet;

use super::distribution::Distribution;
use super::stacks::NamedCall;
use super::totals::Totals;
use crate::backend::probing::{Metric, Missed};
use crate::probe::{self, FunctionRemarks, Obstacle};

/// A first call is cold if it takes this many times as long as nine in ten of the others.
const COLD_FACTOR: u64 = 3;
/// With fewer of those, there is no telling what is usual.
const LEAST_WARM_CALLS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Sum,
    Mean,
    Min,
    Percentile(u64),
    Max,
}

impl Statistic {
    pub const ALL: [(&str, Self); 7] = [
        ("sum", Self::Sum),
        ("mean", Self::Mean),
        ("min", Self::Min),
        ("p50", Self::Percentile(50)),
        ("p90", Self::Percentile(90)),
        ("p99", Self::Percentile(99)),
        ("max", Self::Max),
    ];

    /// `None` without calls.
    pub fn of(self, values: &Distribution) -> Option<f64> {
        (values.calls > 0).then_some(match self {
            Self::Sum => values.sum as f64,
            Self::Mean => values.sum as f64 / values.calls as f64,
            Self::Min => values.min as f64,
            Self::Percentile(percent) => values.percentile(percent)? as f64,
            Self::Max => values.max as f64,
        })
    }
}

pub struct Figures {
    pub all: Distribution,
    /// Of the first call and of the others, if the first was cold.
    pub cold: Option<(u64, Distribution)>,
    /// What the probes added to the mean call, and was taken off.
    pub probe_cost: f64,
}

pub struct Function {
    pub name: String,
    pub binary: String,
    /// With its binary, if another has the same name.
    pub label: String,
    pub selectors: BTreeSet<usize>,
    /// All that began.
    pub calls: u64,
    pub unfinished: u64,
    /// The ages of those that may still have been running at the end.
    pub open_at_end: Distribution,
    /// Those of which a record was lost.
    pub lost: u64,
    /// Those that left by a jump that could not be followed, so that their end is not known.
    pub jumped: u64,
    pub missed: Option<Missed>,
    pub obstacle: Option<Obstacle>,
    /// Whether rounds of a loop may have been lost, and so have been counted as calls.
    pub may_be_overcounted: bool,
    pub is_go: bool,
    /// By metric.
    pub figures: Vec<Figures>,
    pub slowest: Vec<NamedCall>,
    pub remarks: FunctionRemarks,
}

impl Function {
    /// `entries` is the kernel's count.
    pub fn new(
        found: &probe::Target,
        mut totals: Totals,
        entries: u64,
        metrics: &[Metric],
    ) -> Self {
        totals.later.resize_with(metrics.len(), Distribution::default);
        let first = totals.first.unwrap_or_default();
        let usual =
            totals.later[0].percentile(90).filter(|_| totals.later[0].calls >= LEAST_WARM_CALLS);
        let timed = totals.later[0].calls + u64::from(!first.is_empty());
        let cost = |metric: &Metric| {
            let all: f64 = metric
                .costs
                .iter()
                .zip(totals.hits)
                .map(|(&cost, hits)| cost as f64 * hits as f64)
                .sum();
            all / timed.max(1) as f64
        };
        // The first hit of a probe is slow as well.
        let is_cold = first.first().zip(usual).is_some_and(|(&first, usual)| {
            first > COLD_FACTOR * (usual + 2 * cost(&metrics[0]) as u64)
        });
        let figures =
            totals.later.into_iter().zip(metrics).enumerate().map(|(index, (mut all, metric))| {
                let cold = first.get(index).filter(|_| is_cold).map(|&first| (first, all.clone()));
                first.get(index).inspect(|&&first| all.add(first));
                Figures { all, cold, probe_cost: cost(metric) }
            });
        let calls = entries.max(totals.entries) - totals.repeats;
        Self {
            name: found.name.clone(),
            binary: found.binary.clone(),
            label: found.name.clone(),
            selectors: found.selectors.clone(),
            calls,
            unfinished: totals.unfinished,
            open_at_end: totals.open_at_end,
            lost: calls.saturating_sub(timed + totals.unfinished + totals.jumped),
            jumped: totals.jumped,
            missed: None,
            obstacle: found.obstacle,
            may_be_overcounted: found.has_loop && entries > totals.entries,
            is_go: totals.is_go,
            figures: figures.collect(),
            slowest: Vec::new(),
            remarks: FunctionRemarks::default(),
        }
    }

    /// Whether every call that passed its entry was counted, and nothing else.
    pub fn is_exact(&self) -> bool {
        self.missed.is_none() && self.obstacle.is_none() && !self.may_be_overcounted
    }

    /// Whether it was never probed.
    pub fn is_unmeasured(&self) -> bool {
        self.calls == 0
            && (self.obstacle.is_some() || matches!(self.missed, Some(Missed::Refused(_))))
    }

    /// The probes' cost can vary by as much as itself, and that is all that is left of such a call.
    pub fn is_too_short(&self) -> bool {
        let Figures { all, probe_cost, .. } = &self.figures[0];
        all.percentile(50).is_some_and(|median| (median as f64) < *probe_cost || median == 0)
    }
}
