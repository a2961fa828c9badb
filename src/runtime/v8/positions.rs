//! The tables that say where in the source each bytecode or instruction comes from.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position(pub u64);

impl Position {
    /// In UTF-16 units from the start of the script.
    pub fn in_script(self) -> Option<u32> {
        let is_of_cpp = self.0 & 1 == 1;
        ((self.0 >> 1) as u32 & ((1 << 30) - 1)).checked_sub(1).filter(|_| !is_of_cpp)
    }

    /// Which of the code's inlined calls it is in.
    pub fn inlining(self) -> Option<usize> {
        ((self.0 >> 31) as u16).checked_sub(1).map(usize::from)
    }
}

/// Ascending offsets, each with the position of what begins there.
#[derive(Default)]
pub struct Positions(Vec<(u64, Position)>);

impl Positions {
    pub fn decode(table: &[u8]) -> Self {
        // Seven bits to a byte, lowest first, and the sign in the lowest bit of all.
        let mut numbers = table.split_inclusive(|byte| byte & 0x80 == 0).map(|bytes| {
            let value = bytes.iter().rfold(0u64, |value, byte| value << 7 | u64::from(byte & 0x7f));
            (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
        });
        // A function's entry is at the offset -1. A step's sign says only whether a statement begins.
        let (mut offset, mut position) = (-1i64, 0u64);
        let next = || {
            let step = numbers.next()?;
            offset = offset.saturating_add(if step < 0 { !step } else { step });
            position = position.wrapping_add_signed(numbers.next()?);
            Some((offset.max(0).cast_unsigned(), Position(position)))
        };
        Self(std::iter::from_fn(next).collect())
    }

    pub fn at(&self, offset: u64) -> Option<Position> {
        Some(self.0[..self.0.partition_point(|entry| entry.0 <= offset)].last()?.1)
    }
}
