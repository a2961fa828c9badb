//! What is measured, and when.

mod control;
mod schedule;
mod watch;

pub use control::{Control, ControlPaths};
pub use schedule::{Schedule, Start};
pub use watch::Watch;

use std::collections::BTreeSet;
use std::ffi::OsString;

use crate::host::{program, tasks};
use crate::sample::Pid;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub subject: Subject,
    /// What counts are wanted for, besides their sum.
    pub split: Option<Split>,
    /// Whether the events wait to be switched on.
    pub starts_paused: bool,
    /// Whether a command or a process is measured without its descendants.
    pub leaves_out_children: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Thread,
    Cpu,
    Core,
    Socket,
}

impl Scope {
    pub fn is_split_by_cpus(&self) -> bool {
        self.split.is_some_and(|split| split != Split::Thread)
    }

    /// Whether its threads are those of a command, whose counts the kernel gives as each ends.
    pub fn is_split_by_new_threads(&self) -> bool {
        self.split == Some(Split::Thread) && self.subject == Subject::Command
    }

    /// Whether it is a command with all its descendants, which the kernel's accounting covers.
    pub fn is_whole_command(&self) -> bool {
        self.subject == Subject::Command && !self.leaves_out_children
    }

    /// Whether a thread or a process that the subject starts becomes part of it.
    pub fn follows_new_task(&self, is_thread: bool) -> bool {
        matches!(self.subject, Subject::Command | Subject::Processes(_))
            && (is_thread || !self.leaves_out_children)
    }

    /// The running processes that it takes in, or has threads of.
    pub fn processes(&self) -> Vec<Pid> {
        let (Subject::Processes(ids) | Subject::Threads(ids)) = &self.subject else {
            return Vec::new();
        };
        let named = BTreeSet::from_iter(ids.iter().copied().filter_map(tasks::process_of));
        let mut all = Vec::from_iter(named);
        if self.follows_new_task(false) {
            // We descend from the shell that `-p $$` names.
            all.extend(tasks::descendants(&all, |pid| pid == std::process::id() as Pid));
        }
        all
    }

    /// Whether the command is the subject, and will shed its events by becoming another user.
    pub fn is_escaped_by(&self, command: &[OsString]) -> bool {
        self.subject == Subject::Command
            && command.first().is_some_and(|name| program::changes_credentials(name.as_ref()))
    }
}

/// Beside any subject but the first, a command only says how long to measure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    /// The command, and all that it starts.
    #[default]
    Command,
    /// Running processes, their descendants, and all that those start.
    Processes(Vec<Pid>),
    /// Running threads, and nothing else.
    Threads(Vec<Pid>),
    /// Whatever runs on these CPUs, or on any, and belongs to the cgroup if one is named.
    Machine { cpus: Option<Vec<u32>>, cgroup: Option<String> },
}

impl Subject {
    pub const WHOLE_MACHINE: Self = Self::Machine { cpus: None, cgroup: None };

    /// In words, such as "process 12". `None` for the command, which its own words describe.
    pub fn name(&self) -> Option<String> {
        fn numbered(one: &str, many: &str, numbers: &[impl ToString]) -> String {
            let list: Vec<_> = numbers.iter().map(ToString::to_string).collect();
            format!("{} {}", if list.len() == 1 { one } else { many }, list.join(","))
        }
        Some(match self {
            Self::Command => return None,
            Self::Processes(pids) => numbered("process", "processes", pids),
            Self::Threads(tids) => numbered("thread", "threads", tids),
            Self::Machine { cpus, cgroup } => {
                let place = cpus
                    .as_ref()
                    .map_or_else(|| "all CPUs".to_owned(), |cpus| numbered("CPU", "CPUs", cpus));
                cgroup.iter().fold(place, |place, name| format!("cgroup {name} on {place}"))
            }
        })
    }

    /// Whether nothing is left of it to measure.
    fn has_ended(&self) -> bool {
        match self {
            Self::Processes(pids) => !pids.iter().any(|&pid| tasks::process_lives(pid)),
            Self::Threads(tids) => !tids.iter().any(|&tid| tasks::thread_lives(tid)),
            Self::Command | Self::Machine { .. } => false,
        }
    }
}
