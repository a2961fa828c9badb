//! Finds the debug data that was split from a binary.

use std::ffi::OsStr;
use std::io::{Cursor, Read};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};
use xz4rust::{XzDecoder, XzReader};

use super::bytes::Bytes;
use super::elf::Elf;
use super::search::{Search, Wanted, beneath};
use crate::sample::BuildId;

const MAX_MINI_DEBUG_INFO_BYTES: usize = 256 << 20;
const XZ_BUFFER_BYTES: NonZeroUsize = NonZeroUsize::new(8 << 10).unwrap();

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// By `.gnu_debuglink`, then by build id. `installed_at` is the binary's path on its own machine.
pub fn separate(search: &Search, binary: &Elf, installed_at: &Path) -> Option<Elf> {
    // Some builds give every binary one id, so the code must be in the same place too.
    let code =
        |elf: &Elf| elf.object()?.section_by_name(".text").map(|it| (it.address(), it.size()));
    let same_build = |candidate: &Elf| {
        let same_id = binary.build_id.as_ref()? == candidate.build_id.as_ref()?;
        Some(same_id && code(binary).is_none_or(|own| Some(own) == code(candidate)))
    };
    let by_link = || {
        let (name, checksum) = binary.object()?.gnu_debuglink().ok()??;
        let (name, own_folder) = (as_path(name).file_name()?, binary.path.parent()?);
        let mut folders = vec![own_folder.to_owned(), own_folder.join(".debug")];
        for folder in search.all_debug_folders() {
            folders.extend([beneath(&folder, installed_at.parent()?), folder]);
        }
        let paths =
            folders.into_iter().map(|folder| folder.join(name)).filter(|path| *path != binary.path);
        // A build id settles it without reading the whole file.
        paths.filter_map(|path| Elf::open(&path)).find(|found| {
            same_build(found).unwrap_or_else(|| crc32fast::hash(&found.bytes) == checksum)
        })
    };
    let by_id = || {
        let paths = search.by_build_id(binary.build_id.as_ref()?, Wanted::DebugInfo);
        paths.filter_map(|path| Elf::open(&path)).find(|found| same_build(found) == Some(true))
    };
    by_link().or_else(by_id)
}

impl Elf {
    /// The file in which `dwz` put the DWARF that this one shares with others.
    pub fn supplement(&self, search: &Search) -> Option<Elf> {
        let link = self.object()?.gnu_debugaltlink().ok().flatten();
        let standard = self.section(".debug_sup");
        // `.debug_sup` holds a version, a flag and then the name, and no build id.
        let standard_name = || Some(crate::bytes::until_nul(standard.as_deref()?.get(3..)?));
        let name = as_path(link.map(|(name, _)| name).or_else(standard_name)?);
        let id = link.and_then(|(_, id)| BuildId::new(id));

        let real_path = self.path.canonicalize().ok()?;
        let mut paths = vec![real_path.with_file_name(name), search.rooted(name)];
        paths.extend(
            search.debug_folders.iter().filter_map(|folder| Some(folder.join(name.file_name()?))),
        );
        let indexed = id.iter().flat_map(|id| search.by_build_id(id, Wanted::DebugInfo));
        paths
            .into_iter()
            .chain(indexed)
            .filter_map(|path| Elf::open(&path))
            .find(|found| id.is_none() || found.build_id == id)
    }

    /// The symbols that some distributions compress into a stripped binary.
    pub fn mini_debug_info(&self) -> Option<Elf> {
        let compressed = self.section(".gnu_debugdata")?;
        let limit = compressed.len().saturating_mul(256).min(MAX_MINI_DEBUG_INFO_BYTES);
        let decoder = XzDecoder::in_heap_with_alloc_dict_size(0, MAX_MINI_DEBUG_INFO_BYTES);
        let reader = XzReader::new_with_buffer_size_and_decoder(
            Cursor::new(compressed.into_owned()),
            XZ_BUFFER_BYTES,
            decoder,
        );
        let mut buffer = Vec::new();
        reader.take(limit as u64).read_to_end(&mut buffer).ok().filter(|&length| length < limit)?;
        Elf::new(&self.path, Bytes::Copied(buffer))
    }
}

/// Where a `.dwp` package or a `.dwo` file of this name may be.
pub fn split_candidates(search: &Search, binary: &Elf, path: &Path) -> Vec<PathBuf> {
    let mut paths = vec![search.rooted(path), path.to_owned()];
    if let Some(name) = path.file_name() {
        paths.push(binary.path.with_file_name(name));
        paths.extend(search.debug_folders.iter().map(|folder| folder.join(name)));
    }
    paths.dedup();
    paths
}
