//! Opens events for counting.

use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use nix::unistd::gettid;

use super::counters::{Attached, Counter, Site};
use super::resolve::{self, CoreType, Event};
use super::syscall::Target;
use super::{PerfEvent, describe, targets};
use crate::backend::{Caveat, Counters, CountingPlan, Programming, Refusal};
use crate::child::Outcome;
use crate::counts::CountStatus;
use crate::event::EventGroup;
use crate::host;
use crate::sample::Pid;
use crate::sample::attr::{Attr, flag, read};
use crate::scope::{Scope, Subject};

/// The two sides of each ratio are grouped, so that multiplexing cannot skew it.
pub const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},{branches,branch-misses}";

struct Group {
    events: Vec<Event>,
    cores: Vec<CoreType>,
    /// Its CPUs, if it names one of several kinds of core.
    confined_to: Option<Vec<u32>>,
}

impl Group {
    fn is_uncore(&self) -> bool {
        self.events[0].uncore
    }

    /// A software event would count everywhere in each kind of core's copy of the group, should the
    /// copy's hardware events be refused. So it is opened once, on its own.
    fn leaves_out(&self, event: &Event) -> bool {
        self.cores.len() > 1 && !event.needs_a_counter()
    }

    /// Where to open it, each place with the PMUs whose counts there add up to one.
    fn places(&self, targets: &[Target]) -> Vec<(Target, Vec<&CoreType>)> {
        if self.is_uncore() {
            let cpus = |unit: &CoreType| unit.cpus.clone().into_iter().flatten().map(Target::cpu);
            let units = self.cores.iter();
            return units.flat_map(|unit| cpus(unit).map(move |cpu| (cpu, vec![unit]))).collect();
        }
        let with_cores = |&target: &Target| {
            let is_there = |core: &&CoreType| target.cpu.is_none_or(|cpu| core.has(cpu));
            let cores: Vec<_> = self.cores.iter().filter(is_there).collect();
            (!cores.is_empty()).then_some((target, cores))
        };
        targets.iter().filter_map(with_cores).collect()
    }

    fn attr_for(&self, event: &Event, core: &CoreType, scope: &Scope, leads: bool) -> Attr {
        let mut attr = event.attr_on(core);
        attr.read_format = read::TIME_ENABLED | read::TIME_RUNNING;
        attr.flags |= targets::flags(scope, leads);
        if self.is_uncore() {
            attr.flags &= !(flag::INHERIT | flag::ENABLE_ON_EXEC);
        }
        // Precision is about samples, and some PMUs refuse it on a plain counter.
        attr.flags &= !flag::PRECISE;
        attr
    }
}

pub struct Plan<'b> {
    backend: &'b PerfEvent,
    groups: Vec<Group>,
}

impl<'b> Plan<'b> {
    pub fn new(backend: &'b PerfEvent, groups: &[EventGroup]) -> Result<Self> {
        let sysfs = &backend.sysfs;
        let groups = resolve::groups_with_run_times(sysfs, groups)?;
        let planned = |events: &[Event]| {
            let cores = resolve::core_types(sysfs, events);
            let confined_to = match &*cores {
                [only] if only.is_one_of_several() && !events[0].uncore => only.cpus.clone(),
                _ => None,
            };
            Group { events: events.to_vec(), cores, confined_to }
        };
        // The kernel has no groups that span PMUs.
        let share_a_pmu = |one: &Event, next: &Event| match one.uncore || next.uncore {
            true => one.pmu == next.pmu,
            false => one.pmu.zip(next.pmu).is_none_or(|(one, next)| one == next),
        };
        let groups = groups.iter().flat_map(|group| group.chunk_by(share_a_pmu)).map(planned);
        Ok(Self { backend, groups: groups.collect() })
    }

