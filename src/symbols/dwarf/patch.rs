//! Writes into a copy of a DWARF section.

use gimli::Endianity;

/// Linkers put what they discard at 0, or at 1 where 0 would end a list.
pub const HIGHEST_DISCARDED: u64 = 1;

/// Room for a length and an empty header.
pub const LEAST_UNIT_BYTES: usize = 11;

/// Starts what follows a unit's length with a version 4 header whose abbreviations are nowhere, so
/// that readers pass over the rest.
pub fn write_empty_unit(body: &mut [u8], format: gimli::Format, endian: gimli::RunTimeEndian) {
    let address_size_at = 2 + usize::from(format.word_size());
    put(&mut body[..2], 4, endian);
    put(&mut body[2..address_size_at], u32::MAX.into(), endian);
    body[address_size_at] = 8;
}

/// Fills `field`, of any size up to eight bytes, with `value`.
pub fn put(field: &mut [u8], value: u64, endian: gimli::RunTimeEndian) {
    field.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, part)| *byte = part);
    if endian.is_big_endian() {
        field.reverse();
    }
}
