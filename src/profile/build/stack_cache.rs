//! Each thread's previous stack, since its next one usually shares the outer frames.

use crate::address_space::Generation;
use crate::profile::{Caller, Labels, StackId};
use crate::sample::{Frame, Pid};

/// Threads that share a slot only cost each other time.
const SLOTS: usize = 256;

#[derive(Clone, Default)]
pub struct PreviousStack {
    /// With their number in the profile, unless the filter dropped them.
    pub labels: Option<(Labels, Option<u32>)>,
    /// The mappings that gave its addresses their meaning, and its root.
    start: Option<(Generation, Caller)>,
    /// From the root inwards, as far as its addresses are sure to mean the same again.
    path: Vec<(Frame, StackId)>,
}

impl PreviousStack {
    /// Cuts it back to what it shares with `frames`, which are innermost first. Returns where
    /// it then ends, and the rest of them.
    pub fn keep_shared<'f>(
        &mut self,
        generation: Generation,
        root: Caller,
        frames: &'f [Frame],
    ) -> (Caller, &'f [Frame]) {
        if self.start.replace((generation, root)) != Some((generation, root)) {
            self.path.clear();
        }
        let pairs = self.path.iter().zip(frames.iter().rev());
        let shared = pairs.take_while(|(known, frame)| known.0 == **frame).count();
        self.path.truncate(shared);
        let end = self.path.last().map_or(root, |known| Caller::Stack(known.1));
        (end, &frames[..frames.len() - shared])
    }

    pub fn push(&mut self, frame: Frame, stack: StackId) {
        self.path.push((frame, stack));
    }
}

pub struct StackCache(Vec<PreviousStack>);

impl StackCache {
    pub fn new() -> Self {
        Self(vec![PreviousStack::default(); SLOTS])
    }

    pub fn of(&mut self, tid: Pid) -> &mut PreviousStack {
        &mut self.0[tid.cast_unsigned() as usize % SLOTS]
    }
}
