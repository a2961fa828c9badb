//! Opens the file behind each module once, and only if it is the file that was mapped.

use std::fs::{self, File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use foldhash::HashMap;

use super::bytes::{Bytes, open_regular};
use super::debug_file;
use super::elf::Elf;
use super::search::{Search, Wanted, beneath};
use crate::address_space::{Module, ModuleId, ModuleKind, Spaces};
use crate::host::kernel::SymbolList;
use crate::sample::names::Gap;
use crate::sample::{BuildId, Identity, Mapping, Pid, Sideband, Stamp};

const MAX_VDSO_BYTES: u64 = 1 << 20;

pub struct Binary {
    pub elf: Elf,
    pub search: Arc<Search>,
    /// Its path on the profiled machine.
    installed_at: PathBuf,
    as_opened: Option<Metadata>,
    debug_file: OnceLock<Option<Elf>>,
    mini_debug_info: OnceLock<Option<Elf>>,
}

impl Binary {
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

    fn was_rewritten(&self) -> bool {
        let (Some(before), Ok(now)) = (&self.as_opened, fs::metadata(&self.elf.path)) else {
            return false;
        };
        (now.dev(), now.ino()) == (before.dev(), before.ino())
            && (now.len(), now.modified().ok()) != (before.len(), before.modified().ok())
    }
}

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
    by_build_id: HashMap<BuildId, Arc<Binary>>,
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
                _ => return Some(known.clone()),
            }
        }
        let binary = match self.same_build(&module) {
            Some(binary) => Ok(binary),
            None => self.open_mapped(&module, pid, addresses)?,
        };
        // Older kernels give no build ids, and none gives the vdso's.
        let build_id = binary.as_ref().ok().and_then(|binary| binary.elf.build_id.clone());
        self.by_build_id.extend(build_id.clone().zip(binary.clone().ok()));
        let captured = Captured { identity: build_id.map_or(identity, Identity::BuildId), binary };
        self.captured.insert(module, captured.clone());
        Some(captured)
    }

    fn same_build(&self, module: &Module) -> Option<Arc<Binary>> {
        self.by_build_id.get(module.build_id()?).filter(|binary| !binary.has_changed()).cloned()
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
                Some(self.first_match(module, paths.into_iter().chain(program)))
            }
            ModuleKind::Vdso { below_4_gib } => {
                // The process may be gone, but every process of our word size has the same image.
                let own = (below_4_gib == (usize::BITS == 32)).then(own_vdso).flatten();
                let elf = own.or_else(|| vdso(&process, addresses));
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
            _ => Gap::FileUnreadable,
        })?;
        let elf = Bytes::of(&file, &metadata)
            .ok()
            .and_then(|bytes| Elf::new(path, bytes))
            .ok_or(Gap::FileUnreadable)?;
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
        let installed_at = module.as_path().to_owned();
        Arc::new(Binary {
            elf,
            search: self.search.clone(),
            installed_at,
            as_opened,
            debug_file: OnceLock::new(),
            mini_debug_info: OnceLock::new(),
        })
    }
}

fn has_build_id(elf: &Elf, id: Option<&BuildId>) -> bool {
    elf.build_id.as_ref().zip(id).is_some_and(|(own, id)| own.matches(id))
}

fn own_vdso() -> Option<Elf> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, rest) = maps.lines().find(|line| line.ends_with("[vdso]"))?.split_once('-')?;
    let address = |text| u64::from_str_radix(text, 16).ok();
    vdso(Path::new("/proc/self"), address(start)?..address(rest.split_once(' ')?.0)?)
}

fn vdso(process: &Path, addresses: Range<u64>) -> Option<Elf> {
    let mut image =
        vec![0; addresses.end.checked_sub(addresses.start)?.min(MAX_VDSO_BYTES) as usize];
    File::open(process.join("mem")).ok()?.read_exact_at(&mut image, addresses.start).ok()?;
    Elf::new(Path::new("[vdso]"), Bytes::Copied(image))
}
