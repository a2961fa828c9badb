//! Finds all the places where certain functions were inlined.

use std::collections::BTreeSet;

use foldhash::HashMap;
use gimli::{AttributeValue, UnitOffset};

use super::addresses;
use super::debug_info::{DebugInfo, UnitInfo};
use super::entries::Entries;
use super::origin::Origins;
use crate::binary::Binary;
use crate::symbols::demangle;
use crate::thread_pool;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct InlinedCall {
    pub callee: String,
    /// The function whose code it became part of.
    pub caller: String,
}

/// `is_wanted` is given names as reports show them. This reads all of the binary's DWARF, or of
/// Go's own table. `None` if it has neither.
pub fn inlined_calls(
    binary: &Binary,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> Option<BTreeSet<InlinedCall>> {
    if let Some(table) = binary.go_table() {
        let text = |name| String::from_utf8_lossy(name).into_owned();
        let mut calls = BTreeSet::new();
        for function in table.functions() {
            let callees = function.inlined().map(text).filter(|name| is_wanted(name));
            calls.extend(
                callees.map(|callee| InlinedCall { callee, caller: text(function.name()) }),
            );
        }
        return Some(calls);
    }
    let code_start = binary.elf.code_start().0;
    DebugInfo::read(binary, |info| {
        let by_unit = thread_pool::map(info.starts(), info.threads, |&start| {
            info.in_unit(start, |unit| in_unit(&unit, code_start, is_wanted))
        });
        by_unit.into_iter().flatten().flatten().collect()
    })
}

fn in_unit(
    &UnitInfo { unit, files, .. }: &UnitInfo,
    code_start: u64,
    is_wanted: &dyn Fn(&str) -> bool,
) -> BTreeSet<InlinedCall> {
    let (mut origins, mut calls) = (Origins::new(unit, files), BTreeSet::new());
    let mut name_of = |offset| {
        Some(demangle::readable(&String::from_utf8_lossy(&origins.function(offset).name?)))
    };
    // A function's many instances all refer to one entry.
    let origin_of =
        |offset| match unit.entry(offset).ok()?.attr_value(gimli::DW_AT_abstract_origin)? {
            AttributeValue::UnitRef(offset) => Some((0, offset.0)),
            AttributeValue::DebugInfoRef(offset) => Some((1, offset.0)),
            AttributeValue::DebugInfoRefSup(offset) => Some((2, offset.0)),
            _ => None,
        };
    let was_linked = |function: &UnitOffset| {
        let entry = unit.entry(*function);
        let mut ranges = addresses::ranges(entry.and_then(|entry| unit.die_ranges(&entry)));
        ranges.any(|range| range.begin >= code_start)
    };
    let (mut wanted, mut functions) = (HashMap::default(), Vec::<(isize, UnitOffset)>::new());
    let Some(mut entries) = Entries::new(unit, None) else { return calls };
    while let Some(entry) = entries.next() {
        while functions.pop_if(|(depth, _)| *depth >= entry.depth).is_some() {}
        match entry.abbreviation.tag() {
            gimli::DW_TAG_subprogram => functions.push((entry.depth, entry.offset)),
            gimli::DW_TAG_inlined_subroutine => {
                let callee = (wanted.entry(origin_of(entry.offset)))
                    .or_insert_with(|| name_of(entry.offset).filter(|name| is_wanted(name)));
                if let Some(callee) = callee.clone()
                    && let Some(caller) = functions.last().map(|it| it.1).filter(was_linked)
                {
                    calls.extend(name_of(caller).map(|caller| InlinedCall { callee, caller }));
                }
            }
            _ => {}
        }
    }
    calls
}
