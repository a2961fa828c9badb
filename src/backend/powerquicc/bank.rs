//! Operates the programmed block.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::assignment::{Placed, Trigger};
use super::claim::Claim;
use super::program::Program;
use super::registers::{FAC, FC, Register, Registers, TOP_BIT};
use super::uio::Interrupt;
use crate::backend::device::Bank;
use crate::backend::{Caveat, DeviceCaveat};

/// 32 bits, at one event in each cycle of a clock faster than any MPC85xx has.
const QUICKEST_WRAP: Duration = Duration::from_secs(6);

pub struct Block<'l, R: Registers> {
    claim: Claim<R>,
    /// Dropped after the claim, by when nothing of ours can raise it.
    interrupt: Option<Interrupt>,
    program: Program<'l>,
    /// One for each event of the assignment.
    accumulators: Vec<Accumulator>,
    running: bool,
    /// Whether the block had frozen before we last stopped it.
    found_frozen: bool,
    last_read: Instant,
    notes: Vec<DeviceCaveat>,
}

struct Accumulator {
    last_value: u64,
    total: u64,
}

impl<'l, R: Registers> Block<'l, R> {
    pub fn new(
        claim: Claim<R>,
        interrupt: Option<Interrupt>,
        program: Program<'l>,
        notes: Vec<DeviceCaveat>,
    ) -> Self {
        claim.load(|register| program.value(register));
        let accumulators = (0..program.assignment.events.len())
            .map(|event| Accumulator { last_value: program.preload(event), total: 0 })
            .collect();
        Self {
            claim,
            interrupt,
            program,
            accumulators,
            running: false,
            found_frozen: false,
            last_read: Instant::now(),
            notes,
        }
    }

    fn release(&self) {
        self.claim.write_global(self.program.global(self.interrupt.is_some()));
    }

    /// Nothing is frozen for this, which would lose events and may reset triggers and bursts.
    fn update(&mut self, event: usize) {
        let (placed, last) =
            (&self.program.assignment.events[event], self.accumulators[event].last_value);
        let (value, growth) = match placed.high_word() {
            None => {
                let value = self.claim.read(placed.low_word());
                (value.into(), value.wrapping_sub(last as u32).into())
            }
            Some(high_word) => {
                let mut value = self.read_pair(placed.low_word(), high_word);
                // A carry lands a little after the wrap. Until then the count seems to have fallen.
                if value < last && last - value < 1 << 32 {
                    value = value.wrapping_add(1 << 32);
                }
                (value, value.wrapping_sub(last))
            }
        };
        let total = self.accumulators[event].total.wrapping_add(growth);
        self.accumulators[event] = Accumulator { last_value: value, total };
    }

    fn read_pair(&self, low_word: Register, high_word: Register) -> u64 {
        let high_before = self.claim.read(high_word);
        let low = self.claim.read(low_word);
        let high = self.claim.read(high_word);
        // After one wrap, the next is seconds away.
        let low = if high == high_before { low } else { self.claim.read(low_word) };
        u64::from(high) << 32 | u64::from(low)
    }

    fn has_overflowed(&self, placed: &Placed) -> bool {
        self.claim.read(placed.high_word().unwrap_or(placed.low_word())) & TOP_BIT != 0
    }

    fn unfired_trigger(&self, placed: &Placed) -> Option<DeviceCaveat> {
        [(true, placed.start), (false, placed.stop)].into_iter().find_map(|(is_start, trigger)| {
            let Trigger { source, count } = trigger?;
            let (seen, needed) = (self.accumulators[source].total, count.unwrap_or(1));
            let source = self.program.assignment.events[source].request.label.clone();
            let event = placed.request.label.clone();
            (seen < needed).then_some(DeviceCaveat::NeverTriggered {
                event,
                is_start,
                source,
                seen,
                needed,
            })
        })
    }

    fn freezing(&self) -> Option<DeviceCaveat> {
        if self.program.samples() && self.program.freezes() {
            return Some(DeviceCaveat::FrozenForSamples);
        }
        let events = self.program.assignment.events.iter().zip(&self.accumulators);
        let cause =
            events.filter(|(placed, _)| placed.request.freezes).find(|(placed, accumulator)| {
                accumulator.total
                    >= placed.overflow_count.unwrap_or(placed.request.overflow_value())
            });
        let (cause, is_frozen) = (cause.map(|it| it.0.request.label.clone()), self.found_frozen);
        (is_frozen || self.program.freezes()).then_some(DeviceCaveat::Freeze { is_frozen, cause })
    }
}

impl<R: Registers> Bank for Block<'_, R> {
    fn start(&mut self) -> Result<()> {
        // The end of a pause must not undo a freeze that ended the count.
        if !self.found_frozen || self.program.samples() {
            self.release();
        }
        (self.running, self.last_read) = (true, Instant::now());
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        if self.running {
            self.found_frozen = self.claim.read(Register::Global) & FAC != 0;
        }
        self.claim.write_global(FAC);
        self.running = false;
        Ok(())
    }

    fn totals(&mut self) -> Result<Vec<u64>> {
        (0..self.accumulators.len()).for_each(|event| self.update(event));
        let unwatched = std::mem::replace(&mut self.last_read, Instant::now()).elapsed();
        let can_wrap = |placed: &Placed| !placed.request.is_wide();
        if unwatched > QUICKEST_WRAP && self.program.assignment.events.iter().any(can_wrap) {
            self.notes.push(DeviceCaveat::Unread { seconds: unwatched.as_secs() });
        }
        Ok(self.accumulators[..self.program.assignment.named]
            .iter()
            .map(|accumulator| accumulator.total)
            .collect())
    }

    fn overflows(&mut self) -> Result<Vec<bool>> {
        let assignment = self.program.assignment;
        let overflows: Vec<_> = (assignment.events[..assignment.named].iter().enumerate())
            .map(|(event, placed)| self.program.is_sampled(event) && self.has_overflowed(placed))
            .collect();
        if let Some(interrupt) = &mut self.interrupt
            && !interrupt.acknowledge(overflows.contains(&true))?
        {
            self.interrupt = None;
            self.notes.push(DeviceCaveat::SilentInterrupt);
        }
        Ok(overflows)
    }

    fn rearm(&mut self, event: usize, period: u64) -> Result<()> {
        let placed = &self.program.assignment.events[event];
        let (control, preload) = (Register::ControlA(placed.counter), placed.preload(Some(period)));
        // No carry may pass between the writes of two words.
        if placed.high_word().is_some() {
            self.claim.write(control, self.program.value(control) | FC);
        }
        self.update(event);
        // The low word first, since clearing its top bit may itself look like a carry.
        self.claim.write(placed.low_word(), preload as u32);
        if let Some(high_word) = placed.high_word() {
            self.claim.write(high_word, (preload >> 32) as u32);
            self.claim.write(control, self.program.value(control));
        }
        self.accumulators[event].last_value = preload;
        if self.running && self.program.freezes() {
            self.release();
        }
        self.interrupt.as_ref().map_or(Ok(()), Interrupt::unmask)
    }

    fn interrupt(&self) -> Option<BorrowedFd<'_>> {
        self.interrupt.as_ref().map(Interrupt::as_fd)
    }

    fn caveats(&self) -> Vec<Caveat> {
        let events = &self.program.assignment.events;
        let of_triggers = events.iter().filter_map(|placed| self.unfired_trigger(placed));
        let notes = self.notes.iter().cloned().chain(self.freezing());
        notes.chain(of_triggers).map(Caveat::Device).collect()
    }
}
