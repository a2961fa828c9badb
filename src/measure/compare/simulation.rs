//! The real schedule and the real statistics, on a simulated machine where the truth is known.
//!
//! `cargo test --lib simulation -- --nocapture` prints the rates.

use std::f64::consts::TAU;
use std::time::Duration;

use super::gate;
use super::schedule::{Length, Schedule};
use crate::statistics::{Change, Verdict};

const TRIALS: u64 = 4000;
/// 5%, and three standard errors of a rate from that many trials.
const MAX_FALSE_ALARMS: f64 = 0.06;

/// A machine that disturbs its runs in all the usual ways at once.
struct Machine {
    random: fastrand::Rng,
    runs: u32,
    /// Wanders, as the clock rate and the other load do.
    level: f64,
}

impl Machine {
    fn seeded(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), runs: 0, level: 1.0 }
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.random.f64()).ln()).sqrt() * (TAU * self.random.f64()).cos()
    }

    /// The seconds taken by a command that needs `cost` of them when all is well.
    fn run(&mut self, cost: f64) -> f64 {
        self.runs += 1;
        // It also heats up, and every second run finds the caches a little colder.
        self.level *= (0.002 + 0.005 * self.normal()).exp();
        let rhythm = 0.02 * f64::from(self.runs % 2);
        let skewed_noise = 0.02 * self.normal().exp();
        let interruption = if self.random.f64() < 0.02 { 0.5 * self.random.f64() } else { 0.0 };
        cost * self.level * (1.0 + rhythm + skewed_noise + interruption)
    }
}

fn compare(seed: u64, length: Length, costs: [f64; 2]) -> Change {
    let mut machine = Machine::seeded(seed);
    let mut schedule = Schedule::new(2, length, machine.random.fork());
    let (mut times, mut elapsed) = ([Vec::new(), Vec::new()], Duration::ZERO);
    while let Some(order) = schedule.next_round(elapsed) {
        for command in order {
            let time = machine.run(costs[command]);
            elapsed += Duration::from_secs_f64(time);
            times[command].push(time);
        }
    }
    Change::between(&times[0], &times[1]).unwrap()
}

fn rate(what: &str, happens: impl Fn(u64) -> bool) -> f64 {
    let rate = (0..TRIALS).filter(|&seed| happens(seed)).count() as f64 / TRIALS as f64;
    println!("{:5.1}%  {what}", 100.0 * rate);
    rate
}

#[test]
fn a_command_is_seldom_called_different_from_itself() {
    let rounds = [2, 5, 10, 30, 100].map(Length::Rounds);
    for length in rounds.into_iter().chain([Length::Time(Duration::from_secs(50))]) {
        let false_alarms = rate(&format!("false alarms in {length:?}"), |seed| {
            compare(seed, length, [1.0; 2]).verdict != Verdict::NoDifference
        });
        assert!(false_alarms <= MAX_FALSE_ALARMS);
    }
}

#[test]
fn a_real_difference_is_found_and_its_interval_holds_the_truth() {
    for (truth, rounds, verdict) in [(0.05, 30, Verdict::Higher), (-0.03, 100, Verdict::Lower)] {
        let change = |seed| compare(seed, Length::Rounds(rounds), [1.0, 1.0 + truth]);
        let found = rate(&format!("found {truth} in {rounds} rounds"), |seed| {
            change(seed).verdict == verdict
        });
        let missed = rate(&format!("intervals without {truth}"), |seed| {
            change(seed).interval.is_none_or(|(low, high)| !(low..=high).contains(&truth))
        });
        assert!(found >= 0.75 && missed <= MAX_FALSE_ALARMS);
    }
}

#[test]
fn a_limit_is_seldom_kept_or_broken_wrongly() {
    const LIMIT: f64 = 0.05;
    for rounds in [5, 30] {
        let [same, at_limit, over] = [0.0, LIMIT, 0.15].map(|rise| {
            [true, false].map(|holds| {
                rate(&format!("holds is {holds} for {rise} in {rounds} rounds"), |seed| {
                    let change = compare(seed, Length::Rounds(rounds), [1.0, 1.0 + rise]);
                    gate::holds(change, LIMIT, rounds) == Ok(holds)
                })
            })
        });
        assert!(same[1] <= 0.002 && over[0] <= 0.002 && at_limit.iter().all(|&rate| rate <= 0.035));
        assert!(rounds < 30 || (same[0] > 0.75 && over[1] > 0.95));
    }
}

/// The simulation would prove nothing if any method passed it.
#[test]
fn the_same_machine_fools_runs_that_are_not_interleaved() {
    let false_alarms = rate("false alarms in 30 runs of one, then 30 of the other", |seed| {
        let mut machine = Machine::seeded(seed);
        let [first, second] = [(); 2].map(|()| [(); 30].map(|()| machine.run(1.0)));
        Change::between(&first, &second).unwrap().verdict != Verdict::NoDifference
    });
    assert!(false_alarms > 0.5);
}
