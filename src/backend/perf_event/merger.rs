//! Reads the rings, and puts their records in time order.

use std::io;

use foldhash::HashMap;

use super::buffers::{Buffer, Buffers, Stream};
use super::open_event::OpenEvent;
use super::switch_rate::SwitchRate;
use crate::host;
use crate::perf_data::decoder::Decoder;
use crate::perf_data::sorter::Sorter;
use crate::sample::{Progress, Record, Sample, Sideband, Stamp};

/// Under `--wall`, rounds are no shorter, however often the rings are read. Only so many stacks are
/// copied at switches in each.
const ROUND_NANOSECONDS: u64 = 18_000_000;
const LARGEST_SWITCH_BYTES: usize = 256;

pub struct Merger {
    pub buffers: Buffers,
    pub decoder: Decoder,
    sorter: Sorter,
    /// How many of the events the recording has. The tracker is the last of the others.
    shown: usize,
    /// The ring that takes the records of switches, if there are any.
    switches: Option<Stream>,
    /// The losses passed on so far, by event.
    reported_losses: Vec<u64>,
    /// Since losses were last passed on.
    may_have_overflowed: bool,
    latest: Stamp,
    round_started: u64,
    follows_waits: bool,
    /// By CPU.
    pub switch_rates: HashMap<u32, SwitchRate>,
}

impl Merger {
    pub fn new(
        buffers: Buffers,
        decoder: Decoder,
        events: &[OpenEvent],
        shown: usize,
        follows_waits: bool,
    ) -> Self {
        let has_switches = events.iter().any(|event| event.stream == Stream::Switches);
        Self {
            switches: has_switches.then(|| buffers.carrier(Stream::Switches)),
            buffers,
            decoder,
            sorter: Sorter::default(),
            shown,
            reported_losses: vec![0; events.len()],
            may_have_overflowed: false,
            latest: Stamp::default(),
            round_started: 0,
            follows_waits,
            switch_rates: HashMap::default(),
        }
    }

    pub fn note(&mut self, stamp: Stamp, progress: Progress) {
        self.sorter.push(Record::Sideband(stamp, Sideband::Progress(progress)));
    }

    pub fn add(&mut self, sample: Sample) {
        self.sorter.push(Record::Sample(Box::new(sample)));
    }

    pub fn note_at(&mut self, time: u64, progress: Progress) {
        self.note(Stamp { time, ..Stamp::default() }, progress);
    }

    /// One pass over the rings. Returns what is now known to be in order. `notice` sees records at once.
    pub fn pass(
        &mut self,
        events: &[OpenEvent],
        is_last: bool,
        notice: &mut dyn FnMut(&Record),
    ) -> io::Result<Vec<Record>> {
        let now = host::monotonic_time();
        let is_round =
            is_last || now >= self.round_started + ROUND_NANOSECONDS || !self.follows_waits;
        let counts_losses = events.last().is_some_and(OpenEvent::counts_losses);
        let (mut saw_loss, mut switches_lost_since) = (false, u64::MAX);
        for buffer in &mut self.buffers.all {
            let Buffer { stream, ring, .. } = buffer;
            let has_stacks = matches!(stream, Stream::Samples | Stream::SwitchStacks);
            let was_full = ring.is_nearly_full(if has_stacks {
                u16::MAX.into()
            } else {
                LARGEST_SWITCH_BYTES
            });
            self.may_have_overflowed |= was_full && *stream == Stream::Samples;
            let (mut last_time, mut taken_bytes) = (u64::MAX, 0);
            let mut decode = |bytes: &[u8]| {
                taken_bytes += bytes.len();
                self.decoder.decode(bytes)
            };
            ring.drain(|bytes| match decode(bytes) {
                Ok(Some(Record::Sideband(_, Sideband::LostRecords(_))))
                    if matches!(
                        stream,
                        Stream::Switches | Stream::SwitchStacks | Stream::Wakeups
                    ) => {}
                Ok(Some(Record::Sideband(_, Sideband::LostRecords(_)))) if counts_losses => {
                    saw_loss = true
                }
                Ok(Some(record)) => {
                    notice(&record);
                    last_time = record.time();
                    self.latest.time = self.latest.time.max(last_time);
                    self.sorter.push(record);
                }
                Ok(None) => {}
                Err(_) => self.sorter.push(Record::Sideband(self.latest, Sideband::LostRecords(1))),
            });
            if was_full && self.switches == Some(*stream) {
                switches_lost_since = switches_lost_since.min(last_time);
            }
            if *stream == Stream::SwitchStacks {
                self.switch_rates.entry(buffer.cpu).or_default().count(
                    buffer,
                    taken_bytes,
                    is_round,
                );
            }
        }
        if switches_lost_since != u64::MAX {
            self.note_at(switches_lost_since, Progress::LosingSwitches(true));
            self.note_at(host::monotonic_time(), Progress::LosingSwitches(false));
        }
        // A loss at the very end leaves no record, as none is written until there is room again.
        if saw_loss || (is_last && counts_losses) {
            self.may_have_overflowed |= saw_loss;
            self.report_losses(events)?;
        }
        if is_last {
            self.sorter.finish();
        } else if is_round {
            self.round_started = now;
            self.note_at(now, Progress::Drained);
            self.sorter.finish_round();
        }

        let mut ready = Vec::new();
        while let Some(mut record) = self.sorter.pop() {
            self.decoder.settle(&mut record);
            if let Record::Sideband(stamp, _) = &mut record
                && stamp.event >= self.shown
            {
                stamp.event = 0;
            }
            ready.push(record);
        }
        Ok(ready)
    }

    /// The events' own loss counters tell lost samples from lost mappings; the ring's record does not.
    fn report_losses(&mut self, events: &[OpenEvent]) -> io::Result<()> {
        let mut lost_samples = false;
        for (index, event) in events.iter().enumerate() {
            let is_tracker = event.stream == Stream::Tracking;
            let is_sampled = index < self.shown && event.description.attr.period > 0;
            if !event.counts_losses() || !(is_tracker || is_sampled) {
                continue;
            }
            let total = event.lost(events.len())?;
            let new =
                total.saturating_sub(std::mem::replace(&mut self.reported_losses[index], total));
            let loss = match is_tracker {
                true if new > 0 || (lost_samples && self.may_have_overflowed) => {
                    Sideband::LostRecords(new)
                }
                false if new > 0 => Sideband::LostSamples(new),
                _ => continue,
            };
            lost_samples = true;
            self.sorter.push(Record::Sideband(Stamp { event: index, ..self.latest }, loss));
        }
        self.may_have_overflowed = false;
        Ok(())
    }
}
