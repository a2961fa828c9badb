//! Plans the events for sampling: their rates, their fields and their rings.

use std::time::Duration;

use anyhow::Result;
use nix::unistd::geteuid;

use super::buffers::{RingSize, Stream};
use super::dummy::STAMP_FIELDS;
use super::resolve::{self, CoreType, Event};
use super::wall::Wakeups;
use super::{PerfEvent, attach, describe, sizing, targets};
use crate::arch::{Arch, VECTOR_GRANULE};
use crate::backend::{
    CallGraph, Caveat, Programming, Rate, Sampler, SamplingPlan, SamplingRequest,
};
use crate::event::{self, Selector};
use crate::host;
use crate::perf_data::tracing_data::Formats;
use crate::sample::Pid;
use crate::sample::attr::{Attr, field, flag, kind, read};
use crate::scope::Scope;

/// A guess at the samples a second of an event with a fixed period, for sizing buffers.
const RATE_OF_UNKNOWN: u64 = 10_000;
/// The same for the regular sample of switches.
const RATE_OF_SOME_SWITCHES: u64 = 3_000;

pub struct Group {
    pub events: Vec<Event>,
    pub cores: Vec<CoreType>,
    pub reads_at_overflow: bool,
}

pub struct Plan<'b> {
    pub backend: &'b PerfEvent,
    pub scope: Scope,
    pub groups: Vec<Group>,
    /// What to sample if the default event is refused.
    pub fallback: Option<Vec<Group>>,
    call_graph: CallGraph,
    /// Those that only some CPUs and kernels have.
    optional_registers: u64,
    pub buffer_bytes: Option<u64>,
    takes_addresses: bool,
    pub cpus: Vec<u32>,
    pub caveats: Vec<Caveat>,
    pub follows_waits: bool,
    pub wakeups: Option<Wakeups>,
}

impl<'b> Plan<'b> {
    pub fn new(backend: &'b PerfEvent, request: &SamplingRequest) -> Result<Self> {
        let mut caveats = Vec::new();
        let mut plan = |groups: &[event::EventGroup]| -> Result<Vec<Group>> {
            let resolved = resolve::groups(&backend.sysfs, groups)?;
            let planned = resolved.into_iter().zip(groups).map(|(mut events, typed)| {
                for event in &mut events {
                    // As in perf, a tracepoint is sampled each time that it is hit.
                    let is_tracepoint = event.attr.kind == kind::TRACEPOINT;
                    let usual = if is_tracepoint { Rate::Period(1) } else { Rate::default() };
                    let rate = event.rate.or(request.rate).unwrap_or(usual);
                    event.rate = Some(within_limits(backend, &event.attr, rate, &mut caveats));
                }
                Group {
                    cores: resolve::core_types(&backend.sysfs, &events),
                    events,
                    reads_at_overflow: typed.reads_at_overflow(),
                }
            });
            Ok(planned.collect())
        };
        let (groups, fallback) = match &*request.groups {
            [] => (plan(&event::parse("cycles")?)?, Some(plan(&event::parse("cpu-clock")?)?)),
            named => (plan(named)?, None),
        };
        let call_graph = match request.call_graph {
            CallGraph::Dwarf { .. } if Arch::host().is_none() => {
                caveats.push(Caveat::NoUnwinder);
                CallGraph::FramePointers
            }
            other => other,
        };
        let cpus = targets::chosen_cpus(&backend.sysfs, None)?;
        let optional_registers = Some(1 << VECTOR_GRANULE)
            .filter(|&mask| Arch::host() == Some(Arch::Aarch64) && backend.samples_registers(mask));
        Ok(Self {
            optional_registers: optional_registers.unwrap_or(0),
            backend,
            scope: request.scope.clone(),
            groups,
            fallback,
            call_graph,
            buffer_bytes: request.buffer_bytes,
            takes_addresses: request.takes_addresses,
            cpus,
            caveats,
            follows_waits: false,
            wakeups: None,
        })
    }

    /// For the events of [`super::wall`].
    pub fn with_waits(self) -> Self {
        Self { follows_waits: true, wakeups: Wakeups::find(self.backend), ..self }
    }

