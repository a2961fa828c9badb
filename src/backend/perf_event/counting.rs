//! Opens events for counting.

use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use nix::unistd::gettid;

use super::counters::{Attached, Counter};
use super::resolve::{self, CoreType, Event};
use super::site::Site;
use super::syscall::Target;
use super::{PerfEvent, describe, slots, targets};
use crate::backend::{Caveat, Counters, CountingPlan, Programming, Refusal};
use crate::child::Outcome;
use crate::counts::CountStatus;
use crate::event::{EventGroup, EventSpec};
use crate::host;
use crate::sample::Pid;
use crate::sample::attr::{Attr, flag, read};
use crate::scope::{Scope, Subject};
use crate::usage::bad_usage;

/// The two sides of each ratio are grouped, so that multiplexing cannot skew it.
pub const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},{branches,branch-misses}";

struct Group {
    events: Vec<Event>,
    /// Where each event is among all that were named.
    positions: Vec<usize>,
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
        set_for_counting(&mut attr, scope, leads);
        if self.is_uncore() {
            attr.flags &= !(flag::INHERIT | flag::INHERIT_STAT | flag::ENABLE_ON_EXEC);
        }
        // Precision is about samples, and some PMUs refuse it on a plain counter.
        attr.flags &= !flag::PRECISE;
        attr
    }
}

fn set_for_counting(attr: &mut Attr, scope: &Scope, leads: bool) {
    attr.read_format = read::TIME_ENABLED | read::TIME_RUNNING;
    attr.flags |= targets::flags(scope, leads);
    attr.flags |= if scope.is_split_by_new_threads() { flag::INHERIT_STAT } else { 0 };
}

pub struct Plan<'b> {
    backend: &'b PerfEvent,
    groups: Vec<Group>,
}

impl<'b> Plan<'b> {
    pub fn new(backend: &'b PerfEvent, groups: &[EventGroup]) -> Result<Self> {
        let sysfs = &backend.sysfs;
        let groups = resolve::groups_with_run_times(sysfs, groups)?;
        // The kernel has no groups that span PMUs.
        let share_a_pmu = |one: &Event, next: &Event| match one.uncore || next.uncore {
            true => one.pmu == next.pmu,
            false => one.pmu.zip(next.pmu).is_none_or(|(one, next)| one == next),
        };
        let mut planned: Vec<Group> = Vec::new();
        // The groups that were made of single events that need `slots`, of which there is only one.
        let mut of_slots: Vec<usize> = Vec::new();
        let mut positions = 0..;
        for events in groups.iter().flat_map(|group| group.chunk_by(share_a_pmu)) {
            let positions: Vec<_> = positions.by_ref().take(events.len()).collect();
            if let [event] = events
                && slots::is_needed_by(sysfs, event)
            {
                let kind = |event: &Event| (event.pmu, event.siblings.len(), event.attr.flags);
                if let Some(&index) =
                    of_slots.iter().find(|&&it| kind(&planned[it].events[0]) == kind(event))
                {
                    planned[index].events.push(event.clone());
                    planned[index].positions.extend(positions);
                    continue;
                }
                of_slots.push(planned.len());
            }
            let cores = resolve::core_types(sysfs, events);
            let confined_to = resolve::confinement(&cores, events).map(<[u32]>::to_vec);
            planned.push(Group { events: events.to_vec(), positions, cores, confined_to });
        }
        Ok(Self { backend, groups: planned })
    }

