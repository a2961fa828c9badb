//! How to get from a frame at one address to its caller.

use gimli::{EndianSlice, EvaluationResult, RunTimeEndian, Value};

use super::state::{Registers, Stack};
use crate::arch::SLOTS;

const MAX_EXPRESSION_STEPS: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The registers are now the caller's.
    Caller,
    /// There is no caller.
    Root,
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

pub struct Rule {
    pub cfa: Cfa,
    pub return_address: Saved,
    /// By slot. A register that is not listed has kept its value.
    pub saved: Vec<(usize, Saved)>,
    /// Whether the "caller" is the code that a signal interrupted.
    pub is_signal_frame: bool,
    /// Of the address that the rule is for.
    pub offset_in_function: u64,
}

impl Rule {
    pub fn apply(&self, registers: &mut Registers, stack: &Stack, interrupted: bool) -> Step {
        self.try_apply(registers, stack, interrupted).err().unwrap_or(Step::Caller)
    }

    pub fn frame_address(&self, registers: &Registers, stack: &Stack) -> Result<u64, Step> {
        match self.cfa {
            Cfa::Offset { slot, offset } => Ok(registers
                .wrap(registers.get(slot).ok_or(Step::Unknown)?.wrapping_add_signed(offset))),
            Cfa::Computed(ref expression) => expression.evaluate(None, registers, stack),
        }
    }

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
        // Compilers do not mark a register as restored when an epilogue pops it. A slot that is now
        // below the stack pointer shows that they did, and the register has the value again.
        let recover = |saved: &Saved, slot: Option<usize>| {
            let address = match *saved {
                Saved::AtCfa(offset) => registers.wrap(cfa.wrapping_add_signed(offset)),
                Saved::AtComputed(ref expression) => {
                    expression.evaluate(Some(cfa), registers, stack)?
                }
                Saved::Undefined => return Err(Step::Unknown),
                Saved::CfaPlus(offset) => {
                    return Ok(registers.wrap(cfa.wrapping_add_signed(offset)));
                }
                Saved::InRegister(other) => return registers.get(other).ok_or(Step::Unknown),
                Saved::Computed(ref expression) => {
                    return expression.evaluate(Some(cfa), registers, stack);
                }
            };
            match slot.filter(|_| interrupted && address < registers.position) {
                Some(slot) => registers.get(slot).ok_or(Step::Unknown),
                None => stack.word(address).ok_or(Step::OutsideCopy),
            }
        };
        let link_register = registers.arch.link_register_slot();
        let return_address = recover(&self.return_address, link_register)?;
        let mut recovered = [None; SLOTS];
        for ((slot, saved), value) in self.saved.iter().zip(&mut recovered) {
            *value = recover(saved, Some(*slot)).ok();
        }

        let stack_pointer = registers.arch.stack_pointer_slot();
        registers.set(stack_pointer, Some(cfa));
        if let Some(slot) = link_register {
            registers.set(slot, None);
        }
        for ((slot, _), value) in self.saved.iter().zip(recovered) {
            registers.set(*slot, value);
        }
        (registers.pc, registers.position) =
            (return_address, registers.get(stack_pointer).unwrap_or(cfa));
        Ok(())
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
