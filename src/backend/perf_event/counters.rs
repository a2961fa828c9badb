//! Switches and reads the events that are open for counting.

use std::fs::File;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::PerfEvent;
use super::resolve::Event;
use super::syscall::Target;
use crate::backend::{Caveat, Counted, Counters, Refusal};
use crate::child::{Outcome, Usage};
use crate::counts::{Count, NANOSECONDS, Reading, ThreadCounts, Timestamp};
use crate::event::Privilege;
use crate::host::{self, tasks};
use crate::sample::attr::{Attr, flag};
use crate::scope::{Scope, Subject};

/// An event and its core clocks are not read at the same instant. They may differ by one part in
/// this many before the event is taken to have been multiplexed.
const CLOCK_AGREEMENT: u64 = 1000;

/// An event on one task or CPU.
pub struct Site {
    target: Target,
    /// One for each kind of core.
    files: Vec<Rc<File>>,
    /// The task's time on each CPU that has the event, if not all do.
    core_clocks: Vec<Rc<File>>,
}

impl Site {
    pub fn at(target: Target) -> Self {
        Self { target, files: Vec::new(), core_clocks: Vec::new() }
    }

    pub fn add(&mut self, file: &Rc<File>) {
        self.files.push(file.clone());
    }

    pub fn add_core_clock(&mut self, file: &Rc<File>) {
        self.core_clocks.push(file.clone());
    }

    /// The value, the time enabled and the time running. Time on another kind of core looks like
    /// multiplexing to each part, so the parts are added first and scaled once.
    fn read(&self, backend: &PerfEvent) -> io::Result<Option<[u64; 3]>> {
        let (mut raw, mut enabled, mut running) = (0u64, None, 0u64);
        for file in &self.files {
            let Some([part_raw, part_enabled, part_running]) = backend.kernel.read(file)? else {
                return Ok(None);
            };
            (raw, running) = (raw.saturating_add(part_raw), running.saturating_add(part_running));
            enabled = Some(part_enabled.min(enabled.unwrap_or(u64::MAX)));
        }
        if !self.core_clocks.is_empty() {
            let time = |clock: &Rc<File>| Ok(backend.kernel.read(clock)?.map_or(0, |[.., on]| on));
            let on_cores = self.core_clocks.iter().map(time).sum::<io::Result<u64>>()?;
            let was_shared = on_cores.saturating_sub(running) > on_cores / CLOCK_AGREEMENT;
            enabled = Some(if was_shared { on_cores } else { running });
        }
        Ok(Some([raw, enabled.unwrap_or(0).max(running), running]))
    }
}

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

/// `None` stands for a pinned event that lost its counter.
fn total(sites: &[Option<[u64; 3]>], measured: Duration) -> Reading {
    let add = |sum: [u64; 3], site: &Option<[u64; 3]>| {
        site.map(|site| std::array::from_fn(|field| sum[field].saturating_add(site[field])))
    };
    match sites.iter().try_fold([0; 3], add).filter(|_| !measured.is_zero()) {
        None => Reading::NOT_COUNTED,
        // A task's events are enabled only while it runs, and one that slept caused none.
        Some([raw, 0, _]) => Reading::exact(raw, Duration::ZERO),
        Some([raw, enabled, running]) => Reading::Ticks { raw, enabled, running },
    }
}

pub struct Attached<'p> {
    backend: &'p PerfEvent,
    pub counters: Vec<Counter<'p>>,
    /// The leaders of the groups, and whether an exec will switch each on.
    switches: Vec<(Rc<File>, bool)>,
    /// With no counts. They are named now, as they may be gone by the time that they are read.
    threads: Vec<ThreadCounts>,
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
    pub fn new(backend: &'p PerfEvent, scope: &Scope, targets: &[Target]) -> Self {
        let thread = |target: &Target| ThreadCounts {
            tid: target.pid,
            name: String::from_utf8_lossy(&tasks::name(target.pid).unwrap_or_default()).into(),
            counts: Vec::new(),
        };
        Self {
            backend,
            counters: Vec::new(),
            switches: Vec::new(),
            threads: targets.iter().filter(|_| scope.per_thread).map(thread).collect(),
            follows_tasks: !matches!(scope.subject, Subject::Machine { cgroup: None, .. }),
            caveats: Vec::new(),
            started: None,
            stopped: None,
        }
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

    /// Switches on what does not wait for an exec.
    pub fn start(&mut self) -> Result<()> {
        for (file, _) in self.switches.iter().filter(|(_, at_exec)| !at_exec) {
            self.backend.kernel.switch(file, true).context("cannot start a counter")?;
        }
        self.started = clocks();
        Ok(())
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

    fn read(&mut self, outcome: Outcome) -> Result<Counted> {
        let measured = outcome.wall_time;
        let (mut counts, mut threads) = (Vec::new(), self.threads.clone());
        let mut caveats = self.caveats.clone();
        for counter in &self.counters {
            let event = counter.event.spec.label.clone();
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
            let sites: io::Result<Vec<_>> =
                counter.sites.iter().map(|site| site.read(self.backend)).collect();
            let sites = sites.with_context(|| format!("cannot read {event}"))?;
            counts.push(counter.count(total(&sites, measured)));
            for ((thread, site), values) in threads.iter_mut().zip(&counter.sites).zip(sites) {
                if site.target.pid == thread.tid {
                    thread.counts.push(counter.count(total(&[values], measured)));
                }
            }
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
        Ok(Counted {
            outcome,
            elapsed: measured,
            counts,
            threads,
            timestamp: self.timestamp(),
            caveats,
        })
    }
}
