//! What a sample says of itself beside its stack. Each label can be sorted and filtered by.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::sample::{Branch, Pid};

/// The labels of one sample. A profile interns them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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
    /// Those that differ from one sample to the next, and so are kept only where a view asks.
    pub details: Vec<(Label, Value)>,
    /// Each with the locations of its two ends, until they have names and are among the details.
    pub branches: Vec<(Branch, [u32; 2])>,
}

/// The cause of a wait for which none is known.
pub const UNKNOWN_CAUSE: &str = "[unknown]";

impl Labels {
    /// What tells its thread from all others.
    pub fn thread(&self) -> (u32, Pid, Pid) {
        (self.run, self.pid, self.tid)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Comm,
    Pid,
    Tid,
    Cpu,
    Wait,
    Waker,
    /// Of the data.
    Addr,
    /// All of a tracepoint's fields.
    Trace,
    /// One of them, as `FIELD`, `trace.FIELD` or `EVENT.FIELD`.
    Field(&'static str),
    Symbol(End),
    Dso(End),
    Srcline(End),
    Mispredict,
    /// All of a sample's branches, by address and by function, for `script`.
    Brstack,
    Brstacksym,
}

/// Of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    From,
    To,
}

impl Label {
    /// Those that a profile has unasked, where they are known.
    pub const USUAL: [Self; 6] =
        [Self::Comm, Self::Pid, Self::Tid, Self::Cpu, Self::Wait, Self::Waker];

    /// With one of these, a row counts branches and not samples.
    pub const OF_BRANCH: [Self; 7] = [
        Self::Symbol(End::From),
        Self::Symbol(End::To),
        Self::Dso(End::From),
        Self::Dso(End::To),
        Self::Srcline(End::From),
        Self::Srcline(End::To),
        Self::Mispredict,
    ];

    /// As a sort key, and as the title of a column.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Comm => ("comm", "Command"),
            Self::Pid => ("pid", "PID"),
            Self::Tid => ("tid", "TID"),
            Self::Cpu => ("cpu", "CPU"),
            Self::Wait => ("wait", "Waiting for"),
            Self::Waker => ("waker", "Woken by"),
            Self::Addr => ("addr", "Data address"),
            Self::Trace => ("trace", "Fields"),
            Self::Field(name) => (name, name),
            Self::Symbol(End::From) => ("symbol_from", "From function"),
            Self::Symbol(End::To) => ("symbol_to", "To function"),
            Self::Dso(End::From) => ("dso_from", "From binary"),
            Self::Dso(End::To) => ("dso_to", "To binary"),
            Self::Srcline(End::From) => ("srcline_from", "From source"),
            Self::Srcline(End::To) => ("srcline_to", "To source"),
            Self::Mispredict => ("mispredict", "Mispredicted"),
            Self::Brstack => ("brstack", "Branches"),
            Self::Brstacksym => ("brstacksym", "Branches"),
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
            _ => labels
                .details
                .iter()
                .find(|it| it.0 == self)
                .map_or(Value::Unknown, |it| it.1.clone()),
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

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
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
