//! Keeps a thread's progress towards its next sample from ending up with its children.
//!
//! When the kernel switches between two tasks whose events are clones of each other, it swaps their
//! events instead of stopping and starting them. That is fair, and in a virtual machine it saves
//! microseconds a switch. But a thread that keeps starting short ones loses its half-run period each
//! time that one ends. The children of a task that has an event which is not inherited are no clones,
//! so such a thread, and no other, is given one.

use std::fs::File;

use foldhash::HashMap;

use super::syscall::{Kernel, Target};
use crate::sample::attr::{Attr, flag};
use crate::sample::{Pid, Record, Sideband};

/// A thread is guarded once this many of its children have ended within a second.
const EXITS_A_SECOND: u32 = 16;
const SECOND: u64 = 1_000_000_000;
/// Each takes a descriptor.
const MAX_GUARDS: usize = 256;

#[derive(Default)]
struct Task {
    parent: Option<Pid>,
    /// How many of its children have ended since that time.
    exits: (u32, u64),
}

pub struct SwapGuard {
    attr: Attr,
    tasks: HashMap<Pid, Task>,
    guards: HashMap<Pid, Option<File>>,
}

impl SwapGuard {
    /// Before Linux 6.2, hardware and software events are swapped apart, so a guard is of the sampled kind.
    pub fn new(sampled: &Attr) -> Self {
        let modes = sampled.flags & (flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::EXCLUDE_GUEST);
        let attr =
            Attr { flags: modes | flag::DISABLED, ..Attr::new(sampled.kind, sampled.config) };
        Self { attr, tasks: HashMap::default(), guards: HashMap::default() }
    }

    pub fn follow(&mut self, kernel: &dyn Kernel, record: &Record) {
        match *record {
            Record::Sideband(stamp, Sideband::Fork { parent_tid, .. }) => {
                self.tasks.entry(parent_tid).or_default();
                self.tasks.insert(stamp.tid, Task { parent: Some(parent_tid), ..Task::default() });
            }
            Record::Sideband(stamp, Sideband::Exit) => {
                self.guards.remove(&stamp.tid);
                let parent = self.tasks.remove(&stamp.tid).and_then(|task| task.parent);
                if let Some(parent) = parent.filter(|&parent| self.is_spawner(parent, stamp.time))
                    && self.guards.len() < MAX_GUARDS
                {
                    let open = || kernel.open(&self.attr, Target::task(parent), None).ok();
                    self.guards.entry(parent).or_insert_with(open);
                }
            }
            _ => {}
        }
    }

    /// Counts the end of one more of its children.
    fn is_spawner(&mut self, tid: Pid, time: u64) -> bool {
        let Some(Task { exits: (count, since), .. }) = self.tasks.get_mut(&tid) else {
            return false;
        };
        (*count, *since) = if time < *since + SECOND { (*count + 1, *since) } else { (1, time) };
        *count >= EXITS_A_SECOND
    }
}
