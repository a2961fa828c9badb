//! Opens the planned events on their subject.
//!
//! Inherited events can only be mapped one CPU at a time, so each is opened on every task and CPU.
//! Beside them a dummy event, the tracker, reports mappings, names and forks, and another the
//! switches.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use nix::unistd::geteuid;

use super::buffers::{Buffers, Stream};
use super::command_cgroup::CommandCgroup;
use super::context_swap::SwapGuard;
use super::drain::{Attachment, Drain};
use super::dummy::{switches_attr, tracker_attr};
use super::open::Opened;
use super::open_event::OpenEvent;
use super::resolve::{self, Event};
use super::sampling::{Group, Plan};
use super::syscall::{self, Target};
use super::targets;
use crate::backend::{Caveat, Refusal, SwitchTracking};
use crate::host::{self, tasks};
use crate::sample::attr::{Attr, field, flag, kind, read};
use crate::sample::{EventDescription, Pid, WALL_CLOCK};
use crate::scope::{Scope, Subject};
use crate::usage::UsageError;

/// A refusal, and the label of the event that met it.
pub type Refused = (String, Refusal);

pub fn attach<'b>(plan: &Plan<'b>, command: Option<Pid>) -> Result<Drain<'b>> {
    host::descriptors::raise_limit();
    let Plan { backend, scope, .. } = plan;
    let may_track_switches = !matches!(scope.subject, Subject::Machine { .. });
    let buffers = Buffers::open(backend, &plan.cpus, plan.ring_sizes(may_track_switches))?;
    let opener = Opener { plan, ring_bytes: buffers.sample_bytes };
    let (mut attachment, missed) =
        targets::open_on(&backend.sysfs, scope, command, |targets| opener.open_all(targets))?;
    attachment.caveats.extend(missed);
    if plan.buffer_bytes.is_some_and(|asked| buffers.sample_bytes < asked) {
        attachment.caveats.push(Caveat::SmallerBuffers { bytes: buffers.sample_bytes });
    }
    Drain::start(&*backend.kernel, scope, attachment, buffers)
}

pub struct Opener<'p, 'b> {
    pub plan: &'p Plan<'b>,
    pub ring_bytes: u64,
}

impl Opener<'_, '_> {
    fn open_all(&self, targets: &[Target]) -> Result<Attachment> {
        let Plan { scope, follows_waits, .. } = self.plan;
        let place = scope.subject.name().map(|name| format!(" on {name}")).unwrap_or_default();
        let mut caveats = self.plan.caveats.clone();
        let (mut events, cgroup) = match self.open_on_cgroup(targets, &mut caveats) {
            Some((events, cgroup)) => (events, Some(cgroup)),
            None => {
                let events = self.open_events(scope, targets, &mut caveats);
                let refused = |(label, why)| match why {
                    Refusal::BadFilter { .. } => {
                        UsageError(format!("cannot sample {label}: {why}")).into()
                    }
                    _ => anyhow!("cannot sample {label}{place}: {why}"),
                };
                (events.map_err(refused)?, None)
            }
        };
        let shown = if *follows_waits { 1 } else { events.len() };
        if *follows_waits {
            let clock = &mut events[0].description;
            clock.name = clock.name.replace("cpu-clock", WALL_CLOCK);
            events.get_mut(1).into_iter().for_each(|every| every.stream = Stream::SwitchStacks);
        }

        let first = events[0].description.attr.clone();
        let is_per_thread = cgroup.is_none() && targets.iter().all(|target| target.is_task());
        let has_clock_per_thread = is_per_thread
            && events[0].has_comparable_total
            && first.is_clock()
            && !first.samples(field::READ);
        let wakeups = self.open_wakeups(targets, first.user_stack_bytes > 0);
        let woken_thread_offset =
            wakeups.as_ref().and(self.plan.wakeups.as_ref()).map(|it| it.woken_thread_offset);
        events.extend(wakeups.into_iter().flatten());
        let switch_tracking = (has_clock_per_thread || *follows_waits).then(|| SwitchTracking {
            scope: scope.clone(),
            has_clock_per_thread,
            follows_waits: *follows_waits,
            samples_switches: self.plan.samples_switches(),
            woken_thread_offset,
        });
        let refused = |why| anyhow!("cannot sample{place}: {why}");
        if switch_tracking.is_some() {
            let attr = switches_attr(scope);
            events.push(self.open_dummy(attr, Stream::Switches, targets).map_err(refused)?);
        }
        let tracker =
            self.open_dummy(tracker_attr(scope), Stream::Tracking, &self.tracked(targets));
        events.push(tracker.map_err(refused)?);
        // An event that is sampled each time that it happens has no period to lose.
        let needs_guard = scope.follows_new_task(true) && first.period > 1;
        let swap_guard = needs_guard.then(|| SwapGuard::new(&first));
        let time_to_fill =
            self.plan.wakes_at_each_sample().then(|| self.plan.time_to_fill(self.ring_bytes));
        Ok(Attachment { events, shown, switch_tracking, swap_guard, cgroup, caveats, time_to_fill })
    }

