//! The frames of Python, Java and JavaScript, which only their runtimes' own memory tells.
//!
//! A language is a folder with a `detect` function that gives a [`Runtime`].

mod expiry;
mod exports;
mod interface;
mod interleave;
mod jvm;
mod memory;
mod python;
mod reader;
mod sites;
mod v8;

use std::sync::{Arc, Mutex, PoisonError, RwLock};

use foldhash::{HashMap, HashSet};

pub use reader::ScriptReader;

use crate::address_space::{ModuleId, ModuleKind, Place, Spaces, file_name};
use crate::binary::Binaries;
use crate::sample::names::NameTable;
use crate::sample::{Language, Mapping, Pid, Sample, Sideband, Stamp};
use crate::unwind::{Settings, Unwinder};
use exports::Exports;
use interface::{Process, Program, Runtime};
use sites::Sites;

/// Each with a symbol that only such a binary exports.
const DETECTORS: [(&str, Detect); 3] = [
    ("_PyRuntime", python::detect),
    ("gHotSpotVMStructs", jvm::detect),
    ("v8dbg_SmiTag", v8::detect),
];
/// What the names of those binaries usually have in them.
const USUAL_NAMES: [&str; 3] = ["python", "jvm", "node"];

type Detect = fn(Exports) -> Option<Box<dyn Program>>;

/// The runtime of each running process that has one.
#[derive(Default)]
pub struct Runtimes {
    by_process: RwLock<HashMap<Pid, Arc<dyn Runtime>>>,
    programs: Mutex<HashMap<ModuleId, Option<Box<dyn Program>>>>,
    sites: Arc<Sites>,
}

impl Runtimes {
    pub fn of(&self, pid: Pid) -> Option<Arc<dyn Runtime>> {
        self.by_process.read().ok()?.get(&pid).cloned()
    }

    pub fn retain(&self, used: &HashSet<ModuleId>) {
        let mut programs = self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        programs.retain(|module, _| used.contains(module));
    }

    pub fn needs_inspection(&self) -> bool {
        self.by_process
            .read()
            .is_ok_and(|all| all.values().any(|runtime| runtime.needs_inspection()))
    }

    /// Whether the record is likely to give a process a runtime.
    pub fn awaits(&self, stamp: &Stamp, sideband: &Sideband) -> bool {
        match sideband {
            Sideband::Mapping(Mapping { path, .. }) => {
                let name = file_name(path);
                let name = name.strip_prefix(b"lib").unwrap_or(name);
                USUAL_NAMES.iter().any(|usual| name.starts_with(usual.as_bytes()))
            }
            &Sideband::Fork { parent_pid, .. } => {
                stamp.pid != parent_pid && self.of(parent_pid).is_some()
            }
            _ => false,
        }
    }

    /// Call once the record has been applied to `spaces`.
    pub fn follow(
        &self,
        &Stamp { pid, tid, .. }: &Stamp,
        sideband: &Sideband,
        spaces: &Spaces,
        binaries: &Binaries,
        is_ours: bool,
    ) {
        let runtime = match *sideband {
            Sideband::Mapping(_) if let Some(runtime) = self.of(pid) => {
                return runtime.follow_start_up();
            }
            Sideband::Mapping(ref mapping) => {
                let process = |bias| Process { pid, bias, is_ours, sites: self.sites.clone() };
                self.detect(
                    spaces.maps(pid).find(mapping.start),
                    mapping,
                    spaces,
                    binaries,
                    process,
                )
            }
            Sideband::Fork { parent_pid, .. } if pid != parent_pid => {
                self.of(parent_pid).filter(|runtime| runtime.needs_inspection())
            }
            Sideband::Comm { exec: true, .. } => None,
            Sideband::Exit if pid == tid => None,
            _ => return,
        };
        if runtime.is_some() || self.of(pid).is_some() {
            let mut all = self.by_process.write().unwrap_or_else(PoisonError::into_inner);
            match runtime {
                Some(runtime) => all.insert(pid, runtime),
                None => all.remove(&pid),
            };
        }
    }

    fn detect(
        &self,
        place: Option<Place>,
        mapping: &Mapping,
        spaces: &Spaces,
        binaries: &Binaries,
        process: impl Fn(u64) -> Process,
    ) -> Option<Arc<dyn Runtime>> {
        let id = place?.module;
        let module = Some(spaces.module(id)).filter(|module| module.kind == ModuleKind::File)?;
        let (binary, mut programs) = (binaries.get(id, module).ok()?, self.programs.lock().ok()?);
        let program = programs.entry(id).or_insert_with(|| {
            DETECTORS
                .iter()
                .find_map(|(symbol, detect)| detect(Exports::if_exporting(&binary, symbol)?))
        });
        let bias = binary.elf.load_bias(mapping.start, mapping.file_offset)?;
        Some(program.as_ref()?.loaded(process(bias)))
    }

    /// As [`Unwinder::unwind`], with the script's frames among the native ones.
    pub fn unwind(
        &self,
        unwinder: &mut Unwinder,
        sample: &mut Sample,
        settings: Settings,
        spaces: &Spaces,
        binaries: &Binaries,
    ) {
        let runtime = settings.is_live.then(|| self.of(sample.stamp.pid)).flatten();
        let jit = runtime.as_ref().and_then(|runtime| runtime.jit_frames());
        let native = unwinder.unwind(sample, settings, spaces, binaries, jit);
        if let Some(runtime) = runtime {
            interleave::add_script_frames(sample, native, &*runtime, spaces);
        }
    }

    /// `offsets` are the numbers of sites.
    pub fn names(&self, language: Language, offsets: &[u64]) -> NameTable {
        self.sites.names(language, offsets, python::qualify_names)
    }
}

#[cfg(fuzzing)]
pub fn decode_tables(bytes: &[u8]) {
    [python::decode_tables, jvm::decode_tables, v8::decode_tables]
        .iter()
        .for_each(|decode| decode(bytes));
}
