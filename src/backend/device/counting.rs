//! Counts on a device.

use std::time::Duration;

use anyhow::Result;

use super::{Bank, DeviceEvent, READ_INTERVAL, Setup, refuse_no_inherit};
use crate::backend::{Caveat, Counted, Counters, CountingPlan, Programming};
use crate::child::Outcome;
use crate::counts::{Count, Reading};
use crate::sample::Pid;
use crate::scope::{Scope, Subject};
use crate::usage::bad_usage;

pub struct Plan<S>(pub S);

impl<S: Setup> Plan<S> {
    fn no_periods(&self) -> Vec<Option<u64>> {
        vec![None; self.0.events().len()]
    }
}

fn admit(scope: &Scope) -> Result<()> {
    refuse_no_inherit(scope)?;
    if scope.split.is_some() {
        bad_usage!(
            "this device has one count for the whole machine, and cannot split it by CPU or thread"
        );
    }
    match scope.subject.name().filter(|_| scope.subject != Subject::WHOLE_MACHINE) {
        Some(name) => bad_usage!(
            "this device counts the whole machine, and cannot single out {name}; \
             use -a, or give only a command"
        ),
        None => Ok(()),
    }
}

impl<S: Setup> CountingPlan for Plan<S> {
    fn describe(&self, scope: &Scope) -> Result<Vec<Programming>> {
        admit(scope).map(|()| self.0.describe(&self.no_periods()))
    }

    /// A driver may offer fewer counters than the chip has.
    fn fits(&self) -> bool {
        self.0.open(&self.no_periods()).is_ok()
    }

    fn attach_in(&self, scope: &Scope, _: Option<Pid>) -> Result<Box<dyn Counters + '_>> {
        admit(scope)?;
        let mut bank = self.0.open(&self.no_periods())?;
        if !scope.starts_paused {
            bank.start()?;
        }
        Ok(Box::new(Programmed { events: self.0.events(), bank }))
    }
}

struct Programmed<'p> {
    events: Vec<DeviceEvent>,
    bank: Box<dyn Bank + 'p>,
}

impl Counters for Programmed<'_> {
    fn switch(&mut self, on: bool) -> Result<()> {
        if on { self.bank.start() } else { self.bank.stop() }
    }

    fn longest_unread(&self) -> Option<Duration> {
        Some(READ_INTERVAL)
    }

    fn read(&mut self, outcome: Outcome) -> Result<Counted> {
        let count = |(DeviceEvent { label, generic, privilege, .. }, total)| Count {
            label,
            generic,
            privilege,
            unit: String::new(),
            scale: 1.0,
            reading: match outcome.wall_time {
                Duration::ZERO => Reading::NOT_COUNTED,
                time => Reading::exact(total, time),
            },
        };
        let counts = self.events.iter().cloned().zip(self.bank.totals()?).map(count).collect();
        let caveats = [Caveat::MachineWide].into_iter().chain(self.bank.caveats()).collect();
        let timestamp = self.bank.timestamp();
        Ok(Counted {
            outcome,
            elapsed: outcome.wall_time,
            counts,
            parts: Vec::new(),
            timestamp,
            caveats,
        })
    }
}
