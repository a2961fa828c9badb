//! Finds a thread's state, and follows its frames.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::code::{Codes, Position, Types};
use super::layout::Layout;
use crate::arch::Arch;
use crate::host::tasks::Status;
use crate::runtime::interface::StackReader;
use crate::runtime::memory::Memory;
use crate::sample::{MAX_FRAMES, Pid, ScriptCall};
use crate::unwind::Registers;

const MAX_THREAD_STATES: usize = 16_384;
/// After a search for a thread's state, the next waits this many times as long as that one took.
const SEARCH_PAUSE_FACTOR: u32 = 50;
const LONGEST_SEARCH_PAUSE: Duration = Duration::from_millis(50);
/// From `FRAME_OWNED_BY_CSTACK` or `_INTERPRETER` up, a frame only marks where an evaluator began.
const FIRST_ENTRY_OWNER: u8 = 3;
/// Since 3.14 a frame's reference to its code has flags in these bits.
const REFERENCE_TAG: u64 = 3;

pub struct Stacks {
    runtime: u64,
    layout: Layout,
    threads: HashMap<Pid, Thread>,
    /// With their anchors.
    frames: Vec<(Position, u64)>,
    codes: Codes,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    /// Its `PyThreadState` and its `pthread_t`.
    found: Option<(u64, u64)>,
    next_search: Option<Instant>,
}

impl Stacks {
    pub fn new(runtime: u64, types: Types) -> Self {
        let (threads, frames) = Default::default();
        Self { runtime, layout: types.layout, threads, frames, codes: Codes::new(types) }
    }

    /// Python's own record of the thread id is missing before 3.11 and stale after a fork. That in
    /// the C library's `struct pthread` is neither.
    fn search(&mut self, tid: Pid, arch: Arch, memory: &mut Memory) -> Option<(u64, u64)> {
        let own_tid: u32 = Status::of(tid)?.field("NSpid:").unwrap_or(tid.cast_unsigned());
        // In glibc and in musl.
        let tid_offsets = if arch == Arch::Aarch64 { [0xd0, 0x20] } else { [0x2d0, 0x30] };
        let at = self.layout.at;
        let (mut interpreter, mut state) = (memory.u64(self.runtime, at.interpreters)?, 0);
        for _ in 0..MAX_THREAD_STATES {
            if state == 0 {
                state = memory.u64(interpreter, at.interpreter_threads)?;
                interpreter = memory.u64(interpreter, at.interpreter_next)?;
                continue;
            }
            let pthread = memory.u64(state, at.thread_id)?;
            let is_ours =
                tid_offsets.iter().any(|&offset| memory.u32(pthread, offset) == Some(own_tid));
            if is_ours && self.follow_frames(state, memory).is_some() {
                return Some((state, pthread));
            }
            state = memory.u64(state, at.thread_next)?;
        }
        None
    }

    /// `None` unless there are some.
    fn follow_frames(&mut self, state: u64, memory: &mut Memory) -> Option<()> {
        let Layout { minor, at, is_free_threaded } = self.layout;
        // In 3.11 and 3.12 a thread points to a `_PyCFrame` on the C stack, and that to the frame.
        let mut c_frame = memory.u64(state, at.thread_frame)?;
        let mut frame =
            if let 11 | 12 = minor { memory.u64(c_frame, at.c_frame_frame)? } else { c_frame };
        self.frames.clear();
        let mut anchored = 0;
        for _ in 0..MAX_FRAMES {
            if frame == 0 {
                let is_whole = minor < 11 || anchored == self.frames.len();
                return (is_whole && !self.frames.is_empty()).then_some(());
            }
            let entry = if minor < 11 { 0 } else { memory.u8(frame, at.frame_entry)? };
            let is_shim = minor >= 12 && entry >= FIRST_ENTRY_OWNER;
            if !is_shim {
                let code = memory.u64(frame, at.frame_code)? & !REFERENCE_TAG;
                let instruction = if minor < 11 {
                    memory.u32(frame, at.frame_instruction)?.into()
                } else {
                    memory.u64(frame, at.frame_instruction)?
                };
                let copy = if is_free_threaded && minor >= 14 {
                    memory.u32(frame, at.frame_copy)?
                } else {
                    0
                };
                self.frames.push((Position { code, instruction, copy }, 0));
            }
            if is_shim || (minor == 11 && entry != 0) {
                let anchor = if is_shim { frame } else { c_frame };
                self.frames[anchored..].iter_mut().for_each(|frame| frame.1 = anchor);
                anchored = self.frames.len();
                c_frame = if is_shim { 0 } else { memory.u64(c_frame, at.c_frame_previous)? };
            }
            frame = memory.u64(frame, at.frame_previous)?;
        }
        None
    }
}

impl StackReader for Stacks {
    fn read_stack(&mut self, tid: Pid, registers: &Registers, memory: &mut Memory) -> Option<()> {
        let thread = self.threads.get(&tid).copied().unwrap_or_default();
        if let Some((state, pthread)) = thread.found
            && memory.u64(state, self.layout.at.thread_id) == Some(pthread)
            && self.follow_frames(state, memory).is_some()
        {
            return Some(());
        }
        let began = Some(Instant::now()).filter(|&now| Some(now) > thread.next_search)?;
        let found = self.search(tid, registers.arch, memory);
        let next_search =
            Some(began + (began.elapsed() * SEARCH_PAUSE_FACTOR).min(LONGEST_SEARCH_PAUSE));
        self.threads.insert(tid, Thread { found: found.or(thread.found), next_search });
        // The other threads' states are not worth reading ahead next time.
        memory.forget_use();
        found.map(drop)
    }

    fn name_calls(&mut self, memory: &mut Memory) -> Option<Vec<ScriptCall>> {
        self.codes.refresh(self.frames.iter().map(|(position, _)| position.code), memory)?;
        let call = |&(position, anchor): &(Position, u64)| {
            Some(ScriptCall { site: self.codes.site(position, memory)?, anchor })
        };
        Some(self.frames.iter().filter_map(call).collect())
    }
}