    /// `None` unless it is a command whose time is sampled, and we are privileged.
    fn open_on_cgroup(
        &self,
        targets: &[Target],
        caveats: &mut Vec<Caveat>,
    ) -> Option<(Vec<OpenEvent>, CommandCgroup)> {
        let Plan { backend, scope, groups, follows_waits, .. } = self.plan;
        let is_of_time = |event: &Event| {
            event.generic.as_deref() == Some("cpu-clock")
                || event.needs_core_pmu()
                || *follows_waits
        };
        // A group that is read at its samples would mix the counts of different threads.
        let is_suited =
            |group: &Group| !group.reads_at_overflow && group.events.iter().all(is_of_time);
        let is_privileged = geteuid().is_root() || backend.sysfs.paranoid() <= Some(0);
        if !(is_privileged && scope.is_whole_command() && groups.iter().all(is_suited)) {
            return None;
        }
        let cgroup = CommandCgroup::create(&backend.sysfs)?;
        let on_cpus = [Target { cgroup: Some(cgroup.descriptor()), ..Target::task(-1) }];
        let machine = Scope { subject: Subject::WHOLE_MACHINE, ..Scope::default() };
        let mut new_caveats = Vec::new();
        let mut events = self.open_events(&machine, &on_cpus, &mut new_caveats).ok()?;
        let paused = Scope { starts_paused: true, ..scope.clone() };
        let on_tasks = self.open_events(&paused, targets, &mut Vec::new()).ok()?;
        for (event, on_tasks) in events.iter_mut().zip(on_tasks) {
            (event.standby, event.core_clocks) = (on_tasks.files, on_tasks.core_clocks);
        }
        targets.iter().all(|target| cgroup.adopt(target.pid)).then(|| {
            caveats.extend(new_caveats);
            (events, cgroup)
        })
    }

    /// `None` if the kernel will not tell us of them, which only leaves wakers unknown.
    fn open_wakeups(&self, targets: &[Target], has_stacks: bool) -> Option<Vec<OpenEvent>> {
        let open = |(attr, filter)| {
            let event = self.open_dummy(attr, Stream::Wakeups, targets).ok()?;
            event
                .files
                .iter()
                .all(|(_, file)| syscall::filter(file, filter).is_ok())
                .then_some(event)
        };
        self.plan
            .wakeups
            .as_ref()?
            .events(&self.plan.scope, has_stacks)
            .into_iter()
            .map(open)
            .collect()
    }

    /// Where the code that runs on `targets` may be mapped.
    fn tracked(&self, targets: &[Target]) -> Vec<Target> {
        let scope = &self.plan.scope;
        match scope.subject {
            Subject::Machine { .. } => vec![Target::task(-1)],
            Subject::Threads(_) => scope
                .processes()
                .into_iter()
                .flat_map(tasks::threads_of)
                .map(Target::task)
                .collect(),
            Subject::Command | Subject::Processes(_) => targets.to_vec(),
        }
    }

    fn open_dummy(
        &self,
        attr: Attr,
        stream: Stream,
        targets: &[Target],
    ) -> Result<OpenEvent, Refusal> {
        let (clock, mut dummy) =
            (resolve::user_clock(), OpenEvent { stream, ..OpenEvent::default() });
        dummy.description.attr = attr;
        for target in targets::on_each_cpu(targets, &self.plan.cpus) {
            match self.plan.backend.open(&clock, dummy.description.attr.clone(), target, None) {
                Ok(opened) => {
                    dummy.description.attr = opened.attr;
                    dummy.files.push((target, opened.file));
                }
                Err(Refusal::Gone) => {}
                Err(why) => return Err(why),
            }
        }
        Ok(dummy)
    }

