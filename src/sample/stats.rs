//! How complete a stream of records is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::frame::{Marker, StackEnd};
use super::record::{OTHER_PID, Sample, Sideband};

/// The nanoseconds for which an event was wanted, and those for which it had a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterTime {
    pub enabled: u64,
    pub running: u64,
}

impl CounterTime {
    pub fn and(self, other: Self) -> Self {
        Self {
            enabled: self.enabled.saturating_add(other.enabled),
            running: self.running.saturating_add(other.running),
        }
    }

    /// From 0 to 1, if it is known.
    pub fn share(self) -> Option<f64> {
        (self.enabled > 0).then(|| (self.running as f64 / self.enabled as f64).min(1.0))
    }

    /// The share, if it is further from 1 than starting the CPUs' events in turn explains.
    pub fn partial_share(self) -> Option<f64> {
        self.share().filter(|&share| share < 0.99)
    }
}

#[derive(Clone, Debug, Default)]
pub struct SampleStats {
    pub samples: u64,
    pub lost_samples: u64,
    /// Of unknown kind, so perhaps mappings.
    pub lost_records: u64,
    /// How often a buffer was found to have been full. The kernel loses samples in other ways too.
    pub overflows: u64,
    pub throttles: u64,
    pub counter_time: CounterTime,
    /// The samples off the CPU.
    pub waits: u64,
    /// The nanoseconds that samples off the CPU stand for.
    pub waited: u64,
    /// The part of them for which a stack was wanted and none could be had.
    pub waited_without_stack: u64,
    /// Whether any wait has a waker.
    pub has_wakers: bool,
    /// The samples that have no stack.
    pub stackless_waits: u64,
    /// Samples by how their walk ended, for those that were unwound.
    pub stack_ends: BTreeMap<StackEnd, u64>,
}

impl SampleStats {
    pub fn add_sample(&mut self, sample: &Sample) {
        if sample.marker() == Some(Marker::Unsampled) {
            return;
        }
        self.samples += 1;
        self.has_wakers |= sample.wait.as_ref().is_some_and(|wait| wait.waker.is_some());
        if sample.marker().is_some() {
            self.waits += 1;
            let lacks_stack = sample.chain.has_callers && sample.chain.frames.len() == 1;
            self.stackless_waits += u64::from(lacks_stack);
            self.add_waits(sample.period, if lacks_stack { sample.period } else { 0 });
        }
        // What has no stack to take is not missing any of it.
        let stackless = (sample.stamp.pid == OTHER_PID).then_some(StackEnd::Root);
        if let Some(end) = sample.chain.end.or(stackless) {
            *self.stack_ends.entry(end).or_default() += 1;
        }
    }

    fn add_waits(&mut self, all: u64, without_stack: u64) {
        self.waited = self.waited.saturating_add(all);
        self.waited_without_stack = self.waited_without_stack.saturating_add(without_stack);
    }

    pub fn add_sideband(&mut self, sideband: &Sideband) {
        match *sideband {
            Sideband::LostSamples(count) => {
                self.lost_samples = self.lost_samples.saturating_add(count)
            }
            Sideband::LostRecords(count) => {
                self.lost_records = self.lost_records.saturating_add(count);
                self.overflows += 1;
            }
            Sideband::Throttle => self.throttles += 1,
            _ => {}
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.has_wakers |= other.has_wakers;
        self.waits += other.waits;
        self.samples += other.samples;
        self.throttles += other.throttles;
        self.counter_time = self.counter_time.and(other.counter_time);
        self.stackless_waits += other.stackless_waits;
        self.add_waits(other.waited, other.waited_without_stack);
        self.add_sideband(&Sideband::LostSamples(other.lost_samples));
        self.lost_records = self.lost_records.saturating_add(other.lost_records);
        self.overflows += other.overflows;
        for (&end, count) in &other.stack_ends {
            *self.stack_ends.entry(end).or_default() += count;
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost_samples.saturating_add(self.lost_records)
    }
}
