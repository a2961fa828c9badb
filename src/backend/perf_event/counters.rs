//! Switches and reads the events that are open for counting.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::PerfEvent;
use super::ended_threads::{DRAIN_INTERVAL, EndedThreads, Thread};
use super::parts::Parts;
use super::resolve::Event;
use super::run_time::RunTime;
use super::site::{Site, Values, total};
use super::syscall::Target;
use crate::backend::{Caveat, Counted, Counters, Refusal};
use crate::child::{Outcome, Usage};
use crate::counts::{Count, NANOSECONDS, Part, PartCounts, Reading, Reason, Timestamp};
use crate::event::Privilege;
use crate::host;
use crate::sample::attr::{Attr, flag};
use crate::scope::{Scope, Subject};

pub struct Counter<'p> {
    pub event: &'p Event,
    pub sites: Vec<Site>,
    pub user_only: bool,
    pub refusal: Option<Refusal>,
}

impl<'p> Counter<'p> {
    pub fn new(event: &'p Event) -> Self {
        Self { event, sites: Vec::new(), user_only: false, refusal: None }
    }

    pub fn wants_opening(&self) -> bool {
        self.refusal.is_none() && self.event.run_time.is_none()
    }

    /// The clocks run through time in the kernel whatever they are told.
    fn is_restricted(&self) -> bool {
        self.user_only && self.refusal.is_none() && self.event.unit != NANOSECONDS
    }

    fn count(&self, reading: Reading) -> Count {
        let Event { spec, generic, unit, scale, .. } = self.event;
        let (label, privilege) = match self.is_restricted() {
            true => (spec.label_with("u"), Privilege::USER),
            false => (spec.label.clone(), spec.modifiers.privilege),
        };
        Count {
            label,
            generic: generic.clone(),
            privilege,
            unit: unit.clone(),
            scale: *scale,
            reading,
        }
    }

    /// What every part has, unless the event is open.
    fn of_any_part(&self, outcome: &Outcome) -> Option<Reading> {
        match (self.event.run_time, &self.refusal) {
            (Some(RunTime::Elapsed), _) => RunTime::Elapsed.reading(outcome),
            (Some(_), _) => Some(Reading::NotSupported(Reason::WrongScope)),
            (None, refusal) => refusal.as_ref().map(|why| Reading::NotSupported(why.reason())),
        }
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
    backend: &'p PerfEvent,
    pub counters: Vec<Counter<'p>>,
    /// The leaders of the groups, and whether an exec will switch each on.
    switches: Vec<(Rc<File>, bool)>,
    parts: Parts,
    ended_threads: Option<EndedThreads>,
    follows_tasks: bool,
    caveats: Vec<Caveat>,
    /// The time-stamp counter cannot be paused, so it is given only for one unbroken stretch.
    started: Option<(Instant, u64)>,
    stopped: Option<(Instant, u64)>,
}

fn clocks() -> Option<(Instant, u64)> {
    Some((Instant::now(), host::timestamp::read()?))
}

impl<'p> Attached<'p> {
    pub fn new(backend: &'p PerfEvent, scope: &Scope) -> Self {
        Self {
            backend,
            counters: Vec::new(),
            switches: Vec::new(),
            parts: Parts::default(),
            ended_threads: None,
            follows_tasks: !matches!(scope.subject, Subject::Machine { cgroup: None, .. }),
            caveats: Vec::new(),
            started: None,
            stopped: None,
        }
    }

    /// Keeps counts apart as `scope` asks. Call it once the events are open on `targets`.
    pub fn split(&mut self, scope: &Scope, targets: &[Target]) -> Result<()> {
        if scope.is_split_by_new_threads() {
            let sites = self.counters.iter().flat_map(|counter| &counter.sites);
            let sites = sites.filter(|site| site.target.is_task());
            let mut files: Vec<_> =
                sites.flat_map(|site| site.files.iter().chain(&site.core_clocks)).collect();
            files.sort_by_key(|file| file.as_raw_fd());
            files.dedup_by_key(|file| file.as_raw_fd());
            let files = files.into_iter().map(|file| &**file);
            self.ended_threads = Some(EndedThreads::follow(self.backend, scope, targets, files)?);
        } else if let Some(split) = scope.split {
            self.parts = Parts::new(&self.backend.sysfs, split, targets)?;
        }
        Ok(())
    }

