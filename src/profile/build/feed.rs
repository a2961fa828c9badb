//! Reads a recording on one core while its records are unwound and added up on another.

use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};

use super::build_ids::BuildIds;
use super::parallelism::Pace;
use crate::arch::Arch;
use crate::perf_data::Clocks;
use crate::perf_data::reader::{Metadata, Reader, Tracepoints};
use crate::sample::attr::flag;
use crate::sample::{Frame, Record, Sideband};

const LINUX_CLOCK_MONOTONIC: i32 = 1;
/// Enough that the threads seldom wake each other, and little enough to stay in their caches.
const BATCH_BYTES: usize = 512 << 10;
/// Copies of stacks count for this much less, so that a batch has work for several unwinders.
const STACK_DISCOUNT: usize = 64;
const BATCHES_AHEAD: usize = 1;

/// Records, with what must be known of the recording to use them. In pipe mode that arrives among
/// them.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub events: usize,
    /// `None` for one that we cannot unwind.
    pub arch: Option<Arch>,
    pub has_monotonic_clock: bool,
    pub pace: Option<Pace>,
    pub clocks: Option<Clocks>,
    pub tracepoints: Tracepoints,
    pub bytes_read: u64,
}

impl Batch {
    /// Replaces the records with the next ones. There are none at the end.
    fn refill(mut self, reader: &mut Reader, build_ids: &mut BuildIds) -> Result<Self> {
        for record in self.records.drain(..) {
            if let Record::Sample(sample) = record {
                reader.recycle(sample);
            }
        }
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(mut record) = reader.next()?
        {
            let stack = if let Record::Sample(sample) = &record { sample.stack.len() } else { 0 };
            bytes += record.footprint() - stack + stack / STACK_DISCOUNT;
            self.prepare(&mut record, reader.metadata(), build_ids);
            self.records.push(record);
        }
        let metadata = reader.metadata();
        self.arch = metadata.arch.as_deref().map_or(Arch::host(), Arch::from_name);
        self.tracepoints.clone_from(&metadata.tracepoints);
        (self.pace, self.clocks) = (Pace::of(&metadata.events), metadata.clocks);
        Ok(Self { events: metadata.events.len(), bytes_read: reader.bytes_read(), ..self })
    }

    /// Another core has just written the samples. Asked for in one loop, they arrive together.
    fn bring_into_cache(&self) {
        const FRAMES_A_LINE: usize = 64 / size_of::<Frame>();
        for record in &self.records {
            if let Record::Sample(sample) = record {
                let frames = sample.chain.frames.iter().step_by(FRAMES_A_LINE);
                let sum = frames.fold(0, |sum, frame| sum ^ frame.address());
                std::hint::black_box((sum, sample.period, sample.counters.len()));
            }
        }
    }

    fn prepare(&mut self, record: &mut Record, metadata: &Metadata, build_ids: &mut BuildIds) {
        match record {
            Record::Sample(sample) => {
                let attr = &metadata.events[sample.stamp.event].attr;
                self.has_monotonic_clock =
                    attr.has(flag::USE_CLOCKID) && attr.clock == LINUX_CLOCK_MONOTONIC;
            }
            Record::Sideband(_, Sideband::Mapping(mapping)) => {
                build_ids.complete(mapping, metadata)
            }
            Record::Sideband(..) => {}
        }
    }
}

/// Hands all the records to `consume`, in order.
pub fn feed(reader: &mut Reader, mut consume: impl FnMut(&mut Batch) -> Result<()>) -> Result<()> {
    thread::scope(|scope| {
        let ((send, batches), (hand_back, used)) =
            (mpsc::sync_channel(BATCHES_AHEAD), mpsc::channel());
        let mut build_ids = BuildIds::default();
        let read = move || loop {
            let batch = Batch::refill(used.try_recv().unwrap_or_default(), reader, &mut build_ids)?;
            if batch.records.is_empty() || send.send(batch).is_err() {
                return anyhow::Ok(());
            }
        };
        let reading = thread::Builder::new().name("perfmon-read".into());
        let reading = reading.spawn_scoped(scope, read).context("cannot start a thread")?;
        for mut batch in batches {
            batch.bring_into_cache();
            consume(&mut batch)?;
            let _ = hand_back.send(batch);
        }
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
