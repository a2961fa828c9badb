//! What a sample says of itself beside its stack. Each label can be sorted and filtered by.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::sample::Pid;

/// The labels of one sample. A profile interns them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Labels {
    pub comm: Arc<str>,
    pub pid: Pid,
    pub tid: Pid,
    /// Kept only where a view asks for it.
    pub cpu: Option<u32>,
    /// Which run of `record --repeat` it belongs to.
    pub run: u32,
    /// The cause of a wait. `None` on the CPU.
    pub wait: Option<Arc<str>>,
    pub waker: Option<Arc<str>>,
    /// The waker's frames, until they have names and one of those is in `waker`.
    pub waker_frames: Vec<u32>,
}

/// The cause of a wait for which none is known.
pub const UNKNOWN_CAUSE: &str = "[unknown]";

impl Labels {
    /// What tells its thread from all others.
    pub fn thread(&self) -> (u32, Pid, Pid) {
        (self.run, self.pid, self.tid)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Comm,
    Pid,
    Tid,
    Cpu,
    Wait,
    Waker,
}

impl Label {
    pub const ALL: [Self; 6] =
        [Self::Comm, Self::Pid, Self::Tid, Self::Cpu, Self::Wait, Self::Waker];

    /// As a sort key, and as the title of a column.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Comm => ("comm", "Command"),
            Self::Pid => ("pid", "PID"),
            Self::Tid => ("tid", "TID"),
            Self::Cpu => ("cpu", "CPU"),
            Self::Wait => ("wait", "Waiting for"),
            Self::Waker => ("waker", "Woken by"),
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Pid | Self::Tid | Self::Cpu)
    }

    pub fn of(self, labels: &Labels) -> Value {
        match self {
            Self::Comm => Value::Text(labels.comm.clone()),
            Self::Pid => Value::Number(labels.pid.into()),
            Self::Tid => Value::Number(labels.tid.into()),
            Self::Cpu => labels.cpu.map_or(Value::Unknown, |cpu| Value::Number(cpu.into())),
            Self::Wait => labels.wait.clone().map_or(Value::Unknown, Value::Text),
            Self::Waker => labels.waker.clone().map_or(Value::Unknown, Value::Text),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Value {
    Unknown,
    Number(i64),
    Text(Arc<str>),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => write!(f, "{number}"),
            Self::Unknown => Ok(()),
        }
    }
}
