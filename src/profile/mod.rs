//! The one model that every view reads: costs by event, thread and call stack.
//!
//! Its size follows the number of distinct stacks, not the number of samples.

pub mod annotation;
pub mod arguments;
pub mod breakdown;
pub mod build;
pub mod causes;
pub mod difference;
mod filter;
pub mod function_offsets;
pub mod function_tree;
pub mod gaps;
pub mod hot_lines;
mod idle;
pub mod instructions;
pub mod interpreter_frames;
mod label;
pub mod listing;
pub mod off_cpu;
mod own_code;
pub mod parts;
mod pattern;
pub mod ranking;
pub mod runtime;
mod time_range;
pub mod tree;

use std::ops::{AddAssign, Range};
use std::sync::Arc;
use std::time::SystemTime;

pub use filter::Filter;
pub use idle::Idle;
pub use label::{CONTAINER_ID_DIGITS, End, Label, Labels, UNKNOWN_CAUSE, Value, container_of};
pub use own_code::OwnCode;
pub use pattern::Pattern;
pub use time_range::{TimeOfDay, TimeRange};

use crate::address_space::Module;
use crate::intern::{Interner, Linked, Trie};
use crate::perf_data::Clocks;
use crate::perf_data::reader::Damage;
use crate::sample::attr::Attr;
use crate::sample::names::Gap;
use crate::sample::{Ending, Marker, Run, SampleStats};

/// What views call the callers that a truncated stack lacks.
pub const TRUNCATED: &str = "[truncated]";
/// Under `--own-code`, it stands for a stack that has none.
pub const NO_OWN_CODE: &str = "[no own code]";

/// An index into [`Profile::strings`].
pub type StringId = u32;
pub type LocationId = u32;
pub type StackId = u32;

#[derive(Default)]
pub struct Profile {
    pub sources: Vec<Source>,
    pub events: Vec<Event>,
    /// The names of functions, files and binaries.
    pub strings: Interner<Arc<str>>,
    pub labels: Interner<Labels>,
    pub modules: Vec<Module>,
    pub locations: Vec<Location>,
    frames: Vec<Frame>,
    /// A tree. Callers come before their callees.
    pub stacks: Trie<Stack>,
    /// By event.
    pub buckets: Vec<Bucket>,
    /// See [`build::Grain::Slices`].
    pub slice_nanoseconds: u64,
    /// From the first sample to the last of the longest recording, on its clock and before the filter.
    pub sampled_span: Range<u64>,
    /// What has been applied to it.
    pub filter: Filter,
    /// The threads that the filter has set aside.
    pub idle: Idle,
    /// Whether each sample's period has been divided by the number of threads that were running.
    pub is_latency: bool,
    /// Whether each sample stands for one branch of a real sample's branch stack.
    pub counts_branches: bool,
    kernel_binaries: Vec<StringId>,
}

/// One recording that went into the profile.
#[derive(Default)]
pub struct Source {
    pub name: String,
    pub run: Option<Run>,
    /// How many of the command's processes outlived it, if that is known.
    pub left_running: Option<u32>,
    /// Whether its recorder printed the notes on what was sampled.
    pub has_shown_notes: bool,
    pub recorded_at: Option<SystemTime>,
    /// When it began, by the time of day and by its own clock.
    pub began: Option<Clocks>,
    /// For a folder, how many of its recordings were read.
    pub pieces: Option<usize>,
    /// The machine's name, architecture and kernel, as far as they are known.
    pub machine: Vec<String>,
    pub damage: Vec<Damage>,
    pub has_hardware_trace: bool,
    pub has_branch_stacks: bool,
    /// Whether its call stacks come from branch records.
    pub has_chains_of_branches: bool,
    /// The names of its tracepoints' fields.
    pub fields: Vec<String>,
    /// Those of the fields that were asked for which one of its tracepoints has.
    pub found_fields: Vec<Label>,
    /// Its architecture, if it has raw stacks and we have no unwinder for that.
    pub not_unwound: Option<String>,
}

