//! Steps from frame to frame until the root, or until something is missing.

use super::code::Code;
use super::frame_pointer;
use super::rule::Step;
use super::rulebook::{Guidance, Rulebook};
use super::state::{Registers, Stack};
use crate::recording::chain::{MAX_FRAMES, StackEnd};

#[derive(Clone, Copy)]
pub struct Frame {
    /// Its stack pointer.
    pub position: u64,
    /// What the call chain holds for it.
    pub entry: u64,
}

pub struct Walk {
    registers: Registers,
    is_first: bool,
    /// Whether the frame was stopped at an instruction, rather than waiting for a call to return.
    interrupted: bool,
    came_by_frame_pointer: bool,
    used_frame_pointer: bool,
}

impl Walk {
    pub fn new(registers: Registers) -> Self {
        Self {
            registers,
            is_first: true,
            interrupted: true,
            came_by_frame_pointer: false,
            used_frame_pointer: false,
        }
    }

    pub fn run(
        &mut self,
        frames: &mut Vec<Frame>,
        stack: &Stack,
        rulebook: &mut Rulebook,
        code: &mut Code,
    ) -> StackEnd {
        while frames.len() < MAX_FRAMES {
            if let Some(end) = self.step(frames, stack, rulebook, code) {
                return end;
            }
        }
        StackEnd::TooDeep
    }

    fn step(
        &mut self,
        frames: &mut Vec<Frame>,
        stack: &Stack,
        rulebook: &mut Rulebook,
        code: &mut Code,
    ) -> Option<StackEnd> {
        let (Registers { arch, pc, position, .. }, interrupted) =
            (&self.registers, self.interrupted);
        let (arch, pc, position) = (*arch, *pc, *position);
        let address = pc.wrapping_sub(u64::from(!interrupted));
        let guidance = rulebook.guidance(arch, address, interrupted, code);
        if guidance.is_none() && !interrupted {
            return Some(if self.came_by_frame_pointer {
                StackEnd::NoUnwindInfo
            } else {
                StackEnd::BadFrame
            });
        }
        let made_no_call = interrupted || guidance.is_some_and(Guidance::is_entered_by_return);
        frames.push(Frame {
            position,
            entry: pc.wrapping_add(u64::from(made_no_call && !self.is_first)),
        });
        self.is_first = false;

        let by_rule = match guidance {
            Some(Guidance::Rule(rule)) => rule.apply(&mut self.registers, stack, interrupted),
            Some(Guidance::Entry | Guidance::Planted) => Step::Root,
            Some(Guidance::OtherStack) => return Some(StackEnd::BadFrame),
            Some(Guidance::None) | None => Step::Unknown,
        };
        let is_signal_frame =
            matches!(guidance, Some(Guidance::Rule(rule)) if rule.is_signal_frame);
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
