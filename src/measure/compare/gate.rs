//! `compare --max-regression`: a limit passes only if the whole interval is within it.

use super::{Comparison, Contender, Metric, PEAK_RSS, Quality};
use crate::counts::{CPU_TIME, WALL_TIME};
use crate::event::generic::{self, normalise};
use crate::metric::Definition;
use crate::statistics::{self, Change, Verdict};

/// The metrics that every comparison has, before its events.
pub const ACCOUNTED: [&str; 3] = [WALL_TIME, CPU_TIME, PEAK_RSS];
const MAX_ROUNDS_ADVISED: f64 = 100_000.0;

#[derive(Clone, Debug)]
pub struct Limit {
    /// If none, the events, or without events the wall time.
    pub metric: Option<String>,
    pub fraction: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// With the number of rounds that should settle it, if a practical one would.
    Noise(Option<u64>),
    Unmeasured,
    /// One figure is only a bound.
    Bound,
    /// The two commands did not fail equally often.
    Failures,
}

/// One metric of one command, held against its limit.
pub struct Judgement {
    pub limit: f64,
    pub holds: Result<bool, Doubt>,
}

impl Limit {
    /// `label` may have gained a `:u` that the user did not type, and a metric's its kind of core.
    pub fn names(&self, label: &str) -> bool {
        let main = |name: &str| match Definition::find(name) {
            Some(metric) => metric.name.into(),
            None => generic::find(name).map_or_else(|| normalise(name), |it| it.name),
        };
        let metric = label.split('/').nth(1).filter(|name| Definition::find(name).is_some());
        let labels = [label, label.strip_suffix(":u").or(metric).unwrap_or(label)];
        self.metric.as_ref().is_some_and(|name| labels.map(main).contains(&main(name)))
    }
}

impl Comparison {
    /// For each of `metrics`, which are those of `contender`. `None` where no limit applies.
    pub fn judge(&self, contender: &Contender, metrics: &[Metric]) -> Vec<Option<Judgement>> {
        let base = &self.contenders[0];
        let has_events = metrics.len() > ACCOUNTED.len();
        let judge = |(index, (metric, of_base)): (usize, (&Metric, Metric))| {
            let is_event = index >= ACCOUNTED.len();
            let is_default = if has_events { is_event } else { metric.name == WALL_TIME };
            let limits = || self.limits.iter().rev().filter(|_| !std::ptr::eq(base, contender));
            let general = limits().find(|limit| is_default && limit.metric.is_none());
            let limit = limits().find(|limit| limit.names(metric.name)).or(general)?.fraction;
            let qualities = [of_base.quality, metric.quality];
            let holds = match metric.regression() {
                _ if base.failures != contender.failures => Err(Doubt::Failures),
                _ if is_event && (base.changed_credentials || contender.changed_credentials) => {
                    Err(Doubt::Unmeasured)
                }
                None if qualities.iter().any(|&it| it >= Quality::NotCounted) => {
                    Err(Doubt::Unmeasured)
                }
                None => Err(Doubt::Bound),
                Some(change) => holds(change, limit, self.rounds).and_then(|holds| {
                    // An upper bound overstates the later command, or understates the rise.
                    let misleading = qualities[usize::from(!holds)] == Quality::UpperBound;
                    if misleading { Err(Doubt::Bound) } else { Ok(holds) }
                }),
            };
            Some(Judgement { limit, holds })
        };
        metrics.iter().zip(base.measurements.metrics(None)).enumerate().map(judge).collect()
    }
}

pub(super) fn holds(change: Change, limit: f64, rounds: u64) -> Result<bool, Doubt> {
    let (fraction, (low, high)) = match (change.fraction, change.interval) {
        (Some(fraction), Some(interval)) => (fraction, interval),
        (None, _) if change.verdict == Verdict::Higher => return Ok(false),
        _ => return Err(Doubt::Noise(Some(10 * rounds))),
    };
    statistics::holds((low, high), limit).ok_or_else(|| {
        // An interval narrows with the root of the rounds. Twice the least, as the estimate will move.
        let reach = if fraction < limit { high - fraction } else { fraction - low };
        let needed = (2.0 * rounds as f64 * (reach / (limit - fraction)).powi(2)).ceil();
        Doubt::Noise((needed <= MAX_ROUNDS_ADVISED).then_some(needed as u64))
    })
}
