//! HotSpot's streams of compressed numbers.

pub struct Stream<'b> {
    bytes: &'b [u8],
    /// Since JDK 20 the byte 0 is in no number, and every other stands for one less.
    lowest: u32,
}

impl<'b> Stream<'b> {
    pub fn new(bytes: &'b [u8], version: u64) -> Self {
        Self { bytes, lowest: (version >= 20).into() }
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    /// Each byte weighs 64 times the one before it, and one below 192 is the last.
    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for shift in (0..30).step_by(6) {
            let byte = u32::from(self.byte()?);
            sum = sum.wrapping_add(byte.checked_sub(self.lowest)? << shift);
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
    }
}
