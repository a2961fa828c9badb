//! The one interface behind which counters are programmed and samples taken.
//!
//! Work goes in three steps. A backend turns a request into a plan, which touches no device and
//! refuses what cannot work. The plan is attached to its subject, usually a child that has not yet
//! run its command. What that returns then follows the run to its end.

mod audit;
mod caveat;
mod counting;
mod dev_perfmon;
mod device;
pub mod diagnostics;
mod meter;
#[cfg(target_os = "linux")]
mod perf_event;
mod powerquicc;
pub mod probing;
mod rights;
mod select;

use std::time::Duration;

use anyhow::Result;

pub use audit::audited;
pub use caveat::{Caveat, Refusal};
pub use counting::Intervals;
pub use device::caveat::{DeviceCaveat, Goal};
pub use meter::{Meter, MeteredEvent};
#[cfg(fuzzing)]
pub use powerquicc::find_soc;
pub use select::{Kind, Selection};

use crate::child::Outcome;
use crate::counts::{Count, PartCounts, Timestamp};
use crate::event::{self, EventGroup, EventSpec};
use crate::perf_data::tracing_data::Formats;
use crate::sample::{
    CounterTime, EventDescription, Inspection, Pid, Record, Sample, Sideband, Stamp,
};
use crate::scope::{Scope, Watch};
use crate::usage::bad_usage;
use std::sync::Arc;

pub trait Backend {
    fn name(&self) -> &'static str;

    /// The events that can be named, of those that `wanted` accepts.
    fn list(&self, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent>;

    /// What is counted when no event is named.
    fn default_events(&self) -> &'static str;

    /// Replaces patterns by the events that they match. Plans and meters take only the result.
    fn expand(&self, groups: Vec<EventGroup>) -> Vec<EventGroup> {
        groups
    }

    fn plan_counting(&self, groups: &[EventGroup]) -> Result<Box<dyn CountingPlan + '_>>;

    /// The kinds of core, or the chip, that have events of their own for metrics.
    fn core_kinds(&self) -> Result<Vec<CoreKind>, Refusal> {
        Ok(Vec::new())
    }

    /// Whether these events mean the same when they are counted in separate runs.
    fn are_independent(&self, _groups: &[EventGroup]) -> bool {
        true
    }

    fn plan_sampling(&self, request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>>;

    /// Samples elapsed time: that of threads off the CPU as well as on it.
    fn plan_wall_sampling(&self, _request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>> {
        bad_usage!("--wall needs context switch records, which only --backend perf-event has")
    }

    /// Reads `groups` at each entry to a function and at each exit. Call it before the command is forked.
    fn plan_probes(&self, _groups: &[EventGroup]) -> Result<Box<dyn probing::ProbePlan + '_>> {
        bad_usage!("calls needs uprobes or breakpoints, which only --backend perf-event has")
    }

    /// Opens counters for spans of our own code.
    fn open_meter(&self, groups: &[EventGroup]) -> Result<Box<dyn Meter + '_>>;

    /// Counts the operations that outlast each threshold, in cycles. With none, the backend's own.
    fn plan_latency(&self, _event: &EventSpec, _thresholds: &[u64]) -> Result<Sweep<'_>> {
        bad_usage!("--latency needs counters with thresholds, which only --backend powerquicc has")
    }
}

#[derive(Clone, Default)]
pub struct CoreKind {
    /// Its PMU, if the CPU has several kinds.
    pub pmu: Option<String>,
    /// What the table of formulas calls it, from the most particular name on.
    pub names: &'static [&'static str],
    /// How many events a group can have, besides the fixed ones.
    pub counters: usize,
    /// How the names start of the events that have counters of their own.
    pub fixed: &'static [&'static str],
}

pub struct ListedEvent {
    pub name: String,
    pub aliases: Vec<String>,
    /// "hardware", "software", a PMU's name and so on.
    pub category: String,
    pub description: String,
    pub availability: Availability,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    Opens,
    OpensUserOnly,
    Refused(Refusal),
    NotTried,
}

/// What a plan would do.
pub enum Programming {
    /// What it would write to one event or counter, as named fields.
    Step {
        title: String,
        fields: Vec<(String, String)>,
    },
    Note(Caveat),
}

pub trait CountingPlan {
    fn describe(&self, scope: &Scope) -> Result<Vec<Programming>>;

    /// Whether the hardware, when tried, has room for all the events at once.
    fn fits(&self) -> bool;

    /// `command` is the held child, if there is one.
    fn attach_in(&self, scope: &Scope, command: Option<Pid>) -> Result<Box<dyn Counters + '_>>;
}

/// Unless their scope starts paused, they are on, or will be at the command's exec.
pub trait Counters {
    fn switch(&mut self, on: bool) -> Result<()>;

    /// How soon they must be looked at again, if they can wrap or their buffers fill.
    fn longest_unread(&self) -> Option<Duration> {
        None
    }

    /// Does what is due within [`Self::longest_unread`].
    fn keep_up(&mut self, so_far: Outcome) -> Result<()> {
        self.read(so_far).map(drop)
    }

    /// The totals so far. The wall time of `outcome` is that for which they have been on.
    fn read(&mut self, outcome: Outcome) -> Result<Counted>;
}

