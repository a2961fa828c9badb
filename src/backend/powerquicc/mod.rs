//! The device performance monitor of PowerQUICC III (MPC85xx) chips: a block of memory-mapped
//! registers that counts what happens outside the core, for the whole chip.
//!
//! Each event becomes a [`Request`], the requests are placed in an [`assignment`], and the assignment gives
//! the register values of a [`program`]. All that is done, and every refusal made, without the
//! hardware. Only then does [`access`] map the block, for a [`bank`] to operate.

mod access;
mod assignment;
mod bank;
mod catalog;
mod claim;
mod device_tree;
pub mod diagnostics;
mod filter;
mod program;
mod registers;
mod request;
mod setup;
mod sweep;
mod target;
mod terms;
#[cfg(test)]
mod tests;
mod timed;
mod uio;
mod window;

use std::path::Path;

use anyhow::Result;

use self::catalog::Entry;
#[cfg(fuzzing)]
pub use self::device_tree::find_soc;
use self::request::{CLOCK_NAMES, Request};
use self::setup::BlockSetup;
use self::target::Target;
use super::device::{counting, meter, sampling};
use super::{
    Availability, Backend, CoreKind, CountingPlan, Kind, ListedEvent, Refusal, SamplingPlan,
    SamplingRequest, Sweep,
};
use crate::event::{EventGroup, EventSpec, Selector, Term};
use crate::usage::{UsageError, bad_usage};

pub const MODEL_NAMES: &[&str] = &["mpc8540", "mpc8555"];

/// The traffic between the core, the L2 cache and memory. It fills all nine counters.
const DEFAULT_EVENTS: &str = "cycles,l2.inst_hits,l2.inst_misses,l2.data_hits,l2.data_misses,\
    ecm.dispatch,ddr.core_accesses,ddr.read_beats,ddr.beats";

pub fn backend(device: Option<&Path>, model: Option<&str>) -> Result<Box<dyn Backend>> {
    Ok(Box::new(PowerQuicc(Target::detect(device, model))))
}

struct PowerQuicc(Target);

impl PowerQuicc {
    fn requests(&self, groups: &[EventGroup]) -> Result<Vec<Request>, UsageError> {
        let members = groups.iter().flat_map(|group| &group.members);
        members.map(|spec| Request::new(spec, &self.0.chip)).collect()
    }

    fn listed(&self, entry: Entry) -> ListedEvent {
        let remarks = [
            (entry.is_duration && !entry.needs_pic_masks(), "; takes /threshold=CYCLES/"),
            (entry.needs_pic_masks(), "; perfmon cannot set them, and refuses it"),
            (!entry.is_confirmed_on(&self.0.chip), " [unconfirmed]"),
        ];
        let remarks = remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark));
        ListedEvent {
            name: entry.name.into(),
            aliases: vec![entry.code.to_string()],
            category: entry.name.split('.').next().unwrap_or_default().into(),
            description: [entry.description].into_iter().chain(remarks).collect(),
            availability: Availability::NotTried,
        }
    }
}

impl Backend for PowerQuicc {
    fn name(&self) -> &'static str {
        Kind::PowerQuicc.name()
    }

    fn list(&self, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent> {
        let general = |name: &str, aliases: &[&str], description: &str| ListedEvent {
            name: name.into(),
            aliases: aliases.iter().map(|&alias| alias.into()).collect(),
            category: "any chip".into(),
            description: description.into(),
            availability: Availability::NotTried,
        };
        let general = [
            general(CLOCK_NAMES[0], &CLOCK_NAMES[1..], "Cycles of the platform (CCB) clock"),
            general("refK", &[], "Reference event K, from 0 to 63, on any counter"),
            general("cN.K", &[], "Event K of counter N alone; perfmon adds the 64"),
        ];
        let named = catalog::of_chip(&self.0.chip).map(|entry| self.listed(entry));
        general.into_iter().chain(named).filter(wanted).collect()
    }

    fn default_events(&self) -> &'static str {
        if MODEL_NAMES.contains(&&*self.0.chip) { DEFAULT_EVENTS } else { CLOCK_NAMES[0] }
    }

    fn plan_counting(&self, groups: &[EventGroup]) -> Result<Box<dyn CountingPlan + '_>> {
        let setup = BlockSetup::new(&self.0, self.requests(groups)?)?;
        Ok(Box::new(timed::Plan(counting::Plan(setup))))
    }

    fn core_kinds(&self) -> Result<Vec<CoreKind>, Refusal> {
        Ok(vec![CoreKind { names: &["mpc85xx"], counters: 8, ..CoreKind::default() }])
    }

    /// A freeze ends every count of its run, and a trigger may name another event of the list.
    fn are_independent(&self, groups: &[EventGroup]) -> bool {
        let ties = |term: &Term| {
            ["freeze", "start", "stop"].iter().any(|name| term.name.eq_ignore_ascii_case(name))
        };
        let is_tied = |spec: &EventSpec| matches!(&spec.selector, Selector::Named { terms, .. } if terms.iter().any(ties));
        !groups.iter().flat_map(|group| &group.members).any(is_tied)
    }

    fn open_meter(&self, groups: &[EventGroup]) -> Result<Box<dyn super::Meter + '_>> {
        meter::open(BlockSetup::new(&self.0, self.requests(groups)?)?)
    }

    fn plan_sampling(&self, request: &SamplingRequest) -> Result<Box<dyn SamplingPlan + '_>> {
        let groups = request.groups_or(CLOCK_NAMES[0])?;
        let requests = self.requests(&groups)?;
        let overflows = groups.iter().flat_map(|group| {
            (0..group.members.len()).map(|member| member == 0 || !group.reads_at_overflow())
        });
        requests.iter().zip(overflows).try_for_each(check_for_sampling)?;
        let setup = BlockSetup::new(&self.0, requests)?;
        Ok(Box::new(sampling::Plan::new(setup, &groups, request)?))
    }

    fn plan_latency(&self, event: &EventSpec, thresholds: &[u64]) -> Result<Sweep<'_>> {
        sweep::plan(&self.0, event, thresholds)
    }
}

fn check_for_sampling((request, overflows): (&Request, bool)) -> Result<(), UsageError> {
    let problem = if request.start.is_some() || request.stop.is_some() {
        "triggers cannot be sampled, as reloading and freezing would set them off again; use stat"
    } else if request.code.carried().is_some() {
        "sampling reloads the counter, so its carries cannot be counted; give the event below it /chain/ instead"
    } else if request.freeze_count.is_some() {
        "`freeze` takes no count when sampling, where the period (-c) says when to overflow"
    } else if request.freezes && !overflows {
        "`freeze` belongs on the group's leader, since only that overflows"
    } else {
        return Ok(());
    };
    bad_usage!("in the event '{}', {problem}", request.label)
}
