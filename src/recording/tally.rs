//! How complete a stream of records is.

use std::collections::BTreeMap;

use super::chain::StackEnd;
use super::record::{OTHER_PID, Sample, Sideband};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub samples: u64,
    pub lost_samples: u64,
    /// Of unknown kind, so perhaps mappings.
    pub lost_records: u64,
    pub throttles: u64,
    /// Samples by how their walk ended, for those that were unwound.
    pub stack_ends: BTreeMap<StackEnd, u64>,
}

impl Tally {
    pub fn add_sample(&mut self, sample: &Sample) {
        self.samples += 1;
        // What has no stack to take is not missing any of it.
        let stackless = (sample.stamp.pid == OTHER_PID).then_some(StackEnd::Root);
        if let Some(end) = StackEnd::of(&sample.chain).or(stackless) {
            *self.stack_ends.entry(end).or_default() += 1;
        }
    }

    pub fn add_sideband(&mut self, sideband: &Sideband) {
        match *sideband {
            Sideband::LostSamples(count) => {
                self.lost_samples = self.lost_samples.saturating_add(count)
            }
            Sideband::LostRecords(count) => {
                self.lost_records = self.lost_records.saturating_add(count)
            }
            Sideband::Throttle => self.throttles += 1,
            _ => {}
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.samples += other.samples;
        self.throttles += other.throttles;
        self.add_sideband(&Sideband::LostSamples(other.lost_samples));
        self.add_sideband(&Sideband::LostRecords(other.lost_records));
        for (&end, count) in &other.stack_ends {
            *self.stack_ends.entry(end).or_default() += count;
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost_samples.saturating_add(self.lost_records)
    }
}
