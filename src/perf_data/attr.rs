//! The layout of `perf_event_attr`.

use crate::bytes::{ByteOrder, Cursor, Encoder, TooShort};
use crate::sample::attr::{Attr, flag};

impl Attr {
    /// Version 3 of the structure, the shortest that holds our fields. perf refuses a file whose
    /// attributes are longer than its own.
    pub const SIZE: usize = 96;
    /// Version 0 of the structure.
    pub const MIN_SIZE: usize = 64;

    /// Reads an attribute of any version, which states its own length.
    pub fn decode(cursor: &mut Cursor) -> Result<Self, TooShort> {
        let mut peek = *cursor;
        peek.u32()?;
        let bytes = cursor.take(peek.u32()?.max(Self::MIN_SIZE as u32).into())?;
        let mut known = [0; Self::SIZE];
        let length = bytes.len().min(Self::SIZE);
        known[..length].copy_from_slice(&bytes[..length]);

        let mut fields = Cursor::new(&known, cursor.order());
        let kind = fields.u32()?;
        fields.u32()?;
        Ok(Self {
            kind,
            config: fields.u64()?,
            period: fields.u64()?,
            sample_type: fields.u64()?,
            read_format: fields.u64()?,
            flags: match cursor.order() {
                ByteOrder::Little => fields.u64()?,
                ByteOrder::Big => swap_precise_bits(fields.u64()?.reverse_bits()),
            },
            wakeup: fields.u32()?,
            breakpoint_type: fields.u32()?,
            config1: fields.u64()?,
            config2: fields.u64()?,
            branch_sample_type: fields.u64()?,
            user_registers: fields.u64()?,
            user_stack_bytes: fields.u32()?,
            clock: fields.i32()?,
        })
    }

    pub fn encode(&self, out: &mut Encoder) {
        // Big-endian compilers fill a bit field from its most significant bit.
        let flags = match out.order {
            ByteOrder::Little => self.flags,
            ByteOrder::Big => swap_precise_bits(self.flags).reverse_bits(),
        };
        out.u32(self.kind).u32(Self::SIZE as u32).u64(self.config).u64(self.period);
        out.u64(self.sample_type).u64(self.read_format).u64(flags);
        out.u32(self.wakeup).u32(self.breakpoint_type).u64(self.config1).u64(self.config2);
        out.u64(self.branch_sample_type).u64(self.user_registers);
        out.u32(self.user_stack_bytes).i32(self.clock);
    }
}

/// `precise_ip` is a two-bit number, so it must keep its direction when the word is mirrored.
fn swap_precise_bits(flags: u64) -> u64 {
    let precise = (flags & flag::PRECISE) >> flag::PRECISE_SHIFT;
    flags & !flag::PRECISE | (precise >> 1 | (precise & 1) << 1) << flag::PRECISE_SHIFT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn big_endian_flags_start_at_the_top_bit() {
        let attr = Attr {
            flags: flag::DISABLED | flag::EXCLUDE_KERNEL | 2 << flag::PRECISE_SHIFT,
            ..Attr::default()
        };
        let mut out = Encoder::new(ByteOrder::Big);
        attr.encode(&mut out);
        assert_eq!(out.bytes[40..43], [0b1000_0100, 0b0000_0001, 0]);
        assert_eq!(Attr::decode(&mut Cursor::new(&out.bytes, ByteOrder::Big)), Ok(attr));
    }
}
