//! Address spaces: what each process had mapped, as of the records applied so far.

mod address_cache;
mod maps;
mod module;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub use address_cache::{AddressCache, Generation};
pub use maps::{Maps, Place};
pub use module::{Module, ModuleId, ModuleKind, OTHER, file_name};

use crate::intern::Interner;
use crate::sample::{Frame, Language, Mapping, Marker, Pid, Sideband, Stamp, UNKNOWN_PID};

/// A task is sampled for a moment after its exit record, so this many of the dead are remembered.
const REMEMBERED_EXITS: usize = 1024;

#[derive(Default)]
struct Process {
    /// Shared with forked children until one of them maps something.
    maps: Arc<Maps>,
    /// The change that made them what they are.
    change: u32,
    threads: HashSet<Pid>,
    /// Whether it had ended by the last call of [`Spaces::modules_in_use`].
    had_ended: bool,
    parent: Option<Pid>,
}

pub struct Spaces {
    modules: Interner<Module>,
    kernel: Maps,
    kernel_change: u32,
    /// How often any maps have changed.
    changes: u32,
    /// Also stands for kernel code outside every mapping, such as BPF programs.
    kernel_image: ModuleId,
    no_maps: Maps,
    processes: HashMap<Pid, Process>,
    live_threads: HashSet<Pid>,
    names: HashMap<Pid, Arc<str>>,
    jit_dumps: HashMap<Pid, Vec<u8>>,
    exited: VecDeque<(Pid, Pid)>,
}

impl Spaces {
    const UNMAPPED: ModuleId = ModuleId(0);
    /// Those of the markers follow it, by their numbers.
    const OTHER: ModuleId = ModuleId(1);
    const FIRST_LANGUAGE: u32 = 2 + Marker::ALL.len() as u32;

