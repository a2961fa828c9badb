//! What one thread's running stack shows beyond the copies in its samples.
//!
//! A glimpse is taken tens of milliseconds after the sample that prompted it, when the thread may be
//! anywhere, so it says nothing about that sample. It can show at once that a frame has a second
//! chain of callers. It speaks for a chain only when a sample from its own moment turns up and shows
//! that the thread was running in that frame.

use std::collections::VecDeque;

use super::history::{CERTAIN, History};
use super::walk::Frame;

/// Samples arrive in batches, and a second glimpse within one would show nothing new.
const INTERVAL_NANOSECONDS: u64 = 10_000_000;
/// A sample no later than this after a glimpse is from its moment.
const MOMENT_NANOSECONDS: u64 = 10_000_000;
const MAX_PENDING: usize = 64;

#[derive(Default)]
pub struct Glimpses {
    latest: Option<u64>,
    /// Each with its time, from the frames that identify the cut to the root.
    pending: VecDeque<(u64, Vec<Frame>)>,
}

impl Glimpses {
    /// Whether to take one now. Times are on the samples' clock.
    pub fn is_due(&mut self, now: u64) -> bool {
        let is_due =
            self.latest.is_none_or(|latest| now.saturating_sub(latest) >= INTERVAL_NANOSECONDS);
        self.latest = if is_due { Some(now) } else { self.latest };
        is_due
    }

    pub fn add(&mut self, now: u64, frames: Vec<Frame>, history: &mut History) {
        history.add(&frames, 0);
        if self.pending.len() < MAX_PENDING {
            self.pending.push_back((now, frames));
        }
    }

    /// Weighs the glimpses up to a sample's time by `cut`, the frames at which that sample is cut.
    /// One is enough where no sample could ever show the callers; elsewhere it takes several.
    pub fn confirm(&mut self, time: u64, cut: &[Frame], is_only_way: bool, history: &mut History) {
        while let Some((taken, frames)) = self.pending.pop_front_if(|(taken, _)| *taken <= time) {
            if time - taken <= MOMENT_NANOSECONDS && frames.starts_with(cut) {
                history.add(&frames, if is_only_way { CERTAIN } else { 1 });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    #[test]
    fn a_glimpse_serves_neither_earlier_samples_nor_a_thread_that_was_elsewhere() {
        let frames = [Frame { position: 1 << 20, entry: 1 }, Frame { position: 1 << 21, entry: 2 }];
        let (mut glimpses, mut history) = (Glimpses::default(), History::default());
        let mut callers_at = |glimpse: Option<u64>, sample: u64| {
            glimpse
                .into_iter()
                .for_each(|time| glimpses.add(time * MILLISECOND, frames.into(), &mut history));
            glimpses.confirm(sample * MILLISECOND, &frames[..1], true, &mut history);
            history.callers(&frames[..1])
        };
        assert_eq!(callers_at(Some(50), 10), None);
        assert_eq!(callers_at(None, 300), None);
        assert_eq!(callers_at(Some(350), 351), Some(frames[1..].into()));
    }
}
