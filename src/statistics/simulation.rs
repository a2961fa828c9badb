//! The gate on recordings, on a simulated machine where the truth is known.
//!
//! `cargo test --lib simulation -- --nocapture` prints the rates.

use std::f64::consts::TAU;

use super::{Growth, Measured, Noise, Summary};

const TRIALS: u64 = 4000;
const LIMIT: f64 = 0.10;

#[derive(Clone, Copy, Debug)]
struct Setting {
    /// The deviation of one run from the next, and also that of one recording from the next.
    unsteadiness: f64,
    /// Of one run, before the change.
    samples: f64,
    runs: u32,
    /// Whether the cost is one function's, whose samples are Poisson, rather than the whole.
    is_part: bool,
}

fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

fn poisson(random: &mut fastrand::Rng, mean: f64) -> f64 {
    if mean > 100.0 {
        return (mean + mean.sqrt() * normal(random)).round();
    }
    let mut time = 0.0;
    let arrives = |_: &u32| {
        time -= (1.0 - random.f64()).ln();
        time < mean
    };
    (0..).take_while(arrives).count() as f64
}

fn record(random: &mut fastrand::Rng, setting: Setting, cost: f64) -> Measured {
    const PERIOD: f64 = 1e6;
    let Setting { unsteadiness, samples, runs, is_part } = setting;
    let drift = unsteadiness * normal(random);
    let mut run = |_| {
        let slowness = (drift + unsteadiness * normal(random)).exp();
        let due = samples * cost * slowness;
        if is_part { poisson(random, due) } else { (due - 2.0 * random.f64()).round() }
    };
    let of_runs = Summary::of(&(0..runs).map(&mut run).collect::<Vec<_>>()).unwrap();
    let variance = if is_part { of_runs.mean } else { of_runs.mean.min(16.0) };
    Measured {
        mean: of_runs.mean * PERIOD,
        runs,
        deviation: (of_runs.mean >= 50.0).then(|| of_runs.relative_deviation().unwrap_or(0.0)),
        sampling_variance: (variance / of_runs.mean.powi(2) / f64::from(runs)).min(2.0),
    }
}

fn growth(seed: u64, setting: Setting, rise: f64) -> Growth {
    let random = &mut fastrand::Rng::with_seed(seed);
    let [before, after] = [1.0, 1.0 + rise].map(|cost| record(random, setting, cost));
    Growth { before, after, noise: Noise::Timing, resolution: 1e6 / f64::from(setting.runs) }
}

/// The shares of trials in which the gate passes and fails.
fn rates(setting: Setting, rise: f64) -> [f64; 2] {
    let verdicts: Vec<_> =
        (0..TRIALS).map(|seed| growth(seed, setting, rise).holds(LIMIT)).collect();
    let [passes, fails] = [true, false].map(|verdict| {
        verdicts.iter().filter(|&&it| it == Some(verdict)).count() as f64 / TRIALS as f64
    });
    println!("{setting:?}, {rise:+}: passes {:.1}%, fails {:.1}%", 100.0 * passes, 100.0 * fails);
    [passes, fails]
}

#[test]
fn a_gate_on_recordings_seldom_errs_either_way() {
    for (unsteadiness, samples, runs, is_part) in [
        (0.05, 10.0, 1, true),
        (0.05, 1000.0, 1, true),
        (0.05, 1000.0, 1, false),
        (0.01, 1000.0, 20, false),
        (0.05, 1000.0, 20, false),
        (0.1, 1000.0, 20, false),
    ] {
        let setting = Setting { unsteadiness, samples, runs, is_part };
        let [same, at_limit, doubled] = [0.0, LIMIT, 1.0].map(|rise| rates(setting, rise));
        assert!(same[1] <= 0.003 && at_limit[1] <= 0.015);
        assert!(at_limit[0] <= 0.05 && doubled[0] <= 0.002);
        assert!(samples < 100.0 || doubled[1] > 0.9);
        assert!(unsteadiness > 0.01 || same[0] > 0.9);
    }
}

/// One run each cannot show that the machine is worse than is assumed.
#[test]
fn single_runs_on_a_very_unsteady_machine_err_more_often() {
    let setting = Setting { unsteadiness: 0.1, samples: 1000.0, runs: 1, is_part: false };
    let [same, _, doubled] = [0.0, LIMIT, 1.0].map(|rise| rates(setting, rise));
    assert!(same[1] <= 0.05 && doubled[0] <= 0.002);
}

#[test]
fn the_advised_number_of_runs_usually_settles_the_limit() {
    let setting = Setting { unsteadiness: 0.01, samples: 1000.0, runs: 1, is_part: false };
    let is_settled = |seed: &u64| {
        let runs = growth(*seed, setting, 0.0).runs_to_settle(LIMIT).unwrap_or(1);
        growth(seed + TRIALS, Setting { runs, ..setting }, 0.0).holds(LIMIT) == Some(true)
    };
    let settled = (0..400).filter(is_settled).count();
    println!("advice settled {settled} of 400");
    assert!(settled >= 280);
}
