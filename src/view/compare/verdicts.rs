//! Says which limits held, which broke, and what would settle the rest.

use super::{Comparison, row};
use crate::measure::compare::{Doubt, Judgement, Metric};
use crate::view::gate;

impl Comparison {
    /// For each limit on each command, whether it holds and a sentence about it.
    pub fn verdicts(&self) -> Vec<(Option<bool>, String)> {
        let mut all = Vec::new();
        for (number, contender, metrics) in self.results() {
            for (metric, judgement) in metrics.iter().zip(self.judge(contender, &metrics)) {
                all.extend(judgement.map(|it| (it.holds.ok(), sentence(number, metric, &it))));
            }
        }
        all
    }
}

fn sentence(number: usize, metric: &Metric, judgement: &Judgement) -> String {
    let [name, _, _, change, interval, _] = row::cells(metric);
    let change = match (&*change, &*interval) {
        ("", _) => String::new(),
        (_, "") => format!(" changed {change}"),
        _ => format!(" changed by {change} ({interval})"),
    };
    let remedy = match judgement.holds {
        Ok(_) => String::new(),
        Err(Doubt::Noise(Some(rounds))) => format!("; --repeat {rounds} should settle it"),
        Err(Doubt::Noise(None)) => "; that is too near the limit for more runs to settle it".into(),
        Err(Doubt::Unmeasured) => "; it could not be measured for both commands".into(),
        Err(Doubt::Bound) => "; only an upper or lower bound is known".into(),
        Err(Doubt::Failures) => "; the commands did not fail equally often".into(),
    };
    let limit = gate::allowance(judgement.limit);
    let limit = if metric.is_better_higher {
        format!("a fall of {}", limit.trim_start_matches('+'))
    } else {
        limit
    };
    format!("{name} of command {number}{change}, where {limit} is allowed{remedy}")
}
