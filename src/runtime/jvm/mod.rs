//! HotSpot, on x86-64.
//!
//! Its frames are all in the copy of the stack, and its code stays where it is for long. So they are
//! read as the stack is unwound, at no cost to the program.

mod code_cache;
mod compressed;
mod frames;
mod instructions;
mod methods;
mod scopes;
mod structs;

use std::sync::{Arc, Mutex};

use super::exports::Exports;
use super::interface::{Process, Program, Runtime};
use crate::sample::Language;
use crate::unwind::{Current, JitFrame, JitFrames};
use frames::Frames;
use structs::Symbols;

pub fn detect(exports: Exports) -> Option<Box<dyn Program>> {
    exports.is_x86_64().then(|| Box::new(Symbols::of(&exports)) as _)
}

impl Program for Symbols {
    fn loaded(&self, process: Process) -> Arc<dyn Runtime> {
        Arc::new(Jvm { symbols: self.moved_by(process.bias), process, frames: Mutex::default() })
    }
}

struct Jvm {
    symbols: Symbols,
    process: Process,
    /// `None` until the VM has started, and for good if we do not know its version.
    frames: Mutex<Attempts>,
}

#[derive(Default)]
struct Attempts {
    frames: Option<Frames>,
    made: u32,
}

impl Jvm {
    const MAX_ATTEMPTS: u32 = 200;

    fn with_frames<T>(&self, read: impl FnOnce(&mut Frames) -> Option<T>) -> Option<T> {
        let Attempts { frames, made } = &mut *self.frames.lock().ok()?;
        if frames.is_none() && *made < Self::MAX_ATTEMPTS {
            *frames = Frames::new(&self.symbols, &self.process);
            *made += 1;
        }
        read(frames.as_mut()?)
    }
}

impl Runtime for Jvm {
    fn language(&self) -> Language {
        Language::Java
    }

    fn runs_scripts_at(&self, _: u64, is_generated: bool) -> bool {
        is_generated && self.frames.lock().is_ok_and(|attempts| attempts.frames.is_some())
    }

    fn follow_start_up(&self) {
        self.with_frames(|_| Some(()));
    }

    fn jit_frames(&self) -> Option<&dyn JitFrames> {
        Some(self)
    }
}

impl JitFrames for Jvm {
    fn step(
        &self,
        frame: Current,
        returns_to_native: &mut dyn FnMut(u64) -> bool,
    ) -> Option<JitFrame> {
        self.with_frames(|frames| frames.step(frame, returns_to_native))
    }
}

#[cfg(fuzzing)]
pub fn decode_tables(bytes: &[u8]) {
    for version in [11, 21] {
        methods::decode_lines(compressed::Stream::new(bytes, version));
    }
    for offset in 0..bytes.len().min(64) as u64 {
        instructions::depth_in_prologue(bytes, offset);
        instructions::depth_in_epilogue(bytes, offset);
        instructions::start_of_loop(bytes, offset);
        instructions::has_left_frame(bytes, offset);
    }
}
