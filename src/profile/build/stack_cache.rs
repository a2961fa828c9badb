//! Finds a sample's callers in the profile's tree of stacks, mostly without walking down it.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::address_space::Generation;
use crate::profile::{Caller, StackId};
use crate::sample::Frame;

/// The cache starts afresh at this size, which fills a table of some 25 MB.
const MAX_KNOWN: usize = 900_000;

/// Stands for a chain of callers, its root, and the mappings that give its addresses their meaning.
/// It has 128 bits and a random seed, so two chains are most unlikely to share one.
pub type Fingerprint = [u64; 2];

#[derive(Default)]
pub struct StackCache {
    seeds: [RandomState; 2],
    known: HashMap<Fingerprint, StackId>,
    /// Of the latest chain that was not known.
    start: Option<(Generation, Caller)>,
    /// That chain from the root inwards, as far as its addresses are sure to mean the same again.
    path: Vec<(Frame, StackId)>,
}

impl StackCache {
    pub fn fingerprint(&self, start: (Generation, Caller), frames: &[Frame]) -> Fingerprint {
        let mut hashers = self.seeds.each_ref().map(BuildHasher::build_hasher);
        hashers.iter_mut().for_each(|hasher| start.hash(hasher));
        for frame in frames {
            let value = u128::from(frame.kind()) << 64 | u128::from(frame.address());
            hashers.iter_mut().for_each(|hasher| hasher.write_u128(value));
        }
        hashers.map(|hasher| hasher.finish())
    }

    pub fn get(&self, chain: &Fingerprint) -> Option<StackId> {
        self.known.get(chain).copied()
    }

    /// Cuts the path back to what it shares with `frames`, which are innermost first. Returns where
    /// it then ends, and the rest of them.
    pub fn keep_shared<'f>(
        &mut self,
        start: (Generation, Caller),
        frames: &'f [Frame],
    ) -> (Caller, &'f [Frame]) {
        if self.start.replace(start) != Some(start) {
            self.path.clear();
        }
        let pairs = self.path.iter().zip(frames.iter().rev());
        let shared = pairs.take_while(|(known, frame)| known.0 == **frame).count();
        self.path.truncate(shared);
        let end = self.path.last().map_or(start.1, |known| Caller::Stack(known.1));
        (end, &frames[..frames.len() - shared])
    }

    pub fn push(&mut self, frame: Frame, stack: StackId) {
        self.path.push((frame, stack));
    }

    /// `chain` is the whole of the path.
    pub fn remember(&mut self, chain: Fingerprint) {
        if self.known.len() >= MAX_KNOWN {
            self.known.clear();
        }
        self.known.extend(self.path.last().map(|&(_, stack)| (chain, stack)));
    }
}
