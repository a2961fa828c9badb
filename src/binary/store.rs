//! Opens the file behind each module once, and only if it is the file that was mapped.

use std::fs::{self, Metadata};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::bytes::{Bytes, open_regular};
use super::elf::Elf;
use super::image::{self, own_vdso};
use super::opened::Binary;
use super::search::{Search, Wanted, beneath};
use crate::address_space::{Module, ModuleId, ModuleKind, Spaces};
use crate::host::kernel::SymbolList;
use crate::host::memory;
use crate::sample::names::Gap;
use crate::sample::{BuildId, Identity, Mapping, Pid, Sideband, Stamp};

/// Enough to tell a binary's code from any other.
const COMPARED_BYTES: u64 = 4096;

/// A mapped file as it was found, and the best identity that it has.
#[derive(Clone)]
struct Captured {
    identity: Identity,
    binary: Result<Arc<Binary>, Gap>,
}

pub struct Binaries {
    pub kernel_symbols: Arc<SymbolList>,
    search: Arc<Search>,
    /// A file without a build id that was modified after this cannot be the one that ran.
    recorded_by: Option<SystemTime>,
    /// By the module as the kernel described it.
    captured: HashMap<Module, Captured>,
    /// `None` for an id that different binaries have, as some builds give them all one.
    by_build_id: HashMap<BuildId, Option<Arc<Binary>>>,
    opened: Mutex<Opened>,
}

type Opened = HashMap<ModuleId, Result<Arc<Binary>, Gap>>;

