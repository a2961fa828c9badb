//! Opens events for sampling.
//!
//! Inherited events can only be mapped one CPU at a time. On each CPU a dummy event owns the ring
//! and reports mappings, names and forks; the sampled events write into its ring.

use std::fs::File;

use anyhow::{Context, Result, anyhow, bail};

use super::drain::{Drain, OpenEvent};
use super::open::Opened;
use super::resolve::{self, CoreType, Event};
use super::ring::Ring;
use super::syscall::{self, Target};
use super::{PerfEvent, describe, sizing};
use crate::arch::Arch;
use crate::backend::{
    CallGraph, Caveat, Programming, Rate, Refusal, Sampler, SamplingPlan, SamplingRequest,
};
use crate::event::{self, generic};
use crate::host;
use crate::recording::EventDescription;
use crate::recording::attr::{Attr, DUMMY_CONFIG, field, flag, kind, read};
use crate::recording::record::Pid;

/// A guess at the samples a second of an event with a fixed period, for sizing buffers.
const RATE_OF_UNKNOWN: u64 = 10_000;
const STAMP_FIELDS: u64 = field::IDENTIFIER | field::TID | field::TIME | field::CPU;

pub struct Group {
    events: Vec<Event>,
    cores: Vec<CoreType>,
    reads_at_overflow: bool,
}

pub struct Plan<'b> {
    backend: &'b PerfEvent,
    groups: Vec<Group>,
    /// What to sample if the default event is refused.
    fallback: Option<Vec<Group>>,
    call_graph: CallGraph,
    buffer_bytes: Option<u64>,
    cpus: Vec<u32>,
    caveats: Vec<Caveat>,
}

/// A refusal, and the label of the event that met it.
pub type Refused = (String, Refusal);

