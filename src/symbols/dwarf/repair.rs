//! Repairs, in a copy, the DWARF that addr2line would misread or give up on:
//!
//! - a damaged unit, which would lose the whole binary;
//! - discarded functions, which the linker leaves at address 0 where they can shadow real ones;
//! - line rows that are out of address order.

use std::borrow::Cow;

use gimli::{AttributeValue, DebugInfoOffset, Dwarf, Reader, Section, Unit};

use super::line_program;
use super::patch::{HIGHEST_DISCARDED, put, write_empty_unit};
use super::slice::Slice;
use super::storage::Storage;

/// Compilers of DWARF 4 and later keep their line rows in order.
pub fn may_have_unordered_lines(dwarf: &Dwarf<Slice>) -> bool {
    let mut units = dwarf.units();
    std::iter::from_fn(|| units.next().ok()?).any(|unit| unit.version() < 4)
}

struct Repairer<'d, 'a> {
    dwarf: &'d Dwarf<Slice<'a>>,
    endian: gimli::RunTimeEndian,
    /// The lowest address that real code has.
    code_start: u64,
    info: Cow<'a, [u8]>,
    line: Cow<'a, [u8]>,
    addr: Cow<'a, [u8]>,
    rnglists: Cow<'a, [u8]>,
    addr_is_mended: bool,
}

/// Replaces the sections that need it.
pub fn repair<'a>(dwarf: &mut Dwarf<Slice<'a>>, code_start: u64, storage: &'a Storage) {
    let endian = dwarf.debug_info.reader().endian();
    let mut repairer = Repairer {
        dwarf,
        endian,
        code_start,
        info: dwarf.debug_info.reader().slice().into(),
        line: dwarf.debug_line.reader().slice().into(),
        addr: dwarf.debug_addr.reader().slice().into(),
        rnglists: dwarf.ranges.debug_rnglists().reader().slice().into(),
        addr_is_mended: false,
    };
    repairer.repair_units();
    let sections = [repairer.info, repairer.line, repairer.addr, repairer.rnglists];
    let [info, line, addr, rnglists] =
        sections.map(|bytes| Slice::new(storage.keep(bytes), endian));
    (dwarf.debug_info, dwarf.debug_line, dwarf.debug_addr) =
        (info.into(), line.into(), addr.into());
    dwarf.ranges = gimli::RangeLists::new(*dwarf.ranges.debug_ranges(), rnglists.into());
    // This index only saves time, and the units' own ranges or lines say the same.
    dwarf.debug_aranges = Slice::new(&[], endian).into();
}

impl<'a> Repairer<'_, 'a> {
    fn repair_units(&mut self) {
        let section = *self.dwarf.debug_info.reader();
        let mut rest = section;
        while !rest.is_empty() {
            let start = rest.offset_from(&section);
            let sized = rest
                .read_initial_length()
                .and_then(|(length, format)| Ok((rest.split(length)?, format)));
            let Some((body, format)) = sized
                .ok()
                .filter(|(body, format)| body.len() > 4 + usize::from(format.word_size()))
            else {
                // Without its length there is no finding the next unit either.
                return self.info.to_mut().truncate(start);
            };
            if self.mend_unit(DebugInfoOffset(start)).is_err() {
                let empty = &mut self.info.to_mut()[body.offset_from(&section)..][..body.len()];
                write_empty_unit(empty, format, self.endian);
            }
        }
    }

    fn mend_unit(&mut self, start: DebugInfoOffset) -> gimli::Result<()> {
        let unit = self.dwarf.unit(self.dwarf.unit_header(start)?)?;
        let (mut ranges, mut shadows) = (self.dwarf.unit_ranges(&unit)?, false);
        while let Some(range) = ranges.next()? {
            shadows |= range.begin <= HIGHEST_DISCARDED && range.end > self.code_start;
        }
        if shadows {
            self.bury_discarded_functions(&unit, start)?;
        }
        if (shadows || unit.header.version() < 4)
            && let Some(program) = &unit.line_program
            && let Some(rewritten) =
                line_program::straightened(program.header(), *self.dwarf.debug_line.reader())?
        {
            let position = self.line.len() as u64;
            self.line.to_mut().extend(rewritten);
            self.visit_attributes(&unit, start, |repairer, _, attribute, bytes| {
                if attribute.name() == gimli::DW_AT_stmt_list {
                    put(&mut repairer.info.to_mut()[bytes], position, repairer.endian);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Moves them to the highest address, which is how DWARF 5 marks discarded code.
    fn bury_discarded_functions(
        &mut self,
        unit: &Unit<Slice<'a>>,
        start: DebugInfoOffset,
    ) -> gimli::Result<()> {
        if !std::mem::replace(&mut self.addr_is_mended, true) {
            let addresses = self.addr.to_mut().chunks_exact_mut(unit.header.address_size().into());
            addresses
                .filter(|address| address.iter().all(|&byte| byte == 0))
                .for_each(|address| address.fill(0xff));
        }
        self.visit_attributes(unit, start, |repairer, tag, attribute, bytes| {
            match (tag, attribute.name(), attribute.value()) {
                (
                    gimli::DW_TAG_subprogram,
                    gimli::DW_AT_low_pc,
                    AttributeValue::Addr(..=HIGHEST_DISCARDED),
                ) => {
                    repairer.info.to_mut()[bytes].fill(0xff);
                }
                (gimli::DW_TAG_subprogram, gimli::DW_AT_ranges, value)
                    if unit.header.version() >= 5 =>
                {
                    if let Some(list) = repairer.dwarf.attr_ranges_offset(unit, value)?
                        && repairer
                            .dwarf
                            .ranges(unit, list)?
                            .next()?
                            .is_some_and(|first| first.begin <= HIGHEST_DISCARDED)
                        && let Some(first_entry) = repairer.rnglists.to_mut().get_mut(list.0)
                    {
                        *first_entry = gimli::DW_RLE_end_of_list.0;
                    }
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// Visits each attribute of the unit, with its entry's tag and its place in the section.
    fn visit_attributes(
        &mut self,
        unit: &Unit<Slice<'a>>,
        start: DebugInfoOffset,
        visit: impl Fn(
            &mut Self,
            gimli::DwTag,
            gimli::Attribute<Slice<'a>>,
            std::ops::Range<usize>,
        ) -> gimli::Result<()>,
    ) -> gimli::Result<()> {
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let Some(entry) = entries.read_abbreviation()? else { continue };
            for specification in entry.attributes() {
                let from = start.0 + entries.next_offset().0;
                let attribute = entries.read_attribute(*specification)?;
                visit(self, entry.tag(), attribute, from..start.0 + entries.next_offset().0)?;
            }
        }
        Ok(())
    }
}
