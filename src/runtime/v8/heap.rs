//! V8's objects, by their tagged addresses. Node.js does not compress those.

use super::layout::Layout;
use crate::runtime::memory::Memory;

const FIRST_NON_STRING_TYPE: u16 = 128;
const MAX_STRING_PARTS: usize = 256;
const MAX_ARRAY_BYTES: u64 = 16 << 20;

pub struct Heap<'h> {
    pub layout: &'h Layout,
    pub memory: &'h mut Memory,
}

/// The value of a small integer.
pub fn smi(word: u64) -> Option<i32> {
    (word as u32 == 0).then_some((word >> 32) as i32)
}

pub fn is_object(word: u64) -> bool {
    word & 1 == 1
}

impl Heap<'_> {
    /// A weak reference has one more bit set.
    fn untagged(object: u64) -> Option<u64> {
        is_object(object).then_some(object & !3)
    }

    pub fn field(&mut self, object: u64, offset: u64) -> Option<u64> {
        self.memory.u64(Self::untagged(object)?, offset)
    }

    pub fn int(&mut self, object: u64, offset: u64) -> Option<u32> {
        self.memory.u32(Self::untagged(object)?, offset)
    }

    /// Of a fixed array.
    pub fn element(&mut self, array: u64, index: u64) -> Option<u64> {
        let length = smi(self.field(array, 8)?)?;
        (index < length.try_into().ok()?).then(|| self.field(array, 16 + 8 * index))?
    }

    pub fn kind(&mut self, object: u64) -> Option<u16> {
        let first = self.field(object, 0)?;
        // The collector leaves the new address of an object that it has moved in place of its map.
        let map = if is_object(first) { first } else { self.memory.u64(first, 0)? };
        self.memory.u16(Self::untagged(map)?, 12)
    }

    pub fn is(&mut self, object: u64, kind: u16) -> bool {
        self.kind(object) == Some(kind)
    }

    pub fn byte_array(&mut self, array: u64) -> Option<Vec<u8>> {
        self.kind(array).filter(|kind| self.layout.types.bytes.contains(kind))?;
        let length = smi(self.field(array, 8)?)?.try_into().ok()?;
        self.memory.bytes(Self::untagged(array)?, 16, length, MAX_ARRAY_BYTES)
    }

    pub fn length_of_string(&mut self, string: u64) -> Option<u64> {
        self.kind(string).filter(|&kind| kind < FIRST_NON_STRING_TYPE)?;
        self.int(string, 12).map(u64::from)
    }

    /// Its UTF-16 units. `None` for anything else, or for more than `limit` of them.
    pub fn string(&mut self, string: u64, limit: u64) -> Option<Vec<u16>> {
        const ONE_BYTE: u16 = 8;
        const UNCACHED: u16 = 16;
        let length = self.length_of_string(string).filter(|&length| length <= limit)?;
        // What is left to read, last first: each string with a range of it.
        let (mut parts, mut units) = (vec![(string, 0..length)], Vec::new());
        for _ in 0..MAX_STRING_PARTS {
            let Some((string, range)) = parts.pop() else { return Some(units) };
            let (kind, first) = (self.kind(string)?, self.field(string, 16));
            let characters = match kind & 7 {
                _ if range.is_empty() => continue,
                0 => Self::untagged(string)? + 16,
                2 if kind & UNCACHED == 0 => self.field(string, 24)?,
                // Joined from two.
                1 => {
                    let middle = self.length_of_string(first?)?;
                    parts.push((
                        self.field(string, 24)?,
                        range.start.saturating_sub(middle)..range.end.saturating_sub(middle),
                    ));
                    parts.push((first?, range.start..range.end.min(middle)));
                    continue;
                }
                // A slice of another, or a stand-in for it.
                form @ (3 | 5) => {
                    let start = if form == 3 {
                        u64::try_from(smi(self.field(string, 24)?)?).ok()?
                    } else {
                        0
                    };
                    parts.push((first?, range.start + start..range.end + start));
                    continue;
                }
                _ => return None,
            };
            let width = if kind & ONE_BYTE == 0 { 2 } else { 1 };
            let bytes = self.memory.bytes(
                characters,
                range.start * width,
                (range.end - range.start) * width,
                u64::MAX,
            )?;
            match width {
                1 => units.extend(bytes.into_iter().map(u16::from)),
                _ => units.extend(bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))),
            }
        }
        None
    }
}
