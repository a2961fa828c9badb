//! Tells which child a process has been waiting for.

use std::sync::Arc;

use foldhash::HashMap;

use super::system_calls::{CHILD, SIGNAL};
use crate::address_space::Spaces;
use crate::sample::{Pid, Sideband, Stamp};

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

    /// The cause with the child's name, for a wait that has lasted `since` then. Shells wait for a
    /// signal, which counts only if a child has ended.
    pub fn complete(&self, cause: &str, pid: Pid, since: u64, spaces: &Spaces) -> Option<String> {
        let ended =
            self.latest_ends.get(&pid).filter(|(time, _)| *time >= since).map(|(_, name)| name);
        let only = || {
            let mut living = self.parents.iter().filter(|(_, parent)| **parent == pid);
            let (&child, _) = living.next().filter(|_| living.next().is_none())?;
            spaces.thread_name(child, child)
        };
        let name = match cause {
            CHILD => ended.or_else(only),
            SIGNAL => ended,
            _ => None,
        };
        Some(format!("{CHILD} {}", name?))
    }
}
