//! Where one build of CPython has the fields that we read.

use super::offsets::{self, Offsets};

/// From this version on, `_PyRuntime` begins with a table of offsets.
const FIRST_WITH_TABLE: u8 = 13;

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u8,
    pub is_free_threaded: bool,
    pub at: Offsets,
}

impl Layout {
    /// `runtime` is `_PyRuntime` as the file has it.
    pub fn of(minor: u8, runtime: &[u8]) -> Option<Self> {
        let column = offsets::MINORS.iter().position(|&known| known == minor)?;
        let has_table = minor >= FIRST_WITH_TABLE;
        let listed = |place: u16| {
            runtime.get(place.into()..)?.first_chunk().map(|&word| u64::from_le_bytes(word))
        };
        let is_free_threaded = has_table && listed(16)? != 0;
        let at = Offsets::new(|row| match row[column] {
            place @ 1.. if has_table => listed(place).filter(|&offset| offset <= u32::MAX.into()),
            offset => Some(offset.into()),
        })?;
        (!has_table || runtime.starts_with(b"xdebugpy")).then_some(Self {
            minor,
            is_free_threaded,
            at,
        })
    }
}
