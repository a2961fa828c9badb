//! Adds samples up, keeping as much of their time as a view needs.

use foldhash::HashMap;

use crate::profile::{BucketKey, Cost, Stack};

/// A timeline has between half this many slices and this many.
const MAX_SLICES: u64 = 256;
const NARROWEST_SLICE: u64 = 1_000_000;
/// The sums outgrow the CPU's caches. Looked up in one loop, so many wait for memory together.
const QUEUE_LENGTH: usize = 256;

/// The innermost frame gets its place in the tree of stacks once, at the end.
type Key = BucketKey<Stack>;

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
    sums: HashMap<Key, Cost>,
    /// Not yet added up. With [`Grain::Samples`] they never are.
    queue: Vec<(Key, Cost)>,
}

impl Buckets {
    pub fn new(grain: Grain) -> Self {
        Self { grain, slice: NARROWEST_SLICE, sums: HashMap::default(), queue: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.sums.len()
    }

    /// `key` has the sample's own time. A cost that began at `start`, as a wait does, is spread
    /// evenly over the slices that it lasted.
    pub fn add(&mut self, key: Key, mut cost: Cost, start: u64, first_time: u64) {
        let time = match self.grain {
            Grain::Samples => return self.queue.push((key, cost)),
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

    fn add_to(&mut self, key: Key, cost: Cost) {
        self.queue.push((key, cost));
        if self.queue.len() >= QUEUE_LENGTH {
            self.add_up();
        }
    }

    fn add_up(&mut self) {
        self.queue.drain(..).for_each(|(key, cost)| *self.sums.entry(key).or_default() += cost);
    }

    fn widen_to_hold(&mut self, elapsed: u64) {
        while elapsed / self.slice >= MAX_SLICES {
            self.slice *= 2;
        }
        self.add_up();
        for (key, cost) in std::mem::take(&mut self.sums) {
            self.add_to(BucketKey { time: key.time - key.time % self.slice, ..key }, cost);
        }
    }

    /// In an order that depends only on the samples, with the width of a slice in nanoseconds.
    pub fn finish(mut self) -> (Vec<(Key, Cost)>, u64) {
        if self.grain != Grain::Samples {
            self.add_up();
            self.queue.extend(self.sums);
            self.queue.sort_unstable_by_key(|(it, _)| (it.event, it.time, it.stack, it.labels));
        }
        (self.queue, self.slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Caller;

    const STACK: Stack = Stack { caller: Caller::Root, location: 0 };

    #[test]
    fn a_wait_is_divided_among_its_slices() {
        let mut buckets = Buckets::new(Grain::Slices);
        let key = BucketKey { event: 0, time: 3_250_000, labels: 0, stack: STACK };
        buckets.add(key, Cost { samples: 1, period: 2_750_000 }, 500_000, 0);
        let parts =
            buckets.finish().0.into_iter().map(|(key, cost)| (key.time / 1000, cost.period / 1000));
        assert_eq!(parts.collect::<Vec<_>>(), [(0, 500), (1000, 1000), (2000, 1000), (3000, 250)]);
    }

    #[test]
    fn slices_widen_with_the_run_and_lose_nothing() {
        let mut buckets = Buckets::new(Grain::Slices);
        for millisecond in 0..10_000 {
            let key = BucketKey {
                event: 0,
                time: 500 + millisecond * 1_000_000,
                labels: 0,
                stack: STACK,
            };
            buckets.add(key, Cost { samples: 1, period: 1 }, key.time, 500);
        }
        let (buckets, slice) = buckets.finish();
        assert_eq!((slice, buckets.len()), (64_000_000, 157));
        assert_eq!(buckets.iter().map(|(_, cost)| cost.samples).sum::<u64>(), 10_000);
    }
}
