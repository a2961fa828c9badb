//! What is kept of one function's calls.

use std::sync::Arc;

use smallvec::SmallVec;

use super::distribution::Distribution;
use crate::backend::probing::COST_CLASSES;
use crate::probe::Image;
use crate::sample::Sample;

/// By metric. A call that changed threads has only the first, its wall time.
pub type Values = SmallVec<[u64; 4]>;

pub struct SlowCall {
    pub time: u64,
    /// Of its entry.
    pub sample: Box<Sample>,
    pub image: Arc<Image>,
}

#[derive(Default)]
pub struct Totals {
    /// The entries that were seen, of which `repeats` only went round a loop.
    pub entries: u64,
    pub repeats: u64,
    pub unfinished: u64,
    /// The ages of those that may still have been running at the end.
    pub open_at_end: Distribution,
    /// Those that left by a jump that could not be followed.
    pub jumped: u64,
    pub first: Option<Values>,
    /// By metric, of all but the first.
    pub later: Vec<Distribution>,
    /// The hits whose cost was taken off the timed calls, by class.
    pub hits: [u64; COST_CLASSES],
    /// Slowest first.
    pub slowest: Vec<SlowCall>,
    pub is_go: bool,
}

impl Totals {
    pub fn add(&mut self, values: Values, is_first: bool) {
        if is_first {
            self.first = Some(values);
            return;
        }
        self.later.resize_with(self.later.len().max(values.len()), Distribution::default);
        self.later.iter_mut().zip(values).for_each(|(metric, value)| metric.add(value));
    }

    /// How long a call must take to be among the `kept` slowest.
    pub fn time_to_beat(&self, kept: usize) -> Option<u64> {
        Some(self.slowest.get(kept.checked_sub(1)?).map_or(0, |call| call.time.saturating_add(1)))
    }

    pub fn keep(&mut self, call: SlowCall, kept: usize) {
        self.slowest.insert(self.slowest.partition_point(|it| it.time >= call.time), call);
        self.slowest.truncate(kept);
    }
}