impl<'b> Plan<'b> {
    pub fn new(backend: &'b PerfEvent, request: &SamplingRequest) -> Result<Self> {
        let mut caveats = Vec::new();
        let mut plan = |groups: &[event::EventGroup]| -> Result<Vec<Group>> {
            let resolved = resolve::groups(&backend.sysfs, groups)?;
            let planned = resolved.into_iter().zip(groups).map(|(mut events, typed)| {
                for event in &mut events {
                    event.rate = Some(within_limit(
                        backend,
                        event.rate.unwrap_or(request.rate),
                        &mut caveats,
                    ));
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
        let cpus = backend
            .sysfs
            .online_cpus()
            .context("cannot tell which CPUs are online; is /sys mounted?")?;
        Ok(Self {
            backend,
            groups,
            fallback,
            call_graph,
            buffer_bytes: request.buffer_bytes,
            cpus,
            caveats,
        })
    }

    fn samples_per_second(&self) -> u64 {
        let sampled = self.groups.iter().flat_map(|group| {
            &group.events[..if group.reads_at_overflow { 1 } else { group.events.len() }]
        });
        let rate = |event: &Event| match event.rate {
            Some(Rate::Frequency(hertz)) => hertz,
            Some(Rate::Period(nanoseconds))
                if generic::is_clock(event.attr.kind, event.attr.config) =>
            {
                1_000_000_000 / nanoseconds
            }
            _ => RATE_OF_UNKNOWN,
        };
        sampled.map(rate).fold(0, u64::saturating_add)
    }

    fn wanted_ring_bytes(&self) -> u64 {
        let chosen = || {
            sizing::ring_bytes(
                self.samples_per_second(),
                self.stack_bytes(u64::MAX),
                self.cpus.len(),
            )
        };
        self.buffer_bytes
            .unwrap_or_else(chosen)
            .clamp(self.least_ring_bytes(), 1 << 30)
            .next_power_of_two()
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

    fn attr_for(&self, group: &Group, member: usize, core: &CoreType, ring_bytes: u64) -> Attr {
        let event = &group.events[member];
        let mut attr = event.attr_on(core);
        attr.flags |= flag::INHERIT | flag::SAMPLE_ID_ALL | flag::USE_CLOCKID;
        attr.flags |= if member == 0 { flag::DISABLED | flag::ENABLE_ON_EXEC } else { 0 };
        // The clock of JIT compilers' dumps.
        attr.clock = libc::CLOCK_MONOTONIC;
        attr.sample_type = STAMP_FIELDS | field::IP;
        attr.read_format = read::LOST;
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
            attr.flags |= flag::EXCLUDE_CALLCHAIN_USER;
            attr.user_registers = arch.sampled_registers();
            attr.user_stack_bytes = self.stack_bytes(ring_bytes);
        }
        attr
    }

    /// Opens the dummy events and maps their rings, halving all of them until they fit the limit on
    /// locked memory.
    fn open_rings(&self, pid: Pid) -> Result<(OpenEvent, Vec<Ring>, u64)> {
        let template = resolve::groups(&self.backend.sysfs, &event::parse("cpu-clock:u")?)?
            .remove(0)
            .remove(0);
        let mut ring_bytes = self.wanted_ring_bytes();
        loop {
            let mut tracker = OpenEvent::default();
            for &cpu in &self.cpus {
                let opened = self.backend.open(
                    &template,
                    tracker_attr(ring_bytes),
                    Target { pid, cpu: Some(cpu) },
                    None,
                );
                let opened = opened.map_err(|why| anyhow!("cannot sample: {why}"))?;
                tracker.description.attr = opened.attr;
                tracker.files.push((cpu, opened.file));
            }
            match tracker
                .files
                .iter()
                .map(|(_, file)| Ring::map(file, ring_bytes as usize))
                .collect()
            {
                Ok(rings) => return Ok((tracker, rings, ring_bytes)),
                Err(error) if !matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {
                    return Err(error).context("cannot map a sample buffer");
                }
                Err(_) if ring_bytes > self.least_ring_bytes() => ring_bytes /= 2,
                Err(_) => bail!(
                    "there is not enough locked memory for sample buffers; stop other profilers, \
                     or raise `ulimit -l` or kernel.perf_event_mlock_kb"
                ),
            }
        }
    }

    pub fn open_events(
        &self,
        pid: Pid,
        ring_bytes: u64,
        caveats: &mut Vec<Caveat>,
    ) -> Result<Vec<OpenEvent>, Refused> {
        let mut open_all = |groups: &[Group]| {
            let mut events = Vec::new();
            for group in groups {
                let mut opened = self.open_group(group, pid, ring_bytes, true, caveats);
                // Before Linux 6.12, an event that reads its group cannot be inherited.
                if group.reads_at_overflow && matches!(opened, Err((_, Refusal::Invalid))) {
                    opened = self.open_group(group, pid, ring_bytes, false, caveats);
                    caveats.push(Caveat::MainThreadOnly);
                }
                events.extend(opened?);
            }
            Ok(events)
        };
        match (open_all(&self.groups), &self.fallback) {
            (Err((_, why)), Some(fallback)) => {
                let events = open_all(fallback)?;
                caveats.push(Caveat::SampledTimer { why });
                Ok(events)
            }
            (result, _) => result,
        }
    }

    fn open_group(
        &self,
        group: &Group,
        pid: Pid,
        ring_bytes: u64,
        inherit: bool,
        caveats: &mut Vec<Caveat>,
    ) -> Result<Vec<OpenEvent>, Refused> {
        let mut members: Vec<OpenEvent> =
            group.events.iter().map(|_| OpenEvent::default()).collect();
        for core in &group.cores {
            for &cpu in self
                .cpus
                .iter()
                .filter(|cpu| core.cpus.as_ref().is_none_or(|own| own.contains(cpu)))
            {
                for (index, event) in group.events.iter().enumerate() {
                    let mut attr = self.attr_for(group, index, core, ring_bytes);
                    attr.flags &= if inherit { !0 } else { !flag::INHERIT };
                    let leader: Option<&File> =
                        members[0].files.last().filter(|_| index > 0).map(|(_, file)| file);
                    let Opened { file, attr, user_only } = self
                        .backend
                        .open(event, attr, Target { pid, cpu: Some(cpu) }, leader)
                        .map_err(|why| (event.spec.label.clone(), why))?;
                    if user_only {
                        caveats.push(Caveat::UserOnly { paranoid: self.backend.sysfs.paranoid() });
                    }
                    let name = if user_only {
                        event.spec.label_with("u")
                    } else {
                        event.spec.label.clone()
                    };
                    members[index].description =
                        EventDescription { name, attr, follows_leader: index > 0 };
                    members[index].files.push((cpu, file));
                }
            }
        }
        Ok(members)
    }
}

fn within_limit(backend: &PerfEvent, rate: Rate, caveats: &mut Vec<Caveat>) -> Rate {
    match (rate, backend.sysfs.max_sample_rate()) {
        (Rate::Frequency(asked), Some(limit)) if asked > limit => {
            caveats.push(Caveat::FrequencyLowered { asked, limit });
            Rate::Frequency(limit)
        }
        (Rate::HighestFrequency, limit) => limit.map_or(Rate::default(), Rate::Frequency),
        _ => rate,
    }
}

fn tracker_attr(ring_bytes: u64) -> Attr {
    let tracking =
        flag::MMAP | flag::MMAP2 | flag::BUILD_ID | flag::COMM | flag::COMM_EXEC | flag::TASK;
    let timing = flag::DISABLED
        | flag::ENABLE_ON_EXEC
        | flag::INHERIT
        | flag::SAMPLE_ID_ALL
        | flag::USE_CLOCKID;
    Attr {
        flags: tracking | timing | flag::WATERMARK | super::open::USER_ONLY,
        sample_type: STAMP_FIELDS,
        read_format: read::LOST,
        wakeup: (ring_bytes / 4) as u32,
        clock: libc::CLOCK_MONOTONIC,
        ..Attr::new(kind::SOFTWARE, DUMMY_CONFIG)
    }
}

impl SamplingPlan for Plan<'_> {
    fn describe(&self) -> Vec<Programming> {
        let lacks_pmu = self.backend.sysfs.core_pmus().is_empty();
        let mut all = Vec::new();
        for group in self.fallback.as_ref().filter(|_| lacks_pmu).unwrap_or(&self.groups) {
            for core in &group.cores {
                all.extend(group.events.iter().enumerate().map(|(index, event)| {
                    let attr = self.attr_for(group, index, core, self.wanted_ring_bytes());
                    describe::programming(
                        &event.spec.label,
                        &attr,
                        (index > 0).then_some(&group.events[0].spec.label),
                    )
                }));
            }
        }
        all
    }

    fn attach(&self, pid: Pid) -> Result<Box<dyn Sampler + '_>> {
        host::descriptors::raise_limit();
        let mut caveats = self.caveats.clone();
        let (tracker, rings, ring_bytes) = self.open_rings(pid)?;
        if self.buffer_bytes.is_some_and(|asked| ring_bytes < asked) {
            caveats.push(Caveat::SmallerBuffers { bytes: ring_bytes });
        }
        let events = self
            .open_events(pid, ring_bytes, &mut caveats)
            .map_err(|(label, why)| anyhow!("cannot sample {label}: {why}"))?;
        for (cpu, file) in events.iter().flat_map(|event| &event.files) {
            let (_, owner) =
                tracker.files.iter().find(|(own, _)| own == cpu).context("a CPU has no buffer")?;
            syscall::redirect(file, owner).context("cannot connect an event to its buffer")?;
        }
        Ok(Box::new(Drain::new(events, tracker, rings, caveats)?))
    }
}
