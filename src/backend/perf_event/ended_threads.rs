//! The counts of a command's threads. With `inherit_stat`, the kernel writes them as each ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;

use super::ring::Ring;
use super::site::Values;
use super::syscall::Target;
use super::{PerfEvent, dummy, resolve};
use crate::bytes::{ByteOrder, Cursor, TooShort};
use crate::host;
use crate::perf_data::decoder::Decoder;
use crate::perf_data::record_header::{RecordHeader, kind};
use crate::sample::attr::flag;
use crate::sample::{Pid, Record, Sideband, Stamp};
use crate::scope::Scope;

/// A ring of this size has room for 400 threads.
const RING_BYTES: usize = 16 << 10;
const LARGEST_RECORD: usize = 128;
pub const DRAIN_INTERVAL: Duration = Duration::from_millis(10);

/// By the descriptor of the event.
pub type ThreadValues = HashMap<RawFd, Values>;

pub struct EndedThreads {
    first: Pid,
    /// Not inherited, which keeps the kernel from swapping the first thread's events with a child's.
    _unswapped: File,
    /// One for each event, since only the writes of one event are kept from overlapping.
    of_events: Vec<(RawFd, Ring)>,
    /// Forks and names, for each CPU.
    trackers: Vec<(Ring, File)>,
    decoder: Decoder,
    changes: Vec<(Stamp, Sideband)>,
    values: BTreeMap<Pid, ThreadValues>,
    has_lost_records: bool,
    have_others_ended: bool,
}

pub struct Thread<'t> {
    pub tid: Pid,
    pub name: String,
    /// `None` for the first thread, which has what the others leave of the total.
    pub values: Option<&'t ThreadValues>,
}

impl EndedThreads {
    /// Each of `events` is bound to a CPU, without which an inherited one can have no ring.
    pub fn follow<'f>(
        backend: &PerfEvent,
        scope: &Scope,
        on_each_cpu: &[Target],
        events: impl Iterator<Item = &'f File>,
    ) -> Result<Self> {
        let ring = |event: &File| {
            Ring::map(event, RING_BYTES.max(host::page_size())).context(
                "cannot count by thread, as there is not enough locked memory; name fewer events, or raise `ulimit -l`",
            )
        };
        let attr = dummy::follower(scope, flag::COMM | flag::TASK);
        let tracker = |&target: &Target| {
            let opened = backend.open(&resolve::user_clock(), attr.clone(), target, None);
            let file = opened.map_err(|why| anyhow!("cannot count by thread: {why}"))?.file;
            Ok((ring(&file)?, file))
        };
        let mut decoder = Decoder::new(ByteOrder::NATIVE);
        decoder.add_event(attr.clone(), []);
        Ok(Self {
            first: on_each_cpu[0].pid,
            _unswapped: backend
                .open(&resolve::user_clock(), dummy::ring_owner_attr(0), on_each_cpu[0], None)?
                .file,
            of_events: events
                .map(|event| Ok((event.as_raw_fd(), ring(event)?)))
                .collect::<Result<_>>()?,
            trackers: on_each_cpu.iter().map(tracker).collect::<Result<_>>()?,
            decoder,
            changes: Vec::new(),
            values: BTreeMap::new(),
            has_lost_records: false,
            have_others_ended: false,
        })
    }

    pub fn drain(&mut self) {
        for (event, ring) in &mut self.of_events {
            ring.drain(|record| {
                if let Ok(Some((tid, values))) = decode_read(record) {
                    // A thread's id can be used again.
                    let sum = self.values.entry(tid).or_default().entry(*event).or_default();
                    *sum = sum.plus(values);
                }
            });
        }
        for (ring, _) in &mut self.trackers {
            self.has_lost_records |= ring.is_nearly_full(LARGEST_RECORD);
            ring.drain(|record| match self.decoder.decode(record) {
                Ok(Some(Record::Sideband(stamp, Sideband::Exit))) => {
                    self.have_others_ended |= stamp.tid != self.first
                }
                Ok(Some(Record::Sideband(stamp, change))) => self.changes.push((stamp, change)),
                _ => {}
            });
        }
    }

    /// Some kernels, such as 6.1, detach a thread's events before they would write its counts.
    pub fn are_unreported(&self) -> bool {
        self.have_others_ended && self.values.is_empty() && !self.of_events.is_empty()
    }

    /// The first thread comes first. Its name says so if others are in its figures.
    pub fn threads(&self) -> Vec<Thread<'_>> {
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|(stamp, _)| stamp.time);
        let mut names = HashMap::<Pid, String>::default();
        for (Stamp { tid, .. }, change) in changes {
            let name = match change {
                Sideband::Comm { name, .. } => String::from_utf8_lossy(name).into(),
                Sideband::Fork { parent_tid, .. } => {
                    names.get(parent_tid).cloned().unwrap_or_default()
                }
                _ => continue,
            };
            names.insert(*tid, name);
        }
        let mut name = |tid| {
            names
                .remove(&tid)
                .filter(|name| !name.is_empty() && !self.has_lost_records)
                .unwrap_or("[unknown]".into())
        };
        let mut all = vec![Thread { tid: self.first, name: name(self.first), values: None }];
        let is_whole = |&(&tid, values): &(_, &ThreadValues)| {
            tid != self.first && values.len() == self.of_events.len()
        };
        let ended = self.values.iter().filter(is_whole);
        all.extend(ended.map(|(&tid, values)| Thread {
            tid,
            name: name(tid),
            values: Some(values),
        }));
        if !names.is_empty() || self.has_lost_records {
            all[0].name += " [and others]";
        }
        all
    }
}

/// `None` for any record but `PERF_RECORD_READ`.
fn decode_read(record: &[u8]) -> Result<Option<(Pid, Values)>, TooShort> {
    if RecordHeader::decode(record, ByteOrder::NATIVE)?.kind != kind::READ {
        return Ok(None);
    }
    let mut body = Cursor::new(&record[RecordHeader::SIZE..], ByteOrder::NATIVE);
    let (_pid, tid) = (body.i32()?, body.i32()?);
    Ok(Some((tid, Values { raw: body.u64()?, enabled: body.u64()?, running: body.u64()? })))
}
