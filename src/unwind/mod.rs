//! Turns the registers and the copied stack of a sample into a call chain.
//!
//! Each frame is stepped by a [`rule::Rule`], which comes from the binary's call frame information
//! and is cached by address. Code without any is stepped by simulating its [`epilogue`], or else by
//! its frame pointer. A JVM steps its own code, through [`JitFrames`].

mod augmentation;
mod code;
mod epilogue;
mod frame_pointer;
mod go;
mod jit;
mod prologue;
mod rule;
mod rule_cache;
mod state;
mod tables;
mod walk;

use foldhash::HashSet;

pub use jit::{Caller, Current, JitFrame, JitFrames};
pub use state::{Registers, Stack, WalkedFrame};
pub use tables::FrameTables;

use crate::address_space::{ModuleId, Spaces};
use crate::arch::Arch;
use crate::binary::Binaries;
use crate::bytes::ByteOrder;
use crate::host::memory;
use crate::sample::{CallChain, Frame, MAX_FRAMES, RegisterAbi, Sample, StackEnd};
use code::Code;
use rule_cache::RuleCache;
use walk::Walk;

#[derive(Clone, Copy)]
pub struct Settings {
    /// `None` for one that we cannot unwind.
    pub arch: Option<Arch>,
    pub order: ByteOrder,
    /// Whether the threads are running now, so that their memory can be read.
    pub is_live: bool,
}

#[derive(Default)]
pub struct Unwinder {
    rule_cache: RuleCache,
    frames: Vec<WalkedFrame>,
}

impl Unwinder {
    pub fn retain(&mut self, used: &HashSet<ModuleId>) {
        self.rule_cache.retain(used);
    }

