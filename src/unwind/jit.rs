//! For a runtime whose generated code has neither tables nor frame pointers.

use super::state::{Registers, Stack};
use crate::sample::ScriptSite;

pub trait JitFrames {
    /// `None` if the frame is not of the runtime's code.
    fn step(&self, registers: &Registers, stack: &Stack, interrupted: bool) -> Option<JitFrame>;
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
