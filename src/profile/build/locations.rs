//! Numbers the instructions of one recording as they turn up, and names them all at its end.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::name_cache::Wanted;
use crate::address_space::{Module, ModuleId, ModuleKind, Place};
use crate::profile::{Frame, Location, LocationId, Profile, SourceLine, gaps};
use crate::resolve::Processes;
use crate::sample::Identity;
use crate::sample::names::{FunctionName, Gap, NameTable, NamedBinary, Site, SourceFrame};
use crate::symbols::Source;
use crate::symbols::jit::JitCode;

pub struct Locations {
    /// The id of this recording's first location.
    first_id: usize,
    ids: HashMap<(ModuleId, Site), LocationId>,
    stored: HashMap<(Vec<u8>, Identity), NameTable>,
    jit_code: HashMap<ModuleId, Arc<JitCode>>,
    has_met_kernel: bool,
}

impl Locations {
    pub fn new(profile: &Profile, stored: Vec<NamedBinary>) -> Self {
        Self {
            first_id: profile.locations.len(),
            ids: HashMap::default(),
            stored: stored
                .into_iter()
                .map(|binary| ((binary.path, binary.identity), binary.names))
                .collect(),
            jit_code: HashMap::default(),
            has_met_kernel: false,
        }
    }

    /// For an empty profile. JIT code is read again, as there may be more by now.
    pub fn start_afresh(&mut self) {
        self.first_id = 0;
        self.ids.clear();
        self.jit_code.clear();
    }

    fn stored(&self, module: &Module) -> Option<&NameTable> {
        let table = self.stored.get(&(module.path.clone(), module.identity.clone()))?;
        // A runtime can be told to write its map after the recording has ended.
        (table.gap != Some(Gap::NoJitMap) || !table.functions.is_empty()).then_some(table)
    }

    pub fn site(&mut self, place: Place, time: u64, processes: &mut Processes) -> Site {
        let Processes { spaces, binaries, jit_files, .. } = processes;
        let module = spaces.module(place.module);
        if module.is_kernel()
            && !std::mem::replace(&mut self.has_met_kernel, true)
            && self.stored.is_empty()
        {
            let list = binaries.kernel_symbols.clone();
            // With no thread, the list is simply read when it is needed.
            let _ = std::thread::Builder::new().spawn(move || list.read_ahead());
        }
        let ModuleKind::Jit { pid } = module.kind else { return Site::at(place.offset) };
        if let Some(table) = self.stored(module) {
            return table.site_at(place.offset, time);
        }
        let read = || jit_files.read(pid, spaces, binaries.search()).into();
        let code = self.jit_code.entry(place.module).or_insert_with(read);
        code.site_at(place.offset, time)
    }

    pub fn id(&mut self, module: ModuleId, site: Site) -> LocationId {
        let next = (self.first_id + self.ids.len()) as LocationId;
        *self.ids.entry((module, site)).or_insert(next)
    }

    /// Takes names from the recording where it has them, and from the binaries where it does not.
    pub fn name_all(
        &self,
        profile: &mut Profile,
        processes @ Processes { spaces, binaries, .. }: &Processes,
        look_up: impl FnOnce(Vec<Wanted>) -> Vec<NameTable>,
    ) {
        let mut by_module: BTreeMap<ModuleId, Vec<(Site, LocationId)>> = BTreeMap::new();
        for (&(module, site), &id) in &self.ids {
            by_module.entry(module).or_default().push((site, id));
        }
        // What the recorder could not name may have debug files by now.
        let needs_lookup = |id: &ModuleId| {
            let module = spaces.module(*id);
            let Some(table) = self.stored(module) else { return true };
            let Some(gap) = table.gap.filter(|_| module.build_id().is_some()) else { return false };
            binaries.get(*id, module).is_ok_and(|binary| {
                !matches!(gap, Gap::Stripped | Gap::NoDebugInfo)
                    || (table.files.is_empty() && binary.has_debug_data())
            })
        };
        let to_look_up: Vec<ModuleId> = by_module.keys().copied().filter(needs_lookup).collect();
        let wanted = to_look_up.iter().map(|&id| {
            let offsets = Vec::from_iter(by_module[&id].iter().map(|(site, _)| site.offset));
            let source = match self.jit_code.get(&id) {
                Some(code) => Source::Jit(code.clone()),
                None => processes.source(id, &offsets),
            };
            Wanted { module: id, source, offsets }
        });
        let found: HashMap<ModuleId, NameTable> =
            to_look_up.iter().copied().zip(look_up(wanted.collect())).collect();

        profile.locations.resize(self.first_id + self.ids.len(), Location::default());
        let modules: Vec<&Module> = by_module.keys().map(|&id| spaces.module(id)).collect();
        let names = distinct_names(&modules);
        for ((id, mut sites), name) in by_module.into_iter().zip(names) {
            let module = spaces.module(id);
            let tables = [self.stored(module), found.get(&id)].into_iter().flatten();
            if let Some(best) = tables.min_by_key(|table| table.gap.map(Gap::severity)) {
                sites.sort_unstable();
                add_locations(profile, module, name, best, &sites);
            }
        }
    }
}

