//! Lets a piece stand alone. A process's names and mappings are written just before its first sample
//! there, so the many that are never sampled take no room.

use std::io;

use foldhash::HashSet;

use crate::address_space::Spaces;
use crate::perf_data::writer::Writer;
use crate::sample::{Mapping, Pid, Sideband, Stamp};

#[derive(Default)]
pub struct Introductions {
    kernel: Vec<(Stamp, Mapping)>,
    processes: HashSet<Pid>,
    threads: HashSet<Pid>,
}

impl Introductions {
    /// Those of the next piece, which `writer` has just begun.
    pub fn succeed(&self, writer: &mut Writer) -> io::Result<Self> {
        for (stamp, mapping) in &self.kernel {
            writer.sideband(stamp, &Sideband::Mapping(mapping.clone()))?;
        }
        Ok(Self { kernel: self.kernel.clone(), ..Self::default() })
    }

    /// Whether the record has to be written.
    pub fn admits(&mut self, stamp: &Stamp, sideband: &Sideband) -> bool {
        match sideband {
            Sideband::Mapping(mapping) if mapping.kernel => {
                self.kernel.push((*stamp, mapping.clone()));
                true
            }
            Sideband::Mapping(_) => self.processes.contains(&stamp.pid),
            Sideband::Fork { .. } | Sideband::Comm { .. } => {
                self.threads.remove(&stamp.tid);
                if stamp.pid == stamp.tid {
                    self.processes.remove(&stamp.pid);
                }
                false
            }
            Sideband::Exit => false,
            _ => true,
        }
    }

    pub fn introduce(
        &mut self,
        stamp: Stamp,
        spaces: &Spaces,
        writer: &mut Writer,
    ) -> io::Result<()> {
        let Stamp { pid, tid, .. } = stamp;
        if pid <= 0 {
            return Ok(());
        }
        let leader = Stamp { tid: pid, ..stamp };
        if self.processes.insert(pid) {
            // A child of the idle task has nothing of an earlier process with its id.
            writer.sideband(&leader, &Sideband::Fork { parent_pid: 0, parent_tid: 0 })?;
            spaces
                .mappings(pid)
                .try_for_each(|it| writer.sideband(&leader, &Sideband::Mapping(it)))?;
        }
        for thread in [leader, stamp].iter().filter(|it| tid > 0 || it.tid == pid) {
            if self.threads.insert(thread.tid)
                && let Some(name) = spaces.thread_name(pid, thread.tid)
            {
                writer.sideband(
                    thread,
                    &Sideband::Comm { name: name.as_bytes().into(), exec: false },
                )?;
            }
        }
        Ok(())
    }
}
