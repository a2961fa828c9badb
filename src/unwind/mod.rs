//! Turns the registers and the copied stack of a sample into a call chain.
//!
//! Each frame is stepped by a [`rule::Rule`], which comes from the binary's call frame information
//! and is cached by address. Code without any is stepped by its frame pointer.

mod code;
mod frame_pointer;
mod history;
mod rule;
mod rulebook;
mod state;
mod tables;

use foldhash::HashMap;

pub use tables::FrameTables;

use crate::arch::Arch;
use crate::binary::Binaries;
use crate::recording::bytes::ByteOrder;
use crate::recording::chain::{self, MAX_FRAMES, StackEnd};
use crate::recording::record::{Mode, Pid, RegisterAbi, Sample, Sideband, Stamp};
use crate::space::{Maps, Spaces};
use history::{Frame, History};
use rule::Step;
use rulebook::{Guidance, Rulebook};
use state::{Registers, Stack};

/// What the recorded machine was, and what may be inferred.
#[derive(Clone, Copy)]
pub struct Settings {
    pub arch: Arch,
    pub order: ByteOrder,
    /// Whether to complete cut stacks from earlier samples.
    pub complete: bool,
}

pub struct Unwinder {
    settings: Settings,
    rulebook: Rulebook,
    histories: HashMap<Pid, History>,
    frames: Vec<Frame>,
}

impl Unwinder {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            rulebook: Rulebook::default(),
            histories: HashMap::default(),
            frames: Vec::new(),
        }
    }

    /// Forgets the stacks of a thread that has ended or has become another program.
    pub fn observe(&mut self, stamp: &Stamp, sideband: &Sideband) {
        if matches!(
            sideband,
            Sideband::Exit | Sideband::Fork { .. } | Sideband::Comm { exec: true, .. }
        ) {
            self.histories.remove(&stamp.tid);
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
        let maps = spaces.maps(sample.stamp.pid);
        self.frames.clear();
        let arch = if sample.abi == RegisterAbi::Bits32 {
            self.settings.arch.as_32_bit()
        } else {
            Some(self.settings.arch)
        };
        let registers =
            arch.and_then(|arch| Registers::of_sample(arch, register_mask, &sample.registers));
        let mut end = match registers {
            // In the middle of an exec the registers still belong to the old program.
            Some(registers) if sample.mode == Mode::Kernel && maps.find(registers.pc).is_none() => {
                StackEnd::NoStack
            }
            Some(registers) => {
                let stack = Stack::new(&sample.stack, &registers, self.settings.order);
                self.walk(registers, &stack, maps, spaces, binaries)
            }
            // A kernel thread has no user stack to miss.
            None if sample.mode == Mode::Kernel && maps.highest_address().is_none() => {
                StackEnd::Root
            }
            None if sample.abi == RegisterAbi::None => StackEnd::NoStack,
            None => StackEnd::NoUnwindInfo,
        };
        if self.settings.complete {
            end = self
                .histories
                .entry(sample.stamp.tid)
                .or_default()
                .learn_or_complete(&mut self.frames, end);
        }

        let kernel_part = sample
            .chain
            .iter()
            .position(|&entry| entry == chain::USER)
            .unwrap_or(sample.chain.len());
        sample.chain.truncate(kernel_part.min(MAX_FRAMES / 2));
        if !self.frames.is_empty() {
            sample.chain.push(chain::USER);
            sample.chain.extend(self.frames.iter().map(|frame| frame.entry));
        }
        end.append_to(&mut sample.chain);
    }

    fn walk(
        &mut self,
        mut registers: Registers,
        stack: &Stack,
        maps: &Maps,
        spaces: &Spaces,
        binaries: &mut Binaries,
    ) -> StackEnd {
        let arch = registers.arch;
        // Whether the frame was stopped at an instruction, rather than waiting for a call to return.
        let mut interrupted = true;
        let (mut used_frame_pointer, mut came_by_frame_pointer) = (false, false);
        loop {
            let (pc, position) = (registers.pc, registers.position);
            let place = maps.find(pc.wrapping_sub(u64::from(!interrupted)));
            if place.is_none() && !self.frames.is_empty() {
                return if came_by_frame_pointer {
                    StackEnd::NoUnwindInfo
                } else {
                    StackEnd::BadFrame
                };
            }
            let guidance = place
                .map(|place| self.rulebook.guidance(arch, place, interrupted, spaces, binaries));
            let made_no_call = interrupted || guidance.is_some_and(Guidance::is_entered_by_return);
            let entry = pc.wrapping_add(u64::from(made_no_call && !self.frames.is_empty()));
            self.frames.push(Frame { position, entry });

            let by_rule = match guidance {
                Some(Guidance::Rule(rule)) => rule.apply(&mut registers, stack, interrupted),
                Some(Guidance::Entry | Guidance::Planted) => Step::Root,
                Some(Guidance::None) | None => Step::Unknown,
            };
            let is_signal_frame =
                matches!(guidance, Some(Guidance::Rule(rule)) if rule.is_signal_frame);
            let step = match by_rule {
                Step::Unknown => {
                    let mut code = code::Code { maps, spaces, binaries };
                    frame_pointer::step(
                        &mut registers,
                        stack,
                        interrupted,
                        came_by_frame_pointer,
                        &mut code,
                    )
                }
                step => step,
            };
            came_by_frame_pointer = by_rule == Step::Unknown;
            used_frame_pointer |= came_by_frame_pointer;
            registers.strip_signature(maps);

            match step {
                Step::Caller if registers.pc != 0 => {}
                Step::Caller | Step::Root if used_frame_pointer => {
                    return StackEnd::RootByFramePointers;
                }
                Step::Caller | Step::Root => return StackEnd::Root,
                Step::OutsideCopy | Step::Unknown if stack.is_empty() => return StackEnd::NoStack,
                Step::OutsideCopy => return StackEnd::BeyondCopy,
                Step::Unknown => return StackEnd::NoUnwindInfo,
            }
            // Only a leaf can have no frame, and only a signal can change stacks.
            if !is_signal_frame
                && (registers.position < position
                    || (registers.position == position && !interrupted))
            {
                return StackEnd::BadFrame;
            }
            if self.frames.len() == MAX_FRAMES {
                return StackEnd::TooDeep;
            }
            interrupted = is_signal_frame;
        }
    }
}