/// Different files of one name keep their folders' names as well.
fn distinct_names(modules: &[&Module]) -> Vec<String> {
    let mut by_name: HashMap<String, Vec<&Module>> = HashMap::default();
    modules.iter().for_each(|&module| by_name.entry(module.name()).or_default().push(module));
    let name_of = |module: &&Module| {
        let differs =
            |other: &&Module| other.path != module.path && other.identity != module.identity;
        match module.as_path().parent().and_then(Path::file_name) {
            Some(folder)
                if module.kind == ModuleKind::File
                    && by_name[&module.name()].iter().any(differs) =>
            {
                format!("{}/{}", folder.display(), module.name())
            }
            _ => module.name(),
        }
    };
    modules.iter().map(name_of).collect()
}

fn add_locations(
    profile: &mut Profile,
    module: &Module,
    binary_name: String,
    table: &NameTable,
    sites: &[(Site, LocationId)],
) {
    let has_offsets = !matches!(module.kind, ModuleKind::Unmapped | ModuleKind::Other);
    let unnamed = |offset: u64| match has_offsets {
        true => format!("{binary_name}+{offset:#x}"),
        false => binary_name.clone(),
    };
    let strings = &mut profile.strings;
    let binary = strings.intern(binary_name.as_str().into());
    let module_index = Some(profile.modules.len() as u32);
    profile.modules.push(module.clone());
    profile.kernel_binaries.extend(module.is_kernel().then_some(binary));
    let files: Vec<_> =
        table.files.iter().map(|file| strings.intern(file.as_str().into())).collect();
    let functions = table.functions.iter().map(|function| match function {
        FunctionName::Named(name) => strings.intern(name.as_str().into()),
        FunctionName::StartingAt(offset) => strings.intern(unnamed(*offset).into()),
    });
    let functions: Vec<_> = functions.collect();

    // Part of a binary can lack it, as a Rust program does beside its standard library. Stubs always do.
    let lacks_source = |frame: &SourceFrame| {
        let is_generated = matches!(&table.functions[frame.function as usize], FunctionName::Named(name) if gaps::is_generated(name));
        frame.file.is_none() && (table.files.is_empty() || !is_generated)
    };

    for &(site, id) in sites {
        let (start, stored) = (profile.frames.len(), table.frames(site));
        profile.frames.extend(stored.iter().map(|frame| {
            let file = frame.file.map(|file| files[file as usize]);
            let line =
                file.filter(|_| frame.line > 0).map(|file| SourceLine { file, number: frame.line });
            Frame { function: functions[frame.function as usize], line, file }
        }));
        if stored.is_empty() {
            let function = strings.intern(unnamed(site.offset).into());
            profile.frames.push(Frame { function, line: None, file: None });
        }
        let nameless_start =
            match stored.last().map(|frame| &table.functions[frame.function as usize]) {
                Some(FunctionName::Named(_)) => None,
                Some(FunctionName::StartingAt(start)) => Some(*start),
                None => Some(site.offset),
            };
        let gap = match table.gap {
            _ if module.kind == ModuleKind::Other => None,
            gap if nameless_start.is_some() => gap.or(Some(Gap::Stripped)),
            Some(Gap::SplitDebugInfoMissing | Gap::OnlySafepoints) => table.gap,
            _ if module.kind == ModuleKind::File && stored.last().is_some_and(lacks_source) => {
                Some(Gap::NoDebugInfo)
            }
            _ => None,
        };
        profile.locations[id as usize] = Location {
            binary,
            module: module_index,
            offset: site.offset,
            frames: start..profile.frames.len(),
            nameless_start: nameless_start.filter(|_| has_offsets),
            gap,
        };
    }
}
