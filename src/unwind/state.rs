//! What is known of one frame: its registers, and the copied stack.

use std::cell::Cell;

use crate::address_space::Maps;
use crate::arch::{Arch, SLOTS};
use crate::bytes::ByteOrder;
use crate::sample::{RED_ZONE_BYTES, ScriptSite};

#[derive(Clone)]
pub struct Registers {
    pub arch: Arch,
    pub pc: u64,
    /// The stack pointer, or a lower bound where a step by frame pointer could not recover it.
    pub position: u64,
    values: [u64; SLOTS],
    known: u64,
}

impl Registers {
    /// `None` unless the program counter and the stack pointer are among them.
    pub fn of_sample(arch: Arch, mask: u64, values: &[u64]) -> Option<Self> {
        let mut registers = Self { arch, pc: 0, position: 0, values: [0; SLOTS], known: 0 };
        let mut pc = None;
        for (&value, number) in values.iter().zip((0..64).filter(|number| mask >> number & 1 != 0))
        {
            let value = registers.wrap(value);
            if number == arch.perf_program_counter() {
                pc = Some(value);
            } else if let Some(slot) = arch.slot_of_perf_register(number) {
                registers.set(slot, Some(value));
            }
        }
        (registers.pc, registers.position) = (pc?, registers.get(arch.stack_pointer_slot())?);
        Some(registers)
    }

    pub fn get(&self, slot: usize) -> Option<u64> {
        (self.known >> slot & 1 != 0).then(|| self.values[slot])
    }

    pub fn set(&mut self, slot: usize, value: Option<u64>) {
        self.values[slot] = value.unwrap_or(0);
        self.known = self.known & !(1 << slot) | u64::from(value.is_some()) << slot;
    }

    pub fn forget_all(&mut self) {
        self.known = 0;
    }

    /// Cuts a value to the architecture's word.
    pub fn wrap(&self, value: u64) -> u64 {
        value & u64::MAX >> (64 - 8 * self.arch.word_bytes())
    }

    /// Removes the pointer authentication code that AArch64 keeps above an address's used bits.
    pub fn strip_signature(&mut self, maps: &Maps) {
        if self.arch == Arch::Aarch64 {
            self.pc &= u64::MAX >> (maps.highest_address().unwrap_or(u64::MAX) | 1).leading_zeros();
        }
    }
}

pub struct Stack<'a> {
    start: u64,
    bytes: &'a [u8],
    order: ByteOrder,
    is_64_bit: bool,
    missed_address: Cell<Option<u64>>,
    missed_red_zone: Cell<bool>,
}

impl<'a> Stack<'a> {
    pub fn new(bytes: &'a [u8], sampled: &Registers, order: ByteOrder) -> Self {
        let is_64_bit = sampled.arch.word_bytes() == 8;
        let (missed_address, missed_red_zone) = Default::default();
        Self { start: sampled.position, bytes, order, is_64_bit, missed_address, missed_red_zone }
    }

    /// For `bytes` that begin with the red zone.
    pub fn with_red_zone(self) -> Self {
        Self { start: self.start.wrapping_sub(RED_ZONE_BYTES as u64), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The size of the copy that would have served the last read that failed, if any would have.
    pub fn wanted_bytes(&self) -> Option<usize> {
        usize::try_from(self.missed_address()?.checked_sub(self.start)?).ok()?.checked_add(8)
    }

    /// Of the last read that failed.
    pub fn missed_address(&self) -> Option<u64> {
        self.missed_address.get()
    }

    pub fn missed_red_zone(&self) -> bool {
        self.missed_red_zone.get()
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) <= self.bytes.len() as u64
    }

    #[inline(always)]
    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let offset = address.checked_sub(self.start).and_then(|it| usize::try_from(it).ok());
        let found = offset.and_then(|offset| self.bytes.get(offset..)?.first_chunk().copied());
        if found.is_none() {
            self.missed_address.set(Some(address));
            let is_just_below =
                (1..=RED_ZONE_BYTES as u64).contains(&self.start.wrapping_sub(address));
            self.missed_red_zone.update(|missed| missed || is_just_below);
        }
        found
    }

    #[inline(always)]
    pub fn word(&self, address: u64) -> Option<u64> {
        Some(if self.is_64_bit {
            self.order.u64(self.read(address)?)
        } else {
            self.order.u32(self.read(address)?).into()
        })
    }
}

#[derive(Clone, Copy)]
pub struct WalkedFrame {
    /// Its stack pointer.
    pub position: u64,
    /// Inside the instruction that it is executing.
    pub address: u64,
    pub lacks_table: bool,
    /// Of the script's code that it runs, if its runtime has said.
    pub site: Option<ScriptSite>,
}

impl WalkedFrame {
    pub fn at(position: u64, address: u64) -> Self {
        Self { position, address, lacks_table: false, site: None }
    }
}
