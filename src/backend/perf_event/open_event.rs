//! An event that is open for sampling, and what the kernel knows of its gaps.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::buffers::Stream;
use super::site::time_enabled;
use super::syscall::{Kernel, Target};
use crate::sample::attr::read;
use crate::sample::{CounterTime, EventDescription};

#[derive(Default)]
pub struct OpenEvent {
    pub description: EventDescription,
    /// One for each task on each CPU.
    pub files: Vec<(Target, File)>,
    /// While `files` are on the command's cgroup, the same event on its tasks, switched off.
    pub standby: Vec<(Target, File)>,
    /// If only one kind of core has the event, the time of its tasks on each CPU of that kind.
    pub core_clocks: Vec<Arc<File>>,
    pub stream: Stream,
    /// Its place in its group.
    pub member: usize,
    /// Whether its samples are meant to add up to its count.
    pub has_comparable_total: bool,
}

impl OpenEvent {
    pub fn switch(&self, kernel: &dyn Kernel, on: bool) -> Result<()> {
        if self.description.follows_leader {
            return Ok(());
        }
        let mut files: Vec<_> = self.files.iter().map(|(_, file)| file).collect();
        // The event's time must cover that of the clocks.
        let place = if on { files.len() } else { 0 };
        files.splice(place..place, self.clocks_in_use());
        files
            .into_iter()
            .try_for_each(|file| kernel.switch(file, on))
            .context("cannot start or stop sampling")
    }

    fn clocks_in_use(&self) -> impl Iterator<Item = &File> {
        self.core_clocks.iter().filter(|_| !self.is_on_cgroup()).map(|clock| &**clock)
    }

    fn reads(&self, format: u64) -> bool {
        self.description.attr.read_format & format != 0
    }

    pub fn counts_losses(&self) -> bool {
        self.reads(read::LOST)
    }

    pub fn is_on_cgroup(&self) -> bool {
        self.files.first().is_some_and(|(target, _)| target.cgroup.is_some())
    }

    pub fn all_files(&self) -> impl Iterator<Item = &(Target, File)> {
        self.files.iter().chain(&self.standby)
    }

    /// Over all its files, the sum of its counts, or of its losses.
    fn sum(&self, of_losses: bool, events: usize) -> io::Result<u64> {
        // A group has its size and the times first, and then the same words for each member.
        let times = if self.reads(read::TIME_ENABLED) { 2 } else { 0 };
        let offset = usize::from(of_losses);
        let position = match self.reads(read::GROUP) {
            true => 1 + times + self.member * (2 + usize::from(self.counts_losses())) + 2 * offset,
            false => offset * (1 + times),
        };
        let word = |(_, file): &(Target, File)| {
            Ok(values(file, events)?.get(position).copied().unwrap_or(0))
        };
        self.all_files().map(word).sum()
    }

    pub fn count(&self, events: usize) -> io::Result<u64> {
        self.sum(false, events)
    }

    /// How many of its records have not fitted the rings so far.
    pub fn lost(&self, events: usize) -> io::Result<u64> {
        self.sum(true, events)
    }

    /// A task's event on one CPU is enabled wherever the task runs, but is running only there.
    pub fn counter_time(&self, events: usize) -> io::Result<CounterTime> {
        let mut by_subject: HashMap<_, CounterTime> = HashMap::default();
        for (target, file) in self.files.iter().filter(|_| self.reads(read::TIME_ENABLED)) {
            if let [_, enabled, running, ..] = *values(file, events)? {
                let subject = (target.pid, target.cpu.filter(|_| !target.is_task()));
                let time = by_subject.entry(subject).or_default();
                time.enabled = time.enabled.max(enabled);
                time.running = time.running.saturating_add(running);
            }
        }
        let mut time = by_subject.into_values().fold(CounterTime::default(), CounterTime::and);
        if self.clocks_in_use().next().is_some() {
            let running = |clock| Ok(values(clock, 1)?.get(2).copied().unwrap_or(0));
            let on_its_cpus = self.clocks_in_use().map(running).sum::<io::Result<u64>>()?;
            time.enabled = time_enabled(on_its_cpus, time.running);
        }
        Ok(time)
    }
}

/// What reading an event gives, if its group has no more than so many `events`.
pub fn values(mut file: &File, events: usize) -> io::Result<Vec<u64>> {
    let mut bytes = vec![0; 8 * (3 + 3 * events)];
    let length = file.read(&mut bytes)?;
    Ok(bytes[..length].as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
}
