//! The interface for probes, which report each time that a thread reaches certain instructions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::caveat::{Caveat, Refusal};
use crate::child::Outcome;
use crate::probe::{FunctionId, Image, MAX_PROBES, Planner, Probe};
use crate::sample::{Pid, Sample};
use crate::scope::{Scope, Watch};

pub trait ProbePlan {
    fn setup(&self) -> &Setup;

    /// `command` is the held child, if there is one.
    fn attach(&self, scope: &Scope, command: Option<Pid>) -> Result<Box<dyn Prober + '_>>;
}

pub trait Prober {
    /// Probes until the run is over. Should `review` fail, the command is killed.
    fn run(
        self: Box<Self>,
        watch: &mut Watch,
        planner: &mut Planner,
        review: &mut dyn FnMut(&Planner, Moment) -> Result<()>,
        sink: &mut dyn HitSink,
    ) -> Result<Probed>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The first program has its libraries and its probes. A command has not yet begun its work.
    Start,
    SoonAfter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mechanism {
    Uprobes,
    Breakpoints,
}

#[derive(Clone)]
pub struct Setup {
    pub mechanism: Mechanism,
    /// Wall time, CPU time, and then each event. A hit has its time, and a reading of all the others.
    pub metrics: Vec<Metric>,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone, Default)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub scale: f64,
    pub is_user_only: bool,
    /// What one hit adds to it, by [`cost_class`].
    pub costs: [u64; COST_CLASSES],
}

pub const COST_CLASSES: usize = 5;
/// The class of reading the count of one more of the thread's probes, which a hit does for each.
pub const OTHER_PROBE: usize = 4;

/// An entry copies some of the stack, and what is not emulated is single-stepped.
pub fn cost_class(probe: &Probe) -> usize {
    2 * usize::from(probe.is_entry()) + usize::from(probe.is_emulated)
}

/// Is told everything in time order, on a thread of its own.
pub trait HitSink: Send {
    fn hit(&mut self, sample: &Sample);

    fn change(&mut self, pid: Pid, time: u64, change: Change);

    /// All that has happened until a moment ago has been passed on.
    fn caught_up(&mut self);
}

pub enum Change {
    /// The process has these probes from now on.
    Image(Arc<Image>),
    /// Hits of the thread may be missing, from now until then.
    Gap {
        tid: Pid,
        until: u64,
    },
    /// A signal has come between this hit and its instruction. The hit comes again after the handler on
    /// arm64, and wherever Go preempts the goroutine.
    Interrupted {
        tid: Pid,
        pc: u64,
        stack_pointer: u64,
    },
    ThreadEnded(Pid),
    /// Also sent at an exec, and when the measurement is over.
    ProcessEnded,
}

pub struct Probed {
    pub outcome: Outcome,
    /// By the kernel's own count, which loses none.
    pub entries: BTreeMap<FunctionId, u64>,
    pub missed: BTreeMap<FunctionId, Missed>,
    /// Whether a library may have come and gone unseen.
    pub missed_library: bool,
    /// For how long threads were stopped so that probes could be set, after the start.
    pub held: Duration,
    pub caveats: Vec<Caveat>,
}

/// Why some calls of a function may not even have been counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missed {
    /// Its library ran before it had probes.
    Late,
    /// The hardware counted other events for part of the time, and the probes are in a group with it.
    Multiplexed,
    /// New threads and processes could only be looked for from time to time.
    Untraced,
    /// These processes were closed to us.
    LeftOut(Vec<Pid>),
    Refused(ProbeRefusal),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProbeRefusal {
    #[error(
        "that takes {needed} hardware breakpoints, one at each entry and at each return, and this CPU \
         has {free} free; name fewer functions, or run perfmon as root, whose uprobes have no such limit"
    )]
    Breakpoints { needed: usize, free: usize },
    #[error("that takes more than {MAX_PROBES} probes, which is the limit; name fewer functions")]
    TooMany,
    #[error(
        "the kernel refuses a uprobe on the instruction at {0}; without root, perfmon uses hardware breakpoints, which work on any instruction"
    )]
    Instruction(String),
    #[error(
        "there is no locked memory left for a ring buffer; raise `ulimit -l`, or stop the other profiler"
    )]
    LockedMemory,
    #[error(
        "the kernel accepts probes but reports no hits, as it does if there are too few counters \
         for all the events at once, or if a hypervisor hides the debug registers; try with fewer \
         events"
    )]
    Silent,
    #[error("{event} cannot be counted: {why}")]
    Counter { event: String, why: Refusal },
    #[error(transparent)]
    Kernel(#[from] Refusal),
}