impl Source {
    pub fn ending(&self) -> Option<&Ending> {
        self.run.as_ref()?.ending.as_ref()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub name: String,
    /// Of its periods.
    pub unit: Unit,
    /// For a clock, the nanoseconds between its samples. A wait is one sample of many of those.
    pub clock_period: Option<u64>,
    /// Whether its periods should add up to the CPU time.
    pub is_cpu_time: bool,
    pub excludes_kernel: bool,
    pub has_stacks: bool,
    /// How much of the stack each sample could hold, or 0.
    pub stack_copy_bytes: u32,
    /// Whether it counted the whole machine, and was sampled by stopping the command.
    pub is_machine_wide: bool,
    /// For a counter that was read at another event's overflows, that event.
    pub leader: Option<usize>,
    /// That event's name, which stays when it is filtered out.
    pub read_at: Option<String>,
    /// Of what the filters kept.
    pub cost: Cost,
    pub unfiltered_cost: Cost,
    /// The part of that which is the `[unsampled]` row.
    pub unsampled: u64,
    /// The part of the row that has no thread or time, if a filter by one of those has dropped it.
    pub dropped_remainder: u64,
    pub stats: SampleStats,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Count,
    Nanoseconds,
}

impl Unit {
    pub fn of(attr: &Attr) -> Self {
        if attr.is_clock() { Self::Nanoseconds } else { Self::Count }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub samples: u64,
    /// The sum of the samples' periods.
    pub period: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.period = self.period.saturating_add(other.period);
    }
}

impl Cost {
    /// Unsampled time has a period and no samples.
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    pub fn percent_of(self, whole: Self) -> f64 {
        100.0 * self.period as f64 / whole.period.max(1) as f64
    }
}

/// One instruction.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub binary: StringId,
    /// An index into [`Profile::modules`].
    pub module: Option<u32>,
    pub offset: u64,
    frames: Range<usize>,
    /// For a function without a symbol, the offset that it is called after, as in `libz.so+0x1100`.
    pub nameless_start: Option<u64>,
    /// Why it lacks its name or its line.
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub function: StringId,
    pub line: Option<SourceLine>,
    /// It can be known without the line, as for the code of V8's baseline compiler.
    pub file: Option<StringId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    pub file: StringId,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stack {
    pub caller: Caller,
    pub location: LocationId,
}

impl Linked for Stack {
    fn parent(&self) -> Option<StackId> {
        match self.caller {
            Caller::Stack(caller) => Some(caller),
            Caller::Root | Caller::Truncated => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Caller {
    Stack(StackId),
    Root,
    /// The stack did not reach its root.
    Truncated,
}

/// The samples that agree in their key.
#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    pub key: BucketKey,
    pub cost: Cost,
    pub waits: WaitCount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitCount {
    pub count: u64,
    /// In nanoseconds.
    pub longest: u64,
}

impl AddAssign for WaitCount {
    fn add_assign(&mut self, other: Self) {
        (self.count, self.longest) =
            (self.count.saturating_add(other.count), self.longest.max(other.longest));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BucketKey<S = StackId> {
    pub event: u32,
    /// See [`build::Grain`].
    pub time: u64,
    /// An index into [`Profile::labels`].
    pub labels: u32,
    pub stack: S,
}

impl Profile {
    pub fn string(&self, id: StringId) -> &str {
        &self.strings[id as usize]
    }

    /// Innermost first, so all but the last were inlined. Empty only if no stack has it.
    pub fn frames(&self, location: LocationId) -> &[Frame] {
        &self.frames[self.locations[location as usize].frames.clone()]
    }

    /// Without `inlined`, only the function that holds the code.
    pub fn shown_frames(&self, location: LocationId, inlined: bool) -> &[Frame] {
        let frames = self.frames(location);
        if inlined { frames } else { &frames[frames.len().saturating_sub(1)..] }
    }

    /// Innermost first.
    pub fn locations_of(&self, stack: StackId) -> impl Iterator<Item = LocationId> {
        self.walk(stack).map(|stack| stack.location)
    }

    pub fn is_truncated(&self, stack: StackId) -> bool {
        self.walk(stack).any(|stack| stack.caller == Caller::Truncated)
    }

    fn walk(&self, stack: StackId) -> impl Iterator<Item = Stack> {
        std::iter::successors(Some(self.stacks[stack as usize]), |stack| {
            Some(self.stacks[stack.parent()? as usize])
        })
    }

    pub fn module(&self, location: &Location) -> Option<&Module> {
        location.module.map(|index| &self.modules[index as usize])
    }

    /// The frame of a marker has the same name as its binary, so this takes either.
    pub fn marker(&self, name: StringId) -> Option<Marker> {
        Marker::ALL.into_iter().find(|marker| marker.frame_name() == self.string(name))
    }

    pub fn is_kernel(&self, binary: StringId) -> bool {
        self.kernel_binaries.contains(&binary)
    }

    /// A location that is no code, with one frame.
    fn add_location(&mut self, function: &str, binary: &str) -> LocationId {
        let [function, binary] = [function, binary].map(|name| self.strings.intern(name.into()));
        self.frames.push(Frame { function, line: None, file: None });
        let frames = self.frames.len() - 1..self.frames.len();
        self.locations.push(Location { binary, frames, ..Location::default() });
        self.locations.len() as LocationId - 1
    }

    /// Replaces each of the labels by the one at its place in `new`. Those that become equal merge.
    fn relabel(&mut self, new: Vec<Labels>) {
        self.labels = Interner::default();
        let numbers = Vec::from_iter(new.into_iter().map(|labels| self.labels.intern(labels)));
        for bucket in &mut self.buckets {
            bucket.key.labels = numbers[bucket.key.labels as usize];
        }
    }

    pub fn thread_count(&self) -> usize {
        self.labels.iter().map(Labels::thread).collect::<foldhash::HashSet<_>>().len()
    }

    /// The one to show where there is room for one: the first that has samples. perf gives each kind
    /// of core its own, as `cpu_atom/cycles/`, and of those it is the largest.
    pub fn main_event(&self) -> Option<usize> {
        let sampled = || (0..self.events.len()).filter(|&event| !self.events[event].cost.is_zero());
        let without_pmu = |event: usize| Some(self.events[event].name.split_once('/')?.1);
        let first = sampled().next()?;
        let is_like = |&other: &usize| {
            other == first || without_pmu(first).is_some_and(|it| Some(it) == without_pmu(other))
        };
        sampled().filter(is_like).rev().max_by_key(|&event| self.events[event].cost.period)
    }

    pub fn buckets_of(&self, event: usize) -> &[Bucket] {
        let before = |event: usize| {
            self.buckets.partition_point(|bucket| (bucket.key.event as usize) < event)
        };
        &self.buckets[before(event)..before(event + 1)]
    }

    /// Drops every other event.
    pub fn keep_event(&mut self, event: usize) {
        self.buckets = self
            .buckets_of(event)
            .iter()
            .map(|bucket| Bucket { key: BucketKey { event: 0, ..bucket.key }, ..*bucket })
            .collect();
        // A counter that was only read is as complete as the samples that it was read at.
        let stats = self.events[self.events[event].leader.unwrap_or(event)].stats.clone();
        self.events = vec![Event { leader: None, stats, ..self.events.swap_remove(event) }];
    }

    /// The events to show, each with those that were read at its overflows.
    pub fn event_groups(&self) -> Vec<Vec<usize>> {
        let leaders = (0..self.events.len()).filter(|&event| self.events[event].leader.is_none());
        let with_members = |leader| {
            let members = (0..self.events.len())
                .filter(move |&event| self.events[event].leader == Some(leader));
            std::iter::once(leader).chain(members).collect()
        };
        leaders.map(with_members).collect()
    }

    /// Over all the events that were sampled in their own right.
    pub fn stats(&self) -> SampleStats {
        let mut all = SampleStats::default();
        self.events.iter().for_each(|event| all.merge(&event.stats));
        all
    }

    /// Whether the filters have dropped any of an event, other than its idle threads.
    pub fn is_narrowed(&self, event: &Event) -> bool {
        let (Cost { samples, period }, whole) = (event.cost, event.unfiltered_cost);
        match self.is_latency {
            // By latency no period is what it was, but the samples still are.
            true => samples + event.stats.waits < whole.samples,
            false => {
                period.saturating_add(self.idle.cost.period) < whole.period
                    || samples + self.idle.cost.samples < whole.samples
            }
        }
    }

    /// For each stack, whether it or any of its callers passes `test`.
    pub fn stacks_with(&self, test: impl Fn(Stack) -> bool) -> Vec<bool> {
        let mut passes = Vec::<bool>::with_capacity(self.stacks.len());
        for &stack in self.stacks.iter() {
            passes
                .push(stack.parent().is_some_and(|caller| passes[caller as usize]) || test(stack));
        }
        passes
    }

    /// The percentage of the cost that is in such stacks, as a mean over the events that have any cost.
    pub fn share_with(&self, test: impl Fn(Stack) -> bool) -> f64 {
        let passes = self.stacks_with(test);
        let share = |(index, event): (usize, &Event)| {
            let mut cost = Cost::default();
            let buckets = self.buckets_of(index).iter().filter(|it| passes[it.key.stack as usize]);
            buckets.for_each(|bucket| cost += bucket.cost);
            (!event.cost.is_zero()).then(|| cost.percent_of(event.cost))
        };
        let shares: Vec<_> = self.events.iter().enumerate().filter_map(share).collect();
        shares.iter().fold(0.0, |sum, share| sum + share) / shares.len().max(1) as f64
    }
}
