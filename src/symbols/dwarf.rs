//! Inlined frames, files and lines from DWARF, wherever it has been put.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, EndianSlice, RunTimeEndian, SectionId};
use typed_arena::Arena;

use crate::binary::{Binary, Elf, ElfAddress};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// Large, often compressed, and about variables and types rather than code.
const UNNEEDED: [SectionId; 5] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugTypes,
];

/// Owns what the parsed DWARF borrows.
#[derive(Default)]
pub struct Storage {
    files: Arena<Elf>,
    inflated: Arena<Vec<u8>>,
}

impl Storage {
    fn section<'a>(&'a self, elf: &'a Elf, name: Option<&str>) -> Slice<'a> {
        let bytes: &[u8] = match name.and_then(|name| elf.section(name)) {
            Some(Cow::Borrowed(bytes)) => bytes,
            Some(Cow::Owned(bytes)) => self.inflated.alloc(bytes),
            None => &[],
        };
        EndianSlice::new(bytes, elf.endian)
    }

    fn load<'a>(
        &'a self,
        elf: &'a Elf,
        name_of: fn(SectionId) -> Option<&'static str>,
    ) -> Option<Dwarf<Slice<'a>>> {
        Dwarf::load(|id| {
            Ok::<_, ()>(self.section(elf, name_of(id).filter(|_| !UNNEEDED.contains(&id))))
        })
        .ok()
    }
}

pub struct DwarfFrame<'a> {
    pub function: Option<&'a [u8]>,
    pub file: Option<&'a str>,
    pub line: u32,
}

pub struct DebugInfo<'a> {
    binary: &'a Binary,
    storage: &'a Storage,
    context: Context<Slice<'a>>,
    package: OnceCell<Option<DwarfPackage<Slice<'a>>>>,
    pub lacks_split_units: Cell<bool>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(binary: &'a Binary, storage: &'a Storage) -> Option<Self> {
        let elf = Some(binary.debug_file().unwrap_or(&binary.elf))
            .filter(|elf| elf.has_section(".debug_info"))?;
        let mut dwarf = storage.load(elf, |id| Some(id.name()))?;
        if let Some(supplement) = elf.supplement(&binary.search) {
            dwarf.set_sup(storage.load(storage.files.alloc(supplement), |id| Some(id.name()))?);
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let context = Context::from_dwarf(dwarf).ok()?;
        Some(Self {
            binary,
            storage,
            context,
            package: OnceCell::new(),
            lacks_split_units: Cell::new(false),
        })
    }

    /// Innermost first; empty where the DWARF says nothing or is damaged.
    pub fn frames(&self, address: ElfAddress) -> Vec<DwarfFrame<'_>> {
        let mut lookup = self.context.find_frames(address.0);
        let found = loop {
            match lookup {
                LookupResult::Output(found) => break found,
                LookupResult::Load { load, continuation } => {
                    let unit = self.split_unit(&load);
                    self.lacks_split_units.update(|lacks| lacks || unit.is_none());
                    lookup = continuation.resume(unit.map(Arc::new));
                }
            }
        };
        let mut frames = Vec::new();
        let Ok(mut found) = found else { return frames };
        while let Ok(Some(frame)) = found.next() {
            frames.push(DwarfFrame {
                function: frame.function.map(|function| function.name.slice()),
                file: frame.location.as_ref().and_then(|location| location.file),
                line: frame.location.and_then(|location| location.line).unwrap_or(0),
            });
        }
        frames
    }

    /// From the binary's `.dwp` package, or else from a `.dwo` file with the right id.
    fn split_unit(&self, load: &SplitDwarfLoad<Slice<'a>>) -> Option<Dwarf<Slice<'a>>> {
        let package = self.package.get_or_init(|| {
            let elf = &*self.storage.files.alloc(self.binary.dwarf_package()?);
            let section =
                |id: SectionId| Ok::<_, gimli::Error>(self.storage.section(elf, id.dwo_name()));
            DwarfPackage::load(section, EndianSlice::new(&[], elf.endian)).ok()
        });
        if let Some(Ok(Some(unit))) =
            package.as_ref().map(|package| package.find_cu(load.dwo_id, &load.parent))
        {
            return Some(unit);
        }
        let as_path = |name: Slice<'a>| Path::new(OsStr::from_bytes(name.slice()));
        let path = load.comp_dir.map_or(Path::new(""), as_path).join(as_path(load.path?));
        self.binary.split_debug_files(&path).find_map(|elf| {
            let mut dwarf =
                self.storage.load(self.storage.files.alloc(elf), SectionId::dwo_name)?;
            let mut units = dwarf.units();
            let mut ids = std::iter::from_fn(|| Some(dwarf.unit(units.next().ok()??).ok()?.dwo_id));
            ids.find(|id| *id == Some(load.dwo_id))?;
            dwarf.make_dwo(&load.parent);
            Some(dwarf)
        })
    }
}
