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
mod ended_threads;
mod inspectors;
mod merger;
mod meter;
pub mod models;
mod open;
mod open_event;
mod parts;
mod pmu;
mod priority;
mod probes;
mod resolve;
mod ring;
mod run_time;
mod sampling;
mod site;
mod sizing;
mod slots;
mod switch_rate;
mod synthesize;
mod syscall;
mod sysfs;
mod sysfs_text;
mod targets;
mod totals;
mod tracefs;
mod unsampled_programs;
mod user_page;
mod vendor;
mod wall;

#[cfg(test)]
mod tests;

use anyhow::Result;

use super::probing::ProbePlan;
use super::{
    Backend, CoreKind, CountingPlan, Kind, ListedEvent, Refusal, SamplingPlan, SamplingRequest,
};
use crate::event::{EventGroup, pattern};

pub struct PerfEvent {
    kernel: Box<dyn syscall::Kernel>,
    sysfs: sysfs::Sysfs,
}

impl PerfEvent {
    pub fn new() -> Self {
        Self { kernel: Box::new(syscall::Linux), sysfs: sysfs::Sysfs::at("/") }
    }

    /// It lists events and describes plans for that CPU, and must open nothing.
    pub fn assuming(self, model: models::Model) -> Self {
        Self { sysfs: self.sysfs.assuming(model), ..self }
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

    fn core_kinds(&self) -> Result<Vec<CoreKind>, Refusal> {
        let pmus = self.sysfs.core_pmus();
        let kind = |pmu: &pmu::Pmu| {
            let &models::Microarchitecture { names, counters, fixed, .. } = pmu.microarchitecture?;
            let counters = counters - usize::from(self.sysfs.has_nmi_watchdog());
            Some(CoreKind {
                pmu: (pmus.len() > 1).then(|| pmu.name.clone()),
                names,
                counters,
                fixed,
            })
        };
        if pmus.is_empty() {
            Err(Refusal::NoPmu)
        } else {
            Ok(pmus.iter().filter_map(kind).collect())
        }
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
