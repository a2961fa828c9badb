//! Turns the registers and the copied stack of a sample into a call chain.
//!
//! Each frame is stepped by a [`rule::Rule`], which comes from the binary's call frame information
//! and is cached by address. Code without any is stepped by its frame pointer.

mod code;
mod frame_pointer;
mod history;
mod live;
mod rule;
mod rulebook;
mod state;
mod tables;
mod walk;

use std::time::{Duration, Instant};

use foldhash::HashMap;

pub use tables::FrameTables;

use crate::arch::Arch;
use crate::binary::Binaries;
use crate::recording::bytes::ByteOrder;
use crate::recording::chain::{self, MAX_FRAMES, StackEnd};
use crate::recording::record::{Mode, Pid, RegisterAbi, Sample, Sideband, Stamp};
use crate::space::Spaces;
use code::Code;
use history::{History, OVERLAP};
use live::LiveMemory;
use rulebook::Rulebook;
use state::{Registers, Stack};
use walk::{Frame, Walk};

/// Samples arrive in batches, and a second glimpse within one would show nothing new.
const GLIMPSE_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Settings {
    pub arch: Arch,
    pub order: ByteOrder,
    pub completion: Completion,
}

/// What may be used to complete a stack that is deeper than its copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    Off,
    EarlierSamples,
    /// The threads are running now, so their memory can be read as well.
    Live,
}

#[derive(Default)]
struct Thread {
    history: History,
    last_glimpse: Option<Instant>,
}

pub struct Unwinder {
    settings: Settings,
    rulebook: Rulebook,
    threads: HashMap<Pid, Thread>,
    frames: Vec<Frame>,
}

impl Unwinder {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            rulebook: Rulebook::default(),
            threads: HashMap::default(),
            frames: Vec::new(),
        }
    }

    /// Forgets the stacks of a thread that has ended or has become another program.
    pub fn observe(&mut self, stamp: &Stamp, sideband: &Sideband) {
        if matches!(
            sideband,
            Sideband::Exit | Sideband::Fork { .. } | Sideband::Comm { exec: true, .. }
        ) {
            self.threads.remove(&stamp.tid);
        }
    }

    /// Replaces the user part of the sample's chain. `register_mask` is that of the sample's event.
    pub fn unwind(
        &mut self,
        sample: &mut Sample,
        register_mask: u64,
        spaces: &Spaces,
        binaries: &mut Binaries,
    ) {
        let kernel_part = sample
            .chain
            .iter()
            .position(|&entry| entry == chain::USER)
            .unwrap_or(sample.chain.len());
        // simpleperf keeps the fields, empty, in a sample that it has unwound itself.
        if sample.stack.is_empty() && sample.chain.len() > kernel_part + 1 {
            return;
        }
        let maps = spaces.maps(sample.stamp.pid);
        let arch = if sample.abi == RegisterAbi::Bits32 {
            self.settings.arch.as_32_bit()
        } else {
            Some(self.settings.arch)
        };
        self.frames.clear();
        let end = match arch
            .and_then(|arch| Registers::of_sample(arch, register_mask, &sample.registers))
        {
            // In the middle of an exec the registers still belong to the old program.
            Some(registers) if sample.mode == Mode::Kernel && maps.find(registers.pc).is_none() => {
                StackEnd::NoStack
            }
            Some(registers) => self.walk(sample, &registers, &mut Code { maps, spaces, binaries }),
            // A kernel thread has no user stack to miss.
            None if sample.mode == Mode::Kernel && maps.highest_address().is_none() => {
                StackEnd::Root
            }
            None if sample.abi == RegisterAbi::None => StackEnd::NoStack,
            None => StackEnd::NoUnwindInfo,
        };

        sample.chain.truncate(kernel_part.min(MAX_FRAMES / 2));
        if !self.frames.is_empty() {
            sample.chain.push(chain::USER);
            sample.chain.extend(self.frames.iter().map(|frame| frame.entry));
        }
        end.append_to(&mut sample.chain);
    }

    fn walk(&mut self, sample: &Sample, registers: &Registers, code: &mut Code) -> StackEnd {
        let Self { settings, rulebook, threads, frames } = self;
        let stack = Stack::new(&sample.stack, registers, settings.order);
        let end = Walk::new(registers.clone()).run(frames, MAX_FRAMES, &stack, rulebook, code);
        if settings.completion == Completion::Off {
            return end;
        }
        let thread = threads.entry(sample.stamp.tid).or_default();
        if !end.is_truncated() {
            thread.history.learn(frames);
        }
        let Some(inner) = frames.len().checked_sub(OVERLAP).filter(|_| end == StackEnd::BeyondCopy)
        else {
            return end;
        };

        if settings.completion == Completion::Live
            && thread.last_glimpse.is_none_or(|last| last.elapsed() >= GLIMPSE_INTERVAL)
        {
            thread.last_glimpse = Some(Instant::now());
            // Go by the copy as far as the overlap, and from there by the memory as it is now.
            let (mut walk, mut seen) = (Walk::new(registers.clone()), Vec::new());
            walk.run(&mut seen, inner, &stack, rulebook, code);
            if let Some(memory) = LiveMemory::of(sample.stamp.tid)
                && !walk
                    .run(&mut seen, MAX_FRAMES, &stack.live(&memory), rulebook, code)
                    .is_truncated()
                && seen.starts_with(frames)
            {
                thread.history.glimpse(&seen[inner..]);
            }
        }
        if thread.history.complete(frames) { StackEnd::Completed } else { end }
    }
}
