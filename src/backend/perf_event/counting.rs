//! Counts events over a command and all that it starts.

use std::fs::File;
use std::time::Instant;

use anyhow::{Context, Result};

use super::resolve::{self, CoreType, Event};
use super::syscall::{self, Target};
use super::{PerfEvent, describe};
use crate::backend::{Caveat, Counted, Counters, CountingPlan, Programming, Refusal};
use crate::child::{RunningChild, Usage};
use crate::counts::{Count, NANOSECONDS, Reading, Timestamp};
use crate::event::{self, EventGroup, Privilege};
use crate::host;
use crate::recording::attr::{Attr, flag, read};
use crate::recording::record::Pid;

/// The two sides of each ratio are grouped, so that multiplexing cannot skew it.
const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},{branches,branch-misses}";

pub struct Plan<'b> {
    backend: &'b PerfEvent,
    groups: Vec<(Vec<Event>, Vec<CoreType>)>,
}

impl<'b> Plan<'b> {
    pub fn new(backend: &'b PerfEvent, groups: &[EventGroup]) -> Result<Self> {
        let groups = match groups {
            [] => resolve::groups(&backend.sysfs, &event::parse(DEFAULT_EVENTS)?)?,
            named => resolve::groups(&backend.sysfs, named)?,
        };
        let with_cores = |group: Vec<Event>| {
            let cores = resolve::core_types(&backend.sysfs, &group);
            (group, cores)
        };
        Ok(Self { backend, groups: groups.into_iter().map(with_cores).collect() })
    }

    pub fn open(&self, pid: Pid) -> Attached<'_> {
        host::descriptors::raise_limit();
        let (mut counters, mut caveats) = (Vec::new(), Vec::new());
        for (events, cores) in &self.groups {
            let mut group: Vec<_> = events.iter().map(Counter::new).collect();
            for core in cores {
                self.open_group(&mut group, core, Target { pid, cpu: None }, &mut caveats);
            }
            counters.extend(group);
        }
        Attached { counters, caveats, paranoid: self.backend.sysfs.paranoid(), started: clocks() }
    }

    /// The first member that opens leads the group.
    fn open_group(
        &self,
        group: &mut [Counter],
        core: &CoreType,
        target: Target,
        caveats: &mut Vec<Caveat>,
    ) {
        let mut leader: Option<usize> = None;
        for index in 0..group.len() {
            let event = group[index].event;
            let open = |leader: Option<&File>| {
                self.backend.open(event, attr_for(event, core, leader.is_none()), target, leader)
            };
            let leader_file = leader.and_then(|leader| group[leader].files.last());
            let mut opened = open(leader_file);
            if opened.is_err() && leader_file.is_some() {
                opened = open(None).inspect(|_| {
                    caveats.push(Caveat::LeftGroup { event: event.spec.label.clone() })
                });
            }
            let counter = &mut group[index];
            match opened {
                Ok(opened) => {
                    counter.user_only = opened.user_only;
                    counter.files.push(opened.file);
                    leader.get_or_insert(index);
                }
                Err(refusal) => counter.refusal = Some(refusal),
            }
        }
    }
}

fn attr_for(event: &Event, core: &CoreType, leads: bool) -> Attr {
    let mut attr = event.attr_on(core);
    attr.read_format = read::TIME_ENABLED | read::TIME_RUNNING;
    attr.flags |= flag::INHERIT | if leads { flag::DISABLED | flag::ENABLE_ON_EXEC } else { 0 };
    // Precision is about samples, and some PMUs refuse it on a plain counter.
    attr.flags &= !flag::PRECISE;
    attr
}

impl CountingPlan for Plan<'_> {
    fn describe(&self) -> Vec<Programming> {
        let mut all = Vec::new();
        for (events, cores) in &self.groups {
            for (core, (index, event)) in cores
                .iter()
                .flat_map(|core| events.iter().enumerate().map(move |member| (core, member)))
            {
                let leader = (index > 0).then_some(&*events[0].spec.label);
                all.push(describe::programming(
                    &event.spec.label,
                    &attr_for(event, core, index == 0),
                    leader,
                ));
            }
        }
        all
    }

    fn attach(&self, pid: Pid) -> Result<Box<dyn Counters + '_>> {
        Ok(Box::new(self.open(pid)))
    }
}

