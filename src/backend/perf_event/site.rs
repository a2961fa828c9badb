//! An event that is open for counting on one task or CPU.

use std::fs::File;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::syscall::Target;
use crate::counts::Reading;

/// An event and its core clocks are not read at the same instant. They may differ by one part in
/// this many before the event is taken to have been multiplexed.
const CLOCK_AGREEMENT: u64 = 1000;

#[derive(Clone, Copy, Default)]
pub struct Values {
    pub raw: u64,
    pub enabled: u64,
    pub running: u64,
}

impl Values {
    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        let Self { raw, enabled, running } = other;
        Self {
            raw: by(self.raw, raw),
            enabled: by(self.enabled, enabled),
            running: by(self.running, running),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

/// `None` stands for a pinned event that lost its counter.
pub fn total(sites: impl IntoIterator<Item = Option<Values>>, measured: Duration) -> Reading {
    let sum = sites.into_iter().try_fold(Values::default(), |sum, site| Some(sum.plus(site?)));
    match sum.filter(|_| !measured.is_zero()) {
        None => Reading::NOT_COUNTED,
        // A task's events are enabled only while it runs, and one that slept caused none.
        Some(Values { raw, enabled: 0, .. }) => Reading::exact(raw, Duration::ZERO),
        Some(Values { raw, enabled, running }) => Reading::Ticks { raw, enabled, running },
    }
}

/// How long a task's event could have run, if it did for `running`, and the task was on the
/// event's CPUs for `on_its_cpus`. The kernel's own figure includes the time on other CPUs.
pub fn time_enabled(on_its_cpus: u64, running: u64) -> u64 {
    let was_shared = on_its_cpus.saturating_sub(running) > on_its_cpus / CLOCK_AGREEMENT;
    if was_shared { on_its_cpus } else { running }
}

pub struct Site {
    pub target: Target,
    /// One for each kind of core.
    pub files: Vec<Rc<File>>,
    /// The task's time on each CPU that has the event, if not all do.
    pub core_clocks: Vec<Rc<File>>,
}

impl Site {
    pub fn at(target: Target) -> Self {
        Self { target, files: Vec::new(), core_clocks: Vec::new() }
    }

    /// Time on another kind of core looks like multiplexing to each file, so they are added first
    /// and scaled once.
    pub fn read(
        &self,
        read: impl Fn(&File) -> io::Result<Option<Values>>,
    ) -> io::Result<Option<Values>> {
        let (mut sum, mut enabled) = (Values::default(), None);
        for file in &self.files {
            let Some(values) = read(file)? else { return Ok(None) };
            sum = sum.plus(values);
            enabled = Some(values.enabled.min(enabled.unwrap_or(u64::MAX)));
        }
        if !self.core_clocks.is_empty() || (self.target.is_task() && self.target.cpu.is_some()) {
            let time = |clock: &Rc<File>| Ok(read(clock)?.unwrap_or_default().running);
            let on_its_cpus = self.core_clocks.iter().map(time).sum::<io::Result<u64>>()?;
            enabled = Some(time_enabled(on_its_cpus, sum.running));
        }
        Ok(Some(Values { enabled: enabled.unwrap_or(0).max(sum.running), ..sum }))
    }
}
