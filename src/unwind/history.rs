//! Completes a stack that is deeper than its copy from the same thread's earlier stacks.

use foldhash::HashMap;

use crate::recording::chain::{MAX_FRAMES, StackEnd};

const MIN_OVERLAP: usize = 2;
const MAX_NODES: usize = 1 << 17;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Its stack pointer.
    pub position: u64,
    /// What the call chain holds for it.
    pub entry: u64,
}

struct Node {
    frame: Frame,
    caller: u32,
    /// The previous node that has the same frame under other callers.
    twin: u32,
}

/// The tree of the whole stacks that one thread has had.
#[derive(Default)]
pub struct History {
    nodes: Vec<Node>,
    by_caller: HashMap<(u32, Frame), u32>,
    latest_with_frame: HashMap<Frame, u32>,
    /// The nodes of the latest stack, from its root.
    latest_path: Vec<u32>,
}

impl History {
    /// `frames` are innermost first.
    pub fn learn_or_complete(&mut self, frames: &mut Vec<Frame>, mut end: StackEnd) -> StackEnd {
        if end == StackEnd::BeyondCopy
            && let Some(outermost) = self.only_match(frames)
        {
            let (measured, mut node) = (frames.len(), self.nodes[outermost as usize].caller);
            while node != NONE {
                frames.push(self.nodes[node as usize].frame);
                node = self.nodes[node as usize].caller;
            }
            end = if frames.len() <= MAX_FRAMES { StackEnd::Completed } else { StackEnd::TooDeep };
            frames.truncate(if end == StackEnd::Completed { MAX_FRAMES } else { measured });
        }
        if !end.is_truncated() && frames.len() > 1 {
            self.learn(&frames[1..]);
        }
        end
    }

    fn only_match(&self, frames: &[Frame]) -> Option<u32> {
        let outermost = *self.latest_with_frame.get(frames.last()?)?;
        let twins = std::iter::successors(Some(outermost), |&node| {
            Some(self.nodes[node as usize].twin).filter(|&twin| twin != NONE)
        });
        let mut matches = twins.filter(|&node| self.overlap(node, frames) >= MIN_OVERLAP);
        matches.next().filter(|_| matches.next().is_none())
    }

    /// How many of the outer frames have been seen under `node`, itself included.
    fn overlap(&self, mut node: u32, frames: &[Frame]) -> usize {
        let inner = frames.iter().rev().skip(1);
        1 + inner
            .map_while(|&frame| self.by_caller.get(&(node, frame)).map(|&callee| node = callee))
            .count()
    }

    fn learn(&mut self, frames: &[Frame]) {
        if self.nodes.len() > MAX_NODES {
            *self = Self::default();
        }
        let same = |(node, frame): &(&u32, &Frame)| self.nodes[**node as usize].frame == **frame;
        let shared = self.latest_path.iter().zip(frames.iter().rev()).take_while(same).count();
        self.latest_path.truncate(shared);
        for &frame in frames.iter().rev().skip(shared) {
            let caller = self.latest_path.last().copied().unwrap_or(NONE);
            let node = *self.by_caller.entry((caller, frame)).or_insert_with(|| {
                let node = self.nodes.len() as u32;
                self.nodes.push(Node {
                    frame,
                    caller,
                    twin: self.latest_with_frame.insert(frame, node).unwrap_or(NONE),
                });
                node
            });
            self.latest_path.push(node);
        }
    }
}
