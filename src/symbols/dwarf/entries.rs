//! Reads a unit's entries in order, and leaps over the children that are of no interest.
//!
//! Most of a unit describes types and functions that no sample fell in. GCC ends an entry with the
//! offset of its next sibling, so those need not be read.

use gimli::{Abbreviation, AttributeValue, EntriesRaw, UnitOffset};

use super::sections::{Slice, UnitRef};

pub struct Entry<'u> {
    pub offset: UnitOffset,
    /// Below the entry at which reading began.
    pub depth: isize,
    pub abbreviation: &'u Abbreviation,
    sibling: Option<UnitOffset>,
}

pub struct Entries<'u> {
    unit: UnitRef<'u>,
    raw: EntriesRaw<'u, Slice<'u>>,
    /// Of the entry at which `raw` began.
    depth: isize,
}

impl<'u> Entries<'u> {
    pub fn new(unit: UnitRef<'u>, first: Option<UnitOffset>) -> Option<Self> {
        Some(Self { unit, raw: unit.unit.entries_raw(first).ok()?, depth: 0 })
    }

    /// `None` at the end, or at damage.
    #[inline]
    pub fn next(&mut self) -> Option<Entry<'u>> {
        let raw = &mut self.raw;
        loop {
            let (offset, depth) = (raw.next_offset(), self.depth + raw.next_depth());
            let Some(abbreviation) = raw.read_abbreviation().ok()? else { continue };
            let sibling = match abbreviation.attributes() {
                [others @ .., last] if last.name() == gimli::DW_AT_sibling => {
                    raw.skip_attributes(others).ok()?;
                    match raw.read_attribute(*last).ok()?.raw_value() {
                        AttributeValue::UnitRef(sibling) => Some(sibling),
                        _ => None,
                    }
                }
                all => raw.skip_attributes(all).ok().map(|()| None)?,
            };
            return Some(Entry { offset, depth, abbreviation, sibling });
        }
    }

    /// `entry` is the one just read. False if its children will have to be read after all.
    pub fn skip_children(&mut self, entry: &Entry) -> bool {
        let sibling = entry.sibling.filter(|&sibling| sibling > self.raw.next_offset());
        let after = sibling.and_then(|sibling| Self::new(self.unit, Some(sibling)));
        after.map(|after| *self = Self { depth: entry.depth, ..after }).is_some()
    }
}
