//! The threads, CPUs, cores or sockets for which counts are kept apart.

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::syscall::Target;
use super::sysfs::Sysfs;
use crate::counts::Part;
use crate::host::tasks;
use crate::sample::Pid;
use crate::scope::Split;

#[derive(Default)]
pub struct Parts {
    pub all: Vec<Part>,
    of_thread: HashMap<Pid, usize>,
    of_cpu: HashMap<u32, usize>,
}

impl Parts {
    /// Threads are named now, as they may be gone by the time that they are read.
    pub fn new(sysfs: &Sysfs, split: Split, targets: &[Target]) -> Result<Self> {
        let mut parts = Self::default();
        if split == Split::Thread {
            for &Target { pid: tid, .. } in targets {
                let name = String::from_utf8_lossy(&tasks::name(tid).unwrap_or_default()).into();
                parts.of_thread.insert(tid, parts.all.len());
                parts.all.push(Part::Thread { tid, name });
            }
            return Ok(parts);
        }
        let mut cpus: Vec<_> = targets.iter().filter_map(|target| target.cpu).collect();
        cpus.sort_unstable();
        cpus.dedup();
        let place = |&cpu: &u32| {
            let place = Place::of(sysfs, split, cpu).with_context(|| {
                format!("the kernel does not report the topology of CPU {cpu}; use -A to count by CPU instead")
            })?;
            Ok((place, cpu))
        };
        let mut placed = cpus.iter().map(place).collect::<Result<Vec<_>>>()?;
        placed.sort();
        for together in placed.chunk_by(|one, other| one.0 == other.0) {
            let Place { socket, die, core, .. } = together[0].0;
            let cpus: Vec<_> = together.iter().map(|&(_, cpu)| cpu).collect();
            parts.of_cpu.extend(cpus.iter().map(|&cpu| (cpu, parts.all.len())));
            parts.all.push(match split {
                Split::Socket => Part::Socket { socket, cpus },
                Split::Core => Part::Core { socket, die, core, cpus },
                Split::Cpu | Split::Thread => Part::Cpu(cpus[0]),
            });
        }
        Ok(parts)
    }

    pub fn index_of(&self, target: Target) -> Option<usize> {
        self.of_thread.get(&target.pid).or_else(|| self.of_cpu.get(&target.cpu?)).copied()
    }
}

/// What the CPUs of one part have in common.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    socket: u32,
    die: u32,
    core: u32,
    /// On some Arm machines each cluster numbers its cores from 0.
    siblings: String,
}

impl Place {
    fn of(sysfs: &Sysfs, split: Split, cpu: u32) -> Option<Self> {
        // An id is -1 where the machine has only one of the kind.
        let id = |name| Some(sysfs.topology(cpu, name)?.parse().unwrap_or(0));
        Some(match split {
            Split::Socket => Self { socket: id("physical_package_id")?, ..Self::default() },
            Split::Core => Self {
                socket: id("physical_package_id")?,
                die: id("die_id").unwrap_or(0),
                core: id("core_id")?,
                siblings: sysfs.topology(cpu, "thread_siblings_list")?,
            },
            Split::Cpu | Split::Thread => Self { core: cpu, ..Self::default() },
        })
    }
}