    fn samples_per_second(&self) -> u64 {
        let shown = if self.follows_waits { 1 } else { self.groups.len() };
        let sampled = self.groups[..shown].iter().flat_map(|group| {
            &group.events[..if group.reads_at_overflow { 1 } else { group.events.len() }]
        });
        let rate = |event: &Event| match event.rate {
            Some(Rate::Frequency(hertz)) => hertz,
            Some(Rate::Period(nanoseconds)) if event.attr.is_clock() => 1_000_000_000 / nanoseconds,
            _ => RATE_OF_UNKNOWN,
        };
        sampled.map(rate).fold(0, u64::saturating_add)
    }

    fn wanted_ring_bytes(&self) -> u64 {
        let chosen = || {
            let of_switches = if self.samples_switches() { RATE_OF_SOME_SWITCHES } else { 0 };
            sizing::ring_bytes(
                self.samples_per_second().saturating_add(of_switches),
                self.stack_bytes(u64::MAX),
                self.cpus.len(),
            )
        };
        self.buffer_bytes
            .unwrap_or_else(chosen)
            .clamp(self.least_ring_bytes(), 1 << 30)
            .next_power_of_two()
    }

    /// Whether each sample wakes its ring's reader, so that the thread can be inspected. Only a timer
    /// can then say when to empty the rings, which will not do at a rate that is high or unknown.
    pub fn wakes_at_each_sample(&self) -> bool {
        self.stack_bytes(0) > 0 && self.samples_per_second() < RATE_OF_UNKNOWN
    }

    /// How long it takes a busy CPU to fill a ring.
    pub fn time_to_fill(&self, ring_bytes: u64) -> Duration {
        let rate = self.samples_per_second()
            + if self.samples_switches() { RATE_OF_SOME_SWITCHES / 4 } else { 0 };
        sizing::time_to_fill(ring_bytes, rate, self.stack_bytes(ring_bytes))
    }

    /// A ring smaller than a few samples would lose them all.
    fn least_ring_bytes(&self) -> u64 {
        (4 * u64::from(self.stack_bytes(0))).max(host::page_size() as u64).next_power_of_two()
    }

    fn stack_bytes(&self, ring_bytes: u64) -> u32 {
        match self.call_graph {
            CallGraph::Dwarf { stack_bytes: Some(bytes) } => {
                bytes.next_multiple_of(8).min(sizing::MAX_STACK_BYTES)
            }
            CallGraph::Dwarf { stack_bytes: None } => {
                sizing::stack_bytes(self.samples_per_second(), ring_bytes)
            }
            CallGraph::FramePointers | CallGraph::None => 0,
        }
    }

    /// Without the flags that depend on where it is opened.
    pub fn attr_for(&self, group: &Group, member: usize, core: &CoreType, ring_bytes: u64) -> Attr {
        let event = &group.events[member];
        let mut attr = event.attr_on(core);
        attr.flags |= flag::SAMPLE_ID_ALL | flag::USE_CLOCKID;
        // The clock of JIT compilers' dumps.
        attr.clock = libc::CLOCK_MONOTONIC;
        attr.sample_type = STAMP_FIELDS | field::IP;
        // `perf report` crashes on a tracepoint's samples if they lack its fields.
        attr.sample_type |= if attr.kind == kind::TRACEPOINT { field::RAW } else { 0 };
        attr.sample_type |= if self.takes_addresses { field::ADDR } else { 0 };
        attr.read_format = read::LOST;
        // Only the hardware's counters are multiplexed.
        if group.events.iter().any(Event::needs_a_counter) {
            attr.read_format |= read::TIME_ENABLED | read::TIME_RUNNING;
        }
        if group.reads_at_overflow {
            attr.sample_type |= field::READ;
            attr.read_format |= read::GROUP | read::ID;
        }
        match event.rate.filter(|_| member == 0 || !group.reads_at_overflow) {
            Some(Rate::Frequency(hertz)) => {
                attr.period = hertz;
                attr.flags |= flag::FREQ;
                attr.sample_type |= field::PERIOD;
            }
            // Asking for the period as well would make a software event sample every occurrence.
            Some(Rate::Period(period)) => attr.period = period,
            _ => attr.flags &= !flag::PRECISE,
        }
        if self.call_graph != CallGraph::None {
            attr.sample_type |= field::CALLCHAIN;
            attr.flags |=
                if attr.has(flag::EXCLUDE_KERNEL) { flag::EXCLUDE_CALLCHAIN_KERNEL } else { 0 };
        }
        if let (CallGraph::Dwarf { .. }, Some(arch)) = (self.call_graph, Arch::host()) {
            attr.sample_type |= field::REGS_USER | field::STACK_USER;
            attr.user_registers = arch.sampled_registers() | self.optional_registers;
            attr.wakeup = self.wakes_at_each_sample().into();
            attr.user_stack_bytes = self.stack_bytes(ring_bytes);
        }
        attr
    }

