//! Turns the registers and the copied stack of a sample into a call chain.
//!
//! Each frame is stepped by a [`rule::Rule`], which comes from the binary's call frame information
//! and is cached by address. Code without any is stepped by its frame pointer.

mod code;
mod frame_pointer;
mod go;
mod rule;
mod rulebook;
mod state;
mod tables;
mod walk;

pub use tables::FrameTables;

use crate::arch::Arch;
use crate::binary::Binaries;
use crate::host::memory;
use crate::recording::bytes::ByteOrder;
use crate::recording::chain::{self, MAX_FRAMES, StackEnd};
use crate::recording::record::{Mode, RegisterAbi, Sample};
use crate::space::Spaces;
use code::Code;
use rulebook::Rulebook;
use state::{Registers, Stack};
use walk::{Frame, Walk};

#[derive(Clone, Copy)]
pub struct Settings {
    /// `None` for one that we cannot unwind.
    pub arch: Option<Arch>,
    pub order: ByteOrder,
    /// Whether the threads are running now, so that their memory can be read.
    pub is_live: bool,
}

pub struct Unwinder {
    pub settings: Settings,
    rulebook: Rulebook,
    frames: Vec<Frame>,
}

impl Unwinder {
    pub fn new(settings: Settings) -> Self {
        Self { settings, rulebook: Rulebook::default(), frames: Vec::new() }
    }

    /// Replaces the user part of the sample's chain, if it has a copy of its stack. A stack is never
    /// extended beyond that copy: other samples, and the memory as it is now, may have other callers.
    pub fn unwind(&mut self, sample: &mut Sample, spaces: &Spaces, binaries: &mut Binaries) {
        let Some(register_mask) = sample.register_mask.take() else { return };
        let kernel_part = kernel_part(&sample.chain);
        // simpleperf keeps the fields, empty, in a sample that it has unwound itself.
        if sample.registers.is_empty() && sample.chain.len() > kernel_part + 1 {
            return;
        }
        let Some(arch) = self.settings.arch else {
            return StackEnd::NoUnwindInfo.append_to(&mut sample.chain);
        };
        let maps = spaces.maps(sample.stamp.pid);
        let arch = if sample.abi == RegisterAbi::Bits32 { arch.as_32_bit() } else { Some(arch) };
        let registers =
            arch.and_then(|arch| Registers::of_sample(arch, register_mask, &sample.registers));
        if let Some(registers) = &registers {
            bring_into_cache(&sample.stack, registers.position, &self.frames);
        }
        self.frames.clear();
        let is_in_kernel = sample.mode == Mode::Kernel;
        let end = match registers {
            // A thread that is being torn down will never return to its user stack.
            _ if is_in_kernel && sample.stack.is_empty() && spaces.has_exited(&sample.stamp) => {
                StackEnd::Root
            }
            // In the middle of an exec the registers still belong to the old program.
            Some(registers) if is_in_kernel && maps.find(registers.pc).is_none() => {
                StackEnd::NoStack
            }
            Some(registers) => {
                let layout = spaces.layout(sample.stamp.pid);
                let running = self.settings.is_live.then_some(sample.stamp.tid);
                self.walk(sample, &registers, &mut Code { maps, layout, spaces, binaries, running })
            }
            // A kernel thread has no user stack to miss.
            None if is_in_kernel && maps.highest_address().is_none() => StackEnd::Root,
            None if sample.abi == RegisterAbi::None => StackEnd::NoStack,
            None => StackEnd::NoUnwindInfo,
        };

        sample.chain.truncate(kernel_part.min(MAX_FRAMES / 2));
        sample.chain.extend((!self.frames.is_empty()).then_some(chain::USER));
        sample.chain.extend(self.frames.iter().map(|frame| frame.entry));
        end.append_to(&mut sample.chain);
    }

    fn walk(&mut self, sample: &Sample, registers: &Registers, code: &mut Code) -> StackEnd {
        let Self { settings, rulebook, frames } = self;
        let stack = Stack::new(&sample.stack, registers, settings.order);
        let end = Walk::new(registers.clone()).run(frames, &stack, rulebook, code);
        let by_frame_pointers =
            sample.chain.get(kernel_part(&sample.chain) + 1..).unwrap_or_default();
        if end.is_truncated()
            && let Some(callers) =
                go::outer_callers(registers.arch, frames, by_frame_pointers, code)
            && frames.len() + callers.len() <= MAX_FRAMES
        {
            frames.extend(callers.iter().map(|&entry| Frame { position: 0, entry }));
            return StackEnd::RootByFramePointers;
        }
        let ran_out =
            end == StackEnd::BeyondCopy || (end == StackEnd::NoStack && sample.mode == Mode::User);
        match stack.wanted_bytes().filter(|&wanted| ran_out && wanted <= sample.stack_room) {
            // The kernel cannot take a page fault while it copies. Reading the frame maps its
            // untouched pages as zeros, so the copies of later samples get past them.
            Some(wanted) => {
                code.running.inspect(|&tid| _ = memory::read(tid, registers.position, wanted));
                StackEnd::AbsentPage
            }
            None => end,
        }
    }
}

/// How many entries come before the user's.
fn kernel_part(chain: &[u64]) -> usize {
    chain.iter().position(|&entry| entry == chain::USER).unwrap_or(chain.len())
}

/// Another core has just written the copy, and a walk would wait for each line of it in turn, since
/// one frame says where the next is. Most frames are where the previous walk found them, and asked
/// for together, their lines arrive together.
fn bring_into_cache(stack: &[u8], start: u64, previous: &[Frame]) {
    let byte_below = |frame: &Frame| {
        stack.get(usize::try_from(frame.position.wrapping_sub(start).wrapping_sub(1)).ok()?)
    };
    std::hint::black_box(previous.iter().filter_map(byte_below).fold(0, |sum, byte| sum ^ byte));
}
