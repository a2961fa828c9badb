//! Files and lines, through addr2line.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::Context;
use foldhash::HashMap;
use gimli::{AttributeValue, Dwarf, Range, Reader, Section, UnitOffset};

use super::addresses::{self, Addresses};
use super::line_program::straightened;
use super::sections::{Slice, UnitRef};

/// The line is 0 if it is not known.
pub type Line = (Option<Arc<str>>, u32);

/// The line of each address that has one.
pub fn of_addresses(unit: UnitRef, addresses: &Addresses) -> Option<HashMap<u64, Line>> {
    // Compilers of DWARF 4 and later keep their rows in order.
    let code_start = addresses.code_start;
    let shadows = |range: Range| range.begin < code_start && range.end > code_start;
    let is_suspect =
        unit.header.version() < 4 || addresses::ranges(unit.unit_ranges()).any(shadows);
    let (dwarf, header) = (unit.dwarf, unit.line_program.as_ref()?.header());
    let section = *dwarf.debug_line.reader();
    let rewritten = is_suspect.then(|| straightened(header, section, code_start).ok()?).flatten();

    // addr2line begins by reading the head of every unit, so it is shown only this one.
    let start = unit.header.offset().0;
    let mut alone = Dwarf {
        debug_info: dwarf
            .debug_info
            .reader()
            .range(start..start + unit.header.length_including_self())
            .into(),
        debug_line: rewritten
            .as_deref()
            .map_or(section, |it| Slice::new(it, section.endian()))
            .into(),
        debug_addr: dwarf.debug_addr,
        debug_line_str: dwarf.debug_line_str,
        debug_str: dwarf.debug_str,
        debug_str_offsets: dwarf.debug_str_offsets,
        ranges: dwarf.ranges,
        sup: dwarf.sup.clone(),
        ..Dwarf::default()
    };
    let abbreviations = unit.header.debug_abbrev_offset();
    alone.abbreviations_cache.set::<Slice>(abbreviations, unit.abbreviations.clone());
    let (context, mut files) =
        (Context::from_dwarf(alone).ok()?, HashMap::<_, Arc<str>>::default());
    let lines = addresses.set.iter().filter_map(|&address| {
        let found = context.find_location(address).ok()??;
        let file =
            found.file.map(|path| files.entry(path).or_insert_with(|| Arc::from(path)).clone());
        Some((address, (file, found.line.unwrap_or(0))))
    });
    Some(lines.collect())
}

/// Where calls were inlined.
pub struct CallSites<'u> {
    /// The half of a split unit that lists its files, or else the unit itself.
    skeleton: UnitRef<'u>,
    files: HashMap<u64, Option<Arc<str>>>,
}

impl<'u> CallSites<'u> {
    pub fn new(skeleton: UnitRef<'u>) -> Self {
        Self { skeleton, files: HashMap::default() }
    }

    pub fn of(&mut self, unit: UnitRef, call: UnitOffset) -> Line {
        let Ok(call) = unit.entry(call) else { return Line::default() };
        let line = call.attr_value(gimli::DW_AT_call_line).and_then(|line| line.udata_value());
        let file = match call.attr_value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(index)) if index > 0 || unit.header.version() >= 5 => {
                self.files.entry(index).or_insert_with(|| path(self.skeleton, index)).clone()
            }
            _ => None,
        };
        (file, line.unwrap_or(0) as u32)
    }
}

fn path(unit: UnitRef, index: u64) -> Option<Arc<str>> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    // Folder 0 is the one that the compiler ran in.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let own_parts =
        folder.into_iter().chain([file.path_name()]).flat_map(|it| unit.attr_string(it));
    let parts = unit.comp_dir.into_iter().chain(own_parts);
    let path = PathBuf::from_iter(parts.map(|part| Path::new(OsStr::from_bytes(part.slice()))));
    Some(path.to_string_lossy().into())
}
