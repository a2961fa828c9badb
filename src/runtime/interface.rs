//! What each language provides.

use std::sync::Arc;

use super::memory::Memory;
use super::sites::Sites;
use crate::sample::{Language, Pid, ScriptCall};
use crate::unwind::{JitFrames, Registers};

/// A binary that holds a runtime of a version that we know.
pub trait Program: Send {
    fn loaded(&self, process: Process) -> Arc<dyn Runtime>;
}

pub struct Process {
    pub pid: Pid,
    /// How far it has moved the binary from its own addresses.
    pub bias: u64,
    /// Whether it is the command that we started, or comes from that.
    pub is_ours: bool,
    pub sites: Arc<Sites>,
}

/// A [`Program`] in a process.
pub trait Runtime: Send + Sync {
    fn language(&self) -> Language;

    /// Whether native code at this address runs the script's functions. Generated code is a JIT
    /// compiler's, or else one of several frames in a row that have no unwind table.
    fn runs_scripts_at(&self, address: u64, is_generated: bool) -> bool;

    /// Whether all its code keeps a frame pointer, which is a call's anchor.
    fn anchors_at_frame_pointers(&self) -> bool {
        false
    }

    /// Called whenever the process maps more code.
    fn follow_start_up(&self) {}

    /// For frames that are on the native stack, in code that stays as it is for a while.
    fn jit_frames(&self) -> Option<&dyn JitFrames> {
        None
    }

    /// For those of any other runtime, which can be read only while their thread stands still.
    fn stack_reader(self: Arc<Self>) -> Option<Box<dyn StackReader>> {
        None
    }

    fn needs_inspection(&self) -> bool {
        self.jit_frames().is_none()
    }
}

/// Reads the stacks of one process.
pub trait StackReader: Send {
    /// Reads no more than may change once the thread runs.
    fn read_stack(&mut self, tid: Pid, registers: &Registers, memory: &mut Memory) -> Option<()>;

    /// Those of the stack that was read last.
    fn name_calls(&mut self, memory: &mut Memory) -> Option<Vec<ScriptCall>>;
}
