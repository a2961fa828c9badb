//! Completes a stack that is deeper than its copy from what has been seen of the same thread.
//!
//! A cut stack is matched by its outermost frames, return address and stack pointer alike. If they
//! have ever been seen under two different callers, nothing is inferred.
//!
//! Most of what is seen comes from earlier samples. A glimpse of the running thread's memory is
//! weaker, as it is taken some milliseconds late. One glimpse is enough to show a second caller, but
//! it takes several to vouch for the only one, except across a frame that no copy could ever span.

use foldhash::HashMap;

use super::walk::Frame;
use crate::recording::chain::MAX_FRAMES;

/// Of a cut stack's outermost frames, this many must have been seen together.
pub const OVERLAP: usize = 2;
/// The glimpses that count as much as one sample.
const CERTAIN: u8 = 8;
/// A sample is a record of at most this size.
const LARGEST_COPY: u64 = 1 << 16;
/// A thread that has had more distinct frames than this starts afresh.
const MAX_NODES: usize = 1 << 17;

type NodeId = u32;

struct Node {
    frame: Frame,
    caller: Option<NodeId>,
    /// Whether an earlier node has the same frame under other callers.
    has_twin: bool,
    evidence: u8,
}

/// The tree of the whole stacks that one thread has had.
#[derive(Default)]
pub struct History {
    nodes: Vec<Node>,
    by_caller: HashMap<(Option<NodeId>, Frame), NodeId>,
    latest_with_frame: HashMap<Frame, NodeId>,
    /// The nodes of the latest stack, from its root.
    latest_path: Vec<NodeId>,
}

impl History {
    /// Takes in a sample's whole stack, innermost first.
    pub fn learn(&mut self, frames: &[Frame]) {
        // The sampled instruction itself is never the frame at which a stack is cut.
        self.add(frames.get(1..).unwrap_or_default(), CERTAIN);
    }

    /// Takes in frames up to the root that were read from the running thread.
    pub fn glimpse(&mut self, frames: &[Frame]) {
        let spans_no_copy =
            |pair: &[Frame]| pair[1].position.saturating_sub(pair[0].position) > LARGEST_COPY;
        let is_only_way = frames.windows(2).take(OVERLAP).any(spans_no_copy);
        self.add(frames, if is_only_way { CERTAIN } else { 1 });
    }

    /// Adds the callers of a cut stack's outermost frame, if they are beyond doubt.
    pub fn complete(&mut self, frames: &mut Vec<Frame>) -> bool {
        let Some(outermost) = self.only_match(frames) else { return false };
        let measured = frames.len();
        let callers =
            std::iter::successors(self.node(outermost).caller, |&node| self.node(node).caller);
        frames.extend(callers.map(|node| self.node(node).frame));
        if frames.len() > MAX_FRAMES {
            frames.truncate(measured);
            return false;
        }
        self.learn(frames);
        true
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn only_match(&self, frames: &[Frame]) -> Option<NodeId> {
        let (outermost, inner) = frames.last_chunk::<OVERLAP>()?.split_last()?;
        let node = *self.latest_with_frame.get(outermost)?;
        inner
            .iter()
            .rev()
            .try_fold(node, |caller, &frame| self.by_caller.get(&(Some(caller), frame)).copied())?;
        (!self.node(node).has_twin && self.node(node).evidence >= CERTAIN).then_some(node)
    }

    fn add(&mut self, frames: &[Frame], evidence: u8) {
        if self.nodes.len() > MAX_NODES {
            *self = Self::default();
        }
        let same = |(node, frame): &(&NodeId, &Frame)| self.node(**node).frame == **frame;
        let shared = self.latest_path.iter().zip(frames.iter().rev()).take_while(same).count();
        self.latest_path.truncate(shared);
        for &frame in frames.iter().rev().skip(shared) {
            let caller = self.latest_path.last().copied();
            let node = *self.by_caller.entry((caller, frame)).or_insert_with(|| {
                let node = self.nodes.len() as NodeId;
                let has_twin = self.latest_with_frame.insert(frame, node).is_some();
                self.nodes.push(Node { frame, caller, has_twin, evidence: 0 });
                node
            });
            self.latest_path.push(node);
        }
        for &node in self.latest_path.iter().rev() {
            let known = &mut self.nodes[node as usize].evidence;
            if *known >= CERTAIN {
                break;
            }
            *known += evidence;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the root inwards, each frame `size` bytes below its caller.
    fn stack(entries: &[u64], size: u64) -> Vec<Frame> {
        let frames = entries
            .iter()
            .zip(1..)
            .map(|(&entry, depth)| Frame { position: (1 << 40) - depth * size, entry });
        frames.collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// What the innermost three frames are completed to.
    fn completed(history: &mut History, whole: &[Frame]) -> Option<Vec<Frame>> {
        let mut frames = whole[..3].to_vec();
        history.complete(&mut frames).then_some(frames)
    }

    #[test]
    fn a_stack_is_completed_until_a_second_caller_is_seen() {
        let (by_a, by_b) = (stack(&[1, 0xa, 2, 3, 4, 5], 64), stack(&[1, 0xb, 2, 3, 4, 5], 64));
        let mut history = History::default();
        assert_eq!(completed(&mut history, &by_a), None);
        history.learn(&by_a);
        assert_eq!(completed(&mut history, &by_a), Some(by_a.clone()));
        assert_eq!(completed(&mut history, &stack(&[1, 0xa, 2, 3, 9, 5], 64)), None);
        assert_eq!(completed(&mut history, &stack(&[1, 0xa, 2, 3, 4, 5], 80)), None);

        history.glimpse(&by_b[1..]);
        assert_eq!(completed(&mut history, &by_a), None);
    }

    #[test]
    fn glimpses_must_repeat_unless_a_frame_is_larger_than_any_copy() {
        let (small, huge) = (stack(&[1, 2, 3, 4, 5], 64), stack(&[1, 2, 3, 4, 5], 1 << 20));
        let mut history = History::default();
        for _ in 0..CERTAIN {
            assert_eq!(completed(&mut history, &small), None);
            history.glimpse(&small[1..]);
        }
        assert_eq!(completed(&mut history, &small), Some(small));

        history.glimpse(&huge[1..]);
        assert_eq!(completed(&mut history, &huge), Some(huge));
    }
}
