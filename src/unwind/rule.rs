//! How to get from a frame at one address to its caller.

use gimli::{EndianSlice, EvaluationResult, RunTimeEndian, Value};
use smallvec::SmallVec;

use super::state::{Registers, Stack};
use crate::arch::Arch;

const MAX_EXPRESSION_STEPS: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The registers are now the caller's.
    Caller,
    /// There is no caller.
    Root,
    /// The return address would be 0. The registers are unchanged.
    Zero,
    /// What is needed lies outside the copied stack.
    OutsideCopy,
    /// The means tried do not apply. The registers are unchanged.
    Unknown,
}

/// A DWARF expression, as signal frames, PLT stubs and realigned stacks use.
pub struct Expression {
    pub bytes: Box<[u8]>,
    pub endian: RunTimeEndian,
}

/// The canonical frame address: the stack pointer's value in the caller.
pub enum Cfa {
    Offset { slot: usize, offset: i64 },
    Computed(Box<Expression>),
}

/// Where the caller's value of a register is.
pub enum Saved {
    Undefined,
    AtCfa(i64),
    CfaPlus(i64),
    InRegister(usize),
    AtComputed(Box<Expression>),
    Computed(Box<Expression>),
}

/// By slot. A register that is not listed has kept its value.
#[derive(Default)]
pub struct SavedRegisters {
    /// At offsets from the frame's address, as nearly all are. These depend on no other register.
    spilled: SmallVec<[(u8, i16); 8]>,
    others: Vec<(usize, Saved)>,
}

impl FromIterator<(usize, Saved)> for SavedRegisters {
    fn from_iter<I: IntoIterator<Item = (usize, Saved)>>(all: I) -> Self {
        let mut registers = Self::default();
        for (slot, saved) in all {
            match saved {
                Saved::AtCfa(offset) if let Ok(offset) = offset.try_into() => {
                    registers.spilled.push((slot as u8, offset))
                }
                _ => registers.others.push((slot, saved)),
            }
        }
        registers
    }
}

pub struct Rule {
    pub cfa: Cfa,
    pub return_address: Saved,
    pub saved: SavedRegisters,
    /// Whether the "caller" is the code that a signal interrupted.
    pub is_signal_frame: bool,
    /// Whether the frame is a link in the chain of frame pointers.
    pub has_frame_record: bool,
}

impl Rule {
    pub fn new(cfa: Cfa, return_address: Saved, saved: SavedRegisters) -> Self {
        Self { cfa, return_address, saved, is_signal_frame: false, has_frame_record: false }
    }

    /// For code that has saved no register. Where calls push their return address, `bytes` lie on it.
    pub fn of_bare_frame(arch: Arch, bytes: i64) -> Self {
        let word = arch.word_bytes() as i64;
        let (offset, return_address) = match arch.link_register_slot() {
            Some(slot) => (0, Saved::InRegister(slot)),
            None => (word + bytes, Saved::AtCfa(-word)),
        };
        let cfa = Cfa::Offset { slot: arch.stack_pointer_slot(), offset };
        Self::new(cfa, return_address, SavedRegisters::default())
    }

    /// Whether the tables alone say how large the frame is.
    pub fn has_fixed_size(&self, arch: Arch) -> bool {
        matches!(self.cfa, Cfa::Offset { slot, .. } if slot == arch.stack_pointer_slot())
    }

    #[inline]
    pub fn apply(&self, registers: &mut Registers, stack: &Stack, interrupted: bool) -> Step {
        self.try_apply(registers, stack, interrupted).err().unwrap_or(Step::Caller)
    }

    #[inline]
    fn frame_address(&self, registers: &Registers, stack: &Stack) -> Result<u64, Step> {
        match self.cfa {
            Cfa::Offset { slot, offset } => Ok(registers
                .wrap(registers.get(slot).ok_or(Step::Unknown)?.wrapping_add_signed(offset))),
            Cfa::Computed(ref expression) => expression.evaluate(None, registers, stack),
        }
    }

