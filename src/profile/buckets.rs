//! Adds samples up, keeping as much of their time as a view needs.

use foldhash::HashMap;

use super::{Bucket, BucketKey, Cost};

/// A timeline has between half this many slices and this many.
const MAX_SLICES: u64 = 256;
const NARROWEST_SLICE: u64 = 1_000_000;

/// What [`BucketKey::time`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// Always 0.
    #[default]
    None,
    /// The start of a slice of the run, counted from the first sample.
    Slices,
    /// The sample's own time. Each sample is then a bucket.
    Exact,
}

pub struct Buckets {
    timing: Timing,
    slice: u64,
    sums: HashMap<BucketKey, Cost>,
    singles: Vec<Bucket>,
}

impl Buckets {
    pub fn new(timing: Timing) -> Self {
        Self { timing, slice: NARROWEST_SLICE, sums: HashMap::default(), singles: Vec::new() }
    }

    /// `key` has the sample's own time.
    pub fn add(&mut self, key: BucketKey, cost: Cost, first_time: u64) {
        let time = match self.timing {
            Timing::Exact => return self.singles.push(Bucket { key, cost }),
            Timing::None => 0,
            Timing::Slices => {
                let elapsed = key.time.saturating_sub(first_time);
                if elapsed / self.slice >= MAX_SLICES {
                    self.widen_to_hold(elapsed);
                }
                elapsed - elapsed % self.slice
            }
        };
        *self.sums.entry(BucketKey { time, ..key }).or_default() += cost;
    }

    fn widen_to_hold(&mut self, elapsed: u64) {
        while elapsed / self.slice >= MAX_SLICES {
            self.slice *= 2;
        }
        for (key, cost) in std::mem::take(&mut self.sums) {
            *self
                .sums
                .entry(BucketKey { time: key.time - key.time % self.slice, ..key })
                .or_default() += cost;
        }
    }

    /// With the width of a slice in nanoseconds.
    pub fn finish(self) -> (impl Iterator<Item = Bucket>, u64) {
        (
            self.sums.into_iter().map(|(key, cost)| Bucket { key, cost }).chain(self.singles),
            self.slice,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_widen_with_the_run_and_lose_nothing() {
        let mut buckets = Buckets::new(Timing::Slices);
        for millisecond in 0..10_000 {
            let key = BucketKey {
                event: 0,
                time: 500 + millisecond * 1_000_000,
                thread: 0,
                cpu: None,
                stack: 0,
            };
            buckets.add(key, Cost { samples: 1, period: 1 }, 500);
        }
        let (buckets, slice) = buckets.finish();
        let buckets: Vec<_> = buckets.collect();
        assert_eq!((slice, buckets.len()), (64_000_000, 157));
        assert_eq!(buckets.iter().map(|bucket| bucket.cost.samples).sum::<u64>(), 10_000);
    }
}
