//! How far one series is from another that was measured alongside it.
//!
//! The values come in pairs, taken close together in time and in random order. Drift is then common
//! to both of a pair. And if the two are the same thing, their difference is symmetric however
//! skewed the noise, which is what Student's t needs most.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Summary;

const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Lower,
    Higher,
    NoDifference,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// Of the mean, as a fraction of the base's. There is none for growth from zero.
    pub fraction: Option<f64>,
    /// The fraction's 95% confidence interval. It has no ends if the base's mean could be zero.
    pub interval: Option<(f64, f64)>,
    /// A difference exactly if the interval, where there is one, leaves out zero.
    pub verdict: Verdict,
}

impl Change {
    pub fn negated(self) -> Self {
        Self {
            fraction: self.fraction.map(|fraction| -fraction),
            interval: self.interval.map(|(low, high)| (-high, -low)),
            verdict: match self.verdict {
                Verdict::Lower => Verdict::Higher,
                Verdict::Higher => Verdict::Lower,
                Verdict::NoDifference => Verdict::NoDifference,
            },
        }
    }

    /// No value may be negative. `None` with fewer than two pairs.
    pub fn between(base: &[f64], other: &[f64]) -> Option<Self> {
        let differences: Vec<_> =
            other.iter().zip(base).map(|(other, base)| other - base).collect();
        let (of_base, of_differences) = (Summary::of(base)?, Summary::of(&differences)?);
        let (base_error, error) = (of_base.standard_error()?, of_differences.standard_error()?);
        let (base_mean, mean) = (of_base.mean, of_differences.mean);
        let pairs = differences.len() as f64;
        let t = StudentsT::new(0.0, 1.0, pairs - 1.0).ok()?.inverse_cdf(0.5 + CONFIDENCE / 2.0);

        let verdict = match mean {
            _ if mean.abs() <= t * error => Verdict::NoDifference,
            ..0.0 => Verdict::Lower,
            _ => Verdict::Higher,
        };
        if mean == 0.0 && error == 0.0 {
            return Some(Self { fraction: Some(0.0), interval: Some((0.0, 0.0)), verdict });
        }

        // Fieller's interval: every fraction f for which the t-test finds that the differences,
        // less f times the base, could have a mean of zero. That is a f² - 2 b f + c <= 0.
        let products = base.iter().zip(&differences).map(|(x, y)| (x - base_mean) * (y - mean));
        let covariance = products.sum::<f64>() / (pairs - 1.0) / pairs;
        let a = base_mean.powi(2) - (t * base_error).powi(2);
        let b = base_mean * mean - t * t * covariance;
        let c = mean.powi(2) - (t * error).powi(2);
        let fraction = (base_mean > 0.0).then(|| mean / base_mean);
        let interval = fraction.filter(|_| a > 0.0).map(|fraction| {
            let root = (b * b - a * c).max(0.0).sqrt();
            // Nothing falls by more than all of it, and rounding must not leave the fraction out.
            (((b - root) / a).max(-1.0).min(fraction), ((b + root) / a).max(fraction))
        });
        Some(Self { fraction, interval, verdict })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_a_constant_base_it_is_the_textbook_t_interval() {
        // Differences of 10 ± 2.776 * sqrt(10 / 5), with t from a table.
        let change = Change::between(&[200.0; 5], &[206.0, 208.0, 210.0, 212.0, 214.0]).unwrap();
        let (low, high) = change.interval.unwrap();
        assert_eq!((change.fraction, change.verdict), (Some(0.05), Verdict::Higher));
        assert!((low - 0.030_368).abs() < 1e-5 && (high - 0.069_632).abs() < 1e-5, "{low} {high}");
    }

    #[test]
    fn noise_that_both_share_leaves_no_doubt() {
        let base = [100.0, 140.0, 90.0, 120.0, 110.0];
        let change = Change::between(&base, &base.map(|value| value * 0.75)).unwrap();
        let (low, high) = change.interval.unwrap();
        assert!((low + 0.25).abs() < 1e-6 && (high + 0.25).abs() < 1e-6, "{low} {high}");
        assert_eq!(change.verdict, Verdict::Lower);
    }

    #[test]
    fn what_cannot_be_known_is_left_out() {
        let parts = |base: &[f64], other: &[f64]| {
            Change::between(base, other).map(|it| (it.fraction, it.interval, it.verdict))
        };
        assert_eq!(parts(&[1.0], &[2.0]), None);
        assert_eq!(parts(&[0.0; 3], &[4.0; 3]), Some((None, None, Verdict::Higher)));
        assert_eq!(
            parts(&[0.0, 3.0, 0.0], &[1.0; 3]),
            Some((Some(0.0), None, Verdict::NoDifference))
        );
        let unchanged = (Some(0.0), Some((0.0, 0.0)), Verdict::NoDifference);
        assert_eq!(parts(&[0.0; 3], &[0.0; 3]), Some(unchanged));
    }
}
