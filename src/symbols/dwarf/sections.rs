//! Loads DWARF's sections, inflated if need be.

use std::borrow::Cow;

use gimli::{Dwarf, DwarfSections, EndianSlice, RunTimeEndian, SectionId};

use crate::binary::Elf;

pub type Slice<'a> = EndianSlice<'a, RunTimeEndian>;
pub type UnitRef<'u> = gimli::UnitRef<'u, Slice<'u>>;

/// Large, often compressed, and about variables and types rather than code.
const UNNEEDED: [SectionId; 6] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugNames,
    SectionId::DebugTypes,
];

/// A loader for gimli. The sections of split units have names of their own.
pub fn loader<'a>(
    elf: &'a Elf,
    is_split: bool,
) -> impl Fn(SectionId) -> gimli::Result<Cow<'a, [u8]>> {
    move |id| {
        // A package's index points into every section.
        let name =
            if is_split { id.dwo_name() } else { (!UNNEEDED.contains(&id)).then(|| id.name()) };
        Ok(name.and_then(|name| elf.section(name)).unwrap_or_default())
    }
}

pub struct Sections<'a>(DwarfSections<Cow<'a, [u8]>>, RunTimeEndian);

impl<'a> Sections<'a> {
    pub fn load(elf: &'a Elf, is_split: bool) -> Self {
        Self(DwarfSections::load(loader(elf, is_split)).unwrap_or_default(), elf.endian)
    }

    pub fn dwarf(&self) -> Dwarf<Slice<'_>> {
        self.0.borrow(|bytes| Slice::new(bytes, self.1))
    }
}
