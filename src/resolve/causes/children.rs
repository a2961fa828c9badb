//! Tells which child a process has been waiting for.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::system_calls::{CHILD, SIGNAL};
use crate::address_space::Spaces;
use crate::sample::{Pid, Sideband, Stamp};

/// From the record of a child's exit until its parent runs. A large one takes long to free.
const TEARDOWN_NANOSECONDS: u64 = 250_000_000;
/// The same, where any other signal may have ended the wait.
const SIGNAL_NANOSECONDS: u64 = 20_000_000;

#[derive(Default)]
pub struct Children {
    parents: HashMap<Pid, Pid>,
    /// By parent: when the latest of its children ended, and its name.
    latest_ends: HashMap<Pid, (u64, Arc<str>)>,
}

impl Children {
    pub fn follow(
        &mut self,
        &Stamp { pid, tid, time, .. }: &Stamp,
        sideband: &Sideband,
        spaces: &Spaces,
    ) {
        match *sideband {
            Sideband::Fork { parent_pid, .. } if parent_pid != pid => {
                _ = self.parents.insert(pid, parent_pid)
            }
            Sideband::Exit if pid == tid => {
                self.latest_ends.remove(&pid);
                let ended = self.parents.remove(&pid).zip(spaces.thread_name(pid, tid));
                self.latest_ends.extend(ended.map(|(parent, name)| (parent, (time, name.clone()))));
            }
            _ => {}
        }
    }

    /// The cause with the child's name, for a wait that has lasted for the `span`. Shells wait for a
    /// signal, which counts only if a child has just ended.
    pub fn complete(
        &self,
        cause: &str,
        pid: Pid,
        span: Range<u64>,
        spaces: &Spaces,
    ) -> Option<String> {
        let ended = |within: u64| {
            let (time, name) = self.latest_ends.get(&pid)?;
            (*time >= span.start.max(span.end.saturating_sub(within))).then_some(name)
        };
        let only = || {
            let mut living = self.parents.iter().filter(|(_, parent)| **parent == pid);
            let (&child, _) = living.next().filter(|_| living.next().is_none())?;
            spaces.thread_name(child, child)
        };
        let name = match cause {
            CHILD => ended(TEARDOWN_NANOSECONDS).or_else(only),
            SIGNAL => ended(SIGNAL_NANOSECONDS),
            _ => None,
        };
        Some(format!("{CHILD} {}", name?))
    }
}
