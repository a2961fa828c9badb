//! Chooses an event's period, and foresees its next overflow, from the rate at which it has counted.
//!
//! The arithmetic is in integers, as the e500 has to emulate floating point.

use std::time::Duration;

use crate::backend::Goal;

/// The command always runs this long between two stops, however short the period.
pub const SHORTEST_RUN: Duration = Duration::from_micros(100);
pub const HIGHEST_FREQUENCY: u64 = 10_000;

/// An event may come in a burst, so it is polled this often even when no overflow is in sight.
const LONGEST_POLL: Duration = Duration::from_millis(1);
/// Events a second, for the first period.
const GUESSED_RATE: u64 = 100_000_000;
/// After this many intervals without an overflow, a frequency's period is lowered.
const OVERDUE_INTERVALS: u32 = 8;
const NANOSECONDS: u128 = 1_000_000_000;

#[derive(Clone)]
pub struct Pace {
    goal: Goal,
    max_period: u64,
    period: u64,
    /// Two decaying sums, whose ratio is the recent rate.
    events: u128,
    nanoseconds: u128,
    /// The recent mean of the events between an overflow and its sample.
    overshoot: u128,
}

impl Pace {
    pub fn new(goal: Goal, max_period: u64) -> Self {
        let period = match goal {
            Goal::Period(period) => period,
            Goal::Frequency(hertz) => (GUESSED_RATE / hertz).clamp(1, max_period),
        };
        Self { goal, max_period, period, events: 0, nanoseconds: 0, overshoot: 0 }
    }

    pub fn goal(&self) -> Goal {
        self.goal
    }

    pub fn period(&self) -> u64 {
        self.period
    }

    /// Takes in that `events` were counted in `time`.
    pub fn observe(&mut self, events: u64, time: Duration) {
        self.events = self.events * 3 / 4 + u128::from(events);
        self.nanoseconds = self.nanoseconds * 3 / 4 + time.as_nanos().max(1);
        if let Goal::Frequency(hertz) = self.goal {
            self.overshoot =
                (self.overshoot * 3 + u128::from(events.saturating_sub(self.period))) / 4;
            let per_sample = self.events * NANOSECONDS / self.nanoseconds / u128::from(hertz);
            let period = per_sample - self.overshoot.min(per_sample / 2);
            self.period = period.clamp(1, self.max_period.into()) as u64;
        }
    }

    /// Whether the event has slowed so much that its period no longer gives the frequency.
    pub fn is_overdue(&self, since_armed: Duration) -> bool {
        let Goal::Frequency(hertz) = self.goal else { return false };
        let interval = Duration::from_nanos(NANOSECONDS as u64 / hertz).max(LONGEST_POLL);
        self.period > 1 && since_armed > interval * OVERDUE_INTERVALS
    }

    /// How long to sleep before looking at the counter again.
    pub fn next_poll(&self, since_armed: Duration) -> Duration {
        if self.nanoseconds == 0 {
            return SHORTEST_RUN;
        }
        let expected =
            u128::from(self.period).saturating_mul(self.nanoseconds) / self.events.max(1);
        let expected = Duration::from_nanos(expected.try_into().unwrap_or(u64::MAX));
        // Once the overflow is late, the later it is the less a close watch is worth.
        let wait = expected.checked_sub(since_armed).unwrap_or(since_armed / 8);
        wait.clamp(SHORTEST_RUN, LONGEST_POLL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    #[test]
    fn a_frequency_follows_the_rate_within_the_counters_reach() {
        let mut pace = Pace::new(Goal::Frequency(500), 1 << 31);
        for (per_millisecond, period) in [(3000, 6000), (1 << 40, 1 << 31), (0, 1)] {
            (0..200).for_each(|_| pace.observe(per_millisecond, MILLISECOND));
            assert!(pace.period().abs_diff(period) <= period / 1000, "{}", pace.period());
        }
    }

    #[test]
    fn a_frequency_makes_up_for_the_delay_in_sampling() {
        let mut pace = Pace::new(Goal::Frequency(1000), u64::MAX);
        for _ in 0..200 {
            // One event a nanosecond, and each sample comes 0.2 ms late.
            let events = pace.period() + 200_000;
            pace.observe(events, Duration::from_nanos(events));
        }
        assert!(pace.period().abs_diff(800_000) < 100, "{}", pace.period());
    }

    #[test]
    fn a_fixed_period_stays_and_is_polled_when_it_is_due() {
        let mut pace = Pace::new(Goal::Period(800), u64::MAX);
        pace.observe(1000, MILLISECOND);
        assert_eq!(pace.period(), 800);
        assert_eq!(pace.next_poll(MILLISECOND / 10), MILLISECOND * 7 / 10);
        assert!(!pace.is_overdue(Duration::from_secs(60)));
    }
}
