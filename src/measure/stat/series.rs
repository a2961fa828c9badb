//! The counts of several runs, and of the stretches of one.

use std::time::Duration;

use crate::backend::{Caveat, Counted, DeviceCaveat};
use crate::child::{Status, Usage};
use crate::counts::{Count, Part, Reading, Timestamp};
use crate::statistics::Summary;

#[derive(Clone)]
pub struct Series {
    /// Never empty.
    pub runs: Vec<Counted>,
    pub planned_runs: u32,
    /// How many runs of the command each of `runs` was put together from.
    pub passes: usize,
    pub was_cut_short: bool,
    /// Whether the only run here is a warm-up that failed.
    pub ended_in_warmup: bool,
    pub status: Status,
    pub changed_credentials: bool,
}

impl Series {
    pub fn of_one(run: Counted) -> Self {
        Self {
            status: run.outcome.status,
            runs: vec![run],
            planned_runs: 1,
            passes: 1,
            was_cut_short: false,
            ended_in_warmup: false,
            changed_credentials: false,
        }
    }

    /// For each thread, CPU, core or socket, the same runs with its counts alone.
    pub fn parts(&self) -> impl Iterator<Item = (&Part, Self)> {
        self.runs[0].parts.iter().enumerate().map(|(index, (part, _))| {
            let own = |run: &Counted| {
                let (_, counts) = run.parts.get(index).filter(|(same, _)| same == part)?.clone();
                Some(Counted { counts, parts: Vec::new(), caveats: run.caveats.clone(), ..*run })
            };
            (part, Self { runs: self.runs.iter().filter_map(own).collect(), ..*self })
        })
    }

    /// Whether its figures are about the command at all, and so can be held against a limit.
    pub fn saw_the_command(&self) -> bool {
        let is_partial = |caveat: &Caveat| {
            matches!(
                caveat,
                Caveat::NeverEnabled
                    | Caveat::CommandStopped
                    | Caveat::Device(DeviceCaveat::NeverTriggered { is_start: true, .. })
            )
        };
        !self.runs.iter().flat_map(|run| &run.caveats).any(is_partial)
            && (!self.changed_credentials || self.runs[0].caveats.contains(&Caveat::MachineWide))
    }

    /// Whether the peak memory may be the launcher's, and the command's own less.
    pub fn peak_memory_is_a_bound(&self) -> bool {
        self.runs.iter().filter_map(|run| run.outcome.usage).any(|usage| usage.peak_is_a_bound())
    }

    /// The most processes that a run left running.
    pub fn left_running(&self) -> u32 {
        self.runs.iter().map(|run| run.outcome.left_running).max().unwrap_or(0)
    }

    /// Whether user time, system time and peak memory leave out some of the command's descendants.
    pub fn usage_is_partial(&self) -> bool {
        self.runs.iter().any(|run| run.outcome.usage_is_partial())
    }

    pub fn event_is_partial(&self, index: usize) -> bool {
        self.runs.iter().any(|run| run.counts.get(index).is_some_and(|count| run.is_partial(count)))
    }

    pub fn event_is_estimate(&self, index: usize) -> bool {
        self.mean_counts()[index].is_scaled()
    }

    /// Of a figure, over the runs that have it.
    pub fn summary(&self, figure: impl Fn(&Counted) -> Option<f64>) -> Option<Summary> {
        Summary::of(&self.runs.iter().filter_map(figure).collect::<Vec<_>>())
    }

    pub fn of_event(&self, index: usize) -> Option<Summary> {
        self.summary(|run| run.counts.get(index)?.value())
    }

    pub fn of_wall_time(&self) -> Option<Summary> {
        self.summary(|run| Some(run.outcome.wall_time.as_nanos() as f64))
    }

    pub fn of_time(&self, time: impl Fn(&Usage) -> Duration) -> Option<Summary> {
        self.summary(|run| Some(time(&run.outcome.usage?).as_nanos() as f64))
    }

    pub fn of_peak_memory(&self) -> Option<Summary> {
        self.summary(|run| Some(run.outcome.usage?.peak_rss_bytes as f64))
    }

