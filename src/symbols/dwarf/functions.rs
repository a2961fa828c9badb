//! Finds the function at each address, and the calls that were inlined into it there.

use foldhash::HashMap;
use gimli::UnitOffset;

use super::addresses::{self, Addresses};
use super::entries::{Entries, Entry};
use super::sections::UnitRef;
use crate::sample::names::MAX_INLINE_DEPTH;

/// By address, the entries of its function and of the inlined calls, outermost first.
pub type Calls = HashMap<u64, Vec<UnitOffset>>;

pub fn calls(unit: UnitRef, mut addresses: Addresses) -> Calls {
    let mut calls = Calls::default();
    // A lambda or a nested function lies within the entry of a function that has none of its code.
    if search(unit, &mut addresses, true, &mut calls) && !addresses.set.is_empty() {
        search(unit, &mut addresses, false, &mut calls);
    }
    calls
}

/// Returns whether any entries were skipped.
fn search(unit: UnitRef, unplaced: &mut Addresses, may_skip: bool, calls: &mut Calls) -> bool {
    let Some(mut entries) = Entries::new(unit, None) else { return false };
    // The calls around the current entry, each with the addresses that no inner one has taken.
    let (mut open, mut has_skipped) = (Vec::<(isize, Addresses)>::new(), false);
    while let Some(entry) = entries.next() {
        while open.pop_if(|(depth, _)| *depth >= entry.depth).is_some() {}
        let (nesting, outer) = (open.len(), open.last_mut());
        let found = match (entry.abbreviation.tag(), outer) {
            (_, None) if unplaced.set.is_empty() => break,
            (gimli::DW_TAG_subprogram, _) => take(unit, &entry, unplaced),
            (gimli::DW_TAG_inlined_subroutine, Some((_, outer))) if nesting < MAX_INLINE_DEPTH => {
                take(unit, &entry, outer)
            }
            (
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_try_block | gimli::DW_TAG_catch_block,
                _,
            )
            | (gimli::DW_TAG_namespace | gimli::DW_TAG_module, _) => continue,
            _ => None,
        };
        match found {
            Some(inner) => {
                inner.set.iter().for_each(|&it| calls.entry(it).or_default().push(entry.offset));
                open.push((entry.depth, inner));
            }
            None => has_skipped |= may_skip && entries.skip_children(&entry),
        }
    }
    has_skipped
}

/// Those of `addresses` that lie in the entry's code, if there are any.
fn take(unit: UnitRef, entry: &Entry, addresses: &mut Addresses) -> Option<Addresses> {
    let mut names = entry.abbreviation.attributes().iter().map(|attribute| attribute.name());
    names.find(|name| matches!(*name, gimli::DW_AT_low_pc | gimli::DW_AT_ranges))?;
    let ranges = addresses::ranges(unit.die_ranges(&unit.entry(entry.offset).ok()?));
    Some(addresses.take(ranges)).filter(|taken| !taken.set.is_empty())
}
