//! For a runtime whose generated code has neither tables nor frame pointers.

use super::state::{Registers, Stack};
use crate::sample::ScriptSite;

pub trait JitFrames {
    /// `None` if the frame is not of the runtime's code.
    fn step(
        &self,
        frame: Current,
        returns_to_native: &mut dyn FnMut(u64) -> bool,
    ) -> Option<JitFrame>;
}

#[derive(Clone, Copy)]
pub struct Current<'c> {
    pub registers: &'c Registers,
    pub stack: &'c Stack<'c>,
    /// Whether it was stopped at an instruction, rather than waiting for a call to return.
    pub interrupted: bool,
}

#[derive(Default)]
pub struct JitFrame {
    pub site: Option<ScriptSite>,
    /// `None` if it could not be found.
    pub caller: Option<Caller>,
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub pc: u64,
    pub stack_pointer: u64,
    pub frame_pointer: Option<u64>,
}
