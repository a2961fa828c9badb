//! Steps a frame that has no unwind table, by simulating its code from there to a return.
//!
//! Going forwards needs neither symbols nor the start of the function. Every path to a return
//! leaves the caller the same stack pointer and saved registers, so the first one found will do.

mod aarch64;
mod machine;
mod x86;

use std::collections::BTreeMap;

use foldhash::HashMap;
use iced_x86::InstructionInfoFactory;

use super::code;
use super::rule::Step;
use super::state::{Registers, Stack};
use crate::arch::Arch;
use crate::binary::{Elf, ElfAddress};
use machine::{Flow, Machine, Value};

/// The unrolled kernels of a BLAS have some ten thousand.
const MAX_INSTRUCTIONS: usize = 30_000;
const MAX_OPEN_PATHS: usize = 1024;
const MAX_CALLS: usize = 256;
/// A call may never return. What follows a jump through a table is likely to be one of its targets,
/// but need not be. Paths with less of such doubt are tried first.
const DOUBT_OF_CALL: u32 = 1;
const DOUBT_OF_INDIRECT_JUMP: u32 = 4;

/// What the rest of a function does, as its caller will see it.
pub struct Epilogue {
    return_address: Value,
    /// By slot, the registers that change.
    changed: Vec<(usize, Value)>,
}

pub enum NoEpilogue {
    NeverReturns,
    /// The code is too long, or its frame's size depends on the data.
    GaveUp,
}

impl Epilogue {
    /// `address` is the next instruction to run, and unless `interrupted` a call lies before it.
    pub fn at(
        arch: Arch,
        elf: &Elf,
        address: ElfAddress,
        interrupted: bool,
    ) -> Result<Self, NoEpilogue> {
        let machine = Machine::new(arch);
        let callee = code::direct_call_distance(arch, elf, address)
            .map(|it| address.0.wrapping_add_signed(it));
        let calls = Vec::from_iter((!interrupted).then_some((machine.stack_pointer(), callee)));
        let mut search =
            Search { elf, budget: MAX_INSTRUCTIONS, effects: InstructionInfoFactory::new() };
        let found = search.run(address.0, Path { machine, calls, doubt: 0 }, false);
        found.ok_or(if search.budget == 0 { NoEpilogue::GaveUp } else { NoEpilogue::NeverReturns })
    }

    /// The caller's registers.
    pub fn apply(&self, registers: &Registers, stack: &Stack) -> Result<Registers, Step> {
        let mut caller = registers.clone();
        for &(slot, value) in &self.changed {
            caller.set(slot, value.evaluate(registers, stack).ok());
        }
        caller.pc = self.return_address.evaluate(registers, stack)?;
        caller.position = caller.get(caller.arch.stack_pointer_slot()).ok_or(Step::Unknown)?;
        Ok(caller)
    }
}

/// Whether returning to this code ends the thread, so that no caller lies beyond it.
pub fn exits(arch: Arch, code: &[u8]) -> bool {
    match arch {
        Arch::X86_64 | Arch::I386 => x86::exits(arch, code),
        Arch::Aarch64 => aarch64::exits(code),
        Arch::PowerPc => false,
    }
}

#[derive(Clone)]
struct Path {
    machine: Machine,
    /// The stack pointer and the target of each call or indirect jump on the path, or just before it.
    calls: Vec<(Value, Option<u64>)>,
    doubt: u32,
}

struct Search<'e> {
    elf: &'e Elf,
    budget: usize,
    effects: InstructionInfoFactory,
}

