//! The use of the block, from saving its registers to putting them back.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::registers::{CLOCK_COUNTER, FAC, FC, Register, Registers};

/// A chip's clock has moved by the first read. An emulated one may take its time.
const CLOCK_PATIENCE: Duration = Duration::from_secs(2);

/// The block, frozen to begin with. Dropping this restores it.
pub struct Claim<R: Registers> {
    registers: R,
    /// In the order for writing them back, which ends with the global register.
    saved: Vec<(Register, u32)>,
}

impl<R: Registers> Claim<R> {
    pub fn new(registers: R) -> Result<Self> {
        let global = registers.read(Register::Global);
        let mut claim = Self { registers, saved: vec![(Register::Global, global)] };
        claim.write(Register::Global, FAC);
        // Where nothing is behind an address, reads give all zeros or all ones.
        let defined = claim.read(Register::Global) & !Register::Global.reserved_bits();
        ensure!(defined == FAC, "PMGC0 does not keep what is written to it");
        let others = Register::of_counters().map(|register| (register, claim.read(register)));
        claim.saved = others.chain([(Register::Global, global)]).collect();
        Ok(claim)
    }

    pub fn read(&self, register: Register) -> u32 {
        self.registers.read(register)
    }

    /// Reserved bits stay as they were found. Nothing else is ever carried over from a read, as
    /// the hardware can set FAC at any moment.
    pub fn write(&self, register: Register, value: u32) {
        let found = self.saved.iter().find(|(saved, _)| *saved == register);
        let reserved = found.map_or(0, |(_, found)| found & register.reserved_bits());
        self.registers.write(register, value | reserved);
    }

    /// Returns once the block has taken the value.
    pub fn write_global(&self, value: u32) {
        self.write(Register::Global, value);
        self.read(Register::Global);
    }

    /// Writes all the counters' registers, of a frozen block.
    pub fn load(&self, value: impl Fn(Register) -> u32) {
        Register::of_counters().for_each(|register| self.write(register, value(register)));
    }

    /// Lets PMC0 run alone for a moment, to tell a monitor from memory that merely keeps values.
    pub fn check_clock(&self) -> Result<()> {
        self.load(|register| match register {
            Register::ControlA(counter) if counter != CLOCK_COUNTER => FC,
            _ => 0,
        });
        self.write_global(0);
        let words = || (self.read(Register::Count(CLOCK_COUNTER)), self.read(Register::ClockHigh));
        let deadline = Instant::now() + CLOCK_PATIENCE;
        while words() == (0, 0) && Instant::now() < deadline {
            sleep(Duration::from_millis(1));
        }
        self.write_global(FAC);
        match words() {
            (0, 0) => bail!("its clock, PMC0, does not move"),
            (0, _) => bail!("its clock, PMC0, has its low word where the high one belongs"),
            _ => Ok(()),
        }
    }
}

impl<R: Registers> Drop for Claim<R> {
    fn drop(&mut self) {
        self.write_global(FAC);
        self.saved.iter().for_each(|&(register, value)| self.registers.write(register, value));
    }
}
