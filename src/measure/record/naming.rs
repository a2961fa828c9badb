//! Finishes a piece by adding the names of its frames, which can take seconds.

use std::collections::BTreeMap;
use std::io;

use super::piece::Contents;
use crate::address_space::{Module, ModuleId, ModuleKind};
use crate::perf_data::Clocks;
use crate::perf_data::appendix::Appendix;
use crate::perf_data::record_header::Mode;
use crate::perf_data::writer::{SampledFile, Writer};
use crate::profile::build::name_cache::Wanted;
use crate::resolve::Processes;
use crate::sample::names::{NameTable, NamedBinary};
use crate::symbols::Source;

/// It has all its samples, and needs nothing more of the processes.
pub struct Unnamed {
    writer: Writer,
    modules: Vec<Module>,
    /// `None` if no names are to be stored.
    appendix: Option<(Appendix, Vec<Wanted>)>,
    span: [Clocks; 2],
}

impl Unnamed {
    pub fn new(
        writer: Writer,
        Contents { began, first_time, sampled, memberships, .. }: Contents,
        ended: Clocks,
        appendix: Option<Appendix>,
        processes: &mut Processes,
    ) -> Self {
        let mut offsets: BTreeMap<ModuleId, Vec<u64>> = BTreeMap::new();
        for place in sampled {
            offsets.entry(place.module).or_default().push(place.offset);
        }
        let modules = offsets.keys().map(|&id| processes.spaces.module(id).clone()).collect();
        let wanted = offsets.into_iter().map(|(module, offsets)| {
            let Processes { spaces, binaries, jit_files, .. } = processes;
            let source = match spaces.module(module).kind {
                ModuleKind::Jit { pid } => {
                    Source::Jit(jit_files.read(pid, spaces, binaries.search()).into())
                }
                _ => processes.source(module, &offsets),
            };
            Wanted { module, source, offsets }
        });
        let appendix = appendix
            .map(|appendix| (Appendix { first_time, memberships, ..appendix }, wanted.collect()));
        Self { writer, modules, appendix, span: [began, ended] }
    }

    /// Returns the size of the recording.
    pub fn finish(self, look_up: impl FnOnce(Vec<Wanted>) -> Vec<NameTable>) -> io::Result<u64> {
        let Self { writer, modules, appendix, span: [began, ended] } = self;
        let appendix = appendix.map(|(appendix, wanted)| {
            let named = look_up(wanted).into_iter().zip(&modules);
            let binaries = named.map(|(names, module)| NamedBinary {
                path: module.path.clone(),
                identity: module.identity.clone(),
                names,
            });
            Appendix { binaries: binaries.collect(), ..appendix }
        });
        let files = modules.iter().filter_map(|module| {
            let mode = if module.is_kernel() { Mode::Kernel } else { Mode::User };
            Some(SampledFile { mode, path: &module.path, build_id: module.build_id()? })
        });
        writer.finish(&files.collect::<Vec<_>>(), appendix.as_ref(), began, ended)
    }
}
