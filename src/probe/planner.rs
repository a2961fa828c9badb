//! Finds the wanted functions in each process, and remembers what it has found.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::image::{FunctionId, Image, Loader, MAX_PROBES, Probe, Role};
use super::module::{Match, Module};
use super::placement::{CodeAddress, Obstacle, Placed, Placer};
use super::selector::Selector;
use crate::address_space::{ModuleId, Spaces};
use crate::binary::{Binaries, Search};
use crate::sample::{Mapping, Pid, Sideband, Stamp};

/// A function that a selector has named.
pub struct Target {
    pub name: String,
    /// The name of its binary's file.
    pub binary: String,
    pub module: ModuleId,
    /// Those that name it, by index.
    pub selectors: BTreeSet<usize>,
    pub obstacle: Option<Obstacle>,
    /// Whether its entry is also the start of a loop.
    pub has_loop: bool,
    /// Where its calls begin.
    pub(super) starts: BTreeSet<CodeAddress>,
}

pub struct Planner {
    pub selectors: Vec<Selector>,
    pub functions: Vec<Target>,
    pub spaces: Spaces,
    pub binaries: Binaries,
    pub(super) modules: HashMap<ModuleId, Module>,
    ids: HashMap<(ModuleId, String), FunctionId>,
}

impl Planner {
    pub fn new(selectors: Vec<Selector>, search: Search) -> Self {
        let (functions, modules, ids) = Default::default();
        let (spaces, binaries) = (Spaces::new(), Binaries::new(search, None));
        Self { selectors, functions, spaces, binaries, modules, ids }
    }

    /// Makes `mappings` all that the thread's process has. Returns the module of each.
    pub fn map(&mut self, tid: Pid, mappings: &[Mapping]) -> Vec<Option<ModuleId>> {
        let stamp = Stamp { pid: tid, tid, ..Stamp::default() };
        self.spaces.apply(&stamp, &Sideband::Comm { name: Vec::new(), exec: true });
        // What has exited is forgotten in time, so that many processes take no more memory than few.
        self.spaces.apply(&stamp, &Sideband::Exit);
        let module_of = |mapping: &Mapping| {
            self.binaries.follow(&stamp, &mut Sideband::Mapping(mapping.clone()), &mut self.spaces);
            self.spaces.maps(tid).find(mapping.start).map(|place| place.module)
        };
        mappings.iter().map(module_of).collect()
    }

    /// `mappings` are those of the thread's code. With `is_loading`, only the loader is looked for.
    pub fn image(&mut self, tid: Pid, mappings: Vec<Mapping>, is_loading: bool) -> Image {
        let ids = self.map(tid, &mappings);
        let mut biases: Vec<_> =
            ids.iter().zip(&mappings).filter_map(|(&id, it)| self.read(id?, it)).collect();
        biases.dedup();
        // A module can be mapped twice, by `dlmopen`.
        let addresses = |(id, at): CodeAddress| {
            let addresses =
                biases.iter().filter(move |it| it.0 == id).map(move |it| at.wrapping_add(it.1));
            let (mappings, ids) = (&mappings, &ids);
            addresses.filter_map(move |address| {
                let mapping = mappings.iter().position(|it| it.addresses().contains(&address))?;
                (ids[mapping] == Some(id)).then_some((address, mapping))
            })
        };
        let loader = biases.iter().find_map(|&(id, bias)| {
            // `r_state` follows the version, the list of libraries and the hook's address.
            const STATE_OFFSET: u64 = 24;
            let (hook, debug) =
                self.modules[&id].loader.filter(|_| self.modules[&id].arch.is_some())?;
            let (address, mapping) = addresses((id, hook)).next()?;
            Some(Loader {
                mapping,
                address,
                state: debug.map(|at| at.wrapping_add(bias) + STATE_OFFSET),
            })
        });
        let mut image = Image { loader, ..Image::default() };
        let matches = biases.iter().filter(|_| !(is_loading && loader.is_some()));
        let matches: Vec<_> =
            matches.map(|&(id, _)| (id, self.modules[&id].matches.clone())).collect();
        let all = || matches.iter().flat_map(|(id, all)| all.iter().map(move |it| (*id, it)));
        let best =
            |selector| all().filter(|(_, it)| it.selector == selector).map(|(_, it)| it.rank).min();
        let best: Vec<_> = (0..self.selectors.len()).map(best).collect();
        for (id, found) in all() {
            // A library that is loaded later must not take the probes from what had them.
            let known = self.ids.get(&(id, found.name.clone()));
            let is_known =
                known.is_some_and(|&it| self.functions[it].selectors.contains(&found.selector));
            if !is_known && Some(found.rank) != best[found.selector] {
                continue;
            }
            let placed = match image.probes.len() > MAX_PROBES {
                true => Err(Obstacle::TooMany),
                false => {
                    Placer { tid, modules: &mut self.modules, biases: &biases }.place(id, found)
                }
            };
            let function = self.note(id, found, &placed);
            for (id, instruction, role) in placed.into_iter().flat_map(|placed| placed.probes) {
                let (is_emulated, is_go) =
                    (instruction.is_emulated, self.modules[&id].is_go(instruction.address));
                for (address, mapping) in addresses((id, instruction.address)) {
                    let new = Probe { mapping, is_emulated, is_go, roles: Vec::new() };
                    let roles = &mut image.probes.entry(address).or_insert(new).roles;
                    if let Err(at) = roles.binary_search(&(role, function)) {
                        roles.insert(at, (role, function));
                    }
                }
            }
        }
        Image { mappings, ..image }
    }

    /// Returns the module's load bias, if its file can be read.
    fn read(&mut self, id: ModuleId, mapping: &Mapping) -> Option<(ModuleId, u64)> {
        let module = self.spaces.module(id);
        let binary = self.binaries.get(id, module).ok()?;
        let bias = binary.elf.load_bias(mapping.start, mapping.file_offset)?;
        let file_name = if mapping.path.starts_with(b"/") { module.name() } else { return None };
        self.modules.entry(id).or_insert_with(|| Module::new(&binary, file_name, &self.selectors));
        Some((id, bias))
    }

    fn note(
        &mut self,
        module: ModuleId,
        found: &Match,
        placed: &Result<Placed, Obstacle>,
    ) -> FunctionId {
        let id = *self.ids.entry((module, found.name.clone())).or_insert(self.functions.len());
        if id == self.functions.len() {
            let (name, binary) = (found.name.clone(), self.modules[&module].name.clone());
            let (selectors, starts) = Default::default();
            self.functions.push(Target {
                name,
                binary,
                module,
                selectors,
                obstacle: None,
                has_loop: false,
                starts,
            });
        }
        let function = &mut self.functions[id];
        function.selectors.insert(found.selector);
        match placed {
            Ok(placed) => {
                function.starts.extend(&placed.starts);
                function.has_loop |= placed.probes.iter().any(|&(_, _, role)| role == Role::Repeat);
            }
            Err(obstacle) => function.obstacle = Some(*obstacle),
        }
        id
    }

    /// The selectors that have named no function so far, by index.
    pub fn unmatched(&self) -> Vec<usize> {
        let is_matched =
            |index: &usize| self.functions.iter().any(|it| it.selectors.contains(index));
        (0..self.selectors.len()).filter(|index| !is_matched(index)).collect()
    }

    /// Whether the programs seen so far could come to run code that has not been seen.
    pub fn may_see_more(&self) -> bool {
        let mut modules = self.modules.values();
        modules.clone().all(|it| it.loader.is_none()) || modules.any(|it| it.can_load_code)
    }
}