struct Counter<'p> {
    event: &'p Event,
    /// One for each kind of core.
    files: Vec<File>,
    user_only: bool,
    refusal: Option<Refusal>,
}

impl<'p> Counter<'p> {
    fn new(event: &'p Event) -> Self {
        Self { event, files: Vec::new(), user_only: false, refusal: None }
    }

    /// Time on another kind of core looks like multiplexing to each part, so the parts are added
    /// first and scaled once.
    fn read(&self) -> Result<Reading> {
        let (mut raw, mut enabled, mut running) = (0u64, 0, 0u64);
        for file in &self.files {
            let values = syscall::read_values(file, 3)
                .with_context(|| format!("cannot read {}", self.event.spec.label))?;
            let [part_raw, part_enabled, part_running] = values.unwrap_or_default();
            (raw, enabled, running) = (
                raw.saturating_add(part_raw),
                enabled.max(part_enabled),
                running.saturating_add(part_running),
            );
        }
        Ok(Reading::Ticks { raw, enabled, running })
    }

    /// The same figure from `wait4`, which needs no permission.
    fn accounted(&self, usage: &Usage) -> Option<u64> {
        match self
            .event
            .generic
            .as_deref()
            .filter(|_| self.event.spec.modifiers.privilege.is_unspecified())?
        {
            "task-clock" | "cpu-clock" => Some(usage.cpu_time().as_nanos() as u64),
            "context-switches" => Some(usage.context_switches),
            "page-faults" => Some(usage.minor_faults + usage.major_faults),
            "minor-faults" => Some(usage.minor_faults),
            "major-faults" => Some(usage.major_faults),
            _ => None,
        }
    }
}

pub struct Attached<'p> {
    counters: Vec<Counter<'p>>,
    caveats: Vec<Caveat>,
    paranoid: Option<i32>,
    started: (Instant, Option<u64>),
}

fn clocks() -> (Instant, Option<u64>) {
    (Instant::now(), host::timestamp::read())
}

impl Attached<'_> {
    pub fn read(mut self, usage: Option<Usage>) -> Result<(Vec<Count>, Vec<Caveat>)> {
        let mut counts = Vec::new();
        for counter in &self.counters {
            let event = counter.event;
            // The clocks run through time in the kernel whatever they are told.
            let user_only =
                counter.user_only && counter.refusal.is_none() && event.unit != NANOSECONDS;
            let label =
                if user_only { event.spec.label_with("u") } else { event.spec.label.clone() };
            let accounted = usage.and_then(|usage| {
                Some(Reading::exact(counter.accounted(&usage)?, usage.cpu_time()))
            });
            let (reading, caveat) = match (counter.refusal.clone(), accounted) {
                (None, _) => (
                    counter.read()?,
                    user_only.then_some(Caveat::UserOnly { paranoid: self.paranoid }),
                ),
                (Some(why), Some(reading)) => {
                    (reading, Some(Caveat::FromAccounting { event: label.clone(), why }))
                }
                (Some(why), None) => {
                    (Reading::NotSupported, Some(Caveat::Unavailable { event: label.clone(), why }))
                }
            };
            self.caveats.extend(caveat);
            let privilege =
                if user_only { Privilege::USER } else { event.spec.modifiers.privilege };
            counts.push(Count {
                label,
                generic: event.generic.clone(),
                privilege,
                unit: event.unit.clone(),
                scale: event.scale,
                reading,
            });
        }
        Ok((counts, self.caveats))
    }
}

impl Counters for Attached<'_> {
    fn run(self: Box<Self>, child: &mut RunningChild) -> Result<Counted> {
        let outcome = loop {
            if let Some(outcome) = child.wait(&mut Vec::new(), None)? {
                break outcome;
            }
        };
        let ((start, first), (end, last)) = (self.started, clocks());
        let timestamp = first.zip(last).map(|(first, last)| {
            let cycles = last.wrapping_sub(first);
            Timestamp { cycles, hz: (cycles as f64 / (end - start).as_secs_f64()) as u64 }
        });
        let (counts, caveats) = self.read(outcome.usage)?;
        Ok(Counted { outcome, counts, timestamp, caveats })
    }
}