    pub fn note(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    pub fn add_switch(&mut self, file: &Rc<File>, attr: &Attr) {
        if attr.has(flag::DISABLED) {
            self.switches.push((file.clone(), attr.has(flag::ENABLE_ON_EXEC)));
        }
    }

    /// Why it is no use going on: nothing opened, or no descriptor is left for anything else.
    pub fn fatal_refusal(&self) -> Option<&Refusal> {
        let refusals = || self.counters.iter().filter_map(|counter| counter.refusal.as_ref());
        let opened_nothing = !self.counters.iter().any(Counter::wants_opening);
        refusals().find(|why| opened_nothing || **why == Refusal::TooManyFiles)
    }

    pub fn bad_filter(&self) -> Option<(&str, &Refusal)> {
        self.counters.iter().find_map(|counter| match &counter.refusal {
            Some(why @ Refusal::BadFilter { .. }) => Some((&*counter.event.spec.label, why)),
            _ => None,
        })
    }

    /// Switches on what does not wait for an exec.
    pub fn start(&mut self) -> Result<()> {
        for (file, _) in self.switches.iter().filter(|(_, at_exec)| !at_exec) {
            self.backend.kernel.switch(file, true).context("cannot start a counter")?;
        }
        self.started = clocks();
        Ok(())
    }

    fn read_file(&self, file: &File) -> io::Result<Option<Values>> {
        let values = self.backend.kernel.read(file)?;
        Ok(values.map(|[raw, enabled, running]| Values { raw, enabled, running }))
    }

    /// Adds to each part the count of `counter`, whose sites have just been read as `values`.
    fn divide(
        &self,
        counter: &Counter,
        values: &[Option<Values>],
        outcome: &Outcome,
        parts: &mut [PartCounts],
    ) {
        let mut by_part = vec![Vec::new(); parts.len()];
        for (site, &values) in counter.sites.iter().zip(values) {
            self.parts
                .index_of(site.target)
                .into_iter()
                .for_each(|index| by_part[index].push(values));
        }
        // Some CPUs lack a PMU, and no thread has an uncore unit.
        let lacking = if counter.event.uncore { Reason::WrongScope } else { Reason::NoSuchEvent };
        for ((_, counts), own) in parts.iter_mut().zip(by_part) {
            counts.push(counter.count(counter.of_any_part(outcome).unwrap_or(
                match own.is_empty() {
                    true => Reading::NotSupported(lacking),
                    false => total(own, outcome.wall_time),
                },
            )));
        }
    }

    fn of_thread(
        &self,
        thread: &Thread,
        all: &[Thread],
        outcome: &Outcome,
    ) -> io::Result<PartCounts> {
        let of_ended =
            |thread: &Thread, file: &File| thread.values?.get(&file.as_raw_fd()).copied();
        let read = |file: &File| match thread.values {
            Some(_) => Ok(of_ended(thread, file)),
            None => {
                let others = all.iter().filter_map(|other| of_ended(other, file));
                Ok(self.read_file(file)?.map(|whole| others.fold(whole, Values::minus)))
            }
        };
        let count = |counter: &Counter| {
            Ok(counter.count(match counter.of_any_part(outcome) {
                Some(reading) => reading,
                None if counter.event.uncore => Reading::NotSupported(Reason::WrongScope),
                None => {
                    let sites: io::Result<Vec<_>> =
                        counter.sites.iter().map(|site| site.read(read)).collect();
                    total(sites?, outcome.wall_time)
                }
            }))
        };
        let counts = self.counters.iter().map(count).collect::<io::Result<_>>()?;
        Ok((Part::Thread { tid: thread.tid, name: thread.name.clone() }, counts))
    }

    fn timestamp(&self) -> Option<Timestamp> {
        let ((start, first), (end, last)) = self.started.zip(self.stopped)?;
        let cycles = last.wrapping_sub(first);
        Some(Timestamp { cycles, hz: (cycles as f64 / (end - start).as_secs_f64()) as u64 })
    }
}

impl Counters for Attached<'_> {
    /// Off goes in reverse, so that each event's time covers that of the clocks opened after it.
    fn switch(&mut self, on: bool) -> Result<()> {
        match on {
            true if self.stopped.is_none() => self.started = clocks(),
            true => self.started = None,
            false => self.stopped = self.stopped.or_else(clocks),
        }
        let switch = |(file, _): &(Rc<File>, bool)| self.backend.kernel.switch(file, on);
        match on {
            true => self.switches.iter().try_for_each(switch),
            false => self.switches.iter().rev().try_for_each(switch),
        }
        .context("cannot start or stop a counter")
    }

