//! Counts events over spans of the calling thread.
//!
//! A span may be far shorter than a turn on a shared counter, so nothing is multiplexed: each event
//! is pinned, and counts all the time or not at all. That also makes groups unnecessary.

use std::fs::File;

use anyhow::{Context, Result};

use super::PerfEvent;
use super::open::Opened;
use super::pmu::Pmu;
use super::resolve::{self, Event};
use super::syscall::{self, Target};
use super::user_page::UserPage;
use crate::backend::{Caveat, Meter, MeteredEvent, Refusal};
use crate::counts::NANOSECONDS;
use crate::event::EventGroup;
use crate::sample::attr::flag;

/// One event on one kind of core.
struct Part {
    event: usize,
    file: File,
    page: Option<UserPage>,
    at_begin: Option<u64>,
    at_end: Option<u64>,
}

impl Part {
    /// `None` once the event has lost its counter.
    fn read(&self) -> Result<Option<u64>> {
        if let Some(count) = self.page.as_ref().and_then(UserPage::count) {
            return Ok(Some(count));
        }
        let values = syscall::read_values(&self.file).context("cannot read a counter")?;
        Ok(values.map(|[count]| count))
    }
}

#[derive(Default)]
pub struct ThreadMeter {
    events: Vec<MeteredEvent>,
    /// Those that need a system call come first. They are read outermost, so that the others do
    /// not count the calls.
    parts: Vec<Part>,
    caveats: Vec<Caveat>,
}

impl ThreadMeter {
    pub fn open(backend: &PerfEvent, groups: &[EventGroup]) -> Result<Self> {
        let mut meter = Self::default();
        for event in resolve::groups(&backend.sysfs, groups)?.iter().flatten() {
            let (name, mut label) = (event.spec.label.clone(), event.spec.label.clone());
            match open_parts(backend, event, meter.events.len()) {
                Ok((parts, user_only)) => {
                    meter.parts.extend(parts);
                    // The clocks run through time in the kernel whatever they are told.
                    if user_only && event.unit != NANOSECONDS {
                        label = event.spec.label_with("u");
                        meter.caveats.push(Caveat::UserOnly { paranoid: backend.sysfs.paranoid() });
                    }
                }
                Err(why) => meter.caveats.push(Caveat::Unavailable { event: name.clone(), why }),
            }
            let (unit, scale) = (event.unit.clone(), event.scale);
            meter.events.push(MeteredEvent { name, label, unit, scale });
        }
        meter.parts.sort_by_key(|part| part.page.is_some());
        Ok(meter)
    }
}

/// Also says whether the event had to be restricted to user mode.
fn open_parts(
    backend: &PerfEvent,
    event: &Event,
    index: usize,
) -> Result<(Vec<Part>, bool), Refusal> {
    let direct = directly_readable_pmu(backend, event);
    let (mut parts, mut restricted) = (Vec::new(), false);
    for core in resolve::core_types(&backend.sysfs, std::slice::from_ref(event)) {
        let mut attr = event.attr_on(&core);
        attr.flags = attr.flags & !flag::PRECISE | flag::PINNED;
        // Arm grants direct reads only to events that ask for them.
        if let Some(request) = direct.as_ref().and_then(|pmu| pmu.format("rdpmc")) {
            attr.config1 |= request.bits.first().map_or(0, |bit| 1 << bit);
        }
        let Opened { file, user_only, .. } = backend.open(event, attr, Target::OURSELVES, None)?;
        let page = direct.as_ref().and_then(|_| UserPage::map(&file));
        let part = Part { event: index, file, page, at_begin: None, at_end: None };
        part.read().ok().flatten().ok_or(Refusal::Busy)?;
        parts.push(part);
        restricted |= user_only;
    }
    Ok((parts, restricted))
}

/// None on a hybrid CPU, where a migration in the middle of a direct read could make it fault.
fn directly_readable_pmu(backend: &PerfEvent, event: &Event) -> Option<Pmu> {
    let [pmu] = <[Pmu; 1]>::try_from(backend.sysfs.core_pmus()).ok()?;
    (event.needs_core_pmu() || event.attr.kind == pmu.kind).then_some(pmu)
}

impl Meter for ThreadMeter {
    fn events(&self) -> &[MeteredEvent] {
        &self.events
    }

    fn begin(&mut self) -> Result<()> {
        for part in &mut self.parts {
            part.at_begin = part.read()?;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<Vec<Option<u64>>> {
        for part in self.parts.iter_mut().rev() {
            part.at_end = part.read()?;
        }
        let ticks = |event| {
            let parts = self.parts.iter().filter(|part| part.event == event);
            let growths = parts.map(|part| part.at_end?.checked_sub(part.at_begin?));
            growths.reduce(|one, other| one?.checked_add(other?))?
        };
        Ok((0..self.events.len()).map(ticks).collect())
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.caveats.clone()
    }
}
