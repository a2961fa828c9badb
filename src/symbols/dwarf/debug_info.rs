//! Puts a binary's DWARF together from the files that it is in, and opens one unit at a time.

use std::sync::atomic::{AtomicUsize, Ordering};

use gimli::{DebugInfoOffset, Dwarf, DwarfPackage, DwarfPackageSections, Section};

use super::origin::Indexed;
use super::sections::{self, Sections, Slice, UnitRef};
use super::units;
use crate::binary::{Binary, Elf};

/// Starting a thread pays if there is this much for it to read.
const BYTES_FOR_A_THREAD: usize = 1 << 20;
/// The mapped pages of the file are given up each time that this much more has been read.
const RESIDENT_BYTES: usize = 32 << 20;

pub struct DebugInfo<'a> {
    pub dwarf: &'a Dwarf<Slice<'a>>,
    /// How many are worth starting.
    pub threads: usize,
    binary: &'a Binary,
    elf: &'a Elf,
    files: &'a [Indexed<'a>],
    package: Option<&'a DwarfPackage<Slice<'a>>>,
    bytes_read: AtomicUsize,
}

pub struct UnitInfo<'u, 's> {
    pub unit: UnitRef<'u>,
    /// It has the lines. It is the unit itself, unless that is split.
    pub skeleton: UnitRef<'s>,
    /// Those that its entries can refer to.
    pub files: &'u [Indexed<'u>],
    pub lacks_split_half: bool,
}

impl DebugInfo<'_> {
    /// `None` if the binary has no DWARF.
    pub fn read<T>(binary: &Binary, read: impl FnOnce(&DebugInfo) -> T) -> Option<T> {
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
        Some(read(&DebugInfo {
            dwarf: &dwarf,
            threads: 1 + dwarf.debug_info.reader().len() / BYTES_FOR_A_THREAD,
            binary,
            elf,
            files: &files,
            package: package.as_ref(),
            bytes_read: AtomicUsize::new(0),
        }))
    }

    pub fn starts(&self) -> &[DebugInfoOffset] {
        self.files[0].1
    }

    /// `None` if the unit is damaged.
    pub fn in_unit<T>(&self, start: DebugInfoOffset, read: impl Fn(UnitInfo) -> T) -> Option<T> {
        let unit = self.dwarf.unit(self.dwarf.unit_header(start).ok()?).ok()?;
        let (skeleton, length) = (unit.unit_ref(self.dwarf), unit.header.length_including_self());
        if self.bytes_read.fetch_add(length, Ordering::Relaxed) % RESIDENT_BYTES + length
            >= RESIDENT_BYTES
        {
            self.elf.release_pages();
        }
        let read_half =
            |unit: UnitRef| read(UnitInfo { unit, skeleton, files: &[], lacks_split_half: false });
        let split = (skeleton.dwo_id)
            .map(|_| units::with_split_half(skeleton, self.binary, self.package, read_half));
        let (files, lacks_split_half) = (self.files, split.is_some());
        split
            .flatten()
            .or_else(|| Some(read(UnitInfo { unit: skeleton, skeleton, files, lacks_split_half })))
    }
}
