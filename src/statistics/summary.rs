//! The centre, the spread and the oddities of one series.

/// With fewer values there is no telling what is usual.
const LEAST_FOR_OUTLIERS: usize = 5;
/// Timings have long tails, so the textbook's 3.5 would find an outlier in nearly every series.
const OUTLIER_DEVIATIONS: f64 = 10.0;
/// Counts can be so steady that a difference of one is any number of deviations.
const OUTLIER_SHARE: f64 = 0.05;
/// Turns the median absolute deviation of a normal distribution into its standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub count: usize,
    pub mean: f64,
    pub median: f64,
    /// The sample standard deviation, which a single value does not have.
    pub deviation: Option<f64>,
    pub min: f64,
    pub max: f64,
    /// How many values lie far from the median, not counting a cold first one.
    pub outliers: usize,
    /// Whether the first value is far above the median, and above all the others.
    pub cold_first: bool,
}

impl Summary {
    /// `values` are in the order in which they were measured. `None` if there are none.
    pub fn of(values: &[f64]) -> Option<Self> {
        let (&first, later) = values.split_first()?;
        let count = values.len();
        // Measured from the first, so that equal values have exactly that mean and no spread.
        let mean = first + later.iter().map(|value| value - first).sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();

        let median = median_of(values.to_vec());
        let distance = |value: &f64| (value - median).abs();
        let spread = MAD_TO_DEVIATION * median_of(values.iter().map(distance).collect());
        let fence = (OUTLIER_DEVIATIONS * spread).max(OUTLIER_SHARE * median.abs());
        let is_far = |value: &&f64| count >= LEAST_FOR_OUTLIERS && distance(value) > fence;
        let cold_first = is_far(&&first) && later.iter().all(|&value| value < first);
        Some(Self {
            count,
            mean,
            median,
            deviation: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
            min: later.iter().copied().fold(first, f64::min),
            max: later.iter().copied().fold(first, f64::max),
            outliers: values.iter().filter(is_far).count() - usize::from(cold_first),
            cold_first,
        })
    }

    /// The standard deviation as a fraction of the mean.
    pub fn relative_deviation(&self) -> Option<f64> {
        self.deviation.filter(|_| self.mean != 0.0).map(|deviation| deviation / self.mean.abs())
    }

    /// The standard deviation of the mean itself, which is what `perf stat -r` shows.
    pub fn standard_error(&self) -> Option<f64> {
        self.deviation.map(|deviation| deviation / (self.count as f64).sqrt())
    }
}

fn median_of(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_are_the_textbook_ones() {
        let summary = Summary::of(&[4.0, 2.0, 9.0, 4.0, 4.0, 5.0, 5.0, 7.0]).unwrap();
        assert_eq!((summary.mean, summary.median, summary.min, summary.max), (5.0, 4.5, 2.0, 9.0));
        assert_eq!(summary.deviation, Some((32.0f64 / 7.0).sqrt()));
        assert_eq!(Summary::of(&[0.1; 7]).unwrap().deviation, Some(0.0));
        assert_eq!(Summary::of(&[3.0]).unwrap().deviation, None);
        assert_eq!(Summary::of(&[]), None);
    }

    #[test]
    fn a_cold_start_is_told_from_a_disturbance() {
        let oddities = |values: &[f64]| {
            Summary::of(values).map(|summary| (summary.cold_first, summary.outliers)).unwrap()
        };
        assert_eq!(oddities(&[300.0, 101.0, 99.0, 100.0, 102.0]), (true, 0));
        assert_eq!(oddities(&[101.0, 99.0, 300.0, 100.0, 102.0]), (false, 1));
        assert_eq!(oddities(&[300.0, 99.0, 400.0, 100.0, 102.0, 101.0]), (false, 2));
        assert_eq!(oddities(&[20.0, 101.0, 99.0, 100.0, 102.0]), (false, 1));
        assert_eq!(oddities(&[101.0, 100.0, 100.0, 100.0, 100.0]), (false, 0));
        assert_eq!(oddities(&[300.0, 100.0, 100.0]), (false, 0));
    }
}
