//! The order of the runs, and when there have been enough.

use std::time::Duration;

/// However slow the commands are. With fewer, an interval is too wide to say much.
const LEAST_TIMED_ROUNDS: u64 = 5;

/// It never depends on the results: stopping once they look clear would make false alarms common.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    Rounds(u64),
    Time(Duration),
}

/// In each round every command runs once, in an order drawn anew.
pub struct Schedule {
    commands: usize,
    length: Length,
    rounds_begun: u64,
    random: fastrand::Rng,
}

impl Schedule {
    pub fn new(commands: usize, length: Length, random: fastrand::Rng) -> Self {
        Self { commands, length, rounds_begun: 0, random }
    }

    /// The commands of the next round, by index. `elapsed` is the time since the first began.
    pub fn next_round(&mut self, elapsed: Duration) -> Option<Vec<usize>> {
        if self.progress(elapsed) >= 1.0 {
            return None;
        }
        self.rounds_begun += 1;
        let mut order: Vec<_> = (0..self.commands).collect();
        self.random.shuffle(&mut order);
        Some(order)
    }

    /// From 0 to 1, between rounds.
    pub fn progress(&self, elapsed: Duration) -> f64 {
        let share_of = |rounds: u64| self.rounds_begun as f64 / rounds as f64;
        let share = match self.length {
            Length::Rounds(rounds) => share_of(rounds),
            Length::Time(budget) => {
                share_of(LEAST_TIMED_ROUNDS).min(elapsed.div_duration_f64(budget))
            }
        };
        share.min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_is_used_up_but_slow_commands_still_get_some_rounds() {
        let rounds_of = |seconds: u64| {
            let length = Length::Time(Duration::from_secs(60));
            let mut schedule = Schedule::new(2, length, fastrand::Rng::with_seed(1));
            (0..)
                .map_while(|round| schedule.next_round(Duration::from_secs(round * seconds)))
                .count()
        };
        assert_eq!([rounds_of(1), rounds_of(7), rounds_of(100)], [60, 9, 5]);
    }
}
