//! Steps from frame to frame until the root, or until something is missing.

use super::code::Code;
use super::frame_pointer;
use super::rule::Step;
use super::rule_cache::{RuleCache, Unwinding};
use super::state::{Registers, Stack, WalkedFrame};
use crate::sample::{MAX_FRAMES, StackEnd};

pub struct Walk {
    registers: Registers,
    /// Whether the frame was stopped at an instruction, rather than waiting for a call to return.
    interrupted: bool,
    came_by_frame_pointer: bool,
    used_frame_pointer: bool,
}

impl Walk {
    pub fn new(registers: Registers) -> Self {
        Self {
            registers,
            interrupted: true,
            came_by_frame_pointer: false,
            used_frame_pointer: false,
        }
    }

    pub fn run(
        &mut self,
        frames: &mut Vec<WalkedFrame>,
        stack: &Stack,
        rule_cache: &mut RuleCache,
        code: &Code,
    ) -> StackEnd {
        while frames.len() < MAX_FRAMES {
            if let Some(end) = self.step(frames, stack, rule_cache, code) {
                return end;
            }
        }
        StackEnd::TooDeep
    }

    fn step(
        &mut self,
        frames: &mut Vec<WalkedFrame>,
        stack: &Stack,
        rule_cache: &mut RuleCache,
        code: &Code,
    ) -> Option<StackEnd> {
        let (Registers { arch, pc, position, .. }, interrupted) =
            (&self.registers, self.interrupted);
        let (arch, pc, position) = (*arch, *pc, *position);
        let address = pc.wrapping_sub(u64::from(!interrupted));
        let unwinding = rule_cache.unwinding(arch, address, interrupted, code);
        if unwinding.is_none() && !interrupted {
            return Some(if self.came_by_frame_pointer {
                StackEnd::NoUnwindInfo
            } else {
                StackEnd::BadFrame
            });
        }
        let made_no_call = interrupted || unwinding.is_some_and(Unwinding::is_entered_by_return);
        frames.push(WalkedFrame { position, address: pc.wrapping_sub(u64::from(!made_no_call)) });

        let by_rule = match unwinding {
            Some(Unwinding::Rule(rule)) => rule.apply(&mut self.registers, stack, interrupted),
            Some(Unwinding::Entry | Unwinding::Planted) => Step::Root,
            Some(Unwinding::OtherStack) => return Some(StackEnd::BadFrame),
            Some(Unwinding::None) | None => Step::Unknown,
        };
        let is_signal_frame =
            matches!(unwinding, Some(Unwinding::Rule(rule)) if rule.is_signal_frame);
        let step = match by_rule {
            Step::Unknown => frame_pointer::step(
                &mut self.registers,
                stack,
                interrupted,
                self.came_by_frame_pointer,
                code,
            ),
            step => step,
        };
        self.came_by_frame_pointer = by_rule == Step::Unknown;
        self.used_frame_pointer |= self.came_by_frame_pointer;
        self.interrupted = is_signal_frame;
        self.registers.strip_signature(code.maps);

        // Only a leaf can have no frame, and only a signal can change stacks.
        let went_outwards = self.registers.position > position
            || (self.registers.position == position && interrupted);
        match step {
            // A signal can interrupt a call to address 0.
            Step::Caller if self.registers.pc != 0 || is_signal_frame => {
                (!went_outwards && !is_signal_frame).then_some(StackEnd::BadFrame)
            }
            Step::Caller | Step::Root if self.used_frame_pointer => {
                Some(StackEnd::RootByFramePointers)
            }
            Step::Caller | Step::Root => Some(StackEnd::Root),
            Step::OutsideCopy | Step::Unknown if stack.is_empty() => Some(StackEnd::NoStack),
            Step::OutsideCopy => Some(StackEnd::BeyondCopy),
            Step::Unknown => Some(StackEnd::NoUnwindInfo),
        }
    }
}
