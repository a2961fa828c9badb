//! Inlined frames, files and lines from DWARF, wherever it has been put.
//!
//! Only the units that hold a wanted address are read, each by one thread, and nothing of a unit is
//! kept but the answers. So memory does not grow with the binary.

mod addresses;
mod entries;
mod functions;
mod line_program;
mod lines;
mod origin;
mod sections;
mod units;

use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use gimli::{DwarfPackageSections, Section};

use addresses::Addresses;
use lines::{CallSites, Line};
use origin::{Function, Indexed, Origins};
use sections::{Sections, Slice, UnitRef};

use crate::binary::{Binary, ElfAddress};
use crate::thread_pool;

/// Starting a thread pays if there is this much for it to read.
const BYTES_FOR_A_THREAD: usize = 1 << 20;
/// The mapped pages of the file are given up each time that this much more has been read.
const RESIDENT_BYTES: usize = 32 << 20;

pub struct DwarfFrame {
    pub function: Function,
    pub line: Line,
}

#[derive(Default)]
pub struct Frames {
    /// Innermost first; none where the DWARF says nothing or is damaged.
    pub by_address: HashMap<u64, Vec<DwarfFrame>>,
    pub lacks_split_units: bool,
}

/// `None` if the binary has no DWARF.
pub fn frames_of_each(binary: &Binary, addresses: &[ElfAddress]) -> Option<Frames> {
    let elf = binary.debug_file().unwrap_or(&binary.elf);
    let sections = elf.has_section(".debug_info").then(|| Sections::load(elf, false))?;
    let (supplement, package) = (elf.supplement(&binary.search), binary.dwarf_package());
    let supplement = supplement.as_ref().map(|elf| Sections::load(elf, false));
    let package = package
        .as_ref()
        .and_then(|elf| DwarfPackageSections::load(sections::loader(elf, true)).ok());
    let empty = Slice::new(&[], elf.endian);
    let package = package
        .as_ref()
        .and_then(|it| it.borrow(|bytes| Slice::new(bytes, elf.endian), empty).ok());
    let mut dwarf = sections.dwarf();
    if let Some(supplement) = &supplement {
        dwarf.set_sup(supplement.dwarf());
    }
    // LTO and dwz give many units one large table.
    dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
    let all = || std::iter::once(&dwarf).chain(dwarf.sup());
    let starts = Vec::from_iter(all().map(units::starts));
    let files = Vec::from_iter(all().zip(starts.iter().map(Vec::as_slice)));

    let set = addresses.iter().map(|address| address.0).collect();
    let addresses = Addresses { set, code_start: binary.elf.code_start().0 };
    let threads = 1 + dwarf.debug_info.reader().len() / BYTES_FOR_A_THREAD;
    let (divided, bytes_read) =
        (units::divide(&dwarf, &starts[0], addresses, threads), AtomicUsize::new(0));
    let by_unit = thread_pool::map(divided, threads, |(start, addresses)| {
        let unit = dwarf.unit(dwarf.unit_header(start).ok()?).ok()?;
        let (unit, length) = (unit.unit_ref(&dwarf), unit.header.length_including_self());
        if bytes_read.fetch_add(length, Ordering::Relaxed) % RESIDENT_BYTES + length
            >= RESIDENT_BYTES
        {
            elf.release_pages();
        }
        let read = |half: UnitRef| frames_in(half, unit, &addresses, &[]);
        let split =
            unit.dwo_id.map(|_| units::with_split_half(unit, binary, package.as_ref(), read));
        let lacks_split_units = matches!(split, Some(None));
        let by_address =
            split.flatten().unwrap_or_else(|| frames_in(unit, unit, &addresses, &files));
        Some(Frames { by_address, lacks_split_units })
    });
    let mut all = Frames::default();
    for frames in by_unit.into_iter().flatten() {
        all.by_address.extend(frames.by_address);
        all.lacks_split_units |= frames.lacks_split_units;
    }
    Some(all)
}

/// `skeleton` has the lines. It is the unit itself, unless that is split.
fn frames_in<'u>(
    unit: UnitRef<'u>,
    skeleton: UnitRef,
    addresses: &Addresses,
    files: &'u [Indexed<'u>],
) -> HashMap<u64, Vec<DwarfFrame>> {
    let mut lines = lines::of_addresses(skeleton, addresses).unwrap_or_default();
    let (mut origins, mut call_sites) = (Origins::new(unit, files), CallSites::new(skeleton));
    let mut found = HashMap::default();
    for (address, calls) in functions::calls(unit, addresses.clone()) {
        let mut line = lines.remove(&address).unwrap_or_default();
        let frames = calls.into_iter().rev().map(|call| DwarfFrame {
            function: origins.function(call),
            line: std::mem::replace(&mut line, call_sites.of(unit, call)),
        });
        found.insert(address, frames.collect());
    }
    // Assembly has lines and no functions.
    let without_function = |line| vec![DwarfFrame { function: Function::default(), line }];
    found.extend(lines.into_iter().map(|(address, line)| (address, without_function(line))));
    found
}
