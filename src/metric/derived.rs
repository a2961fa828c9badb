//! The figure that stands beside a count unasked: IPC, a miss rate, CPUs used and the like.

use std::time::Duration;

use super::definition::{Definition, Unit};
use crate::counts::Count;

#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    /// Stable, for machine output.
    pub name: String,
    /// Shares are fractions.
    pub value: f64,
    pub form: Form,
    /// Whether it rests on a scaled count.
    pub estimated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A plain quotient, with the words that follow it.
    Quotient(&'static str),
    /// A share of the named thing.
    Share(String),
    PerCpuSecond,
}

/// The metric that best explains `count`, if everything that it needs was measured.
pub fn for_count(count: &Count, all: &[Count], wall_time: Duration) -> Option<Derived> {
    let value = count.value()?;
    let measured = |other: &&Count| other.value().is_some_and(|value| value > 0.0);
    let is = |other: &Count, name: &str| other.generic.as_deref() == Some(name);
    // The two sides of a ratio must cover the same privilege levels.
    let peer = |name: &str| {
        all.iter()
            .filter(measured)
            .find(|other| is(other, name) && other.privilege == count.privilege)
    };
    let over = |divisor: &Count, factor: f64, name: &str, form: Form| {
        let estimated = count.is_scaled() || divisor.is_scaled();
        Some(Derived {
            name: name.to_owned(),
            value: value / divisor.value()? * factor,
            form,
            estimated,
        })
    };
    let clock =
        all.iter().filter(measured).find(|other| is(other, "task-clock") || is(other, "cpu-clock"));
    let quotient = |name: &str| {
        let mut formulas =
            Definition::all().iter().filter_map(|it| Some((it, it.generic?.split_once(" / ")?)));
        let (definition, (_, whole)) = formulas.find(|(_, (part, _))| *part == name)?;
        let form = match definition.unit {
            Unit::Words(words) => Form::Quotient(words),
            _ => Form::Share(whole.to_owned()),
        };
        over(peer(whole)?, 1.0, definition.name, form)
    };

    let specific = match count.generic.as_deref() {
        Some("task-clock" | "cpu-clock") => {
            let cpus = value / wall_time.as_nanos().max(1) as f64;
            return Some(Derived {
                name: "cpus-used".into(),
                value: cpus,
                form: Form::Quotient("CPUs used"),
                estimated: count.is_scaled(),
            });
        }
        // The clocks run in every mode, so user cycles over them would not be a frequency.
        Some("cycles") if count.privilege.is_unspecified() => {
            over(clock?, 1.0, "ghz", Form::Quotient("GHz"))
        }
        name => name.and_then(quotient),
    };
    specific.or_else(|| {
        over(clock.filter(|_| count.unit.is_empty())?, 1e9, "per-cpu-second", Form::PerCpuSecond)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counts::{Reading, Reason};
    use crate::event::Privilege;

    fn count(name: &str, raw: u64) -> Count {
        Count {
            label: name.into(),
            generic: Some(name.into()),
            privilege: Privilege::default(),
            unit: String::new(),
            scale: 1.0,
            reading: Reading::exact(raw, Duration::from_secs(1)),
        }
    }

    fn metrics(all: &[Count]) -> Vec<Option<(String, f64)>> {
        let metric = |count| for_count(count, all, Duration::from_secs(4));
        all.iter().map(|count| metric(count).map(|metric| (metric.name, metric.value))).collect()
    }

    #[test]
    fn each_count_gets_its_ratio() {
        let all = [
            count("task-clock", 2_000_000_000),
            count("cycles", 6_000_000_000),
            count("instructions", 9_000_000_000),
            count("branches", 1000),
            count("branch-misses", 250),
            count("LLC-prefetches", 80),
            count("LLC-prefetch-misses", 10),
        ];
        let found: Vec<_> = metrics(&all).into_iter().flatten().collect();
        let expected = [
            ("cpus-used", 0.5),
            ("ghz", 3.0),
            ("ipc", 1.5),
            ("per-cpu-second", 500.0),
            ("branch-miss-rate", 0.25),
            ("per-cpu-second", 40.0),
            ("LLC-prefetch-miss-rate", 0.125),
        ];
        assert_eq!(found.len(), expected.len());
        for ((name, value), (expected_name, expected_value)) in found.iter().zip(expected) {
            assert_eq!(name, expected_name);
            assert!((value - expected_value).abs() < 1e-9, "{name} is {value}");
        }
    }

    #[test]
    fn no_ratio_mixes_privilege_levels_or_uses_a_missing_count() {
        let user_cycles = Count { privilege: Privilege::USER, ..count("cycles", 100) };
        assert_eq!(metrics(&[user_cycles, count("instructions", 100)]), [None, None]);
        let missing =
            Count { reading: Reading::NotSupported(Reason::NoPmu), ..count("branches", 0) };
        assert_eq!(metrics(&[missing, count("branch-misses", 5)]), [None, None]);
    }
}
