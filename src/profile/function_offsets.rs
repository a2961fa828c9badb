//! How far each instruction is into its function. It takes the binaries as they were recorded.

use super::{LocationId, Profile};
use crate::address_space::ModuleKind;
use crate::binary::{Binaries, Search};
use crate::sample::names::Gap;
use crate::symbols::{Distance, Source, function_start, is_stub};

#[derive(Default)]
pub struct FunctionOffsets {
    by_location: Vec<Option<Distance>>,
    /// The binaries that have named functions, but gave no offset in any.
    pub lacking: Vec<String>,
}

impl FunctionOffsets {
    pub fn look_up(profile: &Profile, search: Search) -> Self {
        let recorded_at = profile.sources.iter().filter_map(|source| source.recorded_at).min();
        let binaries = Binaries::new(search, recorded_at);
        let mut by_module = vec![Vec::new(); profile.modules.len()];
        for (id, location) in (0..).zip(&profile.locations) {
            if let Some(module) = location.module.filter(|_| has_a_symbol(profile, id)) {
                by_module[module as usize].push((location.offset, id));
            }
        }
        let mut all = Self { by_location: vec![None; profile.locations.len()], lacking: vec![] };
        for (module, mut sites) in profile.modules.iter().zip(by_module) {
            let source = match module.kind {
                _ if sites.is_empty() => continue,
                ModuleKind::Unmapped | ModuleKind::Other | ModuleKind::Script(_) => continue,
                ModuleKind::Jit { .. } => Source::Missing(Gap::NoJitMap),
                _ if module.is_kernel() => {
                    Source::Kernel(module.clone(), binaries.kernel_symbols.clone())
                }
                _ => binaries.find(module).map_or_else(Source::Missing, Source::Binary),
            };
            sites.sort_unstable();
            let offsets: Vec<_> = sites.iter().map(|&(offset, _)| offset).collect();
            let distances = function_start::distances(&source, &offsets);
            if distances.iter().all(Option::is_none) {
                all.lacking.push(module.name());
            }
            for ((_, id), distance) in sites.into_iter().zip(distances) {
                all.by_location[id as usize] = distance;
            }
        }
        all.lacking.sort_unstable();
        all.lacking.dedup();
        all
    }

    pub fn of(&self, location: LocationId) -> Option<&Distance> {
        self.by_location.get(location as usize)?.as_ref()
    }
}

/// A stub has a name but no symbol, and would be measured from some neighbour.
fn has_a_symbol(profile: &Profile, id: LocationId) -> bool {
    !profile.locations[id as usize].gap.is_some_and(Gap::hides_names)
        && profile.frames(id).last().is_some_and(|frame| !is_stub(profile.string(frame.function)))
}