    /// Runs while the task of `event` is on its CPU, whether or not the event has a counter.
    fn open_core_clock(&self, event: &Attr, target: Target) -> Option<Arc<File>> {
        let clock = resolve::user_clock();
        let following =
            flag::DISABLED | flag::ENABLE_ON_EXEC | flag::INHERIT | flag::INHERIT_THREAD;
        let attr = Attr {
            flags: clock.attr.flags | event.flags & following,
            read_format: read::TIME_ENABLED | read::TIME_RUNNING,
            ..clock.attr.clone()
        };
        Some(self.plan.backend.open(&clock, attr, target, None).ok()?.file.into())
    }

    pub fn open_events(
        &self,
        scope: &Scope,
        targets: &[Target],
        caveats: &mut Vec<Caveat>,
    ) -> Result<Vec<OpenEvent>, Refused> {
        let open_all = |groups: &[Group], caveats: &mut Vec<Caveat>| {
            let mut events = Vec::new();
            for group in groups {
                let mut opened = self.open_group(group, scope, targets, true, caveats);
                // Before Linux 6.12, an event that reads its group cannot be inherited.
                if group.reads_at_overflow && matches!(opened, Err((_, Refusal::Invalid))) {
                    opened = self.open_group(group, scope, targets, false, caveats);
                    caveats.push(Caveat::MainThreadOnly);
                }
                events.extend(opened?);
            }
            Ok(events)
        };
        let (groups, Some(fallback)) = (&self.plan.groups, &self.plan.fallback) else {
            return open_all(&self.plan.groups, caveats);
        };
        // Cycles in user mode alone would say nothing of the time in the kernel, and a clock does.
        let mut restrictions = Vec::new();
        let why = match (open_all(groups, &mut restrictions), restrictions.first()) {
            (Err((_, why)), _) => why,
            (_, Some(Caveat::UserOnly { paranoid })) => {
                Refusal::KernelForbidden(paranoid.unwrap_or(2))
            }
            (opened, _) => return opened,
        };
        let events = open_all(fallback, caveats)?;
        caveats.push(Caveat::SampledTimer { why });
        Ok(events)
    }

    fn open_group(
        &self,
        group: &Group,
        scope: &Scope,
        targets: &[Target],
        inherit: bool,
        caveats: &mut Vec<Caveat>,
    ) -> Result<Vec<OpenEvent>, Refused> {
        let backend = self.plan.backend;
        let member = |(member, event): (usize, &Event)| {
            // A tracepoint can count by one of its fields, and is sampled by its hits.
            let has_comparable_total =
                !event.ignores_its_mode() && event.attr.kind != kind::TRACEPOINT;
            OpenEvent { member, has_comparable_total, ..OpenEvent::default() }
        };
        let mut members: Vec<OpenEvent> = group.events.iter().enumerate().map(member).collect();
        for core in &group.cores {
            let cpus = Vec::from_iter(self.plan.cpus.iter().copied().filter(|&cpu| core.has(cpu)));
            'places: for target in targets::on_each_cpu(targets, &cpus) {
                for (index, event) in group.events.iter().enumerate() {
                    let mut attr = self.plan.attr_for(group, index, core, self.ring_bytes);
                    attr.flags |= targets::flags(scope, index == 0);
                    attr.flags &=
                        if inherit { !0 } else { !(flag::INHERIT | flag::INHERIT_THREAD) };
                    let leader: Option<&File> =
                        members[0].files.last().filter(|_| index > 0).map(|(_, file)| file);
                    let Opened { file, attr, user_only } =
                        match backend.open(event, attr, target, leader) {
                            Err(Refusal::Gone) => continue 'places,
                            opened => opened.map_err(|why| (event.spec.label.clone(), why))?,
                        };
                    if user_only && members[index].files.is_empty() {
                        caveats.push(Caveat::UserOnly { paranoid: backend.sysfs.paranoid() });
                    }
                    let name = if user_only {
                        event.spec.label_with("u")
                    } else {
                        event.spec.label.clone()
                    };
                    members[index].description =
                        EventDescription { name, attr, follows_leader: index > 0 };
                    members[index].files.push((target, file));
                }
                if target.is_task() && resolve::confinement(&group.cores, &group.events).is_some() {
                    let clock = self.open_core_clock(&members[0].description.attr, target);
                    members.iter_mut().for_each(|member| member.core_clocks.extend(clock.clone()));
                }
            }
        }
        match members.iter().position(|member| member.files.is_empty()) {
            None => Ok(members),
            Some(index) => {
                let why = if targets.iter().any(|target| target.is_task()) {
                    Refusal::Gone
                } else {
                    Refusal::NoSuchEvent
                };
                Err((group.events[index].spec.label.clone(), why))
            }
        }
    }
}
