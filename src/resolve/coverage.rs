//! Makes `[unsampled]` samples of what the kernel counted and no sample covers, so that shares are
//! shares of the whole.
//!
//! The timeline tells which threads some of it belongs to. The rest is found from the kernel's total
//! when a run ends.

use std::collections::VecDeque;

use crate::sample::attr::field;
use crate::sample::{
    EventDescription, Growth, Marker, Pid, Progress, Record, Sample, Sideband, Stamp, UNKNOWN_PID,
};

/// Every thread ends part of the way through a period. Less than this is taken for that rounding.
const NOISE_PERIODS: u64 = 5;
const NOISE_PERCENT: u64 = 1;
/// A clock also misses the start of a command's exec and the end of its exit.
const NOISE_NANOSECONDS: u64 = 5_000_000;

/// A thread's part waits this long, so that the total at the end of the run can still correct it.
const HELD_NANOSECONDS: u64 = 100_000_000;
/// Readers remember the names of only so many threads that have ended.
const MAX_HELD: usize = 256;

#[derive(Default)]
struct Event {
    /// The event at whose samples it is read, which may be itself, if it is read with `:S`.
    read_at: Option<usize>,
    is_clock: bool,
    /// 0 if it varies.
    period: u64,
    samples: u64,
    sampled: u64,
    /// What the timeline has found to be missing, and what has been handed on as `[unsampled]`.
    missing: u64,
    declared: u64,
    /// The kernel's total over the runs that have ended.
    counted: u64,
}

impl Event {
    fn exceeds_noise(&self, missing: u64) -> bool {
        let period = self.period.max(self.sampled / self.samples.max(1));
        let least = if self.is_clock { NOISE_NANOSECONDS } else { 0 };
        let rounding = period.saturating_mul(NOISE_PERIODS).max(self.sampled / 100 * NOISE_PERCENT);
        missing > rounding.max(least)
    }
}

pub struct Coverage {
    events: Vec<Event>,
    /// Of the first event.
    held: VecDeque<(Stamp, u64)>,
    /// The run's only process, or [`UNKNOWN_PID`] once there is a second.
    process: Option<Pid>,
}

impl Coverage {
    pub fn new(described: &[EventDescription]) -> Self {
        let mut leader = 0;
        let events = described.iter().enumerate().map(|(index, event)| {
            leader = if event.follows_leader { leader } else { index };
            let is_clock = event.attr.is_clock();
            Event {
                read_at: event.attr.samples(field::READ).then_some(leader),
                is_clock,
                period: event.attr.fixed_period(is_clock).unwrap_or(0),
                ..Event::default()
            }
        });
        Self { events: events.collect(), held: VecDeque::new(), process: None }
    }

    /// The stamp's thread ran for so long without a sample of the first event.
    pub fn add_missing(&mut self, stamp: Stamp, nanoseconds: u64) {
        self.events[0].missing += nanoseconds;
        self.held.push_back((stamp, nanoseconds));
    }

    pub fn follow(&mut self, record: &Record, out: &mut Vec<Sample>) {
        match *record {
            _ if self.events.is_empty() => {}
            Record::Sample(ref sample) => {
                for Growth { event, amount } in sample.weights() {
                    if let Some(event) = self.events.get_mut(event) {
                        event.sampled = event.sampled.saturating_add(amount);
                        event.samples += 1;
                    }
                }
            }
            Record::Sideband(stamp, Sideband::Comm { .. } | Sideband::Fork { .. }) => {
                let is_alone = self.process.is_none_or(|only| only == stamp.pid);
                self.process = Some(if is_alone { stamp.pid } else { UNKNOWN_PID });
            }
            Record::Sideband(_, Sideband::Exit) if self.held.len() > MAX_HELD => {
                self.release(self.held[0].0.time, out)
            }
            Record::Sideband(stamp, Sideband::Progress(progress)) => match progress {
                Progress::Drained => self.release(stamp.time.saturating_sub(HELD_NANOSECONDS), out),
                Progress::Counted(total) => self.settle(stamp, total, out),
                Progress::RunEnded => {
                    self.release(u64::MAX, out);
                    self.process = None;
                }
                _ => {}
            },
            Record::Sideband(..) => {}
        }
    }

    /// Hands on the threads' parts up to `time`, unless all that is missing so far is only noise.
    pub fn release(&mut self, time: u64, out: &mut Vec<Sample>) {
        while let Some((stamp, amount)) = self.held.pop_front_if(|(stamp, _)| stamp.time <= time) {
            if self.events[0].exceeds_noise(self.events[0].missing) {
                self.declare(stamp, amount, out);
            }
        }
    }

    /// Makes the stamp's event add up to the kernel's total.
    fn settle(&mut self, stamp: Stamp, total: u64, out: &mut Vec<Sample>) {
        let event = &mut self.events[stamp.event];
        event.counted = event.counted.saturating_add(total);
        let missing = event.counted.saturating_sub(event.sampled);
        let mut left =
            if event.exceeds_noise(missing) { missing.saturating_sub(event.declared) } else { 0 };
        // The timeline's figures include time that a hypervisor took, and the total does not.
        while let Some((thread, amount)) = self.held.pop_front_if(|_| stamp.event == 0) {
            self.declare(thread, amount.min(left), out);
            left = left.saturating_sub(amount);
        }
        let pid = self.process.unwrap_or(UNKNOWN_PID);
        self.declare(Stamp { pid, tid: UNKNOWN_PID, ..stamp }, left, out);
    }

    fn declare(&mut self, stamp: Stamp, amount: u64, out: &mut Vec<Sample>) {
        if amount == 0 {
            return;
        }
        let event = &mut self.events[stamp.event];
        event.declared += amount;
        let mut sample = Sample::of_marker(Marker::Unsampled, stamp, amount);
        if let Some(leader) = event.read_at {
            sample.counters.push(Growth { event: stamp.event, amount });
            sample.stamp.event = leader;
        }
        out.push(sample);
    }
}
