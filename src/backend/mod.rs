//! The one interface behind which counters are programmed and samples taken.
//!
//! Work goes in three steps. A backend turns a request into a plan, which touches no device and
//! refuses what cannot work. The plan is attached to a child that has not yet run its command. What
//! that returns then watches the run to its end.

mod caveat;
pub mod checkup;
mod dev_perfmon;
mod device;
mod meter;
#[cfg(target_os = "linux")]
mod perf_event;
mod powerquicc;
mod select;

use anyhow::Result;

pub use caveat::{Caveat, Refusal};
pub use meter::{Meter, MeteredEvent};
pub use select::{Kind, Selection};

use crate::child::{Outcome, RunningChild};
use crate::counts::{Count, Timestamp};
use crate::event::{EventGroup, EventSpec};
use crate::recording::EventDescription;
use crate::recording::record::{Pid, Record, Sample};
use crate::usage::bad_usage;

pub trait Backend {
    fn name(&self) -> &'static str;

    /// The events that can be named, of those that `wanted` accepts.
    fn list(&self, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent>;

    /// With no `groups`, the backend's default set.
    fn plan_counting(&self, groups: &[EventGroup]) -> Result<Box<dyn CountingPlan + '_>>;

    fn plan_sampling(&self, request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>>;

    /// Opens counters for spans of our own code.
    fn open_meter(&self, groups: &[EventGroup]) -> Result<Box<dyn Meter + '_>>;

    /// Counts the operations that outlast each threshold, in cycles. With none, the backend's own.
    fn plan_latency(&self, _event: &EventSpec, _thresholds: &[u64]) -> Result<Sweep<'_>> {
        bad_usage!("--latency needs counters with thresholds, which only --backend powerquicc has")
    }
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

/// What a plan would write to one event or counter, as named fields.
pub struct Programming {
    pub title: String,
    pub fields: Vec<(String, String)>,
}

pub trait CountingPlan {
    fn describe(&self) -> Vec<Programming>;

    fn attach(&self, pid: Pid) -> Result<Box<dyn Counters + '_>>;
}

pub trait Counters {
    fn run(self: Box<Self>, child: &mut RunningChild) -> Result<Counted>;
}

pub struct Counted {
    pub outcome: Outcome,
    pub counts: Vec<Count>,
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
    pub rate: Rate,
    pub call_graph: CallGraph,
    /// The size of each CPU's buffer, where the backend has such; otherwise its own choice.
    pub buffer_bytes: Option<u64>,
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
    fn describe(&self) -> Vec<Programming>;

    fn attach(&self, pid: Pid) -> Result<Box<dyn Sampler + '_>>;
}

pub trait Sampler {
    /// The events that records refer to by index.
    fn events(&self) -> Vec<EventDescription>;

    /// Samples until the run is over, and hands the records to `sink` in time order.
    fn run(self: Box<Self>, child: &mut RunningChild, sink: &mut dyn RecordSink)
    -> Result<Sampled>;
}

pub struct Sampled {
    pub outcome: Outcome,
    pub caveats: Vec<Caveat>,
}

/// Takes records without ever making the sampler wait.
pub trait RecordSink {
    /// Returns false once the sink has failed, after which the run should be brought to an end.
    fn accept(&mut self, records: Vec<Record>) -> bool;

    /// A sample that has been written and whose buffers can be used again.
    fn spare_sample(&mut self) -> Option<Box<Sample>>;
}
