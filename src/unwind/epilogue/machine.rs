//! Registers and memory as expressions of what they were where the simulation began.

use crate::arch::{Arch, SLOTS};
use crate::unwind::rule::Step;
use crate::unwind::state::{Registers, Stack};

/// A saved stack pointer, and a register that was saved near where that points.
const MAX_LOADS: usize = 2;
const MAX_STORED_WORDS: usize = 1024;

/// Where an instruction leads.
pub enum Flow {
    Next,
    Jump(u64),
    /// To this address, or to the next instruction.
    Branch(u64),
    /// To this address, if the call is direct.
    Call(Option<u64>),
    IndirectJump,
    /// A jump out through the PLT, which comes to the same as a return.
    TailCall,
    Return,
    /// A trap, or no instruction at all.
    Stop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Register(u8),
    /// Numbered, since a realigned stack pointer is unknown and yet the same from one use to the next.
    Unknown(u32),
}

/// Its origin, then a load at each of some offsets, and then one more offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    origin: Origin,
    loads: [Option<i32>; MAX_LOADS],
    offset: i32,
}

impl Value {
    fn of(origin: Origin) -> Self {
        Self { origin, loads: [None; MAX_LOADS], offset: 0 }
    }

    pub fn of_register(slot: usize) -> Self {
        Self::of(Origin::Register(slot as u8))
    }

    pub fn plus(self, offset: i32) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }

    pub fn is_known(self) -> bool {
        matches!(self.origin, Origin::Register(_))
    }

    pub fn differs_by_a_constant(self, other: Self) -> bool {
        self != other && Self { offset: other.offset, ..self } == other
    }

    pub fn evaluate(self, registers: &Registers, stack: &Stack) -> Result<u64, Step> {
        let Origin::Register(slot) = self.origin else { return Err(Step::Unknown) };
        let add =
            |value: u64, offset: i32| registers.wrap(value.wrapping_add_signed(offset.into()));
        let mut value = registers.get(slot.into()).ok_or(Step::Unknown)?;
        for offset in self.loads.into_iter().flatten() {
            value = stack.word(add(value, offset)).ok_or(Step::OutsideCopy)?;
        }
        Ok(add(value, self.offset))
    }
}

#[derive(Clone)]
pub struct Machine {
    pub arch: Arch,
    pub registers: [Value; SLOTS],
    /// Addresses, and the words that have been stored there.
    stored: Vec<(Value, Value)>,
    unknowns: u32,
}

impl Machine {
    pub fn new(arch: Arch) -> Self {
        let registers = std::array::from_fn(Value::of_register);
        Self { arch, registers, stored: Vec::new(), unknowns: 0 }
    }

    pub fn stack_pointer(&self) -> Value {
        self.registers[self.arch.stack_pointer_slot()]
    }

    pub fn unknown(&mut self) -> Value {
        self.unknowns += 1;
        Value::of(Origin::Unknown(self.unknowns))
    }

    pub fn clobber(&mut self, slot: usize) {
        self.registers[slot] = self.unknown();
    }

    pub fn load(&mut self, address: Value) -> Value {
        if let Some(&(_, value)) = self.stored.iter().find(|(at, _)| *at == address) {
            return value;
        }
        let mut loaded = Value { offset: 0, ..address };
        match loaded.loads.iter_mut().find(|load| load.is_none()) {
            Some(load) if address.is_known() => *load = Some(address.offset),
            _ => return self.unknown(),
        }
        loaded
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.stored.retain(|(at, _)| *at != address);
        // Results that are written to the caller's arrays never find their way into a frame.
        if value.is_known() || address.origin == self.stack_pointer().origin {
            self.stored.push((address, value));
        }
    }

    pub fn is_overfull(&self) -> bool {
        self.stored.len() > MAX_STORED_WORDS
    }

    pub fn push(&mut self, value: Value) {
        let top = self.stack_pointer().plus(-(self.arch.word_bytes() as i32));
        self.registers[self.arch.stack_pointer_slot()] = top;
        self.store(top, value);
    }

    pub fn pop(&mut self) -> Value {
        let top = self.stack_pointer();
        self.registers[self.arch.stack_pointer_slot()] = top.plus(self.arch.word_bytes() as i32);
        self.load(top)
    }
}
