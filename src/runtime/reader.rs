//! Reads the script frames of any process, for one thread of ours.
//!
//! Each has caches of its own, as one that waited for a lock would let the sampled thread run.

use std::sync::Arc;

use foldhash::HashMap;

use super::interface::{Runtime, StackReader};
use super::memory::Memory;
use crate::host;
use crate::sample::{Inspection, Pid, RED_ZONE_BYTES, ScriptCall, Stamp};
use crate::unwind::Registers;

/// Beyond these limits the caches are cleared, and fill again with the tasks that still run.
const MAX_PROCESSES: usize = 256;
const MAX_THREADS: usize = 4096;

type Known = (Arc<dyn Runtime>, Box<dyn StackReader>);

#[derive(Default)]
pub struct ScriptReader {
    processes: HashMap<Pid, Known>,
    /// By thread, the addresses of its previous stack. Most of the next will be there too.
    previous: HashMap<Pid, Vec<u64>>,
    memory: Memory,
}

impl ScriptReader {
    /// Returns the start of the native stack, as an [`Inspection`] has it.
    pub fn read_stack(
        &mut self,
        runtime: &Arc<dyn Runtime>,
        Stamp { pid, tid, .. }: Stamp,
        registers: &Registers,
    ) -> Option<Vec<u8>> {
        if self.processes.len() > MAX_PROCESSES
            || self.previous.len() > MAX_THREADS
            || self.memory.is_spent()
        {
            *self = Self::default();
        }
        let Self { processes, previous, memory } = self;
        if !processes.get(&pid).is_some_and(|(known, _)| Arc::ptr_eq(known, runtime)) {
            processes.insert(pid, (runtime.clone(), runtime.clone().stack_reader()?));
        }
        let (start, length) = (
            registers.position.checked_sub(RED_ZONE_BYTES as u64)?,
            Inspection::LEAST_STACK_BYTES as u64,
        );
        let previous = previous.entry(tid).or_default();
        memory.begin(tid);
        memory
            .prefetch([start, start.saturating_add(length)].into_iter().chain(previous.drain(..)));
        processes.get_mut(&pid)?.1.read_stack(tid, registers, memory)?;
        previous.extend(memory.used());
        // It is read last, to show that no other CPU has let the thread run meanwhile.
        match memory.is_from_one_read() {
            true => memory.bytes(start, 0, length, length),
            false => Some(host::memory::read(tid, start, length as usize)),
        }
    }

    /// Those of the stack that was read last.
    pub fn name_calls(&mut self, pid: Pid) -> Option<Vec<ScriptCall>> {
        self.processes.get_mut(&pid)?.1.name_calls(&mut self.memory)
    }
}