#[derive(Clone)]
pub struct Counted {
    pub outcome: Outcome,
    /// Since the start of the run. Unlike the wall time of the outcome, it includes pauses.
    pub elapsed: Duration,
    pub counts: Vec<Count>,
    /// Empty unless the scope asks for them.
    pub parts: Vec<PartCounts>,
    pub timestamp: Option<Timestamp>,
    pub caveats: Vec<Caveat>,
}

/// The runs of a command that together give a latency distribution.
pub struct Sweep<'b> {
    pub runs: Vec<SweepRun<'b>>,
    /// The rate of the cycles that thresholds are in.
    pub clock_hz: Option<u64>,
}

pub struct SweepRun<'b> {
    /// One for each count of the plan, ordered as [`crate::counts::latency::buckets`] needs them.
    pub thresholds: Vec<u64>,
    pub plan: Box<dyn CountingPlan + 'b>,
}

pub struct SamplingRequest {
    /// If empty, the backend's best measure of time.
    pub groups: Vec<EventGroup>,
    pub scope: Scope,
    /// If none, what suits each event.
    pub rate: Option<Rate>,
    pub call_graph: CallGraph,
    /// The size of each CPU's buffer, where the backend has such; otherwise its own choice.
    pub buffer_bytes: Option<u64>,
    /// Whether a sample holds the address of the data that its event was about.
    pub takes_addresses: bool,
}

impl SamplingRequest {
    fn groups_or(&self, default: &str) -> Result<Vec<EventGroup>> {
        Ok(if self.groups.is_empty() { event::parse(default)? } else { self.groups.clone() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Events between samples.
    Period(u64),
    /// Samples per second.
    Frequency(u64),
    HighestFrequency,
}

impl Rate {
    /// Just off 1 kHz, so as not to beat in step with a millisecond timer.
    const DEFAULT_HZ: u64 = 999;
}

impl Default for Rate {
    fn default() -> Self {
        Self::Frequency(Self::DEFAULT_HZ)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// Copy the stack, this much of it or as much as suits the buffers, for the recorder to unwind.
    Dwarf {
        stack_bytes: Option<u32>,
    },
    FramePointers,
    None,
}

pub trait SamplingPlan {
    fn describe(&self) -> Result<Vec<Programming>>;

    /// `command` is the held child, if there is one.
    fn attach(&self, command: Option<Pid>) -> Result<Box<dyn Sampler + '_>>;

    /// The descriptions of its tracepoints, without which perf refuses a recording of them.
    fn tracepoint_formats(&self) -> Option<Formats> {
        None
    }
}

pub trait Sampler {
    /// The events that records refer to by index.
    fn events(&self) -> Vec<EventDescription>;

    /// `None` if its records do not follow threads on and off the CPU.
    fn switch_tracking(&self) -> Option<SwitchTracking> {
        None
    }

    /// Samples until the run is over, and hands the records to `sink` in time order.
    fn run(self: Box<Self>, watch: &mut Watch, sink: &mut dyn RecordSink) -> Result<Sampled>;
}

/// What the records of switches are for. The first event is then a clock.
#[derive(Clone)]
pub struct SwitchTracking {
    pub scope: Scope,
    /// Whether each thread counts towards its own samples, so that its shortfall can be told.
    pub has_clock_per_thread: bool,
    /// Whether time off the CPU is wanted.
    pub follows_waits: bool,
    /// Whether two more events take stacks at switches: at each that there is room for, and at some.
    pub samples_switches: bool,
    /// If wake-ups are sampled too, where the woken thread's id is among their fields.
    pub woken_thread_offset: Option<usize>,
}

impl SwitchTracking {
    /// The index of the second of those events.
    pub const SOME_SWITCHES: usize = 2;
}

pub struct Sampled {
    pub outcome: Outcome,
    pub caveats: Vec<Caveat>,
    /// By event. Empty for a backend whose events never share a counter.
    pub counter_times: Vec<CounterTime>,
}

/// Takes records without ever making the sampler wait.
pub trait RecordSink {
    /// Returns false once the sink has failed, after which the run should be brought to an end.
    fn accept(&mut self, records: Vec<Record>) -> bool;

    /// A sample that has been written and whose buffers can be used again.
    fn spare_sample(&mut self) -> Option<Box<Sample>>;

    fn inspector(&self) -> Option<Arc<dyn Inspector>>;
}

/// Reads from a sampled thread's memory what the kernel does not copy.
pub trait Inspector: Send + Sync {
    /// Whether any thread needs that at present.
    fn is_wanted(&self) -> bool;

    /// Whether the record may well make it wanted, so that it should be passed on without delay.
    fn awaits(&self, stamp: &Stamp, sideband: &Sideband) -> bool;

    /// For one thread of ours to call with each sample.
    fn begin(&self) -> Box<dyn Inspect + '_>;
}

pub trait Inspect {
    /// `has_not_run` says whether the sampled thread has been kept from running until now.
    fn inspect(&mut self, sample: &Sample, has_not_run: &dyn Fn() -> bool) -> Option<Inspection>;

    /// For a sample of a switch, which has only just happened.
    fn notice_switch(&mut self, sample: &Sample);

    /// What the thread is blocked in, with so much of its stack. `None` if it is not.
    fn examine(&mut self, thread: Stamp, stack_bytes: usize) -> Option<Sample>;
}
