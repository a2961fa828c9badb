//! One thread's lookups in a binary's DWARF, and in the split units that it refers to.

use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use foldhash::HashMap;
use gimli::{Dwarf, DwarfPackage, SectionId};
use typed_arena::Arena;

use super::origin::{self, Declaration, Origins};
use super::slice::{self, Slice};
use super::storage::Storage;
use crate::binary::{Binary, ElfAddress};
use crate::symbols::demangle;

pub struct DwarfFrame<'a> {
    pub function: Option<&'a [u8]>,
    pub declared: Option<Declaration<'a>>,
    pub file: Option<&'a str>,
    pub line: u32,
}

#[derive(Default)]
pub struct Frames<'a> {
    /// Innermost first; none where the DWARF says nothing or is damaged.
    pub by_address: Vec<Vec<DwarfFrame<'a>>>,
    pub lacks_split_units: bool,
}

/// Whether it is a C++ function without a mangled name that can be read.
fn needs_scopes(function: &addr2line::FunctionName<Slice>) -> bool {
    let language = function.language.and_then(|language| language.static_string());
    language.is_some_and(|name| name.contains("C_plus_plus"))
        && !demangle::can_demangle(function.name.slice())
}

pub struct Lookup<'a> {
    binary: &'a Binary,
    storage: &'a Storage,
    context: Context<Slice<'a>>,
    package: OnceCell<Option<DwarfPackage<Slice<'a>>>>,
    lacks_split_units: Cell<bool>,
}

impl<'a> Lookup<'a> {
    pub fn new(binary: &'a Binary, storage: &'a Storage, context: Context<Slice<'a>>) -> Self {
        Self {
            binary,
            storage,
            context,
            package: OnceCell::new(),
            lacks_split_units: Cell::new(false),
        }
    }

    pub fn frames_of_each(&self, addresses: &[ElfAddress]) -> Frames<'a> {
        slice::limit_recursion();
        let other_units = Arena::new();
        let origins = Origins::new(&other_units);
        let (mut described, mut kept_paths) = (HashMap::default(), HashMap::default());
        let frames_of = |&ElfAddress(address): &ElfAddress| {
            let mut frames = Vec::new();
            let Ok(mut found) = self.with_split_units(self.context.find_frames(address)) else {
                return frames;
            };
            let unit = self.with_split_units(self.context.find_dwarf_and_unit(address));
            while let Ok(Some(frame)) = found.next() {
                let name = frame.function.as_ref().map(|function| function.name.slice());
                let describe = |entry| {
                    let unscoped =
                        frame.function.as_ref().filter(|function| needs_scopes(function));
                    let qualified = unscoped.and_then(|_| origins.qualified_name(entry));
                    let kept = qualified.map(|name| self.storage.keep(name.into_bytes().into()));
                    (kept.or(name), origins.declaration(entry))
                };
                let (function, declared) =
                    unit.zip(frame.dw_die_offset).map_or((name, None), |entry| {
                        let key = (origin::address(entry.0.unit), entry.1);
                        *described.entry(key).or_insert_with(|| describe(entry))
                    });
                let (path, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
                let file = path.map(|path| {
                    *kept_paths.entry(path.as_ptr()).or_insert_with(|| self.storage.keep_text(path))
                });
                frames.push(DwarfFrame { function, declared, file, line: line.unwrap_or(0) });
            }
            frames
        };
        let by_address = addresses.iter().map(frames_of).collect();
        Frames { by_address, lacks_split_units: self.lacks_split_units.get() }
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
            let elf = self.storage.keep_file(self.binary.dwarf_package()?);
            let section =
                |id: SectionId| Ok::<_, gimli::Error>(self.storage.section(elf, id.dwo_name()));
            DwarfPackage::load(section, Slice::new(&[], elf.endian)).ok()
        });
        if let Some(Ok(Some(unit))) =
            package.as_ref().map(|package| package.find_cu(load.dwo_id, &load.parent))
        {
            return Some(unit);
        }
        let as_path = |name: Slice<'a>| Path::new(OsStr::from_bytes(name.slice()));
        let path = load.comp_dir.map_or(Path::new(""), as_path).join(as_path(load.path?));
        self.binary.split_debug_files(&path).find_map(|elf| {
            let mut dwarf = self.storage.load(self.storage.keep_file(elf), SectionId::dwo_name)?;
            let mut units = dwarf.units();
            let mut ids = std::iter::from_fn(|| Some(dwarf.unit(units.next().ok()??).ok()?.dwo_id));
            ids.find(|id| *id == Some(load.dwo_id))?;
            dwarf.make_dwo(&load.parent);
            Some(dwarf)
        })
    }
}