    fn open(&self, scope: &Scope, targets: &[Target]) -> Attached<'_> {
        let mut attached = Attached::new(self.backend, scope, targets);
        for group in &self.groups {
            let mut counters: Vec<_> = group.events.iter().map(Counter::new).collect();
            let places = group.places(targets);
            for counter in counters.iter_mut().filter(|_| places.is_empty()) {
                counter.refusal = Some(Refusal::NoSuchEvent);
            }
            for (target, cores) in places {
                counters.iter_mut().for_each(|counter| counter.sites.push(Site::at(target)));
                for counter in counters.iter_mut().filter(|it| group.leaves_out(it.event)) {
                    self.open_group(group, [counter], cores[0], scope, target, &mut attached);
                }
                for core in cores {
                    let members = counters.iter_mut().filter(|it| !group.leaves_out(it.event));
                    self.open_group(group, members, core, scope, target, &mut attached);
                }
                if let Some(cpus) = group.confined_to.as_ref().filter(|_| target.cpu.is_none()) {
                    self.open_core_clocks(&mut counters, cpus, scope, target, &mut attached);
                }
            }
            attached.counters.extend(counters);
        }
        attached
    }

    /// The first member that opens leads the group.
    fn open_group<'c, 'e: 'c>(
        &self,
        group: &Group,
        members: impl IntoIterator<Item = &'c mut Counter<'e>>,
        core: &CoreType,
        scope: &Scope,
        target: Target,
        attached: &mut Attached,
    ) {
        let mut leader: Option<Rc<File>> = None;
        for counter in members.into_iter().filter(|counter| counter.wants_opening()) {
            let event = counter.event;
            let open = |leader: Option<&File>| {
                let attr = group.attr_for(event, core, scope, leader.is_none());
                self.backend.open(event, attr, target, leader)
            };
            let mut opened = open(leader.as_deref());
            if opened.is_err() && leader.is_some() {
                opened = open(None).inspect(|_| {
                    attached.note(Caveat::LeftGroup { event: event.spec.label.clone() })
                });
            }
            match opened {
                Ok(opened) => {
                    let file = Rc::new(opened.file);
                    attached.add_switch(&file, &opened.attr);
                    leader.get_or_insert_with(|| file.clone());
                    counter.user_only = opened.user_only;
                    counter.sites.last_mut().into_iter().for_each(|site| site.add(&file));
                }
                Err(Refusal::Gone) => {}
                Err(refusal) => counter.refusal = Some(refusal),
            }
        }
    }

    /// To an event of one kind of core, a task's time on the other kinds looks like multiplexing.
    /// Clocks on the event's own CPUs tell the two apart.
    fn open_core_clocks(
        &self,
        counters: &mut [Counter],
        cpus: &[u32],
        scope: &Scope,
        task: Target,
        attached: &mut Attached,
    ) {
        let clock = resolve::user_clock();
        let mut attr = clock.attr.clone();
        attr.read_format = read::TIME_ENABLED | read::TIME_RUNNING;
        attr.flags |= targets::flags(scope, true);
        for &cpu in cpus {
            let opened = self.backend.open(&clock, attr.clone(), task.on(cpu), None);
            let file = opened.map(|opened| Rc::new(opened.file));
            file.iter().for_each(|file| attached.add_switch(file, &attr));
            for counter in counters.iter_mut() {
                match (&file, counter.sites.last_mut()) {
                    (Ok(file), Some(site)) => site.add_core_clock(file),
                    (Ok(_) | Err(Refusal::Gone), _) => {}
                    (Err(refusal), _) => _ = counter.refusal.get_or_insert(refusal.clone()),
                }
            }
        }
    }
}

impl CountingPlan for Plan<'_> {
    fn describe(&self, scope: &Scope) -> Result<Vec<Programming>> {
        let mut all = Vec::from_iter(targets::describe(&self.backend.sysfs, &scope.subject)?);
        for group in &self.groups {
            let opened = group.events.iter().filter(|it| it.run_time.is_none());
            let (alone, members): (Vec<_>, Vec<_>) = opened.partition(|it| group.leaves_out(it));
            let alone = alone.chunks(1).map(|event| (event, &group.cores[0]));
            for (events, core) in alone.chain(group.cores.iter().map(|core| (&*members, core))) {
                all.extend(events.iter().enumerate().map(|(index, event)| {
                    let attr = group.attr_for(event, core, scope, index == 0);
                    let leader = (index > 0).then_some(&*events[0].spec.label);
                    describe::programming(&event.spec.label, &attr, leader)
                }));
            }
        }
        Ok(all)
    }

    /// Tried on ourselves, which also shows what the NMI watchdog and other profilers have left.
    fn fits(&self) -> bool {
        let ourselves = gettid().as_raw();
        let scope = Scope { subject: Subject::Threads(vec![ourselves]), ..Scope::default() };
        let mut attached = self.open(&scope, &[Target::task(ourselves)]);
        let moment = Outcome::lasting(Duration::from_nanos(1));
        let switched = attached.switch(true).and_then(|()| attached.switch(false));
        let is_crowded = |caveat: &Caveat| {
            matches!(
                caveat,
                Caveat::LeftGroup { .. } | Caveat::Unavailable { why: Refusal::Busy, .. }
            )
        };
        switched.and_then(|()| attached.read(moment)).is_ok_and(|counted| {
            let mut statuses = counted.counts.iter().map(|count| count.reading.status());
            !counted.caveats.iter().any(is_crowded) && !statuses.any(CountStatus::was_crowded_out)
        })
    }

    fn attach_in(&self, scope: &Scope, command: Option<Pid>) -> Result<Box<dyn Counters + '_>> {
        host::descriptors::raise_limit();
        let open = |targets: &[Target]| Ok(self.open(scope, targets));
        let (mut attached, caveats) = targets::open_on(&self.backend.sysfs, scope, command, open)?;
        caveats.into_iter().for_each(|caveat| attached.note(caveat));
        // A command has its times and its memory to show even if no event opens.
        if let Some((name, why)) = scope.subject.name().zip(attached.fatal_refusal()) {
            bail!("cannot count on {name}: {why}");
        }
        if !scope.starts_paused {
            attached.start()?;
        }
        Ok(Box::new(attached))
    }
}
