//! Counts on a device for as long as a command runs.

use std::time::Duration;

use anyhow::Result;

use super::{Bank, DeviceEvent, Setup};
use crate::backend::{Caveat, Counted, Counters, CountingPlan, Programming};
use crate::child::RunningChild;
use crate::counts::{Count, Reading};
use crate::recording::record::Pid;

/// Well within the second in which a [`Bank`] must be read.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Plan<S>(pub S);

impl<S: Setup> CountingPlan for Plan<S> {
    fn describe(&self) -> Vec<Programming> {
        self.0.describe(&vec![None; self.0.events().len()])
    }

    fn attach(&self, _: Pid) -> Result<Box<dyn Counters + '_>> {
        let events = self.0.events();
        let mut bank = self.0.open(&vec![None; events.len()])?;
        bank.start()?;
        Ok(Box::new(Started { events, bank }))
    }
}

struct Started<'p> {
    events: Vec<DeviceEvent>,
    bank: Box<dyn Bank + 'p>,
}

impl Counters for Started<'_> {
    fn run(mut self: Box<Self>, child: &mut RunningChild) -> Result<Counted> {
        let outcome = loop {
            match child.wait(&mut Vec::new(), Some(POLL_INTERVAL))? {
                Some(outcome) => break outcome,
                None => _ = self.bank.totals().inspect_err(|_| end(child))?,
            }
        };
        self.bank.stop()?;
        let count = |(DeviceEvent { label, generic, privilege, .. }, total)| Count {
            label,
            generic,
            privilege,
            unit: String::new(),
            scale: 1.0,
            reading: Reading::exact(total, outcome.wall_time),
        };
        let counts = self.events.into_iter().zip(self.bank.totals()?).map(count).collect();
        let caveats = [Caveat::MachineWide].into_iter().chain(self.bank.caveats()).collect();
        Ok(Counted { outcome, counts, timestamp: self.bank.timestamp(), caveats })
    }
}

/// A command that nothing measures any more is not left to run on unseen.
fn end(child: &mut RunningChild) {
    child.request_stop();
    while let Ok(None) = child.wait(&mut Vec::new(), None) {}
}