    #[inline]
    fn try_apply(
        &self,
        registers: &mut Registers,
        stack: &Stack,
        interrupted: bool,
    ) -> Result<(), Step> {
        if matches!(self.return_address, Saved::Undefined) {
            return Err(Step::Root);
        }
        let cfa = self.frame_address(registers, stack)?;
        let frame =
            Recovery { cfa, stack, lowest_live: if interrupted { registers.position } else { 0 } };
        let link_register = registers.arch.link_register_slot();
        let return_address = match self.return_address {
            Saved::AtCfa(offset) => frame.spilled(offset, link_register, registers)?,
            ref saved => frame.value(saved, link_register, registers)?,
        };
        // A signal can interrupt a call to address 0.
        if return_address == 0 && !self.is_signal_frame {
            return Err(Step::Zero);
        }

        // A rule can refer to any register, so it must see them all as they were.
        let mut others = Vec::new();
        for (slot, saved) in &self.saved.others {
            others.push((*slot, frame.value(saved, Some(*slot), registers).ok()));
        }
        let stack_pointer = registers.arch.stack_pointer_slot();
        registers.set(stack_pointer, Some(cfa));
        if let Some(slot) = link_register {
            registers.set(slot, None);
        }
        for &(slot, offset) in &self.saved.spilled {
            let value = frame.spilled(offset.into(), Some(slot.into()), registers);
            registers.set(slot.into(), value.ok());
        }
        others.into_iter().for_each(|(slot, value)| registers.set(slot, value));
        (registers.pc, registers.position) =
            (return_address, registers.get(stack_pointer).unwrap_or(cfa));
        Ok(())
    }
}

/// Finds the values that one frame's caller had.
struct Recovery<'s> {
    cfa: u64,
    stack: &'s Stack<'s>,
    /// Compilers do not mark a register as restored when an epilogue pops it. A slot below this
    /// shows that they did, and that the register has the value again.
    lowest_live: u64,
}

impl Recovery<'_> {
    #[inline(always)]
    fn spilled(
        &self,
        offset: i64,
        slot: Option<usize>,
        registers: &Registers,
    ) -> Result<u64, Step> {
        self.stored_at(registers.wrap(self.cfa.wrapping_add_signed(offset)), slot, registers)
    }

    #[inline(always)]
    fn stored_at(
        &self,
        address: u64,
        slot: Option<usize>,
        registers: &Registers,
    ) -> Result<u64, Step> {
        match slot.filter(|_| address < self.lowest_live) {
            Some(slot) => registers.get(slot).ok_or(Step::Unknown),
            None => self.stack.word(address).ok_or(Step::OutsideCopy),
        }
    }

    fn value(
        &self,
        saved: &Saved,
        slot: Option<usize>,
        registers: &Registers,
    ) -> Result<u64, Step> {
        let evaluate =
            |expression: &Expression| expression.evaluate(Some(self.cfa), registers, self.stack);
        match *saved {
            Saved::Undefined => Err(Step::Unknown),
            Saved::AtCfa(offset) => self.spilled(offset, slot, registers),
            Saved::CfaPlus(offset) => Ok(registers.wrap(self.cfa.wrapping_add_signed(offset))),
            Saved::InRegister(other) => registers.get(other).ok_or(Step::Unknown),
            Saved::AtComputed(ref address) => self.stored_at(evaluate(address)?, slot, registers),
            Saved::Computed(ref value) => evaluate(value),
        }
    }
}

impl Expression {
    fn evaluate(
        &self,
        initial: Option<u64>,
        registers: &Registers,
        stack: &Stack,
    ) -> Result<u64, Step> {
        let arch = registers.arch;
        let encoding = gimli::Encoding {
            address_size: arch.word_bytes() as u8,
            format: gimli::Format::Dwarf32,
            version: 4,
        };
        let mut evaluation =
            gimli::Expression(EndianSlice::new(&self.bytes, self.endian)).evaluation(encoding);
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        if let Some(value) = initial {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.map_err(|_| Step::Unknown)? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size, .. }
                    if size == encoding.address_size =>
                {
                    evaluation.resume_with_memory(Value::Generic(
                        stack.word(address).ok_or(Step::OutsideCopy)?,
                    ))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    let value =
                        match arch.slot_of_dwarf_register(register.0).ok_or(Step::Unknown)? {
                            slot if Some(slot) == arch.program_counter_slot() => registers.pc,
                            slot => registers.get(slot).ok_or(Step::Unknown)?,
                        };
                    evaluation.resume_with_register(Value::Generic(value))
                }
                _ => return Err(Step::Unknown),
            };
        }
        let value = evaluation.value_result().and_then(|value| value.to_u64(u64::MAX).ok());
        value.map(|value| registers.wrap(value)).ok_or(Step::Unknown)
    }
}
