//! An assignment on a target: all that counting and sampling need to know.

use anyhow::Result;

use super::access::Route;
use super::assignment::{Assignment, Placed};
use super::bank::Block;
use super::catalog::Code;
use super::program::Program;
use super::request::Request;
use super::target::Target;
use crate::backend::device::{Bank, DeviceEvent, Setup};
use crate::backend::{Caveat, DeviceCaveat, Programming};
use crate::event::Privilege;

pub struct BlockSetup<'t> {
    target: &'t Target,
    assignment: Assignment,
}

impl<'t> BlockSetup<'t> {
    pub fn new(target: &'t Target, requests: Vec<Request>) -> Result<Self> {
        Ok(Self { target, assignment: Assignment::new(requests, &target.chip)? })
    }

    /// The rate of the platform (CCB) clock, if it is known.
    pub fn clock_hz(&self) -> Option<u64> {
        let given = self.requests().find_map(|request| request.clock_hz);
        given.or(self.target.soc.as_ref().and_then(|soc| soc.clock_hz))
    }

    /// Which of the user's events is the clock.
    pub fn clock_event(&self) -> Option<usize> {
        self.requests().take(self.assignment.named).position(|request| request.code == Code::Clock)
    }

    fn requests(&self) -> impl Iterator<Item = &Request> {
        self.assignment.events.iter().map(|placed| &placed.request)
    }

    fn program(&self, periods: &[Option<u64>]) -> Program<'_> {
        Program { assignment: &self.assignment, periods: periods.to_vec() }
    }

    /// Why the codes may not count what their names say.
    fn doubts(&self) -> Vec<DeviceCaveat> {
        let chip = &self.target.chip;
        let entries = || self.requests().filter_map(|request| request.entry);
        let mut notes: Vec<_> =
            entries().next().and(self.target.doubt.clone()).into_iter().collect();
        let inferred = entries().filter(|entry| !entry.is_confirmed_on(chip));
        let mut inferred: Vec<_> = inferred.map(|entry| entry.name).collect();
        inferred.dedup();
        if !inferred.is_empty() {
            notes.push(DeviceCaveat::UnconfirmedCodes { chip: chip.clone(), events: inferred });
        }
        let is_unknown = |request: &&Request| request.entry.is_none();
        for request in self.requests().filter(is_unknown) {
            notes.extend(request.filter.threshold.map(|_| DeviceCaveat::ThresholdOnUnknownCode {
                chip: chip.clone(),
                code: request.code.to_string(),
            }));
        }
        notes
    }

    fn roundings(&self) -> impl Iterator<Item = DeviceCaveat> {
        self.requests().flat_map(move |request| {
            let rounded = request.filter.spans().filter(|(_, span)| span.cycles() != span.asked);
            rounded.map(move |(term, span)| DeviceCaveat::Rounded {
                event: request.label.clone(),
                term,
                asked: span.asked,
                steps: span.steps,
                multiplier: span.multiplier(),
                hertz: self.clock_hz(),
            })
        })
    }
}

impl Setup for BlockSetup<'_> {
    fn events(&self) -> Vec<DeviceEvent> {
        let event = |Placed { request, counter, .. }: &Placed| DeviceEvent {
            label: request.label.clone(),
            generic: (request.code == Code::Clock).then(|| "cycles".into()),
            privilege: Privilege::default(),
            // A selector means nothing without its counter.
            code: (*counter as u64) << 8 | request.code.selector(),
        };
        self.assignment.events[..self.assignment.named].iter().map(event).collect()
    }

    fn describe(&self, periods: &[Option<u64>]) -> Vec<Programming> {
        let note = |doubt| Programming::Note(Caveat::Device(doubt));
        let steps = self.program(periods).describe();
        steps.into_iter().chain(self.doubts().into_iter().map(note)).collect()
    }

    fn max_period(&self, event: usize) -> u64 {
        self.assignment.events[event].request.overflow_value()
    }

    fn open(&self, periods: &[Option<u64>]) -> Result<Box<dyn Bank + '_>> {
        let route = Route::find(self.target.device.as_deref(), self.target.soc.as_ref())?;
        let (claim, program) = (route.claim()?, self.program(periods));
        let mut notes: Vec<_> = self.roundings().chain(self.doubts()).collect();
        let interrupt = if program.samples() { route.interrupt()? } else { None };
        if program.samples() && interrupt.is_none() && !route.is_file() {
            notes.push(DeviceCaveat::NoInterrupt);
        }
        Ok(Box::new(Block::new(claim, interrupt, program, notes)))
    }
}
