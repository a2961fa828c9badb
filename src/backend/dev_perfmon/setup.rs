//! Events placed on the driver's counters, ready to be described or programmed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::bank::{DriverBank, Feed};
use super::control::Control;
use super::cpu::{Cpu, Family};
use super::driver::Driver;
use super::resolve::{Event, Source};
use crate::backend::Programming;
use crate::backend::device::allocator::{self, Conflict};
use crate::backend::device::{Bank, DeviceEvent, Setup};
use crate::usage::{UsageError, bad_usage};

pub struct Placement {
    device: PathBuf,
    cpu: Cpu,
    events: Vec<DeviceEvent>,
    /// One for each event.
    feeds: Vec<Feed>,
    /// By counter.
    controls: BTreeMap<usize, Control>,
}

impl Placement {
    pub fn new(device: &Path, cpu: Cpu, events: Vec<Event>) -> Result<Self> {
        let family = cpu.model.family();
        let demands = events.iter().enumerate().filter_map(|(index, event)| match &event.source {
            Source::Counter { control, allowed } => Some(((index, *control), allowed.clone())),
            Source::TimestampCounter => None,
        });
        let (counted, allowed): (Vec<_>, Vec<_>) = demands.unzip();
        if counted.len() > family.counters() {
            bad_usage!(
                "{} events need a counter, and a {} has {}; measure them in separate runs, as stat --no-multiplex does",
                counted.len(),
                cpu.model.name(),
                family.counters()
            );
        }
        let placed = allocator::place(&allowed).map_err(|conflict| {
            explain(&conflict, |demand| &events[counted[demand].0].described.label)
        })?;

        let (mut feeds, mut controls) =
            (vec![Feed::TimestampCounter; events.len()], BTreeMap::new());
        for ((index, control), counter) in counted.into_iter().zip(placed) {
            feeds[index] = Feed::Counter(counter);
            controls.insert(counter, control);
        }
        // On a P6, counter 0's enable bit is that of both counters.
        if family == Family::P6 && controls.contains_key(&1) {
            controls.entry(0).or_insert_with(Control::p6_filler);
        }
        let events = events.into_iter().map(|event| event.described).collect();
        Ok(Self { device: device.to_owned(), cpu, events, feeds, controls })
    }

    fn control_fields(&self, control: Control) -> Vec<(&'static str, String)> {
        let family = self.cpu.model.family();
        let modes = match (control.user, control.kernel) {
            (true, true) => "user and kernel",
            (true, false) => "user",
            (false, true) => "kernel",
            (false, false) => "none",
        };
        let mut fields = vec![
            ("control word", format!("{:#010x}", control.word())),
            ("event", format!("{:#04x}", control.event)),
            ("modes", modes.to_owned()),
        ];
        if family == Family::P5 {
            fields.push(("counts", if control.edge { "occurrences" } else { "duration" }.into()));
            fields.push(("half of MSR 0x11", format!("{:#06x}", control.p5_half())));
        } else {
            fields.push(("umask", format!("{:#04x}", control.unit_mask)));
            fields.push(("cmask", control.counter_mask.to_string()));
            fields.push(("inv", u8::from(control.invert).to_string()));
            fields.push(("edge", u8::from(control.edge).to_string()));
        }
        fields.push(("width", format!("{} bits", family.counter_bits())));
        fields
    }
}

fn explain<'l>(conflict: &Conflict, label: impl Fn(usize) -> &'l String) -> UsageError {
    let labels: Vec<_> = conflict.demands.iter().map(|&demand| label(demand).as_str()).collect();
    let counters: Vec<_> = conflict.counters.iter().map(usize::to_string).collect();
    UsageError(format!(
        "{} can only be counted on counter {}; measure them in separate runs, as stat --no-multiplex does",
        labels.join(" and "),
        counters.join(" or ")
    ))
}

impl Setup for Placement {
    fn events(&self) -> Vec<DeviceEvent> {
        self.events.clone()
    }

    fn describe(&self, periods: &[Option<u64>]) -> Vec<Programming> {
        let programming = |title, mut fields: Vec<(&str, String)>, period: Option<u64>| {
            let polled = |period| format!("starts at MAX - {period}, and is fed by polling");
            fields.extend(period.map(|period| ("software counter", polled(period))));
            let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
            Programming::Step { title, fields }
        };
        let counters = self.controls.iter().map(|(&counter, &control)| {
            let event = self.feeds.iter().position(|&feed| feed == Feed::Counter(counter));
            let label = event.map_or("a filler, without which counter 1 stands still", |event| {
                &self.events[event].label
            });
            let period = event.and_then(|event| periods[event]);
            programming(format!("counter {counter}: {label}"), self.control_fields(control), period)
        });
        let by_tsc =
            (0..self.events.len()).filter(|&event| self.feeds[event] == Feed::TimestampCounter);
        let clocks = by_tsc.map(|event| {
            let title = format!("time-stamp counter: {}", self.events[event].label);
            programming(title, vec![("read by", "PMIOTSTAMP".into())], periods[event])
        });
        counters.chain(clocks).collect()
    }

    /// The counter that overflows is in software, so the hardware's width sets no limit.
    fn max_period(&self, _: usize) -> u64 {
        u64::MAX
    }

    fn open(&self, periods: &[Option<u64>]) -> Result<Box<dyn Bank + '_>> {
        let driver = Driver::open(&self.device)?;
        let offered = driver.counters()?;
        self.cpu.admit(offered)?;
        ensure!(
            self.controls.keys().all(|&counter| counter < offered),
            "{} events need a counter, and this driver offers only {offered} of the K7's 4; \
             measure them in separate runs, as stat --no-multiplex does, or rebuild the kernel with NPMC set to 4",
            self.controls.len()
        );
        let bits = self.cpu.model.family().counter_bits();
        Ok(Box::new(DriverBank::program(driver, bits, &self.controls, &self.feeds, periods)?))
    }
}