impl Search<'_> {
    /// For a callee, only a return of its own will do.
    fn run(&mut self, start: u64, path: Path, is_callee: bool) -> Option<Epilogue> {
        // Returns tend to come last, so the highest address goes first.
        let order = |address: u64, path: &Path| (path.doubt, !address);
        let mut open = BTreeMap::from([(order(start, &path), path)]);
        let mut stack_pointers = HashMap::default();
        while let Some(((_, inverted), mut path)) = open.pop_first() {
            let mut next = Some(!inverted);
            while let Some(address) = next.take() {
                if stack_pointers.insert(address, path.machine.stack_pointer()).is_some() {
                    break;
                }
                let is_too_long = path.machine.is_overfull() || path.calls.len() >= MAX_CALLS;
                self.budget = if is_too_long { 0 } else { self.budget.saturating_sub(1) };
                if self.budget == 0 {
                    return None;
                }
                let (flow, after) = self.execute(&mut path.machine, address);
                let top = path.machine.stack_pointer();
                let (one, other) = match flow {
                    Flow::Next => (Some(after), None),
                    Flow::Jump(target) => (Some(target), None),
                    Flow::Branch(target) => (Some(after.max(target)), Some(after.min(target))),
                    Flow::Call(target) => {
                        path.machine
                            .arch
                            .volatile_slots()
                            .for_each(|slot| path.machine.clobber(slot));
                        path.calls.push((top, target));
                        path.doubt += DOUBT_OF_CALL;
                        (None, Some(after))
                    }
                    Flow::IndirectJump => {
                        path.calls.push((top, None));
                        path.doubt += DOUBT_OF_INDIRECT_JUMP;
                        (None, Some(after))
                    }
                    Flow::TailCall if is_callee => break,
                    Flow::Return | Flow::TailCall => match self.conclude(path, is_callee) {
                        None => break,
                        found => return found,
                    },
                    Flow::Stop => break,
                };
                // Where a loop moves the stack pointer, the frame's size depends on the data.
                let seen = other.and_then(|other| stack_pointers.get(&other));
                if path.doubt == 0 && seen.is_some_and(|seen| seen.differs_by_a_constant(top)) {
                    self.budget = 0;
                    return None;
                }
                if let Some(other) = other.filter(|_| seen.is_none() && open.len() < MAX_OPEN_PATHS)
                {
                    open.entry(order(other, &path)).or_insert_with(|| path.clone());
                }
                next = one;
            }
        }
        None
    }

    /// Returns the address after the instruction as well.
    fn execute(&mut self, machine: &mut Machine, address: u64) -> (Flow, u64) {
        let code = self.elf.loaded_from(ElfAddress(address));
        let (flow, length) = match machine.arch {
            Arch::X86_64 | Arch::I386 => x86::execute(machine, code, address, &mut self.effects),
            Arch::Aarch64 => (aarch64::execute(machine, code, address), 4),
            Arch::PowerPc => (Flow::Stop, 4),
        };
        (flow, address.wrapping_add(length))
    }

    fn conclude(
        &mut self,
        Path { mut machine, calls, .. }: Path,
        is_callee: bool,
    ) -> Option<Epilogue> {
        let arch = machine.arch;
        // In `call abort` followed by `ret`, the return undoes no frame, and so is the next function's.
        // Such a return counts only if the callee is seen to come back.
        for &(_, callee) in calls.iter().filter(|(top, _)| *top == machine.stack_pointer()) {
            let path = Path { machine: Machine::new(arch), calls: Vec::new(), doubt: 0 };
            self.run(callee.filter(|_| !is_callee)?, path, true)?;
        }
        let return_address = match arch.link_register_slot() {
            Some(slot)
                if !calls.is_empty() && machine.registers[slot] == Value::of_register(slot) =>
            {
                return None;
            }
            Some(slot) => {
                let unknown = machine.unknown();
                std::mem::replace(&mut machine.registers[slot], unknown)
            }
            None => machine.pop(),
        };
        let changed = machine.registers.into_iter().enumerate();
        let changed = changed.filter(|&(slot, value)| value != Value::of_register(slot));
        (return_address.is_known() && machine.stack_pointer().is_known())
            .then(|| Epilogue { return_address, changed: changed.collect() })
    }
}
