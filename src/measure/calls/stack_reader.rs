//! Reads the stacks of calls that are in progress, without stopping their threads.

use std::ops::Range;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use crate::host::memory;
use crate::sample::Pid;

const MAX_STACK_BYTES: u64 = 1 << 20;
/// Of all the copies that are held at one time.
const MAX_HELD_BYTES: usize = 32 << 20;

pub type StackCopy = Arc<Vec<u8>>;

#[derive(Default)]
pub struct StackReader {
    /// The mapping in which each thread last had its stack. Reading past it would touch pages that
    /// the program has not, and change its count of faults.
    mappings: HashMap<Pid, Range<u64>>,
    held: Vec<(Weak<Vec<u8>>, usize)>,
}

impl StackReader {
    pub fn read(&mut self, tid: Pid, stack_pointer: u64) -> Option<StackCopy> {
        self.held.retain(|(copy, _)| copy.strong_count() > 0);
        if self.held.iter().map(|(_, bytes)| bytes).sum::<usize>() > MAX_HELD_BYTES {
            return None;
        }
        let mapping = self.mappings.entry(tid).or_default();
        if !mapping.contains(&stack_pointer) {
            let mut all = memory::maps(tid).into_iter().map(|map| map.address.0..map.address.1);
            *mapping = all.find(|addresses| addresses.contains(&stack_pointer))?;
        }
        let length = (mapping.end - stack_pointer).min(MAX_STACK_BYTES) as usize;
        let copy = Arc::new(memory::read(tid, stack_pointer, length));
        self.held.push((Arc::downgrade(&copy), length));
        Some(copy)
    }

    pub fn forget(&mut self, tid: Pid) {
        self.mappings.remove(&tid);
    }
}
