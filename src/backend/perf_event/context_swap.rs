//! Keeps a thread's progress towards its next sample from ending up with its child.
//!
//! When the kernel switches between two tasks whose events are clones of each other, it swaps their
//! events instead of stopping and starting them. A thread that keeps starting short ones then loses
//! its half-run period each time that one ends. Since Linux 6.12, an inherited event that reads its
//! count, as the tracker asks to, forbids the swap. On older kernels a task that has one event which
//! is not inherited has children that are no clones, so each task that forks is given such an event.

use std::fs::File;

use foldhash::HashMap;

use super::syscall::{Kernel, Target};
use crate::recording::attr::{Attr, flag};
use crate::recording::record::{Pid, Record, Sideband};

/// Each takes a descriptor.
const MAX_PARENTS: usize = 256;

pub struct SwapGuard {
    attr: Attr,
    parents: HashMap<Pid, Option<File>>,
}

impl SwapGuard {
    /// Hardware and software events had separate contexts then, so the guard is of the sampled kind.
    pub fn new(sampled: &Attr) -> Self {
        let modes = sampled.flags & (flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::EXCLUDE_GUEST);
        let attr =
            Attr { flags: modes | flag::DISABLED, ..Attr::new(sampled.kind, sampled.config) };
        Self { attr, parents: HashMap::default() }
    }

    pub fn guard(&mut self, kernel: &dyn Kernel, tid: Pid) {
        if self.parents.len() < MAX_PARENTS {
            let open = || kernel.open(&self.attr, Target::task(tid), None).ok();
            self.parents.entry(tid).or_insert_with(open);
        }
    }

    pub fn follow(&mut self, kernel: &dyn Kernel, record: &Record) {
        match *record {
            Record::Sideband(_, Sideband::Fork { parent_tid, .. }) => {
                self.guard(kernel, parent_tid)
            }
            Record::Sideband(stamp, Sideband::Exit) => _ = self.parents.remove(&stamp.tid),
            _ => {}
        }
    }
}
