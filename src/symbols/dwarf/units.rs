//! Finds the unit that describes each address, and a split unit's other half.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::HashSet;
use gimli::{DebugInfoOffset, Dwarf, DwarfPackage, Range, Reader, Section, UnitType};

use super::addresses::{self, Addresses};
use super::line_program;
use super::sections::{Sections, Slice, UnitRef};
use crate::binary::Binary;
use crate::thread_pool;

/// Where each unit starts. A damaged one is stepped over by its length.
pub fn starts(dwarf: &Dwarf<Slice>) -> Vec<DebugInfoOffset> {
    let (section, mut rest) = (*dwarf.debug_info.reader(), *dwarf.debug_info.reader());
    let next = || {
        let start = DebugInfoOffset(rest.offset_from(section));
        let (length, _) = rest.read_initial_length().ok().filter(|(length, _)| *length > 0)?;
        rest.skip(length).ok().map(|()| start)
    };
    std::iter::from_fn(next).collect()
}

/// Divides the addresses among the units. Where several claim one, as they do an inline function,
/// the narrowest claim wins, and then the first, which is the copy that the linker kept.
pub fn divide(
    dwarf: &Dwarf<Slice>,
    starts: &[DebugInfoOffset],
    mut addresses: Addresses,
    threads: usize,
) -> BTreeMap<DebugInfoOffset, Addresses> {
    let (mut claims, mut listed) = (Vec::new(), HashSet::default());
    let mut lists = dwarf.debug_aranges.headers();
    while let Ok(Some(list)) = lists.next() {
        let (start, mut entries) = (list.debug_info_offset(), list.entries());
        let ranges = std::iter::from_fn(|| entries.next().transpose()).flatten();
        for range in ranges.map(|entry| entry.range()) {
            listed.insert(start);
            claims.extend(addresses.is_in(&range).then_some((start, range)));
        }
    }
    // Clang writes no such list.
    let unlisted = Vec::from_iter(starts.iter().filter(|start| !listed.contains(*start)));
    let own_claims = thread_pool::map(unlisted, threads, |&start| {
        let ranges = own_ranges(dwarf, start).into_iter().flatten();
        Vec::from_iter(ranges.filter(|range| addresses.is_in(range)).map(|range| (start, range)))
    });
    claims.extend(own_claims.into_iter().flatten());
    claims.sort_by_key(|(start, range)| (range.end - range.begin, *start));

    let mut divided = BTreeMap::new();
    for (start, range) in claims {
        let taken = addresses.take([range]).set;
        if !taken.is_empty() {
            divided.entry(start).or_insert_with(|| addresses.take([])).set.extend(taken);
        }
    }
    divided
}

fn own_ranges(dwarf: &Dwarf<Slice>, start: DebugInfoOffset) -> Option<Vec<Range>> {
    let header = dwarf.unit_header(start).ok()?;
    if matches!(header.type_(), UnitType::Partial | UnitType::Type { .. }) {
        return None;
    }
    let unit = dwarf.unit(header).ok()?;
    let stated = Vec::from_iter(addresses::ranges(dwarf.unit_ranges(&unit)));
    if stated.is_empty() { line_program::ranges(&unit) } else { Some(stated) }
}

/// Gives `read` the half of `skeleton` that is in the binary's `.dwp` package, or else in a `.dwo`
/// file with the right id. `None` if it is in neither.
pub fn with_split_half<T>(
    skeleton: UnitRef,
    binary: &Binary,
    package: Option<&DwarfPackage<Slice>>,
    read: impl Fn(UnitRef) -> T,
) -> Option<T> {
    let read_from = |dwarf: &Dwarf<Slice>| {
        let mut headers = dwarf.units();
        let mut units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
        let mut unit = units.find(|unit| unit.dwo_id == skeleton.dwo_id)?;
        unit.copy_relocated_attributes(&skeleton);
        Some(read(unit.unit_ref(dwarf)))
    };
    let packaged = package.and_then(|it| it.find_cu(skeleton.dwo_id?, skeleton.dwarf).ok()?);
    if let Some(dwarf) = packaged {
        return read_from(&dwarf);
    }
    let as_path = |name: Slice| Path::new(OsStr::from_bytes(name.slice())).to_owned();
    let name = skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?;
    let path = skeleton.comp_dir.map(as_path).unwrap_or_default().join(as_path(name));
    binary.split_debug_files(&path).find_map(|elf| {
        let sections = Sections::load(&elf, true);
        let mut dwarf = sections.dwarf();
        dwarf.make_dwo(skeleton.dwarf);
        read_from(&dwarf)
    })
}
