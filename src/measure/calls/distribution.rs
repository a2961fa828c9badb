//! What one metric came to in each of any number of calls, in constant memory.

use hdrhistogram::Histogram;

/// A percentile is within a thousandth of a real value, and exact below 2,048.
const SIGNIFICANT_DIGITS: u8 = 3;

#[derive(Clone)]
pub struct Distribution {
    pub calls: u64,
    pub sum: u128,
    pub min: u64,
    pub max: u64,
    /// Made at the first call, as most of a pattern's functions have none.
    histogram: Option<Histogram<u64>>,
}

impl Default for Distribution {
    fn default() -> Self {
        Self { calls: 0, sum: 0, min: u64::MAX, max: 0, histogram: None }
    }
}

impl Distribution {
    pub fn add(&mut self, value: u64) {
        (self.calls, self.sum) = (self.calls + 1, self.sum + u128::from(value));
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        let new = || Histogram::new(SIGNIFICANT_DIGITS).expect("it takes up to five digits");
        // It grows to hold any value that a clock or a counter can reach.
        let _ = self.histogram.get_or_insert_with(new).record(value);
    }

    /// The value of the call that has so many, itself included, at or below it.
    pub fn at_rank(&self, rank: u64) -> Option<u64> {
        let mut below = 0;
        let found = self.histogram.as_ref()?.iter_recorded().find(|step| {
            below += step.count_at_value();
            below >= rank
        });
        Some(found?.value_iterated_to().clamp(self.min, self.max))
    }

    pub fn percentile(&self, percent: u64) -> Option<u64> {
        self.at_rank((self.calls * percent).div_ceil(100))
    }

    /// Each distinct value with its number of calls, ascending.
    pub fn values(&self) -> impl Iterator<Item = (u64, u64)> {
        let steps = self.histogram.iter().flat_map(Histogram::iter_recorded);
        steps
            .map(|step| (step.value_iterated_to().clamp(self.min, self.max), step.count_at_value()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_those_of_the_sorted_values() {
        let mut random = fastrand::Rng::with_seed(7);
        for length in [1usize, 2, 99, 100, 101, 5000] {
            let mut values =
                Vec::from_iter((0..length).map(|_| random.u64(..) >> random.u32(24..64)));
            let mut distribution = Distribution::default();
            values.iter().for_each(|&value| distribution.add(value));
            values.sort_unstable();
            for percent in [50, 90, 99, 100] {
                let exact = values[(length * percent).div_ceil(100) - 1];
                let found = distribution.percentile(percent as u64).unwrap();
                assert!(
                    found.abs_diff(exact) <= exact / 1000,
                    "p{percent} of {length}: {found}, {exact}"
                );
            }
        }
    }
}
