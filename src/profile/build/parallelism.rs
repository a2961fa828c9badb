//! Divides each sample's period by the number of threads that were running at its time.
//!
//! The samples themselves tell that number: in a slice of time, each running thread has a sample for
//! each interval. So no record of switches is needed, and a phase must last a slice to stand out.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::sample::attr::flag;
use crate::sample::{EventDescription, Marker, Pid, Sample, UNKNOWN_PID};

const INTERVALS_A_SLICE: u64 = 8;
/// Unsampled time is recorded this much after it has passed, at most.
const DELAY_NANOSECONDS: u64 = 1_000_000_000;

/// The events whose samples mark the passing of time on a CPU.
#[derive(Clone)]
pub struct Pace {
    /// A hybrid CPU has one for each kind of core.
    events: Vec<usize>,
    interval: u64,
}

impl Pace {
    pub fn of(events: &[EventDescription]) -> Option<Self> {
        let clock = events.iter().position(|it| it.attr.is_clock() && !it.follows_leader);
        let is_cycles = |&index: &usize| {
            let EventDescription { name, attr, .. } = &events[index];
            let name = name.trim_start_matches("cpu_core/").trim_start_matches("cpu_atom/");
            attr.has(flag::FREQ) && name.trim_start_matches("cpu-").starts_with("cycles")
        };
        let chosen =
            clock.map_or_else(|| (0..events.len()).filter(is_cycles).collect(), |it| vec![it]);
        Some(Self { interval: events[*chosen.first()?].attr.clock_period(), events: chosen })
    }
}

/// `T` is what is to be weighed.
pub struct Parallelism<T> {
    events: Vec<usize>,
    interval: u64,
    /// The time on a CPU in each slice.
    slices: HashMap<u64, u64>,
    /// The time of each thread's latest piece of unsampled time, or else of its first sample.
    threads: HashMap<Pid, u64>,
    /// Each with the span that it stands for, unless that is not known.
    held: VecDeque<(u64, Option<u64>, T)>,
    /// Of all that has been weighed, before and after.
    sums: [f64; 2],
}

impl<T> Parallelism<T> {
    pub fn new(Pace { events, interval }: Pace) -> Self {
        let (slices, threads, held) = Default::default();
        Self { events, interval: interval.max(1), slices, threads, held, sums: [0.0; 2] }
    }

    fn slice_nanoseconds(&self) -> u64 {
        self.interval.saturating_mul(INTERVALS_A_SLICE)
    }

    /// The slices that a span touches, each with its share of the span.
    fn shares(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, f64)> + use<T> {
        let (width, start) = (self.slice_nanoseconds(), start.min(end.saturating_sub(1)));
        (start / width..=end.saturating_sub(1) / width).map(move |slice| {
            let overlap =
                end.min((slice + 1).saturating_mul(width)).saturating_sub(start.max(slice * width));
            (slice, overlap as f64 / (end - start).max(1) as f64)
        })
    }

    /// Call for every sample, whatever the filters keep. Returns the start of the span that it stands for.
    pub fn note(&mut self, sample: &Sample) -> Option<u64> {
        let (tid, end) = (sample.stamp.tid, sample.stamp.time);
        let (start, on_cpu) = match sample.marker() {
            Some(Marker::Unsampled)
                if tid != UNKNOWN_PID && self.events.contains(&sample.stamp.event) =>
            {
                // It has gathered since the piece before, or since the thread's first sample.
                let since = self.threads.insert(tid, end).unwrap_or(end);
                let longest =
                    DELAY_NANOSECONDS.min(self.slice_nanoseconds().saturating_mul(256)) / 2;
                (
                    since.min(end.saturating_sub(sample.period)).max(end.saturating_sub(longest)),
                    sample.period,
                )
            }
            Some(_) => return None,
            None => {
                self.threads.entry(tid).or_insert(end);
                (end.saturating_sub(self.interval), self.interval)
            }
        };
        let is_pace = self.events.contains(&sample.stamp.event);
        for (slice, share) in self.shares(start, end).filter(|_| is_pace) {
            let time = self.slices.entry(slice).or_default();
            *time = time.saturating_add((share * on_cpu as f64) as u64);
        }
        Some(start)
    }

    pub fn hold(&mut self, start: Option<u64>, end: u64, item: T) {
        self.held.push_back((end, start, item));
    }

    /// The next item whose slices are complete by `now`, with what to multiply its period by.
    pub fn release(&mut self, now: u64) -> Option<(T, f64)> {
        let (end, start, item) =
            self.held.pop_front_if(|(end, ..)| end.saturating_add(DELAY_NANOSECONDS) <= now)?;
        let Some(start) = start else {
            return Some((
                item,
                if self.sums[0] > 0.0 { self.sums[1] / self.sums[0] } else { 1.0 },
            ));
        };
        let threads = |slice| {
            self.slices
                .get(&slice)
                .map_or(0.0, |&time| time as f64 / self.slice_nanoseconds() as f64)
        };
        let factor: f64 =
            self.shares(start, end).map(|(slice, share)| share / threads(slice).max(1.0)).sum();
        self.sums = [self.sums[0] + 1.0, self.sums[1] + factor];
        Some((item, factor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Stamp;

    #[test]
    fn a_second_on_one_thread_weighs_as_much_as_a_second_on_two() {
        const INTERVAL: u64 = 1_000_000;
        let (mut parallelism, mut weights) =
            (Parallelism::new(Pace { events: vec![0], interval: INTERVAL }), [0.0; 2]);
        for tick in 0..2000 {
            let phase = tick / 1000;
            for tid in 0..=phase as Pid {
                let time = (tick + 1) * INTERVAL + tid as u64 * 300_000;
                let stamp = Stamp { tid, time, ..Stamp::default() };
                let start = parallelism.note(&Sample { stamp, ..Sample::default() });
                parallelism.hold(start, time, phase as usize);
            }
        }
        while let Some((phase, factor)) = parallelism.release(u64::MAX) {
            weights[phase] += factor;
        }
        assert!(weights.iter().all(|weight| (weight - 1000.0).abs() < 5.0), "{weights:?}");
    }
}