    /// Replaces the user part of the sample's chain, if it has a copy of its stack, and returns those
    /// frames. Only the kernel's own chain and the sample's inspection can extend it: other samples,
    /// and the memory as it is now, may have other callers.
    pub fn unwind(
        &mut self,
        sample: &mut Sample,
        settings: Settings,
        spaces: &Spaces,
        binaries: &Binaries,
        jit: Option<&dyn JitFrames>,
    ) -> &[WalkedFrame] {
        let Some(register_mask) = sample.register_mask.take() else { return &[] };
        let (leaf, user_frames) = (sample.chain.leaf(), sample.chain.user_part().len());
        // simpleperf keeps the fields, empty, in a sample that it has unwound itself.
        if sample.registers.is_empty() && sample.chain.has_callers && user_frames > 0 {
            return &[];
        }
        let Some(arch) = settings.arch else {
            sample.chain.end = Some(StackEnd::NoUnwindInfo);
            return &[];
        };
        let maps = spaces.maps(sample.stamp.pid);
        let arch = sample.abi.arch_on(arch);
        let registers =
            arch.and_then(|arch| Registers::of_sample(arch, register_mask, &sample.registers));
        if let Some(registers) = &registers {
            bring_into_cache(&sample.stack, registers.position, &self.frames);
        }
        self.frames.clear();
        let is_in_kernel = matches!(leaf, Frame::Kernel(_));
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
                let generation = spaces.generation(sample.stamp.pid);
                let running = settings.is_live.then_some(sample.stamp.tid);
                self.walk(
                    sample,
                    &registers,
                    settings.order,
                    &Code { maps, generation, spaces, binaries, running, jit },
                )
            }
            // A kernel thread has no user stack to miss.
            None if is_in_kernel && maps.highest_address().is_none() => StackEnd::Root,
            None if sample.abi == RegisterAbi::None => StackEnd::NoStack,
            None => StackEnd::NoUnwindInfo,
        };

        // A leaf in user mode is the first frame of the walk, and with precise sampling more exact.
        let has_first = !is_in_kernel && leaf.address() != 0;
        let CallChain { frames, .. } = &mut sample.chain;
        frames.truncate((frames.len() - user_frames).min(MAX_FRAMES / 2));
        frames.extend((has_first || frames.len() + self.frames.len() == 0).then_some(leaf));
        frames.extend(self.frames.iter().skip(has_first.into()).map(|it| Frame::User(it.address)));
        (sample.chain.has_callers, sample.chain.end) = (true, Some(end));
        &self.frames
    }

    /// What the tables say of the outermost frame of a chain that we did not make.
    pub fn outermost(
        &mut self,
        sample: &Sample,
        settings: Settings,
        spaces: &Spaces,
        binaries: &Binaries,
    ) -> Option<&rule_cache::Unwinding> {
        let (arch, last) = (settings.arch?, sample.chain.user_part().last()?);
        let (maps, generation) =
            (spaces.maps(sample.stamp.pid), spaces.generation(sample.stamp.pid));
        let code = Code { maps, generation, spaces, binaries, running: None, jit: None };
        let is_32_bit =
            code.at(last.address()).is_some_and(|(binary, _)| binary.elf.word_bytes == 4);
        // On PowerPC every frame is a link in the chain.
        let arch =
            if is_32_bit { arch.as_32_bit() } else { Some(arch) }.filter(|&it| it != Arch::PowerPc);
        self.rule_cache.unwinding(arch?, last.address(), false, &code)
    }

    fn walk(
        &mut self,
        sample: &mut Sample,
        registers: &Registers,
        order: ByteOrder,
        code: &Code,
    ) -> StackEnd {
        let Self { rule_cache, frames } = self;
        let stack = Stack::new(&sample.stack, registers, order);
        let walk = |stack, rule_cache: &mut _, frames: &mut Vec<_>| {
            frames.clear();
            Walk::new(registers.clone(), stack, code, rule_cache, frames)
                .run(sample.chain.user_part())
        };
        let end = walk(&stack, rule_cache, frames);
        let is_root = |address| {
            rule_cache
                .unwinding(registers.arch, address, false, code)
                .is_some_and(|it| it.is_root())
        };
        if end.is_truncated()
            && let Some(callers) =
                go::outer_callers(frames, sample.chain.user_part(), code, is_root)
            && frames.len() + callers.len() <= MAX_FRAMES
        {
            frames.extend(callers.iter().map(|it| WalkedFrame::at(0, it.address())));
            return StackEnd::RootByFramePointers;
        }
        let is_short = matches!(end, StackEnd::BeyondCopy | StackEnd::NoStack)
            || (end.is_truncated() && stack.missed_red_zone());
        if is_short && let Some(read) = sample.inspection.as_ref().filter(|it| it.has_whole_stack())
        {
            let whole = Stack::new(&read.stack, registers, order).with_red_zone();
            let end = walk(&whole, rule_cache, frames);
            let highest = frames.iter().map(|frame| frame.position).max();
            sample.wants_stack_to = highest.filter(|_| !end.is_truncated());
            return end;
        }
        let ran_out = end == StackEnd::BeyondCopy
            || (end == StackEnd::NoStack && matches!(sample.chain.leaf(), Frame::User(_)));
        match stack.wanted_bytes().filter(|&wanted| ran_out && wanted <= sample.stack_room) {
            // The kernel cannot take a page fault while it copies. Reading the stack maps its
            // untouched pages as zeros, so the copies of later samples get past them.
            Some(_) => {
                code.running
                    .inspect(|&tid| _ = memory::read(tid, registers.position, sample.stack_room));
                StackEnd::AbsentPage
            }
            None => {
                sample.wants_stack_to = (is_short && end != StackEnd::NoStack).then_some(u64::MAX);
                end
            }
        }
    }
}

/// Another core has just written the copy, and a walk would wait for each line of it in turn, since
/// one frame says where the next is. Most frames are where the previous walk found them, and asked
/// for together, their lines arrive together.
fn bring_into_cache(stack: &[u8], start: u64, previous: &[WalkedFrame]) {
    let byte_below = |frame: &WalkedFrame| {
        stack.get(usize::try_from(frame.position.wrapping_sub(start).wrapping_sub(1)).ok()?)
    };
    std::hint::black_box(previous.iter().filter_map(byte_below).fold(0, |sum, byte| sum ^ byte));
}
