//! Follows a thread's frames, all of which have a frame pointer.

use std::time::Instant;

use foldhash::HashSet;

use super::code::CodeSpace;
use super::functions::Functions;
use super::heap::{self, Heap};
use super::layout::Layout;
use crate::runtime::interface::StackReader;
use crate::runtime::memory::Memory;
use crate::runtime::sites::FunctionId;
use crate::sample::{MAX_FRAMES, Pid, ScriptCall};
use crate::unwind::Registers;

const RBP: usize = 6;
/// The interpreter's place in its bytecode, and that array.
const R9: usize = 9;
const R12: usize = 12;
/// A frame's slots, in bytes below its frame pointer.
const CONTEXT_OR_MARKER: u64 = 8;
const FUNCTION: u64 = 16;
const ARGUMENT_COUNT: u64 = 24;
const BYTECODE: u64 = 32;
const BYTECODE_OFFSET: u64 = 40;
/// In the frame by which C++ calls JavaScript: the frame by which that was called from JavaScript.
const PREVIOUS_EXIT: u64 = 64;
/// In that other frame.
const EXITS_STACK_POINTER: u64 = 16;
const ENTRY_MARKERS: [u64; 2] = [2, 4];
/// Classes and the constructors of typed arrays have types of their own.
const FUNCTION_TYPES: u16 = 17;
const MAX_FRAME_BYTES: u64 = 1 << 20;
const MAX_SEARCHED_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy)]
struct Frame {
    base: u64,
    /// Inside the instruction that it is running.
    pc: u64,
    /// For the innermost frame: the same, should the thread be in a stub that has no frame of its own.
    other_pc: Option<u64>,
    /// Among those of functions.
    is_innermost: bool,
    shared: u64,
    /// Its array and the offset in that, if the function is interpreted.
    bytecode: Option<(u64, u64)>,
}

pub struct Stacks {
    layout: Layout,
    frames: Vec<Frame>,
    /// Those that have run JavaScript.
    threads: HashSet<Pid>,
    functions: Functions,
    code: CodeSpace,
}

impl Stacks {
    pub fn new(layout: Layout, functions: Functions) -> Self {
        Self {
            layout,
            frames: Vec::new(),
            threads: HashSet::default(),
            functions,
            code: CodeSpace::default(),
        }
    }

    /// `None` unless they lead to where JavaScript was first entered.
    fn follow(&mut self, mut base: u64, registers: &Registers, memory: &mut Memory) -> Option<()> {
        let mut heap = Heap { layout: &self.layout, memory };
        let (mut pc, mut lowest) = (registers.pc, registers.position);
        self.frames.clear();
        for _ in 0..MAX_FRAMES {
            (base.wrapping_sub(lowest) < MAX_FRAME_BYTES && base.is_multiple_of(8)).then_some(())?;
            let mut slot = |below: u64| {
                heap.memory.u64(base.checked_sub(below).filter(|&it| it >= lowest)?, 0)
            };
            let [marker, function, count, array, offset] =
                [CONTEXT_OR_MARKER, FUNCTION, ARGUMENT_COUNT, BYTECODE, BYTECODE_OFFSET]
                    .map(&mut slot);
            if marker.is_some_and(|it| ENTRY_MARKERS.contains(&it)) && !self.frames.is_empty() {
                (lowest, base) = (base, slot(PREVIOUS_EXIT)?);
                if base == 0 {
                    return Some(());
                }
                continue;
            }
            let is_plausible = marker.is_some_and(heap::is_object)
                && count.is_some_and(|count| count <= u16::MAX.into());
            if let Some(function) = function.filter(|_| is_plausible)
                && heap.kind(function).is_some_and(|kind| {
                    kind.wrapping_sub(self.layout.types.first_function) < FUNCTION_TYPES
                })
            {
                let is_running = lowest == registers.position;
                // The interpreter stores its offset only when it calls.
                let live = registers.get(R9).filter(|_| is_running && registers.get(R12) == array);
                let offset = live.or(offset.and_then(heap::smi).map(|offset| offset as u64));
                self.frames.push(Frame {
                    base,
                    pc,
                    is_innermost: self.frames.is_empty(),
                    other_pc: is_running
                        .then(|| heap.memory.u64(lowest, 0).unwrap_or(0).wrapping_sub(1)),
                    shared: heap.field(function, self.layout.function_shared)?,
                    bytecode: array.zip(offset),
                });
            }
            (pc, lowest, base) =
                (heap.memory.u64(base, 8)?.wrapping_sub(1), base + 16, heap.memory.u64(base, 0)?);
        }
        None
    }

