//! Why a measurement is refused, or is less than what was asked for.

use nix::errno::Errno;

use super::device::caveat::DeviceCaveat;
use super::rights::{Capability, PERFMON, Rights, SYS_ADMIN};
use crate::counts::Reason;
use crate::sample::Pid;
use crate::scope::Watch;

/// Why an event cannot be opened, with the smallest remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "this machine has no hardware counters (no PMU), as is usual in virtual machines; \
         software events such as cpu-clock work without them"
    )]
    NoPmu,
    #[error("this CPU or kernel does not count it; `perfmon list` shows what it does count")]
    NoSuchEvent,
    #[error("only some of this CPU's cores count it; to count on those cores, use {instead}")]
    OnlyOnSomeCores { instead: String },
    #[error(
        "the hardware can count it but not sample it as asked; try without :p, or sample cpu-clock"
    )]
    CannotSample,
    #[error("{}", paranoia(*.0, 2, "forbids all perf events", SYS_ADMIN))]
    AllForbidden(i32),
    #[error("{}", paranoia(*.0, 1, "forbids measuring the kernel", PERFMON))]
    KernelForbidden(i32),
    #[error("{}", paranoia(*.0, 0, "forbids system-wide measurement", PERFMON))]
    MachineForbidden(i32),
    #[error("it belongs to another user, or has changed its user; {}", Rights::ours().way_to(PERFMON))]
    NotOurs,
    #[error("it has ended")]
    Gone,
    #[error("a seccomp filter blocks perf_event_open, {}", match Rights::ours().has(PERFMON) {
        true => "even with CAP_PERFMON; have the filter allow that call (Docker's --security-opt seccomp=PROFILE, systemd's SystemCallFilter=)",
        false => "as containers do by default; have the filter allow that call, as Docker's does for a container with CAP_PERFMON (docker run --cap-add PERFMON)",
    })]
    Seccomp,
    #[error("permission was denied, by a security module or {}", match Rights::ours() {
        rights if rights.has(PERFMON) => format!("a locked-down kernel; {SEE_THE_LOGS}"),
        rights => format!("because CAP_PERFMON is missing; {}", rights.way_to(PERFMON)),
    })]
    Denied,
    #[error(
        "this kernel was built without perf events (CONFIG_PERF_EVENTS), or a sandbox hides them"
    )]
    NoKernelSupport,
    #[error("too many files are open; raise the hard limit (`ulimit -Hn`) or ask for fewer events")]
    TooManyFiles,
    #[error(
        "the hardware counters for it are all in use; ask for fewer events, or stop the other profiler"
    )]
    Busy,
    #[error("it counts a whole chip or machine, and cannot follow one command")]
    WholeMachineOnly,
    #[error(
        "the kernel reports it only for a whole command, when that exits; use task-clock instead"
    )]
    NeedsCommand,
    #[error(
        "following a process's threads but not its children needs Linux 5.13; leave out --no-inherit"
    )]
    CannotLeaveOutChildren,
    #[error("the kernel rejects its settings; check its terms and modifiers")]
    Invalid,
    #[error(
        "the kernel does not accept the filter '{filter}'; compare fields with ==, !=, <, <=, >, >=, \
         & or ~, and join those with && or ||; the fields are {fields}"
    )]
    BadFilter { filter: String, fields: String },
    #[error("{0}")]
    Other(Errno),
}

const SEE_THE_LOGS: &str = "`dmesg` or the audit log says which rule to change";

/// `highest` is the last level that allows what was refused.
fn paranoia(level: i32, highest: i32, effect: &str, exemption: Capability) -> String {
    if level <= highest {
        return format!("a security module {effect}; {SEE_THE_LOGS}");
    }
    format!(
        "kernel.perf_event_paranoid is {level}, which {effect}; {}, or set \
         `sysctl kernel.perf_event_paranoid={highest}`",
        Rights::ours().way_to(exemption)
    )
}

impl Refusal {
    pub fn reason(&self) -> Reason {
        match self {
            Self::NoPmu => Reason::NoPmu,
            Self::NoSuchEvent | Self::OnlyOnSomeCores { .. } => Reason::NoSuchEvent,
            Self::AllForbidden(_)
            | Self::KernelForbidden(_)
            | Self::MachineForbidden(_)
            | Self::NotOurs
            | Self::Seccomp
            | Self::Denied => Reason::NotPermitted,
            Self::NoKernelSupport => Reason::NoKernelSupport,
            Self::WholeMachineOnly | Self::NeedsCommand => Reason::WrongScope,
            Self::Invalid
            | Self::BadFilter { .. }
            | Self::CannotSample
            | Self::CannotLeaveOutChildren => Reason::Invalid,
            Self::Busy => Reason::NoFreeCounter,
            Self::Gone | Self::TooManyFiles | Self::Other(_) => Reason::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// The named event was not measured.
    Unavailable {
        event: String,
        why: Refusal,
    },
    /// The named event's figure comes from the kernel's process accounting instead of a counter.
    FromAccounting {
        event: String,
        why: Refusal,
    },
    /// Events that named no privilege level were restricted to user mode.
    UserOnly {
        paranoid: Option<i32>,
    },
    /// The kernel gave no counts for the command's threads as they ended.
    ThreadsUnreported,
    /// The named event did not fit in its group and was counted on its own.
    LeftGroup {
        event: String,
    },
    /// The default event was refused, and a timer sampled instead.
    SampledTimer {
        why: Refusal,
    },
    FrequencyLowered {
        asked: u64,
        limit: u64,
    },
    PeriodRaised {
        least: u64,
    },
    /// The named event was given a privilege level that cannot mean what it seems to.
    ModeIgnored {
        event: String,
    },
    /// This kernel cannot read a group at each sample in threads and children.
    MainThreadOnly,
    /// Locked memory allowed less than was asked for.
    SmallerBuffers {
        bytes: u64,
    },
    /// We have no unwinder for this architecture, so the kernel's own call chains were taken.
    NoUnwinder,
    /// The counters cannot tell the command from anything else that ran.
    MachineWide,
    /// The named event belongs to a socket or a device, though the subject is narrower.
    Uncore {
        event: String,
    },
    /// So many threads started during attaching, and may or may not have inherited the events.
    ThreadsMissed(usize),
    /// These descendants of an attached process belong to another user.
    ChildrenLeftOut(Vec<Pid>),
    /// The kernel does not let this set-uid program change its user while we trace it.
    PrivilegeWithheld(String),
    /// The run ended before the events were ever switched on.
    NeverEnabled,
    /// The schedule ended the command, rather than the command itself.
    CommandStopped,
    UnknownRequest(String),
    /// The numbers of a hybrid CPU's PMUs were not read from a kernel.
    AssumedPmuTypes,
    Device(DeviceCaveat),
}

impl Caveat {
    /// What the schedule did to a run that is over.
    pub fn of_timing(watch: &mut Watch) -> Vec<Self> {
        let caveats = [
            watch.measured().is_zero().then_some(Self::NeverEnabled),
            (watch.is_stopping() && watch.command().is_some()).then_some(Self::CommandStopped),
            watch.unknown_request().map(Self::UnknownRequest),
        ];
        caveats.into_iter().flatten().collect()
    }
}
