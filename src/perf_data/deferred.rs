//! Joins samples with the user part of their call chains, where the kernel has deferred that.
//!
//! The kernel walks the user stack when the thread next returns to user mode, and writes it under a
//! cookie that all the samples of that visit to the kernel have. A thread may sleep for long before
//! then, so only the samples that wait are held back, and they leave out of time order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::chain;
use super::record_header::Mode;
use crate::bytes::{Cursor, TooShort};
use crate::sample::{CallChain, Cookie, Frame, Pid, Record, Sample, Sideband, StackEnd};

pub(super) const MAX_HELD_BYTES: usize = 64 << 20;
/// Linux keeps a deferred walk in one page, which on a 64-bit machine holds this many.
const KERNEL_FRAME_LIMIT: u64 = 510;

/// Reads `PERF_RECORD_CALLCHAIN_DEFERRED`, up to its trailer.
pub fn decode(mut body: Cursor) -> Result<Sample, TooShort> {
    let (cookie, length) = (body.u64()?, body.u64()?);
    let mut chain = CallChain::default();
    chain::decode(body.words(length)?, (Mode::User, 0), true, &mut chain);
    chain.end = (length == KERNEL_FRAME_LIMIT).then_some(StackEnd::TooDeep);
    Ok(Sample { chain, cookie: Some(Cookie::Supplies(cookie)), ..Sample::default() })
}

/// A thread's latest visit to the kernel.
#[derive(Default)]
struct Visit {
    cookie: u64,
    waiting: Vec<Record>,
    /// It is kept, as the thread can be sampled again between the walk and its return.
    user_part: Option<Arc<CallChain>>,
    bytes: usize,
}

/// It must be given the records in time order.
#[derive(Default)]
pub struct Joiner {
    visits: BTreeMap<Pid, Visit>,
    held_bytes: usize,
    /// Joined only as they leave, since many small samples can share one long chain.
    released: VecDeque<(Record, Option<Arc<CallChain>>)>,
}

impl Joiner {
    pub fn push(&mut self, record: Record) {
        match &record {
            Record::Sample(sample) => {
                if let Some(cookie) = sample.cookie {
                    return self.hold(sample.stamp.tid, cookie, record);
                }
            }
            // The stack of the samples so far is gone, and their mappings are about to be.
            Record::Sideband(stamp, Sideband::Exit | Sideband::Comm { exec: true, .. }) => {
                self.end_visit(stamp.tid)
            }
            Record::Sideband(..) => {}
        }
        self.released.push_back((record, None));
    }

    pub fn pop(&mut self) -> Option<Record> {
        let (mut record, user_part) = self.released.pop_front()?;
        if let Record::Sample(sample) = &mut record
            && sample.cookie.take().is_some()
        {
            join(&mut sample.chain, user_part.as_deref());
        }
        Some(record)
    }

    /// Gives up on the samples that still wait.
    pub fn finish(&mut self) {
        while let Some(&tid) = self.visits.keys().next() {
            self.end_visit(tid);
        }
    }

    fn hold(&mut self, tid: Pid, role: Cookie, record: Record) {
        let (Cookie::Awaits(cookie) | Cookie::Supplies(cookie)) = role;
        if self.visits.get(&tid).is_some_and(|visit| visit.cookie != cookie) {
            self.end_visit(tid);
        }
        let visit = self.visits.entry(tid).or_insert_with(|| Visit { cookie, ..Visit::default() });
        visit.bytes += record.footprint();
        self.held_bytes += record.footprint();
        match (role, record) {
            (Cookie::Supplies(_), Record::Sample(part)) => {
                visit.user_part = Some(part.chain.into())
            }
            (_, record) => visit.waiting.push(record),
        }
        if visit.user_part.is_some() {
            let waiting = std::mem::take(&mut visit.waiting).into_iter();
            self.released.extend(waiting.map(|record| (record, visit.user_part.clone())));
        }
        if self.held_bytes > MAX_HELD_BYTES {
            self.finish();
        }
    }

    fn end_visit(&mut self, tid: Pid) {
        let Some(visit) = self.visits.remove(&tid) else { return };
        self.held_bytes -= visit.bytes;
        self.released.extend(visit.waiting.into_iter().map(|record| (record, None)));
    }
}

fn join(chain: &mut CallChain, user_part: Option<&CallChain>) {
    let Some(user_part) = user_part.filter(|part| part.has_callers) else {
        chain.end = Some(StackEnd::NoStack);
        return;
    };
    // A sample in user mode has the first frame already.
    let known = usize::from(matches!(chain.leaf(), Frame::User(_)));
    chain.frames.extend(user_part.frames.iter().skip(known));
    chain.end = user_part.end;
}
