//! A binary that has been opened, with the debug data that belongs to it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::bytes::Bytes;
use super::debug_file;
use super::elf::Elf;
use super::gopclntab::{GoTable, Layout};
use super::search::Search;
use crate::sample::{BuildId, Identity};

pub struct Binary {
    pub elf: Elf,
    pub search: Arc<Search>,
    /// Its path on the profiled machine.
    installed_at: PathBuf,
    as_opened: Option<Metadata>,
    debug_file: OnceLock<Option<Elf>>,
    mini_debug_info: OnceLock<Option<Elf>>,
    go_layout: OnceLock<Option<Layout>>,
}

impl Binary {
    pub(super) fn new(
        elf: Elf,
        search: Arc<Search>,
        installed_at: PathBuf,
        as_opened: Option<Metadata>,
    ) -> Self {
        let (debug_file, mini_debug_info, go_layout) = Default::default();
        Self { elf, search, installed_at, as_opened, debug_file, mini_debug_info, go_layout }
    }

    pub fn go_table(&self) -> Option<GoTable<'_>> {
        let layout =
            self.go_layout.get_or_init(|| self.elf.is_go.then(|| Layout::find(&self.elf))?);
        Some(GoTable { elf: &self.elf, layout: layout.as_ref()? })
    }

    /// The separate file of symbols and DWARF, for a binary that has no DWARF of its own.
    pub fn debug_file(&self) -> Option<&Elf> {
        let find = || match self.elf.has_section(".debug_info") {
            true => None,
            false => debug_file::separate(&self.search, &self.elf, &self.installed_at),
        };
        self.debug_file.get_or_init(find).as_ref()
    }

    pub fn mini_debug_info(&self) -> Option<&Elf> {
        self.mini_debug_info.get_or_init(|| self.elf.mini_debug_info()).as_ref()
    }

    pub fn has_debug_data(&self) -> bool {
        self.elf.has_section(".debug_info") || self.debug_file().is_some()
    }

    pub fn dwarf_package(&self) -> Option<Elf> {
        self.split_debug_files(&self.installed_at.with_added_extension("dwp")).next()
    }

    /// The files that could be the split DWARF file that was written to `path`.
    pub fn split_debug_files(&self, path: &Path) -> impl Iterator<Item = Elf> + use<> {
        debug_file::split_candidates(&self.search, &self.elf, path)
            .into_iter()
            .filter_map(|path| Elf::open(&path))
    }

    /// Whether the file was rewritten in place while we had it mapped. One that was replaced, as
    /// linkers do, lives on in our mapping.
    pub fn has_changed(&self) -> bool {
        let debug_bytes = self.debug_file.get().and_then(Option::as_ref).map(|file| &file.bytes);
        if matches!(debug_bytes, Some(Bytes::Mapped(guard, _)) if guard.tripped()) {
            return true;
        }
        let Bytes::Mapped(guard, _) = &self.elf.bytes else { return false };
        let build_id_now = || BuildId::new(object::Object::build_id(&self.elf.object()?).ok()??);
        guard.tripped()
            || match &self.elf.build_id {
                Some(id) => build_id_now().as_ref() != Some(id),
                None => self.was_rewritten(),
            }
    }

    /// For a binary whose build id is not its alone. A rebuilt file can have the same inode again, so
    /// its time stands in for the generation.
    pub(super) fn identity_by_inode(&self) -> Identity {
        self.as_opened.as_ref().map_or(Identity::Unknown, |file| {
            let generation = (file.mtime() << 30 | file.mtime_nsec()).cast_unsigned();
            Identity::Inode { major: 0, minor: 0, number: file.ino(), generation }
        })
    }

    /// Whether `file` is the one that was opened, as it was then.
    pub(super) fn is(&self, file: &Metadata) -> bool {
        let version = |it: &Metadata| (it.dev(), it.ino(), it.len(), it.modified().ok());
        self.as_opened.as_ref().is_some_and(|opened| version(opened) == version(file))
    }

    pub(super) fn was_rewritten(&self) -> bool {
        let (Some(before), Ok(now)) = (&self.as_opened, fs::metadata(&self.elf.path)) else {
            return false;
        };
        (now.dev(), now.ino()) == (before.dev(), before.ino()) && !self.is(&now)
    }
}
