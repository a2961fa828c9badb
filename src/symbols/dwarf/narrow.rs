//! Blanks, in a copy, the units that hold none of the wanted addresses.
//!
//! addr2line begins by reading the head of every unit. The C library has thousands, and a profile
//! needs a few dozen.

use foldhash::HashMap;
use gimli::{DebugInfoOffset, Dwarf, Reader, Section, UnitHeader};

use super::patch::{LEAST_UNIT_BYTES, put, write_empty_unit};
use super::slice::Slice;
use super::storage::Storage;
use crate::binary::ElfAddress;

/// Reading the head of a unit takes about as long as checking and copying this much of one.
const BYTES_WORTH_A_UNIT: usize = 2048;
/// Larger lengths are escapes in DWARF's 32-bit format.
const MAX_SECTION_BYTES: usize = 0xffff_fff0;

/// Does nothing unless it is both safe and worth it. Every offset in the section stays as it was.
pub fn narrow<'a>(dwarf: &mut Dwarf<Slice<'a>>, addresses: &[ElfAddress], storage: &'a Storage) {
    let section = *dwarf.debug_info.reader();
    let Ok(Some(kept)) = units_to_keep(dwarf, addresses) else { return };
    // Zeroed pages cost nothing until they are written to.
    let (mut copy, mut filled) = (vec![0; section.len()], 0);
    for unit in kept.into_iter().chain(std::iter::once(section.len()..section.len())) {
        if let Some((length, body)) = copy[filled..unit.start].split_at_mut_checked(4) {
            put(length, body.len() as u64, section.endian());
            write_empty_unit(body, gimli::Format::Dwarf32, section.endian());
        }
        filled = unit.end;
        copy[unit.clone()].copy_from_slice(&section.slice()[unit]);
    }
    dwarf.debug_info = Slice::new(storage.keep(copy.into()), section.endian()).into();
}

fn units_to_keep(
    dwarf: &Dwarf<Slice>,
    addresses: &[ElfAddress],
) -> gimli::Result<Option<Vec<std::ops::Range<usize>>>> {
    let listed = listed_units(dwarf, addresses)?;
    let (mut units, mut kept, mut dropped) = (dwarf.units(), Vec::new(), 0);
    while let Some(unit) = units.next()? {
        let (start, length) = (unit.offset().0, unit.length_including_self());
        match listed.get(&DebugInfoOffset(start)) {
            Some(false) if length >= LEAST_UNIT_BYTES => dropped += 1,
            _ => kept.push((start..start + length, unit)),
        }
    }
    let kept_bytes: usize = kept.iter().map(|(bytes, _)| bytes.len()).sum();
    if kept_bytes / BYTES_WORTH_A_UNIT >= dropped
        || dwarf.debug_info.reader().len() > MAX_SECTION_BYTES
    {
        return Ok(None);
    }
    for (_, unit) in &kept {
        if refers_to_other_units(dwarf, unit)? {
            return Ok(None);
        }
    }
    Ok(Some(kept.into_iter().map(|(bytes, _)| bytes).collect()))
}

/// For each unit that `.debug_aranges` gives any code, whether that holds a wanted address.
fn listed_units(
    dwarf: &Dwarf<Slice>,
    addresses: &[ElfAddress],
) -> gimli::Result<HashMap<DebugInfoOffset, bool>> {
    let mut ascending = addresses.to_vec();
    ascending.sort_unstable();
    let (mut lists, mut units) = (dwarf.debug_aranges.headers(), HashMap::default());
    while let Some(list) = lists.next()? {
        let mut entries = list.entries();
        while let Some(gimli::Range { begin, end }) = entries.next()?.map(|entry| entry.range()) {
            let first = ascending.get(ascending.partition_point(|address| address.0 < begin));
            *units.entry(list.debug_info_offset()).or_default() |=
                first.is_some_and(|it| it.0 < end);
        }
    }
    Ok(units)
}

/// As after link-time optimisation, or dwz.
fn refers_to_other_units(dwarf: &Dwarf<Slice>, unit: &UnitHeader<Slice>) -> gimli::Result<bool> {
    let abbreviations = dwarf.abbreviations(unit)?;
    let mut entries = unit.entries_raw(&abbreviations, None)?;
    while !entries.is_empty() {
        let Some(entry) = entries.read_abbreviation()? else { continue };
        let mut forms = entry.attributes().iter().map(|attribute| attribute.form());
        if forms.any(|form| matches!(form, gimli::DW_FORM_ref_addr | gimli::DW_FORM_indirect)) {
            return Ok(true);
        }
        entries.skip_attributes(entry.attributes())?;
    }
    Ok(false)
}