    fn longest_unread(&self) -> Option<Duration> {
        self.ended_threads.as_ref().map(|_| DRAIN_INTERVAL)
    }

    fn keep_up(&mut self, _: Outcome) -> Result<()> {
        self.ended_threads.iter_mut().for_each(EndedThreads::drain);
        Ok(())
    }

    fn read(&mut self, outcome: Outcome) -> Result<Counted> {
        self.keep_up(outcome)?;
        let (measured, mut counts, mut caveats) =
            (outcome.wall_time, Vec::new(), self.caveats.clone());
        let mut parts: Vec<_> =
            self.parts.all.iter().map(|part| (part.clone(), Vec::new())).collect();
        for counter in &self.counters {
            let event = counter.event.spec.label.clone();
            let sites = counter.sites.iter().filter(|_| counter.wants_opening());
            let sites: io::Result<Vec<_>> =
                sites.map(|site| site.read(|file| self.read_file(file))).collect();
            let sites = sites.with_context(|| format!("cannot read {event}"))?;
            self.divide(counter, &sites, &outcome, &mut parts);
            if let Some(time) = counter.event.run_time {
                let reading = time.reading(&outcome);
                let why = Refusal::NeedsCommand;
                let missing = Reading::NotSupported(why.reason());
                caveats.extend(reading.is_none().then_some(Caveat::Unavailable { event, why }));
                counts.push(counter.count(reading.unwrap_or(missing)));
                continue;
            }
            if let Some(why) = counter.refusal.clone() {
                let accounted = outcome.usage.and_then(|usage| {
                    Some(Reading::exact(counter.accounted(&usage)?, usage.cpu_time()))
                });
                let missing = Reading::NotSupported(why.reason());
                caveats.push(match accounted {
                    Some(_) => Caveat::FromAccounting { event, why },
                    None => Caveat::Unavailable { event, why },
                });
                counts.push(counter.count(accounted.unwrap_or(missing)));
                continue;
            }
            counts.push(counter.count(total(sites, measured)));
            if counter.event.ignores_its_mode() {
                caveats.push(Caveat::ModeIgnored { event: event.clone() });
            }
            if counter.is_restricted() {
                caveats.push(Caveat::UserOnly { paranoid: self.backend.sysfs.paranoid() });
            }
            if counter.event.uncore && self.follows_tasks {
                caveats.push(Caveat::Uncore { event });
            }
        }
        if self.ended_threads.as_ref().is_some_and(EndedThreads::are_unreported) {
            caveats.push(Caveat::ThreadsUnreported);
        }
        let threads = self.ended_threads.as_ref().map(EndedThreads::threads).unwrap_or_default();
        for thread in &threads {
            parts
                .push(self.of_thread(thread, &threads, &outcome).context("cannot read a counter")?);
        }
        Ok(Counted {
            outcome,
            elapsed: measured,
            counts,
            parts,
            timestamp: self.timestamp(),
            caveats,
        })
    }
}