    fn open(&self, scope: &Scope, targets: &[Target]) -> Attached<'_> {
        let (mut attached, mut all) = (Attached::new(self.backend, scope), Vec::new());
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
                let cpus = match &target.cpu {
                    None => group.confined_to.as_deref(),
                    Some(_)
                        if !target.is_task()
                            || !group.events.iter().any(Event::needs_a_counter) =>
                    {
                        None
                    }
                    Some(cpu) => Some(std::slice::from_ref(cpu)),
                };
                self.open_core_clocks(
                    &mut counters,
                    cpus.unwrap_or_default(),
                    scope,
                    target,
                    &mut attached,
                );
            }
            all.extend(group.positions.iter().zip(counters));
        }
        all.sort_by_key(|&(position, _)| position);
        attached.counters.extend(all.into_iter().map(|(_, counter)| counter));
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
        let mut members: Vec<_> = members.into_iter().filter(|it| it.wants_opening()).collect();
        members.sort_by_cached_key(|it| slots::role(&self.backend.sysfs, &it.event.attr_on(core)));
        for counter in members {
            let event = counter.event;
            let open = |leader: Option<&File>| {
                let attr = group.attr_for(event, core, scope, leader.is_none());
                self.backend.open(event, attr, target, leader)
            };
            if leader.is_none()
                && let Some(attr) = slots::leader_for(
                    &self.backend.sysfs,
                    &group.attr_for(event, core, scope, true),
                )
                && let Ok(slots) = self.backend.open(event, attr, target, None)
            {
                attached.add_switch(leader.insert(Rc::new(slots.file)), &slots.attr);
            }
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
                    counter
                        .sites
                        .last_mut()
                        .into_iter()
                        .for_each(|site| site.files.push(file.clone()));
                }
                Err(Refusal::Gone) => {}
                Err(refusal) => counter.refusal = Some(refusal),
            }
        }
    }

    /// To an event of some CPUs only, a task's time on the others looks like multiplexing.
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
        set_for_counting(&mut attr, scope, true);
        for &cpu in cpus {
            let opened = self.backend.open(&clock, attr.clone(), task.on(cpu), None);
            let file = opened.map(|opened| Rc::new(opened.file));
            file.iter().for_each(|file| attached.add_switch(file, &attr));
            for counter in counters.iter_mut() {
                match (&file, counter.sites.last_mut()) {
                    (Ok(file), Some(site)) => site.core_clocks.push(file.clone()),
                    (Ok(_) | Err(Refusal::Gone), _) => {}
                    (Err(refusal), _) => _ = counter.refusal.get_or_insert(refusal.clone()),
                }
            }
        }
    }

    fn describe_group(
        &self,
        group: &Group,
        mut events: Vec<&Event>,
        core: &CoreType,
        scope: &Scope,
    ) -> Vec<Programming> {
        let sysfs = &self.backend.sysfs;
        events.sort_by_cached_key(|event| slots::role(sysfs, &event.attr_on(core)));
        let (mut all, mut leader) = (Vec::new(), None);
        for event in events {
            if leader.is_none()
                && let Some(attr) =
                    slots::leader_for(sysfs, &group.attr_for(event, core, scope, true))
            {
                let spec = EventSpec { label: slots::LABEL.into(), ..event.spec.clone() };
                all.push(describe::programming(&spec, &attr, leader.replace(slots::LABEL)));
            }
            let attr = group.attr_for(event, core, scope, leader.is_none());
            all.push(describe::programming(&event.spec, &attr, leader));
            leader.get_or_insert(&event.spec.label);
        }
        all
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
                all.extend(self.describe_group(group, events.to_vec(), core, scope));
            }
        }
        let sysfs = &self.backend.sysfs;
        let is_assumed = sysfs.is_assumed() && sysfs.core_pmus().len() > 1;
        all.extend(is_assumed.then_some(Programming::Note(Caveat::AssumedPmuTypes)));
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
        let sysfs = &self.backend.sysfs;
        let open = |targets: &[Target]| {
            let targets = match scope.is_split_by_cpus() || scope.is_split_by_new_threads() {
                true => targets::on_each_cpu(targets, &targets::chosen_cpus(sysfs, None)?),
                false => targets.to_vec(),
            };
            let mut attached = self.open(scope, &targets);
            attached.split(scope, &targets)?;
            Ok(attached)
        };
        let (mut attached, caveats) = targets::open_on(sysfs, scope, command, open)?;
        caveats.into_iter().for_each(|caveat| attached.note(caveat));
        if let Some((event, why)) = attached.bad_filter() {
            bad_usage!("cannot count {event}: {why}");
        }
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
