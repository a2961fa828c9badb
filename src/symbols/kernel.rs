//! Names kernel addresses from `/proc/kallsyms`, if the running kernel is the recorded one.

use std::ops::ControlFlow;

use foldhash::HashMap;

use super::builder::{RawFrame, RawName, TableBuilder};
use super::distance::Distance;
use super::job::{Job, Source};
use super::symbol_table::underscores;
use crate::address_space::{Module, ModuleKind};
use crate::host::kernel::{self, Symbol, SymbolList};
use crate::sample::names::{Gap, NameTable, Site};

/// kallsyms has no sizes. An address further than this from a symbol is not in that function.
const MAX_FUNCTION_BYTES: u64 = 128 << 10;
const END_MARKERS: [&[u8]; 2] = [b"_etext", b"_einittext"];

#[derive(Clone, Default)]
struct Nearest {
    address: u64,
    name: Vec<u8>,
    is_global: bool,
    module: Option<Vec<u8>>,
}

/// The table of each kernel job, by its index. The file is slow to read, so one pass serves all.
pub fn names(jobs: &[Job], list: &SymbolList) -> HashMap<usize, NameTable> {
    let kernel_jobs = jobs.iter().enumerate().filter_map(|(index, job)| match &job.source {
        Source::Kernel(module, _) => {
            Some((index, module, &job.offsets, shift_to_this_boot(module)))
        }
        _ => None,
    });
    let kernel_jobs: Vec<_> = kernel_jobs.collect();
    let mut addresses = Vec::new();
    for (_, _, offsets, shift) in &kernel_jobs {
        addresses.extend(
            shift.iter().flat_map(|shift| offsets.iter().map(|offset| offset.wrapping_add(*shift))),
        );
    }
    addresses.sort_unstable();
    let nearest = nearest_symbols(&addresses, list);

    let table = |module: &Module, offsets: &[u64], shift: u64| {
        let own_tag = (module.kind == ModuleKind::KernelModule).then(|| module.name().into_bytes());
        let mut builder = TableBuilder::default();
        for &offset in offsets {
            let address = offset.wrapping_add(shift);
            let symbol = nearest[addresses.partition_point(|&other| other < address)]
                .as_ref()
                .filter(|symbol| {
                    address - symbol.address < MAX_FUNCTION_BYTES
                        && !END_MARKERS.contains(&&*symbol.name)
                        && (own_tag.is_none() || symbol.module == own_tag)
                });
            builder.push(
                Site::at(offset),
                symbol.map(|symbol| RawFrame::without_source(RawName::Symbol(&symbol.name))),
            );
        }
        builder.finish(None)
    };
    let tables = kernel_jobs.into_iter().map(|(index, module, offsets, shift)| {
        (index, shift.map_or_else(NameTable::missing, |shift| table(module, offsets, shift)))
    });
    tables.collect()
}

/// For each of the ascending `offsets`, its distance from the symbol before it.
pub fn distances(
    module: &Module,
    offsets: &[u64],
    list: &SymbolList,
) -> Option<Vec<Option<Distance>>> {
    let shift = shift_to_this_boot(module).ok()?;
    let addresses: Vec<_> = offsets.iter().map(|offset| offset.wrapping_add(shift)).collect();
    let found = nearest_symbols(&addresses, list).into_iter().zip(&addresses);
    Some(
        found
            .map(|(symbol, &address)| {
                symbol.and_then(|it| Distance::new(&it.name, it.address, address))
            })
            .collect(),
    )
}

/// What to add to a module's offsets to get addresses in the running kernel, which moves each boot.
fn shift_to_this_boot(module: &Module) -> Result<u64, Gap> {
    let is_running = |name: Option<&str>| {
        let same = match (module.build_id(), kernel::build_id(name)) {
            (Some(recorded), Some(running)) => recorded.matches(&running),
            (recorded, running) => recorded.is_none() && running.is_none(),
        };
        if same { Ok(()) } else { Err(Gap::OtherKernel) }
    };
    match &module.kind {
        ModuleKind::KernelImage { anchor: None } => Err(Gap::KernelSymbolsHidden),
        ModuleKind::KernelImage { anchor: Some((name, recorded)) } => {
            is_running(None)?;
            let (_, running) = kernel::address_of(&[name]).ok_or(Gap::KernelSymbolsHidden)?;
            Ok(running.wrapping_sub(*recorded))
        }
        _ => {
            let name = module.name();
            let loaded = kernel::modules()
                .into_iter()
                .find(|loaded| name.trim_matches(['[', ']']) == loaded.name);
            let loaded = loaded.ok_or(Gap::OtherKernel)?;
            is_running(Some(&loaded.name)).map(|()| loaded.start)
        }
    }
}

/// The nearer symbol wins, and among aliases the one that looks most public.
fn rank(address: u64, is_global: bool, name: &[u8]) -> impl Ord + use<> {
    (address, is_global, std::cmp::Reverse(underscores(name)))
}

/// The last code symbol at or before each of the ascending `addresses`.
fn nearest_symbols(addresses: &[u64], list: &SymbolList) -> Vec<Option<Nearest>> {
    let mut nearest: Vec<Option<Nearest>> = vec![None; addresses.len()];
    let Some(&lowest) = addresses.first() else { return nearest };
    let (mut image_start, mut in_image_text) = (None, true);
    list.visit(|Symbol { address, is_code, is_global, name, module }| {
        if !is_code {
            return ControlFlow::Continue(());
        }
        let image_start = *image_start.get_or_insert(address);
        let Some(slot) = nearest.get_mut(addresses.partition_point(|&wanted| wanted < address))
        else {
            // The image is listed in order, so if all the addresses are in it, that was all of them.
            return if in_image_text && lowest >= image_start {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            };
        };
        in_image_text &= module.is_none() && !END_MARKERS.contains(&name);
        if slot.as_ref().is_none_or(|best| {
            rank(address, is_global, name) > rank(best.address, best.is_global, &best.name)
        }) {
            // Nearly every symbol is the nearest for a moment, so the room for its name is used again.
            let best = slot.get_or_insert_default();
            (best.address, best.is_global) = (address, is_global);
            name.clone_into(&mut best.name);
            best.module = module.map(<[u8]>::to_vec);
        }
        ControlFlow::Continue(())
    });
    for index in 1..nearest.len() {
        if nearest[index].is_none() {
            nearest[index] = nearest[index - 1].clone();
        }
    }
    nearest
}
