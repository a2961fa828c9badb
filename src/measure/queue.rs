//! Carries records from the sampling thread to the unwinding one, in bounded memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::backend::{Inspector, RecordSink};
use crate::sample::{Progress, Record, Sample, Sideband, Stamp};

/// Beyond this, samples are dropped and counted, and beyond twice this the records of switches.
/// Other records always pass, as later samples need them.
const MAX_QUEUED_BYTES: usize = 256 << 20;

pub struct Sender {
    batches: mpsc::Sender<Vec<Record>>,
    spares: mpsc::Receiver<Box<Sample>>,
    queued_bytes: Arc<AtomicUsize>,
    has_failed: bool,
    inspector: Option<Arc<dyn Inspector>>,
}

pub struct Receiver {
    batches: mpsc::Receiver<Vec<Record>>,
    spares: mpsc::Sender<Box<Sample>>,
    queued_bytes: Arc<AtomicUsize>,
}

pub fn new(inspector: Option<Arc<dyn Inspector>>) -> (Sender, Receiver) {
    let ((batch_sender, batches), (spare_sender, spares)) = (mpsc::channel(), mpsc::channel());
    let queued_bytes = Arc::new(AtomicUsize::new(0));
    (
        Sender {
            batches: batch_sender,
            spares,
            queued_bytes: queued_bytes.clone(),
            has_failed: false,
            inspector,
        },
        Receiver { batches, spares: spare_sender, queued_bytes },
    )
}

fn footprint(records: &[Record]) -> usize {
    records.iter().map(Record::footprint).sum()
}

impl Sender {
    /// Whether the receiver was found to be gone.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }
}

impl RecordSink for Sender {
    fn accept(&mut self, mut records: Vec<Record>) -> bool {
        if records.is_empty() {
            return true;
        }
        let queued_bytes = self.queued_bytes.load(Ordering::Relaxed);
        if queued_bytes > MAX_QUEUED_BYTES {
            count_samples_as_lost(&mut records);
        }
        if queued_bytes > 2 * MAX_QUEUED_BYTES {
            drop_switches(&mut records);
        }
        self.queued_bytes.fetch_add(footprint(&records), Ordering::Relaxed);
        self.has_failed = self.batches.send(records).is_err();
        !self.has_failed
    }

    fn spare_sample(&mut self) -> Option<Box<Sample>> {
        self.spares.try_recv().ok()
    }

    fn inspector(&self) -> Option<Arc<dyn Inspector>> {
        self.inspector.clone()
    }
}

fn count_samples_as_lost(records: &mut Vec<Record>) {
    let latest = records.last().map_or(0, Record::time);
    let mut dropped = BTreeMap::new();
    records.retain(|record| {
        let Record::Sample(sample) = record else { return true };
        dropped.entry(sample.stamp.event).or_insert((sample.stamp, 0)).1 += 1;
        false
    });
    for (mut stamp, count) in dropped.into_values() {
        stamp.time = latest;
        let losses = [Sideband::LostSamples(count), Sideband::LostRecords(0)];
        records.extend(losses.map(|loss| Record::Sideband(stamp, loss)));
    }
}

fn drop_switches(records: &mut Vec<Record>) {
    let losing = |record: &Record, is_losing| {
        let stamp = Stamp { time: record.time(), ..Stamp::default() };
        Record::Sideband(stamp, Sideband::Progress(Progress::LosingSwitches(is_losing)))
    };
    let (Some(first), Some(last)) = (records.first(), records.last()) else { return };
    let (start, end) = (losing(first, true), losing(last, false));
    records.retain(|record| {
        !matches!(record, Record::Sideband(_, Sideband::SwitchIn | Sideband::SwitchOut { .. }))
    });
    records.shrink_to_fit();
    records.insert(0, start);
    records.push(end);
}

impl Receiver {
    /// Empty after `timeout`, and `None` once the sender is gone.
    pub fn next(&self, timeout: Duration) -> Option<Vec<Record>> {
        match self.batches.recv_timeout(timeout) {
            Ok(records) => {
                self.queued_bytes.fetch_sub(footprint(&records), Ordering::Relaxed);
                Some(records)
            }
            Err(RecvTimeoutError::Timeout) => Some(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => None,
        }
    }

    /// So that the samples' buffers can be used again.
    pub fn hand_back(&self, records: Vec<Record>) {
        for record in records {
            if let Record::Sample(sample) = record {
                let _ = self.spares.send(sample);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_samples_counts_them_and_keeps_the_rest() {
        let sample =
            |bytes| Record::Sample(Box::new(Sample { stack: vec![0; bytes], ..Sample::default() }));
        let exit = || Record::Sideband(Stamp::default(), Sideband::Exit);
        let (mut sender, receiver) = new(None);
        assert!(sender.accept(vec![sample(MAX_QUEUED_BYTES)]));
        assert!(sender.accept(vec![sample(8), exit(), sample(8)]));

        assert_eq!(receiver.next(Duration::ZERO).unwrap().len(), 1);
        let [lost, overflow] = [Sideband::LostSamples(2), Sideband::LostRecords(0)]
            .map(|loss| Record::Sideband(Stamp::default(), loss));
        assert_eq!(receiver.next(Duration::ZERO).unwrap(), [exit(), lost, overflow]);
        sender.accept(vec![sample(8)]);
        assert_eq!(receiver.next(Duration::ZERO).unwrap(), [sample(8)]);
    }
}
