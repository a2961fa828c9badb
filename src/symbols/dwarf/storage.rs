//! Loads DWARF's sections, and keeps them for as long as anything borrows from them.

use std::borrow::Cow;

use gimli::{Dwarf, SectionId};
use typed_arena::Arena;

use super::slice::Slice;
use crate::binary::Elf;

/// Large, often compressed, and about variables and types rather than code.
const UNNEEDED: [SectionId; 5] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugTypes,
];

#[derive(Default)]
pub struct Storage {
    files: Arena<Elf>,
    made: Arena<Vec<u8>>,
    text: Arena<u8>,
}

impl Storage {
    pub(super) fn keep_file(&self, elf: Elf) -> &Elf {
        self.files.alloc(elf)
    }

    pub(super) fn keep_text(&self, text: &str) -> &str {
        self.text.alloc_str(text)
    }

    pub(super) fn keep<'a>(&'a self, bytes: Cow<'a, [u8]>) -> &'a [u8] {
        match bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.made.alloc(bytes),
        }
    }

    pub(super) fn section<'a>(&'a self, elf: &'a Elf, name: Option<&str>) -> Slice<'a> {
        Slice::new(
            self.keep(name.and_then(|name| elf.section(name)).unwrap_or_default()),
            elf.endian,
        )
    }

    pub(super) fn load<'a>(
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
