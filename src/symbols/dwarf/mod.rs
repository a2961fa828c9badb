//! Inlined frames, files and lines from DWARF, wherever it has been put.

mod line_program;
mod mend;
mod origin;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use foldhash::HashMap;
use gimli::{Dwarf, DwarfPackage, EndianSlice, RunTimeEndian, SectionId};
use typed_arena::Arena;

pub use origin::Declaration;
use origin::Origins;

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
    made: Arena<Vec<u8>>,
}

impl Storage {
    fn keep<'a>(&'a self, bytes: Cow<'a, [u8]>) -> &'a [u8] {
        match bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.made.alloc(bytes),
        }
    }

    fn section<'a>(&'a self, elf: &'a Elf, name: Option<&str>) -> Slice<'a> {
        EndianSlice::new(
            self.keep(name.and_then(|name| elf.section(name)).unwrap_or_default()),
            elf.endian,
        )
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
    pub declared: Option<Declaration<'a>>,
    pub file: Option<&'a str>,
    pub line: u32,
}

/// Whether it is a C++ function without a mangled name that can be read.
fn needs_scopes(function: &addr2line::FunctionName<Slice>) -> bool {
    let language = function.language.and_then(|language| language.static_string());
    language.is_some_and(|name| name.contains("C_plus_plus"))
        && !super::demangle::can_demangle(function.name.slice())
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
        let mut dwarf = Arc::new(dwarf);
        let code_start = binary.elf.code_start().0;
        // No real function has the byte before the code, but one that reaches in from 0 does.
        let is_sound = |context: &Context<_>| {
            code_start <= mend::HIGHEST_DISCARDED
                || context.find_location(code_start - 1).is_ok_and(|location| location.is_none())
        };
        let as_written = (!mend::may_have_unordered_lines(&dwarf))
            .then(|| Context::from_arc_dwarf(dwarf.clone()).ok());
        let context = match as_written.flatten().filter(is_sound) {
            Some(context) => context,
            None => {
                mend::mend(Arc::get_mut(&mut dwarf)?, code_start, storage);
                Context::from_arc_dwarf(dwarf).ok()?
            }
        };
        Some(Self {
            binary,
            storage,
            context,
            package: OnceCell::new(),

            lacks_split_units: Cell::new(false),
        })
    }

    /// The frames of each address, innermost first; none where the DWARF says nothing or is damaged.
    pub fn frames_of_each(
        &self,
        addresses: impl Iterator<Item = ElfAddress>,
    ) -> Vec<Vec<DwarfFrame<'_>>> {
        let other_units = Arena::new();
        let (origins, mut described) = (Origins::new(&other_units), HashMap::default());
        let mut frames_of = |address: ElfAddress| {
            let mut frames = Vec::new();
            let Ok(mut found) = self.with_split_units(self.context.find_frames(address.0)) else {
                return frames;
            };
            let unit = self.with_split_units(self.context.find_dwarf_and_unit(address.0));
            while let Ok(Some(frame)) = found.next() {
                let name = frame.function.as_ref().map(|function| function.name.slice());
                let (function, declared) =
                    unit.zip(frame.dw_die_offset).map_or((name, None), |entry| {
                        *described.entry((origin::address(entry.0.unit), entry.1)).or_insert_with(
                            || {
                                let qualified = frame
                                    .function
                                    .as_ref()
                                    .filter(|function| needs_scopes(function))
                                    .and_then(|_| origins.qualified_name(entry));
                                (
                                    qualified
                                        .map(|name| self.storage.keep(name.into_bytes().into()))
                                        .or(name),
                                    origins.declaration(entry),
                                )
                            },
                        )
                    });
                let (file, line) = frame
                    .location
                    .map_or((None, 0), |location| (location.file, location.line.unwrap_or(0)));
                frames.push(DwarfFrame { function, declared, file, line });
            }
            frames
        };
        addresses.map(&mut frames_of).collect()
    }

    fn with_split_units<L: LookupContinuation<Buf = Slice<'a>>>(
        &self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            match lookup {
                LookupResult::Output(found) => return found,
                LookupResult::Load { load, continuation } => {
                    let unit = self.split_unit(&load);
                    self.lacks_split_units.update(|lacks| lacks || unit.is_none());
                    lookup = continuation.resume(unit.map(Arc::new));
                }
            }
        }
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
