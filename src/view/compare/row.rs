//! One metric of one command, as people read it.

use crate::counts::{BYTES, NANOSECONDS, SHARE};
use crate::measure::compare::{Metric, Quality};
use crate::statistics::{Change, Verdict};
use crate::view::number;

pub const METRIC: &str = "Metric";
pub const CHANGE: &str = "Change";
pub const VERDICT: &str = "Verdict";
pub const TITLES: [&str; 6] = [METRIC, "Mean", "Std dev", CHANGE, "95% interval", VERDICT];

pub fn cells(metric: &Metric) -> [String; 6] {
    let mean = match (metric.summary, metric.quality) {
        (None, Quality::NotSupported) => "not supported".into(),
        (None, _) => "not counted".into(),
        (Some(summary), Quality::Scaled) => format!("~{}", amount(summary.mean, metric.unit)),
        (Some(summary), Quality::UpperBound) => format!("<={}", amount(summary.mean, metric.unit)),
        (Some(summary), Quality::LowerBound) => format!(">={}", amount(summary.mean, metric.unit)),
        (Some(summary), _) => amount(summary.mean, metric.unit),
    };
    let deviation = metric.summary.and_then(|summary| summary.relative_deviation());
    let deviation = deviation.map(|share| number::percent(100.0 * share)).unwrap_or_default();
    let [change, interval, verdict] = metric.change.map(change_cells).unwrap_or_default();
    [metric.name.into(), mean, deviation, change, interval, verdict]
}

fn change_cells(Change { fraction, interval, verdict }: Change) -> [String; 3] {
    let (words, without_fraction) = match verdict {
        Verdict::Lower => ("lower", "unknown"),
        Verdict::Higher => ("higher", "from 0"),
        Verdict::NoDifference => ("no difference", "unknown"),
    };
    let interval = match (fraction, interval) {
        (_, Some((low, high))) => format!("{} to {}", signed_percent(low), signed_percent(high)),
        (Some(_), None) => "unbounded".into(),
        (None, None) => String::new(),
    };
    [fraction.map_or(without_fraction.into(), signed_percent), interval, words.into()]
}

fn amount(value: f64, unit: &str) -> String {
    match unit {
        NANOSECONDS => number::duration(value.round() as u64),
        BYTES => number::bytes(value.round() as u64),
        SHARE => format!("{:.2}%", 100.0 * value),
        "" => number::with_prefix(value),
        _ => format!("{} {unit}", number::with_prefix(value)),
    }
}

/// With as many decimals as it takes for a small change not to read as none.
fn signed_percent(fraction: f64) -> String {
    let percent = 100.0 * fraction;
    if percent == 0.0 {
        return "0%".into();
    }
    let decimals = match percent.abs() {
        99.95.. => 0,
        // Not by a logarithm, for which alone every run of perfmon would have to load libm.
        size => (1..8).find(|&it| size * f64::from(10u32.pow(it)) >= 1.0).unwrap_or(8) as usize,
    };
    format!("{percent:+.decimals$}%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_never_rounds_to_nothing() {
        assert_eq!(
            [0.0, 0.123, -0.0042, 0.000_03, 12.5].map(signed_percent),
            ["0%", "+12.3%", "-0.4%", "+0.003%", "+1250%"]
        );
    }
}
