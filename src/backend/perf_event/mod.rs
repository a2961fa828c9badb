//! Linux's perf_event interface; see perf_event_open(2).

mod arm;
mod attach;
mod blocked;
mod buffers;
mod catalog;
mod command_cgroup;
mod context_swap;
mod counters;
mod counting;
mod describe;
pub mod diagnostics;
mod drain;
mod dummy;
mod inspectors;
mod merger;
mod meter;
mod open;
mod open_event;
mod priority;
mod probes;
mod resolve;
mod ring;
mod run_time;
mod sampling;
mod sizing;
mod switch_rate;
mod synthesize;
mod syscall;
mod sysfs;
mod targets;
mod totals;
mod tracefs;
mod user_page;
mod vendor;
mod wall;

#[cfg(test)]
mod tests;

use anyhow::Result;

use super::probing::ProbePlan;
use super::{Backend, CountingPlan, Kind, ListedEvent, SamplingPlan, SamplingRequest};
use crate::event::{EventGroup, pattern};

pub struct PerfEvent {
    kernel: Box<dyn syscall::Kernel>,
    sysfs: sysfs::Sysfs,
}

impl PerfEvent {
    pub fn new() -> Self {
        Self { kernel: Box::new(syscall::Linux), sysfs: sysfs::Sysfs::at("/") }
    }
}

impl Backend for PerfEvent {
    fn name(&self) -> &'static str {
        Kind::PerfEvent.name()
    }

    fn list(&self, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent> {
        catalog::list(self, wanted)
    }

    fn default_events(&self) -> &'static str {
        counting::DEFAULT_EVENTS
    }

    fn expand(&self, groups: Vec<EventGroup>) -> Vec<EventGroup> {
        pattern::expand(groups, || self.sysfs.tracepoints())
    }

    fn plan_counting(&self, groups: &[EventGroup]) -> Result<Box<dyn CountingPlan + '_>> {
        Ok(Box::new(counting::Plan::new(self, groups)?))
    }

    fn open_meter(&self, groups: &[EventGroup]) -> Result<Box<dyn super::Meter + '_>> {
        Ok(Box::new(meter::ThreadMeter::open(self, groups)?))
    }

    fn plan_sampling(&self, request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>> {
        Ok(Box::new(sampling::Plan::new(self, request)?))
    }

    fn plan_probes(&self, groups: &[EventGroup]) -> Result<Box<dyn ProbePlan + '_>> {
        Ok(Box::new(probes::Plan::new(self, groups)?))
    }

    fn plan_wall_sampling(&self, request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>> {
        let groups = wall::events(self, request)?;
        let request = SamplingRequest { groups, scope: request.scope.clone(), ..*request };
        Ok(Box::new(sampling::Plan::new(self, &request)?.with_waits()))
    }
}