    /// `None` if missing processes could make it more, and the launcher less.
    pub fn of_known_peak_memory(&self) -> Option<Summary> {
        self.of_peak_memory()
            .filter(|_| !(self.usage_is_partial() && self.peak_memory_is_a_bound()))
    }

    pub fn mean_wall_time(&self) -> Duration {
        Duration::from_nanos(self.of_wall_time().map_or(0, |time| time.mean as u64))
    }

    pub fn mean_timestamp(&self) -> Option<Timestamp> {
        let mean = |field: fn(Timestamp) -> u64| {
            Some(self.summary(|run| Some(field(run.timestamp?) as f64))?.mean as u64)
        };
        Some(Timestamp { cycles: mean(|clock| clock.cycles)?, hz: mean(|clock| clock.hz)? })
    }

    /// To the nearest tick.
    pub fn mean_counts(&self) -> Vec<Count> {
        let mean = |(index, count): (usize, &Count)| {
            let readings = self.runs.iter().filter_map(|run| Some(run.counts.get(index)?.reading));
            Count { reading: mean_reading(readings).unwrap_or(count.reading), ..count.clone() }
        };
        match &*self.runs {
            [only] => only.counts.clone(),
            _ => self.runs[0].counts.iter().enumerate().map(mean).collect(),
        }
    }
}

/// An estimate if any of the readings is, or is missing.
fn mean_reading(readings: impl Iterator<Item = Reading>) -> Option<Reading> {
    let (mut ticks, mut counted, mut times, mut runs) = (0, 0, (0, 0), 0);
    for reading in readings {
        let Reading::Ticks { enabled, running, .. } = reading else { continue };
        (times, runs) = ((times.0 + u128::from(enabled), times.1 + u128::from(running)), runs + 1);
        if let Some(own) = reading.ticks() {
            (ticks, counted) = (ticks + u128::from(own), counted + 1);
        }
    }
    let ticks = (ticks + counted / 2).checked_div(counted)?;
    let (enabled, running) = ((times.0 / runs).max(1), (times.1 / runs).max(1));
    let raw = ticks * running / enabled.max(running);
    Some(Reading::Ticks { raw: raw as u64, enabled: enabled as u64, running: running as u64 })
}

/// What was counted from one reading of the totals to a later one.
pub fn between(earlier: Option<&Counted>, later: &Counted) -> Counted {
    let mut stretch = Counted { timestamp: None, ..later.clone() };
    stretch.outcome.usage = None;
    let Some(earlier) = earlier else { return stretch };
    let measured = later.outcome.wall_time.saturating_sub(earlier.outcome.wall_time);
    stretch.outcome.wall_time = measured;
    let subtract = |counts: &mut [Count], before: &[Count]| {
        for (count, before) in counts.iter_mut().zip(before) {
            count.reading = match before.reading {
                // Process accounting has a total at the end, and nothing before that.
                unsupported @ Reading::NotSupported(_) => unsupported,
                _ if measured.is_zero() => Reading::NOT_COUNTED,
                before => count.reading.since(before),
            };
        }
    };
    subtract(&mut stretch.counts, &earlier.counts);
    for ((_, counts), (_, before)) in stretch.parts.iter_mut().zip(&earlier.parts) {
        subtract(counts, before);
    }
    stretch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counts::{CountStatus, Reason};

    #[test]
    fn a_mean_is_exact_only_if_every_run_was() {
        let reading = |raw, running| Reading::Ticks { raw, enabled: 100, running };
        let mean = |readings: &[Reading]| {
            mean_reading(readings.iter().copied()).map(|mean| (mean.ticks(), mean.status()))
        };
        let (exact, scaled) = (CountStatus::Counted, CountStatus::Scaled);
        assert_eq!(mean(&[reading(1000, 100), reading(3000, 100)]), Some((Some(2000), exact)));
        assert_eq!(mean(&[reading(1000, 100), reading(1500, 50)]), Some((Some(2000), scaled)));
        assert_eq!(mean(&[reading(1000, 100), reading(0, 0)]), Some((Some(1000), scaled)));
        assert_eq!(mean(&[reading(0, 0), Reading::NotSupported(Reason::NoPmu)]), None);
    }
}
