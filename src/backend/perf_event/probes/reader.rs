//! Empties the threads' rings, and passes their hits on in time order.
//!
//! A pass takes only what happened before it began. An entry is in its ring before its thread goes on,
//! so the pass that has a call's exit, on whatever thread, has its entry too or comes after it.

use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use super::group::LARGEST_HIT_BYTES;
use crate::backend::perf_event::priority::RaisedPriority;
use crate::backend::perf_event::ring::Ring;
use crate::backend::probing::{Change, HitSink};
use crate::bytes::{ByteOrder, Cursor};
use crate::child::trace::Thread;
use crate::host;
use crate::perf_data::record_header::{RecordHeader, kind};
use crate::perf_data::sample;
use crate::sample::attr::Attr;
use crate::sample::{Pid, Sample};

/// A call must last about this long for its whole stack to be read.
const PASS_INTERVAL: Duration = Duration::from_micros(500);

pub enum Message {
    Ring(Thread, Ring),
    /// With its time. The end of a thread is the end of its oldest ring.
    Change(Pid, u64, Change),
}

/// The start of a hit's record.
pub struct Head {
    pub time: u64,
    /// For how long the thread has run while its group was off the hardware.
    unscheduled: u64,
}

impl Head {
    /// `None` for any other record, which can only tell of a loss.
    pub fn of(record: &[u8]) -> Option<Self> {
        RecordHeader::decode(record, ByteOrder::NATIVE)
            .ok()
            .filter(|it| it.kind == kind::SAMPLE)?;
        let [_header, _ip, time, _members, enabled, running] =
            record.as_chunks().0.first_chunk()?.map(u64::from_ne_bytes);
        Some(Self { time, unscheduled: enabled.wrapping_sub(running) })
    }
}

pub fn decode(record: &[u8], attr: &Attr, hit: &mut Sample) -> Option<()> {
    let header = RecordHeader::decode(record, ByteOrder::NATIVE).ok()?;
    let body = Cursor::new(&record[RecordHeader::SIZE..], ByteOrder::NATIVE);
    sample::decode(body, header.misc, attr, false, hit).ok()
}

struct Source {
    thread: Thread,
    ring: Ring,
    latest: Head,
}

enum Item {
    /// An index into the pass's samples.
    Hit(usize),
    Change(Pid, Change),
}

#[derive(Default)]
struct Reader {
    sources: Vec<Source>,
    /// Each with its time. Between passes, the changes that have yet to take effect.
    items: Vec<(u64, Item)>,
    /// Kept for their buffers.
    samples: Vec<Sample>,
}

/// Returns once there can be no more messages, and the rings are empty.
pub fn run(messages: &Receiver<Message>, attr: &Attr, sink: &mut dyn HitSink) {
    let (_priority, mut reader) = (RaisedPriority::begin(), Reader::default());
    loop {
        let now = host::monotonic_time();
        let is_last = loop {
            match messages.try_recv() {
                Ok(Message::Ring(thread, ring)) => reader.sources.push(Source {
                    thread,
                    ring,
                    latest: Head { time: 0, unscheduled: 0 },
                }),
                Ok(Message::Change(pid, time, change)) => {
                    reader.items.push((time, Item::Change(pid, change)))
                }
                Err(error) => break error == TryRecvError::Disconnected,
            }
        };
        let until = if is_last { u64::MAX } else { now };
        reader.read(until, attr);
        reader.pass_on(until, sink);
        if is_last {
            return;
        }
        sink.caught_up();
        std::thread::sleep(PASS_INTERVAL);
    }
}

impl Reader {
    fn read(&mut self, until: u64, attr: &Attr) {
        let (Self { sources, items, samples }, mut used) = (self, 0);
        for Source { thread: Thread { pid, tid }, ring, latest } in sources {
            let gap =
                |since: u64, until| (since, Item::Change(*pid, Change::Gap { tid: *tid, until }));
            // The record of a loss comes only with the thread's next hit, which may be too late for others.
            let was_full = ring.is_nearly_full(LARGEST_HIT_BYTES);
            ring.drain_while(|record| {
                let Some(head) = Head::of(record) else {
                    items.push(gap(latest.time, host::monotonic_time()));
                    return true;
                };
                if head.time >= until {
                    return false;
                }
                items.extend(
                    (head.unscheduled != latest.unscheduled).then(|| gap(latest.time, head.time)),
                );
                samples.resize_with(samples.len().max(used + 1), Sample::default);
                let hit = &mut samples[used];
                if decode(record, attr, hit).is_some() {
                    (hit.stamp.pid, hit.stamp.tid) = (*pid, *tid);
                    items.push((head.time, Item::Hit(used)));
                    used += 1;
                }
                *latest = head;
                true
            });
            items.extend(was_full.then(|| gap(latest.time, host::monotonic_time())));
        }
    }

    fn pass_on(&mut self, until: u64, sink: &mut dyn HitSink) {
        self.items.sort_by_key(|(time, _)| *time);
        let due = self.items.partition_point(|(time, _)| *time < until);
        for (time, item) in self.items.drain(..due) {
            match item {
                Item::Hit(index) => sink.hit(&self.samples[index]),
                Item::Change(pid, change) => {
                    if let Change::ThreadEnded(tid) = change
                        && let Some(index) = self.sources.iter().position(|it| it.thread.tid == tid)
                    {
                        self.sources.remove(index);
                    }
                    sink.change(pid, time, change);
                }
            }
        }
    }
}
