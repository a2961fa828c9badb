//! Steps from frame to frame until the root, or until something is missing.

use super::code::Code;
use super::epilogue::NoEpilogue;
use super::frame_pointer::{self, MAX_FRAME_BYTES};
use super::jit::{Caller, Current, JitFrame};
use super::rule::Step;
use super::rule_cache::{RuleCache, Unwinding};
use super::state::{Registers, Stack, WalkedFrame};
use crate::arch::Arch;
use crate::sample::{Frame, MAX_FRAMES, StackEnd};

/// The function that start-up code calls has a frame of no more words than this, if it has no table.
const MAX_FIRST_FRAME_WORDS: u64 = 16;

pub struct Walk<'a> {
    registers: Registers,
    stack: &'a Stack<'a>,
    code: &'a Code<'a>,
    rule_cache: &'a mut RuleCache,
    frames: &'a mut Vec<WalkedFrame>,
    /// Whether the frame was stopped at an instruction, rather than waiting for a call to return.
    interrupted: bool,
    came_by_frame_pointer: bool,
    used_frame_pointer: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        registers: Registers,
        stack: &'a Stack<'a>,
        code: &'a Code<'a>,
        rule_cache: &'a mut RuleCache,
        frames: &'a mut Vec<WalkedFrame>,
    ) -> Self {
        let (interrupted, came_by_frame_pointer, used_frame_pointer) = (true, false, false);
        Self {
            registers,
            stack,
            code,
            rule_cache,
            frames,
            interrupted,
            came_by_frame_pointer,
            used_frame_pointer,
        }
    }

    /// `by_frame_pointers` is the chain that the kernel followed, at the same moment.
    pub fn run(mut self, by_frame_pointers: &[Frame]) -> StackEnd {
        let first_record = self.registers.get(self.registers.arch.frame_pointer_slot());
        while self.frames.len() < MAX_FRAMES {
            match self.step() {
                Some(StackEnd::BeyondCopy) => {
                    let callers = self.callers_beyond_copy(first_record, by_frame_pointers);
                    return self.follow(callers.unwrap_or_default());
                }
                Some(end) => return end,
                None => {}
            }
        }
        StackEnd::TooDeep
    }

    #[inline(always)]
    fn step(&mut self) -> Option<StackEnd> {
        let Registers { arch, pc, position, .. } = self.registers;
        let interrupted = self.interrupted;
        if self.came_by_frame_pointer
            && self.rule_cache.is_return_address(arch, pc, self.code) == Some(false)
        {
            return Some(StackEnd::NoUnwindInfo);
        }
        let address = pc.wrapping_sub(u64::from(!interrupted));
        if arch == Arch::X86_64 && self.registers.get(arch.frame_pointer_slot()).is_none() {
            self.find_frame_pointer(address);
        }
        let unwinding = self.rule_cache.unwinding(arch, address, interrupted, self.code);
        if unwinding.is_none() && !interrupted {
            return Some(StackEnd::BadFrame);
        }
        let made_no_call = interrupted || unwinding.is_some_and(Unwinding::is_entered_by_return);
        let frame = WalkedFrame::at(position, pc.wrapping_sub(u64::from(!made_no_call)));
        self.frames
            .push(WalkedFrame { lacks_table: matches!(unwinding, Some(Unwinding::None)), ..frame });

        let (mut step, rule) = match unwinding {
            Some(Unwinding::Rule(rule)) => {
                (rule.apply(&mut self.registers, self.stack, interrupted), Some(rule))
            }
            Some(Unwinding::Entry | Unwinding::Planted { .. }) => (Step::Root, None),
            Some(Unwinding::OtherStack) => return Some(StackEnd::NotCopied),
            Some(Unwinding::None) | None => (Step::Unknown, None),
        };
        let is_signal_frame = step == Step::Caller && rule.is_some_and(|rule| rule.is_signal_frame);
        let was_chained = std::mem::take(&mut self.came_by_frame_pointer);
        if !matches!(step, Step::Caller | Step::Root) {
            let has_fixed_size = rule.is_some_and(|rule| rule.has_fixed_size(arch));
            step = match self.step_without_rule(step, has_fixed_size, was_chained) {
                Ok(step) => step,
                Err(end) => return Some(end),
            };
        }
        self.interrupted = is_signal_frame;
        self.registers.strip_signature(self.code.maps);

        // Only a leaf can have no frame, and only a signal can change stacks.
        let went_outwards = self.registers.position > position
            || (self.registers.position == position && interrupted);
        match step {
            Step::Caller => (!went_outwards && !is_signal_frame).then_some(StackEnd::BadFrame),
            _ if self.used_frame_pointer => Some(StackEnd::RootByFramePointers),
            _ => Some(StackEnd::Root),
        }
    }

    /// For a frame whose rule needs it. It is believed only if a return address lies just above.
    #[inline(never)]
    fn find_frame_pointer(&mut self, address: u64) -> Option<()> {
        let Self { ref mut registers, ref mut rule_cache, stack, code, interrupted, .. } = *self;
        let unwinding = rule_cache.unwinding(registers.arch, address, interrupted, code)?;
        matches!(unwinding, Unwinding::Rule(rule) if rule.has_frame_record).then_some(())?;
        let record =
            registers.position.checked_add(rule_cache.frame_pointer_offset(address, code)?)?;
        let returns = rule_cache.is_return_address(
            registers.arch,
            stack.word(record.checked_add(8)?)?,
            code,
        )?;
        returns.then(|| registers.set(registers.arch.frame_pointer_slot(), Some(record)))
    }

    /// Gives a caller or the root, where a rule gave only `by_rule`.
    #[inline(never)]
    fn step_without_rule(
        &mut self,
        by_rule: Step,
        has_fixed_size: bool,
        was_chained: bool,
    ) -> Result<Step, StackEnd> {
        if self.stack.is_empty() && self.registers.arch.link_register_slot().is_none() {
            return Err(StackEnd::NoStack);
        }
        if let Some(step) = self.step_by_runtime() {
            return step;
        }
        // The tables are right, and the copy is too short.
        if by_rule == Step::OutsideCopy && self.outside_copy(has_fixed_size) == StackEnd::BeyondCopy
        {
            return Err(StackEnd::BeyondCopy);
        }
        match (by_rule, self.step_by_epilogue()) {
            (_, Some(Step::Caller)) => return Ok(Step::Caller),
            // Some runtimes put 0 beneath a stack. A table that misses a push finds one too, so the
            // code must agree, or else never return.
            (Step::Zero, None | Some(Step::Zero)) => return Ok(Step::Root),
            (Step::Zero, _) => return Err(StackEnd::BadFrame),
            (Step::OutsideCopy, _) if self.stack.is_empty() => return Err(StackEnd::NoStack),
            (Step::OutsideCopy, _) => return Err(StackEnd::NotCopied),
            (_, Some(Step::OutsideCopy)) => return Err(self.outside_copy(false)),
            _ => {}
        }
        if self.step_into_start_up_code() {
            return Ok(Step::Caller);
        }
        let step = frame_pointer::step(
            &mut self.registers,
            self.stack,
            self.interrupted,
            was_chained,
            self.code,
        );
        (self.came_by_frame_pointer, self.used_frame_pointer) = (true, true);
        match step {
            Step::Caller | Step::Root => Ok(step),
            _ if self.stack.is_empty() => Err(StackEnd::NoStack),
            // That is no proof of depth unless the register is known to point to a frame.
            Step::OutsideCopy if was_chained => Err(self.outside_copy(false)),
            _ => Err(StackEnd::NoUnwindInfo),
        }
    }

    /// `None` unless the code is a runtime's that knows its frames.
    fn step_by_runtime(&mut self) -> Option<Result<Step, StackEnd>> {
        let Self { ref registers, stack, interrupted, code, ref mut rule_cache, .. } = *self;
        let mut returns_to_native =
            |pc| rule_cache.is_return_address(registers.arch, pc, code) == Some(true);
        let JitFrame { site, caller } =
            code.jit?.step(Current { registers, stack, interrupted }, &mut returns_to_native)?;
        self.frames.last_mut()?.site = site;
        let Some(Caller { pc, stack_pointer, frame_pointer }) = caller else {
            let end = Some(self.outside_copy(false)).filter(|&end| end == StackEnd::BeyondCopy);
            return Some(Err(end.unwrap_or(StackEnd::NoUnwindInfo)));
        };
        let (arch, registers) = (self.registers.arch, &mut self.registers);
        registers.forget_all();
        registers.set(arch.stack_pointer_slot(), Some(stack_pointer));
        registers.set(arch.frame_pointer_slot(), frame_pointer);
        (registers.pc, registers.position) = (pc, stack_pointer);
        Some(Ok(Step::Caller))
    }

    /// `None` if the code has no way to return.
    fn step_by_epilogue(&mut self) -> Option<Step> {
        let Registers { arch, pc, .. } = self.registers;
        let epilogue = match self.rule_cache.epilogue(arch, pc, self.interrupted, self.code)? {
            Ok(epilogue) => epilogue,
            Err(NoEpilogue::NeverReturns) => return None,
            Err(NoEpilogue::GaveUp) => return Some(Step::Unknown),
        };
        let mut caller = match epilogue.apply(&self.registers, self.stack) {
            Ok(caller) if caller.pc == 0 => return Some(Step::Zero),
            Ok(caller) => caller,
            Err(step) => return Some(step),
        };
        caller.strip_signature(self.code.maps);
        if self.rule_cache.is_return_address(arch, caller.pc, self.code) != Some(true) {
            return Some(Step::Unknown);
        }
        self.registers = caller;
        Some(Step::Caller)
    }

    /// A thread's first function never returns, so its code does not tell where its frame ends. But if
    /// the nearest return address is into start-up code, no other call can lie between.
    fn step_into_start_up_code(&mut self) -> bool {
        let Registers { arch, position, .. } = self.registers;
        let slots = (0..MAX_FIRST_FRAME_WORDS)
            .map(|index| position.wrapping_add(index * arch.word_bytes()));
        let mut words = slots.map_while(|slot| Some((slot, self.stack.word(slot)?)));
        let nearest = words.find(|&(_, word)| {
            self.rule_cache.is_return_address(arch, word, self.code) != Some(false)
        });
        let Some((slot, pc)) = nearest else { return false };
        let unwinding = self.rule_cache.unwinding(arch, pc - 1, false, self.code);
        let is_start_up = matches!(unwinding, Some(Unwinding::Entry));
        if is_start_up {
            (self.registers.pc, self.registers.position) =
                (pc, slot.wrapping_add(arch.word_bytes()));
        }
        is_start_up
    }

    /// Why the latest read of the stack failed.
    fn outside_copy(&self, has_fixed_size: bool) -> StackEnd {
        let (stack, position) = (self.stack, self.registers.position);
        let is_near =
            |wanted: u64| has_fixed_size || wanted.wrapping_sub(position) < MAX_FRAME_BYTES;
        // Only a signal frame takes the walk out of the copy without a failed read.
        let has_changed_stacks = self.interrupted && !stack.holds(position);
        match stack.missed_address().filter(|&wanted| wanted >= position) {
            _ if stack.is_empty() => StackEnd::NoStack,
            Some(wanted) if is_near(wanted) && !has_changed_stacks => StackEnd::BeyondCopy,
            _ => StackEnd::NotCopied,
        }
    }

    /// The part of the kernel's chain that begins at the current frame's record. The part before it
    /// can be followed in the copy, and must agree with that.
    fn callers_beyond_copy<'c>(
        &self,
        first_record: Option<u64>,
        chain: &'c [Frame],
    ) -> Option<&'c [Frame]> {
        let arch = self.registers.arch;
        let wanted = self
            .registers
            .get(arch.frame_pointer_slot())
            .filter(|&it| it >= self.registers.position)?;
        let (mut record, mut callers) = (first_record?, chain.get(1..)?);
        while record != wanted {
            let (caller, rest) = callers.split_first()?;
            let stored = self.stack.word(record.wrapping_add(arch.word_bytes()))?;
            // Above these bits an address may be signed.
            if stored as u32 != caller.address().wrapping_add(1) as u32 {
                return None;
            }
            (record, callers) = (self.stack.word(record)?, rest);
        }
        Some(callers)
    }

    /// Adds each of `callers`, as long as the frame before it is known to be a link in their chain.
    fn follow(self, callers: &[Frame]) -> StackEnd {
        let Self {
            registers: Registers { arch, pc, .. },
            mut interrupted,
            code,
            rule_cache,
            frames,
            ..
        } = self;
        let (mut address, mut callers) = (pc.wrapping_sub(u64::from(!interrupted)), callers.iter());
        while let Some(unwinding) = rule_cache.unwinding(arch, address, interrupted, code) {
            if unwinding.is_root() {
                return StackEnd::RootByFramePointers;
            }
            let has_room = frames.len() < MAX_FRAMES;
            let Some(caller) =
                callers.next().filter(|_| has_room && unwinding.may_have_frame_record())
            else {
                break;
            };
            (address, interrupted) = (caller.address(), false);
            if rule_cache.is_return_address(arch, address.wrapping_add(1), code) == Some(false) {
                break;
            }
            frames.push(WalkedFrame::at(0, address));
        }
        StackEnd::BeyondCopy
    }
}
