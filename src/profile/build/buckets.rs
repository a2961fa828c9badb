//! Adds samples up, keeping as much of their time as a view needs.

use crate::intern::Interner;
use crate::profile::{Bucket, BucketKey, Cost};

/// A timeline has between half this many slices and this many.
const MAX_SLICES: u64 = 256;
const NARROWEST_SLICE: u64 = 1_000_000;

/// What tells samples apart, beyond their event, thread and stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grain {
    #[default]
    Stacks,
    /// The CPU, which on a large machine multiplies the buckets.
    Cpus,
    /// The start of a slice of the run, counted from the first sample.
    Slices,
    /// The CPU and the sample's own time. Each sample is then a bucket.
    Samples,
}

pub struct Buckets {
    grain: Grain,
    slice: u64,
    keys: Interner<BucketKey>,
    /// By key.
    sums: Vec<Cost>,
    singles: Vec<Bucket>,
}

impl Buckets {
    pub fn new(grain: Grain) -> Self {
        Self {
            grain,
            slice: NARROWEST_SLICE,
            keys: Interner::default(),
            sums: Vec::new(),
            singles: Vec::new(),
        }
    }

    /// `key` has the sample's own time. A cost that began at `start`, as a wait does, is spread
    /// evenly over the slices that it lasted.
    pub fn add(&mut self, key: BucketKey, mut cost: Cost, start: u64, first_time: u64) {
        let time = match self.grain {
            Grain::Samples => return self.singles.push(Bucket { key, cost }),
            Grain::Stacks | Grain::Cpus => 0,
            Grain::Slices => {
                let [mut from, end] = [start, key.time].map(|time| time.saturating_sub(first_time));
                if end / self.slice >= MAX_SLICES {
                    self.widen_to_hold(end);
                }
                while let time = from - from % self.slice
                    && end - time > self.slice
                {
                    let part = time + self.slice - from;
                    let period =
                        u128::from(cost.period) * u128::from(part) / u128::from(end - from);
                    let period = period as u64;
                    self.add_to(BucketKey { time, ..key }, Cost { samples: 0, period });
                    (cost.period, from) = (cost.period - period, from + part);
                }
                from - from % self.slice
            }
        };
        self.add_to(BucketKey { time, ..key }, cost);
    }

    fn add_to(&mut self, key: BucketKey, cost: Cost) {
        match self.sums.get_mut(self.keys.intern(key) as usize) {
            Some(sum) => *sum += cost,
            None => self.sums.push(cost),
        }
    }

    fn take_sums(&mut self) -> impl Iterator<Item = Bucket> + use<> {
        let keys = std::mem::take(&mut self.keys).into_values().into_iter();
        keys.zip(std::mem::take(&mut self.sums)).map(|(key, cost)| Bucket { key, cost })
    }

    fn widen_to_hold(&mut self, elapsed: u64) {
        while elapsed / self.slice >= MAX_SLICES {
            self.slice *= 2;
        }
        for Bucket { key, cost } in self.take_sums() {
            self.add_to(BucketKey { time: key.time - key.time % self.slice, ..key }, cost);
        }
    }

    /// In the order that they were begun, with the width of a slice in nanoseconds.
    pub fn finish(mut self) -> (impl Iterator<Item = Bucket>, u64) {
        (self.take_sums().chain(self.singles), self.slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_divided_among_its_slices() {
        let mut buckets = Buckets::new(Grain::Slices);
        let key = BucketKey { event: 0, time: 3_250_000, labels: 0, stack: 0 };
        buckets.add(key, Cost { samples: 1, period: 2_750_000 }, 500_000, 0);
        let parts = buckets.finish().0.map(|it| (it.key.time / 1000, it.cost.period / 1000));
        assert_eq!(parts.collect::<Vec<_>>(), [(0, 500), (1000, 1000), (2000, 1000), (3000, 250)]);
    }

    #[test]
    fn slices_widen_with_the_run_and_lose_nothing() {
        let mut buckets = Buckets::new(Grain::Slices);
        for millisecond in 0..10_000 {
            let key =
                BucketKey { event: 0, time: 500 + millisecond * 1_000_000, labels: 0, stack: 0 };
            buckets.add(key, Cost { samples: 1, period: 1 }, key.time, 500);
        }
        let (buckets, slice) = buckets.finish();
        let buckets: Vec<_> = buckets.collect();
        assert_eq!((slice, buckets.len()), (64_000_000, 157));
        assert_eq!(buckets.iter().map(|bucket| bucket.cost.samples).sum::<u64>(), 10_000);
    }
}
