//! The kernel's own totals of the sampled events, which the samples should add up to.

use std::io;
use std::time::Duration;

use nix::time::clock_getcpuclockid;

use super::open_event::OpenEvent;
use crate::child::Outcome;
use crate::host::tasks;
use crate::scope::{Scope, Subject};

const TICK_NANOSECONDS: u64 = 1_000_000_000 / tasks::TICKS_PER_SECOND;

/// The CPU time of a tree of processes: their own, and that of the children that they have reaped.
#[derive(Clone, Copy, Default)]
struct TreeTime {
    own: u64,
    reaped: u64,
}

impl TreeTime {
    fn of(scope: &Scope) -> Self {
        let mut sum = Self::default();
        for pid in scope.processes() {
            let own = clock_getcpuclockid(nix::unistd::Pid::from_raw(pid)).and_then(|it| it.now());
            sum.own += own.map_or(0, |time| Duration::from(time).as_nanos() as u64);
            let ticks = tasks::stat(pid).map_or(0, |stat| stat.cutime + stat.cstime);
            sum.reaped += TICK_NANOSECONDS * ticks.unsigned_abs();
        }
        sum
    }

    /// No more than the truth, though the children's two times are rounded to ticks.
    fn since(self, start: Self) -> u64 {
        let rounding = if self.reaped == start.reaped { 0 } else { 2 * TICK_NANOSECONDS };
        (self.own + self.reaped).saturating_sub(start.own + start.reaped + rounding)
    }
}

/// A clock stops counting a process before the kernel has torn it down, which for a short one is a
/// good part of its life. The scheduler's accounting has that time too.
pub struct Totals {
    scope: Scope,
    tree_time: u64,
    /// `None` while paused.
    tree_at_start: Option<TreeTime>,
}

impl Totals {
    pub fn new(scope: &Scope) -> Self {
        Self { scope: scope.clone(), tree_time: 0, tree_at_start: None }
    }

    pub fn switch(&mut self, on: bool) {
        let is_tree = matches!(self.scope.subject, Subject::Processes(_));
        if is_tree && self.scope.follows_new_task(false) && on != self.tree_at_start.is_some() {
            let now = TreeTime::of(&self.scope);
            self.tree_time += self.tree_at_start.map_or(0, |start| now.since(start));
            self.tree_at_start = on.then_some(now);
        }
    }

    /// `None` where the total is of more than the samples are meant to cover.
    pub fn of(
        &self,
        event: &OpenEvent,
        events: usize,
        outcome: &Outcome,
    ) -> io::Result<Option<u64>> {
        let attr = &event.description.attr;
        // Idle CPUs count, but are not always sampled.
        if matches!(self.scope.subject, Subject::Machine { .. }) || !event.has_comparable_total {
            return Ok(None);
        }
        let count = event.count(events)?;
        if !attr.is_clock() {
            return Ok(Some(count));
        }
        // Unlike the count, the command's usage leaves out what a hypervisor has stolen. But it can
        // lack descendants: those left running, and those whose parents ignored their end.
        let usage =
            outcome.usage.map_or(self.tree_time, |usage| usage.cpu_time().as_nanos() as u64);
        let is_whole =
            outcome.usage.is_some() && !outcome.usage_is_partial() && usage >= count / 5 * 4;
        Ok(Some(if is_whole { usage } else { usage.max(count) }))
    }
}
