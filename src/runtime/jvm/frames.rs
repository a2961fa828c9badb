//! Steps and names the frames of the interpreter, of compiled methods and of stubs.

use std::time::Instant;

use foldhash::HashMap;

use super::code_cache::{Blob, CodeCache, Kind};
use super::instructions::{self, Depth};
use super::methods::Methods;
use super::scopes::{Scope, Scopes};
use super::structs::{Symbols, Vm};
use crate::host;
use crate::runtime::interface::Process;
use crate::runtime::sites::FunctionId;
use crate::sample::names::Gap;
use crate::sample::{Language, Pid, ScriptSite};
use crate::unwind::{Caller, Current, JitFrame, Registers, Stack};

const RAX: usize = 0;
const RBP: usize = 6;
/// The interpreter's bytecode pointer, and on entry to a method its caller's stack pointer.
const R13: usize = 13;
/// An interpreted frame's slots, in bytes below its frame pointer.
const CALLERS_STACK_POINTER: u64 = 8;
const METHOD: u64 = 24;
const BYTECODE_POINTER: u64 = 64;
/// No stub has a larger frame.
const MAX_STUB_FRAME_BYTES: u64 = 8192;

pub struct Frames {
    pid: Pid,
    vm: Vm,
    code: CodeCache,
    methods: Methods,
    sites: HashMap<Vec<(FunctionId, u32)>, ScriptSite>,
    describes_all_instructions: bool,
    now: Instant,
}

impl Frames {
    pub fn new(
        symbols: &Symbols,
        &Process { pid, is_ours, ref sites, .. }: &Process,
    ) -> Option<Self> {
        // Opened before anything is read, it cannot be that of a program which the process becomes later.
        let writable = is_ours.then(|| host::memory::open_for_writing(pid)).flatten();
        let mut vm = Vm::open(pid, symbols)?;
        Some(Self {
            pid,
            describes_all_instructions: vm.describes_all_instructions(writable) == Some(true),
            vm,
            code: CodeCache::default(),
            methods: Methods::new(sites.clone()),
            sites: HashMap::default(),
            now: Instant::now(),
        })
    }

    pub fn step(
        &mut self,
        Current { registers, stack, interrupted }: Current,
        returns_to_native: &mut dyn FnMut(u64) -> bool,
    ) -> Option<JitFrame> {
        if self.vm.memory.is_spent() {
            self.vm.memory.start_afresh();
            (self.code, self.methods) =
                (CodeCache::default(), Methods::new(self.methods.sites.clone()));
        }
        self.vm.memory.begin(self.pid);
        self.now = Instant::now();
        if !self.code.holds(registers.pc, &mut self.vm) {
            return None;
        }
        let Some(blob) = self.code.find(registers.pc, self.now, &mut self.vm) else {
            return Some(JitFrame::default());
        };
        let frame = Frame { registers, stack, interrupted, blob: &blob };
        Some(match &blob.kind {
            Kind::Interpreter => self.interpreted(&frame).unwrap_or_default(),
            Kind::Compiled(scopes) => {
                let caller = frame.callers().find(|caller| self.is_return_address(caller.pc));
                let site = self.compiled_site(&frame, scopes);
                JitFrame { site: site.or(Some(ScriptSite::unknown(Language::Java))), caller }
            }
            Kind::Stub => {
                let is_found = |caller: &Caller| {
                    self.is_return_address(caller.pc) || returns_to_native(caller.pc)
                };
                let caller = frame.callers().find(is_found);
                // A virtual thread returns to a barrier while its outer frames are still in the heap.
                let is_barrier =
                    !interrupted && !instructions::follows_call(&blob.code, frame.offset());
                JitFrame { site: is_barrier.then_some(ScriptSite::unknown(Language::Java)), caller }
            }
        })
    }

    fn interpreted(
        &mut self,
        frame @ Frame { registers, stack, interrupted, .. }: &Frame,
    ) -> Option<JitFrame> {
        let (base, r13) = (registers.get(RBP), registers.get(R13));
        if let Some(stack_pointer) = r13.filter(|&r13| *interrupted && stack.holds(r13)) {
            // The method is being entered. Its return address moves from the stack to rax, and then into its frame.
            let returns =
                [stack.word(registers.position), registers.get(RAX)].into_iter().flatten();
            let callers = match base < Some(stack_pointer) && base >= Some(registers.position) {
                true => Vec::from_iter(frame.by_frame_pointer()),
                false => {
                    returns.map(|pc| Caller { pc, stack_pointer, frame_pointer: base }).collect()
                }
            };
            let caller = callers.into_iter().find(|caller| self.is_return_address(caller.pc));
            return Some(JitFrame {
                site: None,
                caller: caller.map(|caller| Caller { stack_pointer, ..caller }),
            });
        }
        let slot = |below: u64| stack.word(base?.checked_sub(below)?);
        let method = self.methods.get(slot(METHOD)?, self.now, &mut self.vm)?;
        let is_own = |pointer: &u64| method.bytecode.contains(pointer);
        let pointer = r13.filter(is_own).or(slot(BYTECODE_POINTER).filter(is_own));
        let is_left =
            *interrupted && instructions::has_left_frame(&frame.blob.code, frame.offset());
        if is_left || (pointer.is_none() && !method.bytecode.is_empty()) {
            return None;
        }
        let line =
            pointer.map_or(0, |pointer| method.line((pointer - method.bytecode.start) as u32));
        let lines = vec![(method.function, line)];
        let caller = frame.by_frame_pointer().zip(slot(CALLERS_STACK_POINTER));
        Some(JitFrame {
            site: Some(self.site(lines)),
            caller: caller.map(|(caller, stack_pointer)| Caller { stack_pointer, ..caller }),
        })
    }

