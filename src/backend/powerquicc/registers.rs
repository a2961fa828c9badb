//! The layout of the performance monitor's registers, and the seam in front of them.

use std::fmt;
use std::ops::RangeInclusive;

/// Where the block lies among the chip's configuration registers (CCSR).
pub const BLOCK_OFFSET: u64 = 0xe_1000;
pub const BLOCK_BYTES: usize = 0x1000;

/// PMC0, which counts the platform (CCB) clock and nothing else.
pub const CLOCK_COUNTER: usize = 0;
pub const EVENT_COUNTERS: RangeInclusive<usize> = 1..=8;
pub const ALL_COUNTERS: RangeInclusive<usize> = 0..=8;

pub trait Registers {
    fn read(&self, register: Register) -> u32;

    fn write(&self, register: Register, value: u32);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Global,
    ControlA(usize),
    ControlB(usize),
    /// For PMC0 the low word, which comes first although the chip is big-endian.
    Count(usize),
    ClockHigh,
}

impl Register {
    /// All but the global one, in the order in which they must be written: a count follows its
    /// controls, so that no old top bit can meet a new condition once the block runs.
    pub fn of_counters() -> impl Iterator<Item = Self> {
        let controls = ALL_COUNTERS.flat_map(|n| [Self::ControlB(n), Self::ControlA(n)]);
        controls.chain(ALL_COUNTERS.map(Self::Count)).chain([Self::ClockHigh])
    }

    pub fn offset(self) -> usize {
        match self {
            Self::Global => 0,
            Self::ControlA(counter) => 0x10 + 0x10 * counter,
            Self::ControlB(counter) => 0x14 + 0x10 * counter,
            Self::Count(counter) => 0x18 + 0x10 * counter,
            Self::ClockHigh => 0x1c,
        }
    }

    pub fn reserved_bits(self) -> u32 {
        !match self {
            Self::Global => 0xe000_0000,
            Self::ControlA(CLOCK_COUNTER) => 0x8400_0000,
            Self::ControlA(_) => 0x847f_ffff,
            Self::ControlB(CLOCK_COUNTER) => 0x3cff_0000,
            Self::ControlB(_) => 0x3cff_073f,
            Self::Count(_) | Self::ClockHigh => u32::MAX,
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Global => write!(out, "PMGC0"),
            Self::ControlA(counter) => write!(out, "PMLCA{counter}"),
            Self::ControlB(counter) => write!(out, "PMLCB{counter}"),
            Self::Count(CLOCK_COUNTER) => write!(out, "PMC0 low"),
            Self::Count(counter) => write!(out, "PMC{counter}"),
            Self::ClockHigh => write!(out, "PMC0 high"),
        }
    }
}

/// Some adjacent bits of a register, given by their mask.
#[derive(Clone, Copy)]
pub struct Field(u32);

impl Field {
    pub const fn max(self) -> u64 {
        (self.0 >> self.0.trailing_zeros()) as u64
    }

    pub fn holding(self, value: u64) -> u32 {
        debug_assert!(value <= self.max());
        (value as u32) << self.0.trailing_zeros() & self.0
    }
}

/// A counter overflows when this bit of its highest word rises, long before it wraps.
pub const TOP_BIT: u32 = 0x8000_0000;

// PMGC0
/// Freezes all counters.
pub const FAC: u32 = 0x8000_0000;
/// Lets an overflow condition interrupt.
pub const PMIE: u32 = 0x4000_0000;
/// Makes the hardware set [`FAC`] at an overflow condition.
pub const FCECE: u32 = 0x2000_0000;

// PMLCAn
/// Freezes this counter.
pub const FC: u32 = 0x8000_0000;
/// Makes this counter's overflow a condition.
pub const CE: u32 = 0x0400_0000;
pub const EVENT: Field = Field(0x007f_0000);
pub const BSIZE: Field = Field(0x0000_f800);
pub const BGRAN: Field = Field(0x0000_07c0);
pub const BDIST: Field = Field(0x0000_003f);

// PMLCBn
pub const TRIGONSEL: Field = Field(0x3c00_0000);
pub const TRIGOFFSEL: Field = Field(0x00f0_0000);
pub const TRIGONCNTL: Field = Field(0x000c_0000);
pub const TRIGOFFCNTL: Field = Field(0x0003_0000);
/// The power of two by which both [`THRESHOLD`] and [`BDIST`] are multiplied.
pub const TBMULT: Field = Field(0x0000_0700);
pub const THRESHOLD: Field = Field(0x0000_003f);

pub const TRIGGER_ON_CHANGE: u64 = 1;
pub const TRIGGER_ON_OVERFLOW: u64 = 2;
