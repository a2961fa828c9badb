//! Counts as on any device, and gives the cycles as a time too.

use std::time::Duration;

use anyhow::Result;

use super::setup::BlockSetup;
use crate::backend::device::counting;
use crate::backend::{Caveat, Counted, Counters, CountingPlan, DeviceCaveat, Programming};
use crate::child::Outcome;
use crate::counts::{Count, NANOSECONDS, Reading};
use crate::sample::Pid;
use crate::scope::Scope;

pub struct Plan<'t>(pub counting::Plan<BlockSetup<'t>>);

impl CountingPlan for Plan<'_> {
    fn describe(&self, scope: &Scope) -> Result<Vec<Programming>> {
        self.0.describe(scope)
    }

    fn fits(&self) -> bool {
        self.0.fits()
    }

    fn attach_in(&self, scope: &Scope, command: Option<Pid>) -> Result<Box<dyn Counters + '_>> {
        let (counters, counting::Plan(setup)) = (self.0.attach_in(scope, command)?, &self.0);
        Ok(match setup.clock_event() {
            Some(clock) => Box::new(Timed { counters, clock, hz: setup.clock_hz() }),
            None => counters,
        })
    }
}

struct Timed<'p> {
    counters: Box<dyn Counters + 'p>,
    clock: usize,
    hz: Option<u64>,
}

impl Counters for Timed<'_> {
    fn switch(&mut self, on: bool) -> Result<()> {
        self.counters.switch(on)
    }

    fn longest_unread(&self) -> Option<Duration> {
        self.counters.longest_unread()
    }

    fn read(&mut self, outcome: Outcome) -> Result<Counted> {
        let mut counted = self.counters.read(outcome)?;
        let cycles = &counted.counts[self.clock];
        if let Some(hz) = self.hz {
            let as_time = |ticks| {
                let nanoseconds = u128::from(ticks) * 1_000_000_000 / u128::from(hz);
                Reading::exact(nanoseconds.try_into().unwrap_or(u64::MAX), outcome.wall_time)
            };
            counted.counts.push(Count {
                label: format!("{} as time", cycles.label),
                generic: None,
                unit: NANOSECONDS.into(),
                reading: cycles.reading.ticks().map_or(cycles.reading, as_time),
                ..*cycles
            });
        }
        counted.caveats.push(Caveat::Device(DeviceCaveat::PlatformClock { hertz: self.hz }));
        Ok(counted)
    }
}