    fn is_return_address(&mut self, pc: u64) -> bool {
        self.code.find(pc, self.now, &mut self.vm).is_some_and(|blob| match &blob.kind {
            Kind::Interpreter => true,
            // Deoptimisation returns to a handler there.
            Kind::Compiled(scopes) if scopes.is_beyond_code(pc - blob.start) => true,
            _ => instructions::follows_call(&blob.code, pc - blob.start),
        })
    }

    fn compiled_site(&mut self, frame: &Frame, scopes: &Scopes) -> Option<ScriptSite> {
        let found = self.scopes_at(frame, scopes).unwrap_or_else(|| vec![(scopes.method, None)]);
        let line = |(method, index): Scope| {
            let method = self.methods.get(method, self.now, &mut self.vm)?;
            Some((method.function, index.map_or(0, |index| method.line(index))))
        };
        let lines: Option<Vec<_>> = found.into_iter().rev().map(line).collect();
        Some(self.site(lines?))
    }

    fn scopes_at(
        &self,
        frame @ Frame { blob, interrupted, .. }: &Frame,
        scopes: &Scopes,
    ) -> Option<Vec<Scope>> {
        let mut offset = frame.offset();
        if !interrupted && !instructions::follows_call(&blob.code, offset) {
            let slot = frame.registers.position.wrapping_add(scopes.original_pc_offset);
            offset = frame.stack.word(slot)?.checked_sub(blob.start)?;
        }
        let index = scopes.ends.partition_point(|end| end.0 < offset + u64::from(*interrupted));
        let (end, next) = (scopes.ends.get(index)?.0, scopes.of_entry(index)?);
        let previous_end = index.checked_sub(1).map_or(0, |before| scopes.ends[before].0);
        let is_in_its_loop = || {
            instructions::start_of_loop(&blob.code, end)
                .is_some_and(|start| (previous_end..=offset).contains(&start))
        };
        if self.describes_all_instructions || end == offset {
            return Some(next);
        }
        self.methods.sites.note_gap(Language::Java, Gap::OnlySafepoints);
        if is_in_its_loop() {
            return Some(next);
        }
        // Only safepoints are described, so all that is sure is what those on both sides share.
        let previous = scopes.of_entry(index.checked_sub(1)?)?;
        let shared = next.iter().zip(&previous).take_while(|(one, other)| one == other).count();
        let is_same_method =
            next.get(shared).zip(previous.get(shared)).filter(|(one, other)| one.0 == other.0);
        Some(
            next[..shared]
                .iter()
                .copied()
                .chain(is_same_method.map(|(scope, _)| (scope.0, None)))
                .collect(),
        )
    }

    fn site(&mut self, lines: Vec<(FunctionId, u32)>) -> ScriptSite {
        *self
            .sites
            .entry(lines)
            .or_insert_with_key(|lines| self.methods.sites.site(Language::Java, lines.clone()))
    }
}

#[derive(Clone, Copy)]
struct Frame<'f> {
    registers: &'f Registers,
    stack: &'f Stack<'f>,
    interrupted: bool,
    blob: &'f Blob,
}

impl Frame<'_> {
    fn offset(&self) -> u64 {
        self.registers.pc - self.blob.start
    }

    /// What its caller may be, most likely first. The right one's address follows a call.
    fn callers(&self) -> impl Iterator<Item = Caller> {
        let (Self { blob, interrupted, .. }, offset) = (*self, self.offset());
        let is_stub = match &blob.kind {
            Kind::Compiled(scopes) => interrupted && scopes.is_beyond_code(offset),
            _ => true,
        };
        let partial = match interrupted {
            true if offset < blob.frame_complete && !is_stub => {
                Some(instructions::depth_in_prologue(&blob.code, offset))
            }
            true => instructions::depth_in_epilogue(&blob.code, offset),
            false => None,
        };
        let whole = blob.frame_bytes.checked_sub(8).filter(|_| partial.is_none());
        let record =
            self.registers.get(RBP).and_then(|base| base.checked_sub(self.registers.position));
        let record = record.filter(|&bytes| is_stub && bytes < MAX_STUB_FRAME_BYTES);
        let depths = [
            partial.or((is_stub && interrupted).then_some((0, false))),
            whole.map(|bytes| (bytes, true)),
            // A call of C may be padded to align the stack.
            whole.filter(|_| !interrupted).map(|bytes| (bytes + 8, true)),
            record.map(|bytes| (bytes + 8, true)),
        ];
        // The barrier at a method's entry pushes a word before it makes its frame.
        let padded = record.and_then(|bytes| {
            Some(Caller {
                frame_pointer: self.by_frame_pointer()?.frame_pointer,
                ..self.by_depth((bytes + 16, true))?
            })
        });
        depths.into_iter().flatten().filter_map(|depth| self.by_depth(depth)).chain(padded)
    }

    fn by_depth(&self, (bytes, has_frame_pointer): Depth) -> Option<Caller> {
        let slot = self.registers.position.checked_add(bytes)?;
        let frame_pointer = if has_frame_pointer {
            self.stack.word(slot.wrapping_sub(8))
        } else {
            self.registers.get(RBP)
        };
        Some(Caller { pc: self.stack.word(slot)?, stack_pointer: slot + 8, frame_pointer })
    }

    fn by_frame_pointer(&self) -> Option<Caller> {
        self.by_depth((
            self.registers.get(RBP)?.checked_sub(self.registers.position)?.checked_add(8)?,
            true,
        ))
    }
}
