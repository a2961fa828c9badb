//! Completes a stack that is deeper than its copy from what has been seen of the same thread.
//!
//! A cut stack is matched by its outermost frames, return address and stack pointer alike. If they
//! have ever been seen under two different callers, nothing is inferred.

use foldhash::HashMap;

use super::walk::Frame;

/// The evidence that it takes to infer a chain of callers, which one whole sample gives.
pub const CERTAIN: u8 = 8;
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

    /// The callers of the outermost of `cut`, if they are beyond doubt.
    pub fn callers(&self, cut: &[Frame]) -> Option<Vec<Frame>> {
        let (outermost, inner) = cut.split_last()?;
        let id = *self.latest_with_frame.get(outermost)?;
        inner
            .iter()
            .rev()
            .try_fold(id, |caller, &frame| self.by_caller.get(&(Some(caller), frame)).copied())?;
        let node = Some(self.node(id)).filter(|node| !node.has_twin && node.evidence >= CERTAIN)?;
        let callers = std::iter::successors(node.caller, |&caller| self.node(caller).caller);
        Some(callers.map(|caller| self.node(caller).frame).collect())
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    /// Takes in frames up to the root. With no evidence, they can only cast doubt on others.
    pub fn add(&mut self, frames: &[Frame], evidence: u8) {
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
        history.callers(&whole[1..3]).map(|callers| [&whole[..3], &callers].concat())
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

        history.add(&by_b[1..], 0);
        assert_eq!(completed(&mut history, &by_a), None);
    }

    #[test]
    fn weak_evidence_must_add_up() {
        let (frames, mut history) = (stack(&[1, 2, 3, 4, 5], 64), History::default());
        for _ in 0..CERTAIN {
            assert_eq!(completed(&mut history, &frames), None);
            history.add(&frames[1..], 1);
        }
        assert_eq!(completed(&mut history, &frames), Some(frames));
    }
}
