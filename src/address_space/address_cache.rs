//! Remembers what was worked out for the addresses that samples keep coming back to.

/// Stands for what a process and the kernel have mapped. While it stays the same, so does the
/// meaning of every address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Generation {
    pub(super) process: u32,
    pub(super) kernel: u32,
}

/// Each address has one slot, which holds the latest to come there. `K` is the rest of the key.
/// The usual size suits the few hundred hot return addresses of a busy program.
pub struct AddressCache<K, V, const SLOT_BITS: u32 = 12> {
    slots: Vec<Option<(u64, Generation, K, V)>>,
}

impl<K, V, const SLOT_BITS: u32> Default for AddressCache<K, V, SLOT_BITS> {
    fn default() -> Self {
        Self { slots: Vec::new() }
    }
}

impl<K: Copy + Eq, V: Copy, const SLOT_BITS: u32> AddressCache<K, V, SLOT_BITS> {
    #[inline]
    pub fn get(&self, generation: Generation, address: u64, key: K) -> Option<V> {
        let known = self.slots.get(slot(generation, address, SLOT_BITS))?.as_ref()?;
        ((known.0, known.1, known.2) == (address, generation, key)).then_some(known.3)
    }

    pub fn insert(&mut self, generation: Generation, address: u64, key: K, value: V) {
        self.slots.resize(1 << SLOT_BITS, None);
        self.slots[slot(generation, address, SLOT_BITS)] = Some((address, generation, key, value));
    }
}

fn slot(generation: Generation, address: u64, bits: u32) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    ((address ^ u64::from(generation.process) << 20).wrapping_mul(GOLDEN_RATIO) >> (64 - bits))
        as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_only_ever_for_the_question_asked() {
        let (mut random, mut cache) =
            (fastrand::Rng::with_seed(1), AddressCache::<_, _>::default());
        let mut hits = 0;
        for _ in 0..100_000 {
            let generation = Generation { process: random.u32(..3), kernel: random.u32(..2) };
            let question = (generation, random.u64(..1000), random.bool());
            match cache.get(generation, question.1, question.2) {
                Some(answer) => {
                    assert_eq!(Some(question), answer);
                    hits += 1;
                }
                None => cache.insert(generation, question.1, question.2, Some(question)),
            }
        }
        assert!(hits > 10_000, "{hits}");
    }
}
