//! Decides which threads lose stacks to short copies often enough to be worth inspecting.

use foldhash::HashMap;

use super::inspector::Inspector;
use crate::sample::{Inspection, Pid, Sample, StackEnd};

/// A short copy adds this to its thread's score, and any other sample takes 1 away.
const SHORT_COPY: i32 = 100;
const HIGHEST_SCORE: i32 = 10 * SHORT_COPY;

#[derive(Default)]
pub struct ShortCopies(HashMap<Pid, Thread>);

#[derive(Default)]
struct Thread {
    score: i32,
    /// Of its stack, while that is wanted.
    end: Option<u64>,
}

impl ShortCopies {
    /// Call once it has been unwound.
    pub fn follow(&mut self, sample: &Sample, inspector: &Inspector) {
        let tid = sample.stamp.tid;
        let thread = match sample.wants_stack_to {
            Some(_) => self.0.entry(tid).or_default(),
            None if let Some(thread) = self.0.get_mut(&tid) => thread,
            None => return,
        };
        let is_in_vain = sample.chain.end.is_some_and(StackEnd::is_truncated)
            && sample.inspection.as_ref().is_some_and(Inspection::has_whole_stack);
        thread.score = match sample.wants_stack_to {
            // A stack that cannot be had whole is left alone for a while.
            _ if thread.score < 0 => thread.score + 1,
            None if is_in_vain && thread.end == Some(u64::MAX) => -HIGHEST_SCORE,
            Some(_) => (thread.score + SHORT_COPY).min(HIGHEST_SCORE),
            None if is_in_vain => (thread.score - SHORT_COPY).max(0),
            None => (thread.score - 1).max(0),
        };
        let found = sample.wants_stack_to.filter(|&end| end != u64::MAX);
        let end = (thread.score > SHORT_COPY).then(|| found.or(thread.end).unwrap_or(u64::MAX));
        if std::mem::replace(&mut thread.end, end) != end {
            inspector.want_stack(tid, end);
        }
        if thread.score == 0 {
            self.0.remove(&tid);
        }
    }

    pub fn forget(&mut self, tid: Pid, inspector: &Inspector) {
        if self.0.remove(&tid).is_some() {
            inspector.want_stack(tid, None);
        }
    }
}