    pub fn new() -> Self {
        let mut modules = Interner::default();
        modules.intern(Module::unmapped());
        modules.intern(Module::other(OTHER));
        for marker in Marker::ALL {
            modules.intern(Module::other(marker.frame_name()));
        }
        for language in Language::ALL {
            modules.intern(Module::script(language));
        }
        Self {
            kernel_image: ModuleId(modules.intern(Module::unmapped_kernel())),
            modules,
            kernel: Maps::default(),
            kernel_change: 0,
            changes: 0,
            no_maps: Maps::default(),
            processes: HashMap::default(),
            live_threads: HashSet::default(),
            names: HashMap::default(),
            jit_dumps: HashMap::default(),
            exited: VecDeque::new(),
        }
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.index()]
    }

    pub fn maps(&self, pid: Pid) -> &Maps {
        self.processes.get(&pid).map_or(&self.no_maps, |process| &process.maps)
    }

    pub fn generation(&self, pid: Pid) -> Generation {
        let process = self.processes.get(&pid).map_or(0, |process| process.change);
        Generation { process, kernel: self.kernel_change }
    }

    fn next_change(&mut self) -> u32 {
        self.changes = self.changes.wrapping_add(1);
        self.changes
    }

    pub fn thread_name(&self, pid: Pid, tid: Pid) -> Option<&Arc<str>> {
        self.names.get(&tid).or_else(|| self.names.get(&pid))
    }

    /// If its fork was seen.
    pub fn parent(&self, pid: Pid) -> Option<Pid> {
        self.processes.get(&pid)?.parent
    }

    pub fn has_exited(&self, &Stamp { tid, .. }: &Stamp) -> bool {
        tid == UNKNOWN_PID || (self.names.contains_key(&tid) && !self.live_threads.contains(&tid))
    }

    /// The file in which the process's JIT compiler describes its code.
    pub fn jit_dump(&self, pid: Pid) -> Option<&[u8]> {
        self.jit_dumps.get(&pid).map(Vec::as_slice)
    }

    /// What would give a process the maps that it has now.
    pub fn mappings(&self, pid: Pid) -> impl Iterator<Item = Mapping> {
        let dump =
            self.jit_dump(pid).map(|path| Mapping { path: path.into(), ..Mapping::default() });
        let regions = self.maps(pid).regions().map(|(addresses, place)| {
            let Module { path, identity, kind } = self.module(place.module);
            Mapping {
                start: addresses.start,
                length: addresses.end - addresses.start,
                file_offset: place.offset,
                executable: true,
                kernel: false,
                identity: identity.clone(),
                path: if let ModuleKind::Jit { .. } = kind {
                    b"//anon".into()
                } else {
                    path.clone()
                },
            }
        });
        regions.chain(dump)
    }

    /// Those of the processes that live, or that have ended since the last call.
    pub fn modules_in_use(&mut self) -> HashSet<ModuleId> {
        let mut used = HashSet::default();
        for process in self.processes.values_mut() {
            let has_ended = process.threads.is_empty();
            if !(std::mem::replace(&mut process.had_ended, has_ended) && has_ended) {
                used.extend(process.maps.regions().map(|(_, place)| place.module));
            }
        }
        self.jit_dumps.retain(|&pid, _| self.processes.contains_key(&pid));
        used
    }

    /// `maps` are those of the sampled process.
    pub fn locate(&self, maps: &Maps, frame: Frame) -> Place {
        let (found, otherwise) = match frame {
            Frame::User(address) => (maps.find(address), Self::UNMAPPED),
            Frame::Kernel(address) => (self.kernel.find(address), self.kernel_image),
            Frame::Script(site) => (None, ModuleId(Self::FIRST_LANGUAGE + site.language as u32)),
            Frame::Foreign(_) => (None, Self::UNMAPPED),
            Frame::Other => (None, Self::OTHER),
            Frame::Marker(marker) => (None, ModuleId(Self::OTHER.0 + marker as u32)),
        };
        found.unwrap_or(Place { module: otherwise, offset: frame.address() })
    }

    pub fn is_changed_by(&self, pid: Pid, sideband: &Sideband) -> bool {
        match sideband {
            Sideband::Mapping(mapping) => self.changes_code(pid, mapping),
            _ => matches!(sideband, Sideband::Comm { .. } | Sideband::Fork { .. } | Sideband::Exit),
        }
    }

    /// perf records every mapping of data too, and few of those lie over any code.
    fn changes_code(&self, pid: Pid, mapping: &Mapping) -> bool {
        mapping.executable
            || mapping.kernel
            || self.maps(pid).first_within(mapping.addresses()).is_some()
    }

    /// Returns the module of an executable mapping.
    pub fn apply(&mut self, stamp: &Stamp, sideband: &Sideband) -> Option<ModuleId> {
        let Stamp { pid, tid, .. } = *stamp;
        match sideband {
            Sideband::Mapping(mapping) => return self.map(pid, mapping),
            Sideband::Comm { name, exec } => {
                if *exec {
                    let parent = self.parent(pid);
                    self.processes.insert(pid, Process { parent, ..Process::default() });
                }
                self.add_thread(pid, tid);
                self.names.insert(tid, String::from_utf8_lossy(name).into());
            }
            &Sideband::Fork { parent_pid, parent_tid } => {
                // A forked child gets no mapping records of its own.
                if pid != parent_pid && pid == tid {
                    let (maps, change) = (self.inherited_maps(parent_pid, pid), self.next_change());
                    self.processes.insert(
                        pid,
                        Process { maps, change, parent: Some(parent_pid), ..Process::default() },
                    );
                }
                self.add_thread(pid, tid);
                match self.thread_name(parent_pid, parent_tid).cloned() {
                    Some(name) => self.names.insert(tid, name),
                    None => self.names.remove(&tid),
                };
            }
            Sideband::Exit => self.exit(pid, tid),
            Sideband::LostSamples(_) | Sideband::LostRecords(_) | Sideband::Throttle => {}
            Sideband::SwitchOut { .. } | Sideband::SwitchIn | Sideband::Progress(_) => {}
        }
        None
    }

    fn map(&mut self, pid: Pid, mapping: &Mapping) -> Option<ModuleId> {
        if module::is_jit_dump(&mapping.path) {
            self.jit_dumps.insert(pid, mapping.path.clone());
        }
        if !self.changes_code(pid, mapping) {
            return None;
        }
        let place = mapping.executable.then(|| {
            let module = Module::of(pid, mapping);
            let offset =
                if module.is_addressed_absolutely() { mapping.start } else { mapping.file_offset };
            let is_image = matches!(module.kind, ModuleKind::KernelImage { .. });
            let module = ModuleId(self.modules.intern(module));
            self.kernel_image = if is_image { module } else { self.kernel_image };
            Place { module, offset }
        });
        let change = self.next_change();
        let maps = if mapping.kernel {
            self.kernel_change = change;
            &mut self.kernel
        } else {
            let process = self.processes.entry(pid).or_default();
            process.change = change;
            Arc::make_mut(&mut process.maps)
        };
        maps.replace(mapping.addresses(), place);
        place.map(|place| place.module)
    }

    /// Parent and child go on to put different code at the same anonymous addresses.
    fn inherited_maps(&mut self, parent: Pid, child: Pid) -> Arc<Maps> {
        let maps =
            self.processes.get(&parent).map(|parent| parent.maps.clone()).unwrap_or_default();
        match self.modules.find(&Module::jit(parent)) {
            Some(old) => maps
                .with_module_replaced(
                    ModuleId(old),
                    ModuleId(self.modules.intern(Module::jit(child))),
                )
                .into(),
            None => maps,
        }
    }

    fn add_thread(&mut self, pid: Pid, tid: Pid) {
        self.processes.entry(pid).or_default().threads.insert(tid);
        self.live_threads.insert(tid);
    }

    fn exit(&mut self, pid: Pid, tid: Pid) {
        self.live_threads.remove(&tid);
        if let Some(process) = self.processes.get_mut(&pid) {
            process.threads.remove(&tid);
        }
        self.exited.push_back((pid, tid));
        if self.exited.len() > REMEMBERED_EXITS
            && let Some((pid, tid)) = self.exited.pop_front()
        {
            // Either id may be in use again by now.
            if self.processes.get(&pid).is_some_and(|process| process.threads.is_empty()) {
                self.processes.remove(&pid);
            }
            if !self.live_threads.contains(&tid) {
                self.names.remove(&tid);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(spaces: &mut Spaces, pid: Pid, tid: Pid, sideband: Sideband) {
        spaces.apply(&Stamp { pid, tid, ..Stamp::default() }, &sideband);
    }

    fn map(spaces: &mut Spaces, pid: Pid, path: &str) {
        let mapping = Mapping {
            start: 0x1000,
            length: 0x1000,
            executable: true,
            path: path.into(),
            ..Mapping::default()
        };
        apply(spaces, pid, pid, Sideband::Mapping(mapping));
    }

    fn mapped(spaces: &Spaces, pid: Pid) -> String {
        let place = spaces.locate(spaces.maps(pid), Frame::User(0x1800));
        spaces.module(place.module).name()
    }

    #[test]
    fn a_fork_copies_maps_a_rename_keeps_them_and_an_exec_clears_them() {
        let mut spaces = Spaces::new();
        map(&mut spaces, 1, "/bin/parent");
        apply(&mut spaces, 2, 2, Sideband::Fork { parent_pid: 1, parent_tid: 1 });
        map(&mut spaces, 1, "/lib/later.so");
        assert_eq!((mapped(&spaces, 1), mapped(&spaces, 2)), ("later.so".into(), "parent".into()));

        apply(&mut spaces, 2, 2, Sideband::Comm { name: "renamed".into(), exec: false });
        assert_eq!(mapped(&spaces, 2), "parent");
        apply(&mut spaces, 2, 2, Sideband::Comm { name: "other".into(), exec: true });
        assert_eq!(mapped(&spaces, 2), "[unknown]");
    }

    #[test]
    fn a_forked_child_has_jit_code_of_its_own() {
        let mut spaces = Spaces::new();
        map(&mut spaces, 1, "//anon");
        apply(&mut spaces, 2, 2, Sideband::Fork { parent_pid: 1, parent_tid: 1 });
        let kind = |pid| spaces.module(spaces.maps(pid).find(0x1800).unwrap().module).kind.clone();
        assert_eq!([kind(1), kind(2)], [ModuleKind::Jit { pid: 1 }, ModuleKind::Jit { pid: 2 }]);
    }

    #[test]
    fn a_thread_outlives_its_leader_and_a_reused_id_starts_afresh() {
        let mut spaces = Spaces::new();
        apply(&mut spaces, 1, 1, Sideband::Comm { name: "leader".into(), exec: true });
        map(&mut spaces, 1, "/bin/leader");
        apply(&mut spaces, 1, 5, Sideband::Fork { parent_pid: 1, parent_tid: 1 });
        apply(&mut spaces, 1, 1, Sideband::Exit);
        for pid in 10..5000 {
            apply(&mut spaces, pid, pid, Sideband::Fork { parent_pid: 1, parent_tid: 5 });
            apply(&mut spaces, pid, pid, Sideband::Exit);
        }
        assert_eq!(mapped(&spaces, 1), "leader");
        assert_eq!(spaces.thread_name(1, 5).map(|name| &**name), Some("leader"));
        assert!(spaces.processes.len() <= REMEMBERED_EXITS + 1);

        apply(&mut spaces, 4999, 4999, Sideband::Fork { parent_pid: 7, parent_tid: 7 });
        assert_eq!(mapped(&spaces, 4999), "[unknown]");
    }
}
