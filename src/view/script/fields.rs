//! The parts of a sample that can be printed.

use std::collections::BTreeSet;

use crate::profile::Label;

pub type Fields = BTreeSet<Field>;

/// In the order in which they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Comm,
    Pid,
    Tid,
    Cpu,
    Tod,
    Time,
    Period,
    Event,
    Trace,
    Addr,
    Ip,
    Sym,
    Symoff,
    Dso,
    Srcline,
    Brstack,
    Brstacksym,
}

impl Field {
    pub const ALL: [Self; 17] = {
        use Field::*;
        [
            Comm, Pid, Tid, Cpu, Tod, Time, Period, Event, Trace, Addr, Ip, Sym, Symoff, Dso,
            Srcline, Brstack, Brstacksym,
        ]
    };

    /// perf's, but for `Symoff`, which would need the binaries, and a tracepoint's `Trace`.
    pub const USUAL: [Self; 9] = {
        use Field::*;
        [Comm, Tid, Cpu, Time, Period, Event, Ip, Sym, Dso]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Comm => "comm",
            Self::Pid => "pid",
            Self::Tid => "tid",
            Self::Cpu => "cpu",
            Self::Tod => "tod",
            Self::Time => "time",
            Self::Period => "period",
            Self::Event => "event",
            Self::Ip => "ip",
            Self::Sym => "sym",
            Self::Symoff => "symoff",
            Self::Dso => "dso",
            Self::Srcline => "srcline",
            Self::Trace => "trace",
            Self::Addr => "addr",
            Self::Brstack => "brstack",
            Self::Brstacksym => "brstacksym",
        }
    }

    /// What the profile must be loaded with for it.
    pub fn detail(self) -> Option<Label> {
        match self {
            Self::Trace => Some(Label::Trace),
            Self::Addr => Some(Label::Addr),
            Self::Brstack => Some(Label::Brstack),
            Self::Brstacksym => Some(Label::Brstacksym),
            _ => None,
        }
    }

    /// The field without which it is not printed.
    pub fn follows(self) -> Option<Self> {
        match self {
            Self::Sym | Self::Dso | Self::Srcline => Some(Self::Ip),
            Self::Symoff => Some(Self::Sym),
            _ => None,
        }
    }
}