impl Binaries {
    pub fn new(search: Search, recorded_by: Option<SystemTime>) -> Self {
        Self {
            kernel_symbols: Arc::default(),
            search: Arc::new(search),
            recorded_by,
            captured: HashMap::default(),
            by_build_id: HashMap::default(),
            opened: Mutex::default(),
        }
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    /// Applies a running process's record to `spaces`. A file that it maps is opened at once, before
    /// it can go, and the record gets the best identity that the file has.
    pub fn follow(&mut self, stamp: &Stamp, sideband: &mut Sideband, spaces: &mut Spaces) {
        let mut binary = None;
        if let Sideband::Mapping(mapping @ Mapping { executable: true, .. }) = sideband {
            if let Some(original) = self.original_of_moved_code(stamp.pid, mapping, spaces) {
                *mapping = original;
            }
            let addresses = mapping.addresses();
            if let Some(found) = self.capture(Module::of(stamp.pid, mapping), stamp.pid, addresses)
            {
                (mapping.identity, binary) = (found.identity, Some(found.binary));
            }
        }
        if let Some((id, binary)) = spaces.apply(stamp, sideband).zip(binary)
            && !matches!(self.opened().get(&id), Some(Ok(_)))
        {
            self.opened().insert(id, binary);
        }
    }

    /// A server may move its code onto huge pages, at the same addresses. That is anonymous memory over
    /// a file's, and so is JIT code where a library has been unloaded, so the contents must tell.
    fn original_of_moved_code(
        &self,
        pid: Pid,
        mapping: &Mapping,
        spaces: &Spaces,
    ) -> Option<Mapping> {
        let is_anonymous = matches!(Module::of(pid, mapping).kind, ModuleKind::Jit { .. });
        let (addresses, place) =
            is_anonymous.then(|| spaces.maps(pid).first_within(mapping.addresses()))??;
        let module = Some(spaces.module(place.module)).filter(|it| it.kind == ModuleKind::File)?;
        let (elf, length) =
            (&self.get(place.module, module).ok()?.elf, addresses.end - addresses.start);
        // The edges may be padding.
        let (middle, compared) = ((length / 2).saturating_sub(COMPARED_BYTES), 2 * COMPARED_BYTES);
        let is_same = [0, middle].into_iter().all(|skipped| {
            let now = memory::read(pid, addresses.start + skipped, compared.min(length) as usize);
            let original = elf.bytes.get((place.offset + skipped) as usize..).unwrap_or_default();
            // Where the process is gone or closed to us, only the program is sure to be still loaded.
            if now.is_empty() {
                elf.is_program
            } else {
                now.iter().zip(original).all(|(a, b)| a == b)
            }
        });
        let (path, identity) = (module.path.clone(), module.identity.clone());
        is_same.then_some(Mapping {
            start: addresses.start,
            length,
            file_offset: place.offset,
            path,
            identity,
            ..*mapping
        })
    }

    /// Opens a module that `pid` has just mapped at `addresses`. `None` for one that has no file.
    fn capture(&mut self, module: Module, pid: Pid, addresses: Range<u64>) -> Option<Captured> {
        let mut identity = module.identity.clone();
        if let Some(known @ Captured { binary: Ok(binary), .. }) = self.captured.get(&module) {
            match (&mut identity, &known.identity) {
                // Overwriting a file keeps its inode, so the generation must tell the contents apart.
                (
                    Identity::Inode { generation, .. },
                    Identity::Inode { generation: previous, .. },
                ) if binary.was_rewritten() => {
                    *generation = previous.wrapping_add(1 << 32);
                }
                (Identity::Inode { .. }, _) if binary.was_rewritten() => {}
                (Identity::BuildId(_), _)
                    if module.kind == ModuleKind::File
                        && fs::metadata(&binary.elf.path).is_ok_and(|file| !binary.is(&file))
                        && self.open_if_same(&module, &binary.elf.path).is_ok() => {}
                _ => return Some(known.clone()),
            }
        }
        let binary = self.open_mapped(&module, pid, addresses)?;
        let binary = binary.or_else(|gap| self.same_build(&module).ok_or(gap));
        // Older kernels give no build ids, and none gives the vdso's.
        if let Ok(binary) = &binary
            && let Some(id) = &binary.elf.build_id
        {
            let first = self.by_build_id.entry(id.clone()).or_insert_with(|| Some(binary.clone()));
            first.take_if(|first| !first.elf.has_same_code(&binary.elf));
            identity = match first {
                Some(_) => Identity::BuildId(id.clone()),
                None => binary.identity_by_inode(),
            };
        }
        let captured = Captured { identity, binary };
        self.captured.insert(module, captured.clone());
        Some(captured)
    }

    fn same_build(&self, module: &Module) -> Option<Arc<Binary>> {
        self.by_build_id.get(module.build_id()?)?.clone().filter(|binary| !binary.has_changed())
    }

    /// Through `/proc` too, which reaches other mount namespaces and deleted files, but only while
    /// the process lives.
    fn open_mapped(
        &self,
        module: &Module,
        pid: Pid,
        addresses: Range<u64>,
    ) -> Option<Result<Arc<Binary>, Gap>> {
        let process = PathBuf::from(format!("/proc/{pid}"));
        match module.kind {
            ModuleKind::File => {
                let mapped_file =
                    process.join(format!("map_files/{:x}-{:x}", addresses.start, addresses.end));
                let paths = [
                    module.as_path().to_owned(),
                    beneath(&process.join("root"), module.as_path()),
                    mapped_file,
                ];
                let program = (module.identity != Identity::Unknown).then(|| process.join("exe"));
                // Only root may open a deleted library, but its owner may read the process.
                let from_memory = |gap| {
                    let image = (gap != Gap::NotElf)
                        .then(|| image::of_mapped_file(pid, addresses.start, module))
                        .flatten();
                    let image = image.filter(|elf| {
                        module.build_id().is_none() || has_build_id(elf, module.build_id())
                    });
                    image.map(|elf| self.binary(module, elf, None)).ok_or(gap)
                };
                Some(
                    self.first_match(module, paths.into_iter().chain(program)).or_else(from_memory),
                )
            }
            ModuleKind::Vdso { below_4_gib } => {
                // The process may be gone, but every process of our word size has the same image.
                let own = (below_4_gib == (usize::BITS == 32)).then(own_vdso).flatten();
                let elf = own.or_else(|| image::vdso(pid, addresses));
                Some(elf.map(|elf| self.binary(module, elf, None)).ok_or(Gap::FileMissing))
            }
            _ => None,
        }
    }

    /// The module's file as captured, or else as found now.
    pub fn get(&self, id: ModuleId, module: &Module) -> Result<Arc<Binary>, Gap> {
        let known = self.opened().entry(id).or_insert_with(|| self.find(module)).clone();
        known.or_else(|gap| self.same_build(module).ok_or(gap))
    }

    /// Closes the files of all other modules.
    pub fn retain(&mut self, used: &HashSet<ModuleId>) {
        self.opened().retain(|id, _| used.contains(id));
        let open: HashSet<_> = self.opened().values().flatten().map(Arc::as_ptr).collect();
        let is_open = |binary: &Arc<Binary>| open.contains(&Arc::as_ptr(binary));
        self.captured.retain(|_, captured| captured.binary.as_ref().is_ok_and(is_open));
        self.by_build_id.retain(|_, binary| binary.as_ref().is_none_or(is_open));
    }

    fn opened(&self) -> MutexGuard<'_, Opened> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Searches for the module's file on this machine.
    pub fn find(&self, module: &Module) -> Result<Arc<Binary>, Gap> {
        let indexed = module
            .build_id()
            .into_iter()
            .flat_map(|id| self.search.by_build_id(id, Wanted::Executable));
        match module.kind {
            ModuleKind::File => {
                let by_name = |folder: &PathBuf| Some(folder.join(module.as_path().file_name()?));
                let elsewhere =
                    self.search.root.iter().chain(&self.search.debug_folders).filter_map(by_name);
                let own = std::iter::once(self.search.rooted(module.as_path()));
                // A file that merely has the right name needs a build id to vouch for it.
                self.first_match(
                    module,
                    own.chain(elsewhere.filter(|_| module.build_id().is_some())).chain(indexed),
                )
            }
            ModuleKind::Vdso { .. } => {
                match own_vdso().filter(|own| has_build_id(own, module.build_id())) {
                    Some(own) => Ok(self.binary(module, own, None)),
                    None => self.first_match(module, indexed),
                }
            }
            _ => Err(Gap::Unmapped),
        }
    }

    fn first_match(
        &self,
        module: &Module,
        paths: impl Iterator<Item = PathBuf>,
    ) -> Result<Arc<Binary>, Gap> {
        let mut gap = Gap::FileMissing;
        for path in paths {
            match self.open_if_same(module, &path) {
                Ok(binary) => return Ok(binary),
                Err(reason) if gap == Gap::FileMissing && !path.starts_with("/proc") => {
                    gap = reason
                }
                Err(_) => {}
            }
        }
        Err(gap)
    }

    fn open_if_same(&self, module: &Module, path: &Path) -> Result<Arc<Binary>, Gap> {
        let (file, metadata) = open_regular(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => Gap::FileMissing,
            std::io::ErrorKind::InvalidInput => Gap::NotElf,
            _ => Gap::FileUnreadable,
        })?;
        let bytes = Bytes::of(&file, &metadata).map_err(|_| Gap::FileUnreadable)?;
        let elf = Elf::new(path, bytes).ok_or(Gap::NotElf)?;
        let is_newer = || {
            self.recorded_by
                .zip(metadata.modified().ok())
                .is_some_and(|(recorded, modified)| modified > recorded)
        };
        let is_same = match module.identity {
            Identity::BuildId(ref id) => has_build_id(&elf, Some(id)),
            // In a copy of the machine's files neither inodes nor times mean anything.
            _ if self.search.root.is_some() => true,
            Identity::Inode { number, .. } => number == metadata.ino() && !is_newer(),
            Identity::Unknown => !is_newer(),
        };
        if is_same { Ok(self.binary(module, elf, Some(metadata))) } else { Err(Gap::FileChanged) }
    }

    fn binary(&self, module: &Module, elf: Elf, as_opened: Option<Metadata>) -> Arc<Binary> {
        Arc::new(Binary::new(elf, self.search.clone(), module.as_path().to_owned(), as_opened))
    }
}

fn has_build_id(elf: &Elf, id: Option<&BuildId>) -> bool {
    elf.build_id.as_ref().zip(id).is_some_and(|(own, id)| own.matches(id))
}