    /// For C code that uses the frame pointer for something else. The unwinder will confirm the result.
    fn follow_from_exit(&mut self, registers: &Registers, memory: &mut Memory) -> Option<()> {
        let start = registers.position;
        for base in (start..start.checked_add(MAX_SEARCHED_BYTES)?).step_by(8).skip(2) {
            if (base - start) % 4096 == 16 {
                memory.prefetch((base..base.saturating_add(4096)).step_by(256));
            }
            if self.layout.exit_frames.contains(&memory.u64(base - CONTEXT_OR_MARKER, 0)?)
                && (start..base).contains(&memory.u64(base - EXITS_STACK_POINTER, 0)?)
                && self.follow(base, registers, memory).is_some()
            {
                return Some(());
            }
        }
        None
    }

    /// Innermost first, and none for a function that is built in.
    fn lines(
        &mut self,
        frame: Frame,
        now: Instant,
        memory: &mut Memory,
    ) -> Option<Vec<(FunctionId, u32)>> {
        let Self { layout, functions, code, .. } = self;
        let heap = &mut Heap { layout, memory };
        if functions.get(frame.shared, now, heap)?.is_none() {
            return Some(Vec::new());
        }
        let is_own = |pc: &u64| {
            code.find(*pc, now, heap).is_some_and(|found| found.is_of(frame.shared, heap))
        };
        let pc = [Some(frame.pc), frame.other_pc].into_iter().flatten().find(is_own);
        let (inlined, position) = match pc.and_then(|pc| Some((pc, code.find(pc, now, heap)?))) {
            Some((pc, found)) => {
                let optimized = found.optimized.as_ref();
                let inlined = optimized.and_then(|it| {
                    it.inlined(it.positions.at(pc - found.start)?, frame.shared, heap)
                });
                inlined.map_or((Vec::new(), None), |(inlined, position)| (inlined, Some(position)))
            }
            None => {
                let bytecode =
                    frame.bytecode.filter(|&(array, _)| heap.is(array, layout.types.bytecode));
                // A caller's code that cannot be found may have inlined other callers.
                if bytecode.is_none() && !frame.is_innermost {
                    return None;
                }
                let function = functions.get(frame.shared, now, heap)??;
                (
                    Vec::new(),
                    bytecode.and_then(|(array, offset)| function.in_bytecode(array, offset, heap)),
                )
            }
        };
        let all = inlined
            .into_iter()
            .map(|(shared, position)| (shared, Some(position)))
            .chain([(frame.shared, position)]);
        let mut lines = Vec::new();
        for (shared, position) in all {
            lines.extend(functions.get(shared, now, heap)?.map(|function| function.at(position)));
        }
        Some(lines)
    }
}

impl StackReader for Stacks {
    fn read_stack(&mut self, tid: Pid, registers: &Registers, memory: &mut Memory) -> Option<()> {
        let by_pointer = registers.get(RBP).and_then(|base| self.follow(base, registers, memory));
        let may_run_scripts = self.threads.contains(&tid) || registers.get(RBP).is_none();
        by_pointer
            .or_else(|| may_run_scripts.then(|| self.follow_from_exit(registers, memory))?)?;
        self.threads.insert(tid);
        Some(())
    }

    fn name_calls(&mut self, memory: &mut Memory) -> Option<Vec<ScriptCall>> {
        let (now, mut calls) = (Instant::now(), Vec::new());
        for frame in std::mem::take(&mut self.frames) {
            let lines = self.lines(frame, now, memory)?;
            calls.extend(
                (!lines.is_empty())
                    .then(|| ScriptCall { site: self.functions.site(lines), anchor: frame.base }),
            );
        }
        Some(calls)
    }
}
