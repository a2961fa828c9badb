//! Merges the records of several CPUs into time order.
//!
//! A round is one pass over every ring. A record that the kernel writes after its ring was read in
//! round N is read in round N + 1, and one that misses round N + 1 too was written after all of
//! round N had been read. So once round N + 1 is in, nothing older than round N's newest record can
//! still arrive. The exception is a record stamped and then delayed for a whole round; it is passed
//! on late rather than dropped.

use std::collections::VecDeque;

use crate::sample::Record;

/// A file with no round markers is sorted in windows of this much memory.
const MAX_HELD_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Sorter {
    /// The first `ready` are in order and may leave.
    records: VecDeque<Record>,
    ready: usize,
    held_bytes: usize,
    newest: u64,
    newest_of_previous_round: u64,
    keeps_order: bool,
}

impl Sorter {
    /// For our own recordings, whose records are in the order that the recorder made sense of them.
    pub fn keeping_order() -> Self {
        Self { keeps_order: true, ..Self::default() }
    }

    pub fn push(&mut self, record: Record) {
        self.ready += usize::from(self.keeps_order);
        self.newest = self.newest.max(record.time());
        self.held_bytes += record.footprint();
        self.records.push_back(record);
        if self.held_bytes > MAX_HELD_BYTES && self.ready == 0 {
            self.release(|sorted| sorted.len() / 2);
        }
    }

    pub fn finish_round(&mut self) {
        let limit = std::mem::replace(&mut self.newest_of_previous_round, self.newest);
        self.release(|sorted| sorted.partition_point(|record| record.time() <= limit));
    }

    /// Lets everything out, as no more will come.
    pub fn finish(&mut self) {
        self.release(<[Record]>::len);
    }

    pub fn pop(&mut self) -> Option<Record> {
        self.ready = self.ready.checked_sub(1)?;
        let record = self.records.pop_front()?;
        self.held_bytes -= record.footprint();
        Some(record)
    }

    fn release(&mut self, how_many: impl FnOnce(&[Record]) -> usize) {
        let held = &mut self.records.make_contiguous()[self.ready..];
        held.sort_by_key(Record::time);
        self.ready += how_many(held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Sideband, Stamp};

    fn round(sorter: &mut Sorter, times: &[u64]) -> Vec<u64> {
        for &time in times {
            sorter.push(Record::Sideband(Stamp { time, ..Stamp::default() }, Sideband::Exit));
        }
        sorter.finish_round();
        std::iter::from_fn(|| sorter.pop()).map(|record| record.time()).collect()
    }

    #[test]
    fn a_record_waits_one_round_for_older_ones_and_a_straggler_survives() {
        let mut sorter = Sorter::default();
        assert!(round(&mut sorter, &[10, 30]).is_empty());
        assert_eq!(round(&mut sorter, &[40, 20]), [10, 20, 30]);
        assert_eq!(round(&mut sorter, &[5, 50]), [5, 40]);
        assert_eq!(round(&mut sorter, &[]), [50]);
    }
}