    /// Each CPU's rings, as large as they are wanted.
    pub fn ring_sizes(&self, tracks_switches: bool) -> Vec<RingSize> {
        let ring = |stream, bytes, least_bytes, expendability| RingSize {
            stream,
            bytes,
            least_bytes,
            expendability,
        };
        let (wanted, least) = (self.wanted_ring_bytes(), self.least_ring_bytes());
        let small = sizing::small_record_ring_bytes(self.follows_waits, self.cpus.len());
        // Under --wall, a switch or a fork that is lost costs more than a sample.
        let yields = if self.follows_waits && self.buffer_bytes.is_none() { 2 } else { 16 };
        let of_small = |stream| ring(stream, small, sizing::LEAST_SMALL_RECORD_RING_BYTES, yields);
        let mut sizes = vec![ring(Stream::Samples, wanted, least, 1), of_small(Stream::Tracking)];
        sizes.extend(tracks_switches.then(|| of_small(Stream::Switches)));
        if self.samples_switches() {
            let bytes =
                sizing::switch_stack_ring_bytes(self.stack_bytes(u64::MAX), self.cpus.len());
            sizes.push(ring(Stream::SwitchStacks, bytes.max(least), least, yields));
        }
        sizes.extend(self.wakeups.as_ref().map(|_| of_small(Stream::Wakeups)));
        sizes
    }

    /// Whether the groups after the first take stacks at switches.
    pub fn samples_switches(&self) -> bool {
        self.follows_waits && self.groups.len() > 1
    }
}

fn within_limits(backend: &PerfEvent, attr: &Attr, rate: Rate, caveats: &mut Vec<Caveat>) -> Rate {
    /// The kernel's timer goes no faster, but would still report the period that it was asked for.
    const LEAST_CLOCK_PERIOD: u64 = 10_000;
    match (rate, backend.sysfs.max_sample_rate()) {
        (Rate::Period(..LEAST_CLOCK_PERIOD), _) if attr.is_clock() => {
            caveats.push(Caveat::PeriodRaised { least: LEAST_CLOCK_PERIOD });
            Rate::Period(LEAST_CLOCK_PERIOD)
        }
        (Rate::Frequency(asked), Some(limit)) if asked > limit => {
            caveats.push(Caveat::FrequencyLowered { asked, limit });
            Rate::Frequency(limit)
        }
        (Rate::HighestFrequency, limit) => limit.map_or(Rate::default(), Rate::Frequency),
        _ => rate,
    }
}

impl SamplingPlan for Plan<'_> {
    fn describe(&self) -> Result<Vec<Programming>> {
        let sysfs = &self.backend.sysfs;
        let falls_back =
            sysfs.core_pmus().is_empty() || (sysfs.paranoid() >= Some(2) && !geteuid().is_root());
        let mut all = Vec::from_iter(targets::describe(sysfs, &self.scope.subject)?);
        for group in self.fallback.as_ref().filter(|_| falls_back).unwrap_or(&self.groups) {
            for core in &group.cores {
                all.extend(group.events.iter().enumerate().map(|(index, event)| {
                    let mut attr = self.attr_for(group, index, core, self.wanted_ring_bytes());
                    attr.flags |= targets::flags(&self.scope, index == 0);
                    describe::programming(
                        &event.spec,
                        &attr,
                        (index > 0).then_some(&group.events[0].spec.label),
                    )
                }));
            }
        }
        Ok(all)
    }

    fn attach(&self, command: Option<Pid>) -> Result<Box<dyn Sampler + '_>> {
        Ok(Box::new(attach::attach(self, command)?))
    }

    fn tracepoint_formats(&self) -> Option<Formats> {
        let events = self.groups.iter().flat_map(|group| &group.events);
        let tracepoints = events.filter_map(|event| match &event.spec.selector {
            Selector::Tracepoint { subsystem, name } if event.attr.kind == kind::TRACEPOINT => {
                Some((subsystem.as_str(), name.as_str()))
            }
            _ => None,
        });
        let tracepoints = Some(tracepoints.collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
        self.backend.sysfs.tracefs().ok()?.formats(&tracepoints)
    }
}
