//! FreeBSD's `/dev/perfmon`: the machine-wide counters of the Pentium, the P6 family and the K7.

mod bank;
mod catalog;
mod control;
mod cpu;
pub mod diagnostics;
mod driver;
mod resolve;
mod setup;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use cpu::MODEL_NAMES;

use super::device::{counting, meter, sampling};
use super::{Backend, CountingPlan, Kind, ListedEvent, SamplingPlan, SamplingRequest};
use crate::event::EventGroup;
use cpu::{Cpu, Family};
use setup::Placement;

const DEFAULT_DEVICE: &str = "/dev/perfmon";

struct DevPerfmon {
    device: PathBuf,
    cpu: Cpu,
}

pub fn backend(device: Option<&Path>, model: Option<&str>) -> Result<Box<dyn Backend>> {
    let device = device.unwrap_or(Path::new(DEFAULT_DEVICE)).to_owned();
    Ok(Box::new(DevPerfmon { device, cpu: Cpu::choose(model)? }))
}

impl DevPerfmon {
    fn place(&self, groups: &[EventGroup]) -> Result<Placement> {
        let specs = groups.iter().flat_map(|group| &group.members);
        let events = specs.map(|spec| resolve::event(self.cpu.model, spec));
        Placement::new(&self.device, self.cpu, events.collect::<Result<_>>()?)
    }
}

impl Backend for DevPerfmon {
    fn name(&self) -> &'static str {
        Kind::DevPerfmon.name()
    }

    fn list(&self, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent> {
        catalog::listed(self.cpu.model).filter(wanted).collect()
    }

    /// As many as every driver has counters for. A Pentium's cycles come from the TSC.
    fn default_events(&self) -> &'static str {
        match self.cpu.model.family() {
            Family::P5 => "cycles,instructions,branches",
            Family::P6 | Family::K7 => "cycles,instructions",
        }
    }

    fn plan_counting(&self, groups: &[EventGroup]) -> Result<Box<dyn CountingPlan + '_>> {
        Ok(Box::new(counting::Plan(self.place(groups)?)))
    }

    fn open_meter(&self, groups: &[EventGroup]) -> Result<Box<dyn super::Meter + '_>> {
        meter::open(self.place(groups)?)
    }

    fn plan_sampling(&self, request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>> {
        let groups = request.groups_or("cycles")?;
        Ok(Box::new(sampling::Plan::new(self.place(&groups)?, &groups, request)?))
    }
}
