//! What a sample says of itself beside its stack. Each label can be sorted and filtered by.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::sample::{Branch, Pid};

/// The labels of one sample. A profile interns them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    pub comm: Arc<str>,
    /// The name of the process's first thread.
    pub process: Arc<str>,
    pub arguments: Option<Arc<str>>,
    pub cgroup: Option<Arc<str>>,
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

/// Where the cgroup is known, and is no container's.
const NO_CONTAINER: &str = "[none]";
/// As much of a container's id as `docker ps` shows.
pub const CONTAINER_ID_DIGITS: usize = 12;

/// Docker, containerd, CRI-O and Podman put its id in the cgroup's name, and LXC and nspawn its name.
pub fn container_of(cgroup: &str) -> Option<&str> {
    cgroup.rsplit('/').filter(|name| !name.contains("conmon")).find_map(|name| {
        let stem = name.strip_suffix(".scope").unwrap_or(name);
        let id = stem.rsplit(['-', ':']).next()?;
        match id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            true => Some(&id[..CONTAINER_ID_DIGITS]),
            false => (name.strip_prefix("lxc.payload."))
                .or_else(|| name.strip_prefix("systemd-nspawn@")?.strip_suffix(".service")),
        }
    })
}

impl Labels {
    /// What tells its thread from all others.
    pub fn thread(&self) -> (u32, Pid, Pid) {
        (self.run, self.pid, self.tid)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Comm,
    Process,
    /// Of the process. They can hold passwords, so no file has them unasked.
    Arguments,
    Container,
    Cgroup,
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
    pub const USUAL: [Self; 9] = [
        Self::Comm,
        Self::Process,
        Self::Container,
        Self::Cgroup,
        Self::Pid,
        Self::Tid,
        Self::Cpu,
        Self::Wait,
        Self::Waker,
    ];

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
            Self::Process => ("process", "Process"),
            Self::Arguments => ("args", "Arguments"),
            Self::Container => ("container", "Container"),
            Self::Cgroup => ("cgroup", "Cgroup"),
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
            Self::Process => Value::Text(labels.process.clone()),
            Self::Container => labels.cgroup.as_deref().map_or(Value::Unknown, |cgroup| {
                Value::Text(container_of(cgroup).unwrap_or(NO_CONTAINER).into())
            }),
            Self::Arguments => labels.arguments.clone().map_or(Value::Unknown, Value::Text),
            Self::Cgroup => labels.cgroup.clone().map_or(Value::Unknown, Value::Text),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_is_known_by_its_cgroup() {
        let id = "0123456789ab".repeat(6)[..64].to_owned();
        for (cgroup, container) in [
            (format!("/docker/{id}"), Some("0123456789ab")),
            (format!("/system.slice/docker-{id}.scope/init"), Some("0123456789ab")),
            (format!("/kubepods.slice/pod1.slice/cri-containerd-{id}.scope"), Some("0123456789ab")),
            (format!("/machine.slice/libpod-conmon-{id}.scope"), None),
            ("/lxc.payload.web/init.scope".into(), Some("web")),
            ("/system.slice/nginx.service".into(), None),
        ] {
            assert_eq!(container_of(&cgroup), container, "{cgroup}");
        }
    }
}
