//! Turns the samples of `perf record --off-cpu` into waits like our own.
//!
//! perf adds up the waits of each thread and stack, and writes the totals at the end under made-up
//! times. Newer versions write a long wait by itself when it ends, and put the thread, length and
//! stack of either kind in the sample's raw data.

use foldhash::HashSet;

use super::chain;
use super::record_header::Mode;
use crate::bytes::{ByteOrder, Cursor, TooShort};
use crate::sample::attr::field;
use crate::sample::{EventDescription, Frame, Marker, Pid, Record, Sample, Sideband, StackEnd};

const TIME_OF_TOTALS: u64 = u64::MAX << 32;
const FRAME_LIMIT: usize = 32;

/// It must be given the records in time order.
#[derive(Default)]
pub struct OffCpu {
    /// The process and thread ids of the living threads that lead no process.
    threads: HashSet<(Pid, Pid)>,
}

impl OffCpu {
    pub fn convert(
        &mut self,
        record: &mut Record,
        events: &[EventDescription],
        order: ByteOrder,
    ) -> Result<(), TooShort> {
        match record {
            // The user part of a deferred chain is no sample of its event.
            Record::Sample(sample) if sample.cookie.is_none() => {
                let event = &events[sample.stamp.event];
                if event.is_off_cpu() {
                    if event.attr.samples(field::RAW) {
                        self.unpack(sample, order)?;
                    }
                    mark_as_wait(sample);
                }
            }
            Record::Sideband(stamp, Sideband::Fork { .. } | Sideband::Comm { .. }) => {
                self.threads.extend((stamp.pid != stamp.tid).then_some((stamp.pid, stamp.tid)))
            }
            Record::Sideband(stamp, Sideband::Exit) => {
                self.threads.remove(&(stamp.pid, stamp.tid));
            }
            _ => {}
        }
        Ok(())
    }

    fn unpack(&self, sample: &mut Sample, order: ByteOrder) -> Result<(), TooShort> {
        let mut raw = Cursor::new(&sample.raw, order);
        let (ids, period, length) = (raw.u64()?, raw.u64()?, raw.u64()?);
        chain::decode(raw.words(length)?, (Mode::User, 0), true, &mut sample.chain);
        let (low, high) = (ids as Pid, (ids >> 32) as Pid);
        // In a single wait, some versions of perf have the two ids the other way round.
        let is_swapped = self.threads.contains(&(high, low));
        (sample.stamp.pid, sample.stamp.tid) = if is_swapped { (high, low) } else { (low, high) };
        sample.period = period;
        Ok(())
    }
}

fn mark_as_wait(Sample { stamp, chain, .. }: &mut Sample) {
    // That is what an empty stack decodes to.
    chain.frames.retain(|&frame| frame != Frame::User(0));
    chain.end = (chain.frames.len() == FRAME_LIMIT).then_some(StackEnd::TooDeep);
    // perf leaves out the threads that were preempted.
    chain.frames.insert(0, Frame::Marker(Marker::Blocked));
    if stamp.time >= TIME_OF_TOTALS {
        (stamp.time, stamp.cpu) = (0, None);
    }
}
