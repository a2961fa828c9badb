//! Inlined frames, files and lines from DWARF, wherever it has been put.

mod line_program;
mod lookup;
mod narrow;
mod origin;
mod patch;
mod repair;
mod slice;
mod storage;

use std::sync::{Arc, OnceLock};

use addr2line::Context;
use gimli::{Dwarf, Reader, Section};

use lookup::Lookup;
pub use lookup::{DwarfFrame, Frames};
pub use origin::Declaration;
use slice::Slice;
pub use storage::Storage;

use super::thread_pool;
use crate::binary::{Binary, ElfAddress};

/// Each thread must first visit every unit, which pays only if there is this much for it to parse.
const BYTES_FOR_A_THREAD: usize = 16 << 20;
/// A thread takes neighbouring addresses, which share their units, in about this many portions.
const PORTIONS_FOR_A_THREAD: usize = 8;

/// `None` if the binary has no usable DWARF. There is a thread at most for each of `storages`.
pub fn frames_of_each<'a>(
    binary: &'a Binary,
    addresses: &[ElfAddress],
    storages: &'a mut [Storage],
) -> Option<Frames<'a>> {
    let (storage, others) = storages.split_first_mut()?;
    let (dwarf, context) = open(binary, addresses, storage)?;
    let helpers = others.len().min(dwarf.debug_info.reader().len() / BYTES_FOR_A_THREAD);
    let wanted_portions = 1 + helpers * PORTIONS_FOR_A_THREAD;
    let portions: Vec<_> = addresses.chunks(addresses.len() / wanted_portions + 1).collect();
    let found: Vec<OnceLock<Frames>> = portions.iter().map(|_| OnceLock::new()).collect();

    let queue = thread_pool::WorkQueue::below(portions.len());
    let work = |storage: &'a Storage, context| {
        let lookup = Lookup::new(binary, storage, context);
        for index in queue.claim() {
            found[index].get_or_init(|| lookup.frames_of_each(portions[index]));
        }
    };
    let helpers = others.iter_mut().take(helpers.min(portions.len() / 2)).map(|storage| {
        let dwarf = dwarf.clone();
        move || {
            let storage: &'a mut Storage = storage;
            Context::from_arc_dwarf(dwarf).into_iter().for_each(|context| work(storage, context))
        }
    });
    thread_pool::work(helpers, || work(storage, context));

    let mut all = Frames::default();
    for portion in found.into_iter().filter_map(OnceLock::into_inner) {
        all.by_address.extend(portion.by_address);
        all.lacks_split_units |= portion.lacks_split_units;
    }
    Some(all)
}

/// Narrowed and repaired as need be.
fn open<'a>(
    binary: &'a Binary,
    addresses: &[ElfAddress],
    storage: &'a Storage,
) -> Option<(Arc<Dwarf<Slice<'a>>>, Context<Slice<'a>>)> {
    let elf = Some(binary.debug_file().unwrap_or(&binary.elf))
        .filter(|elf| elf.has_section(".debug_info"))?;
    let mut dwarf = storage.load(elf, |id| Some(id.name()))?;
    if let Some(supplement) = elf.supplement(&binary.search) {
        dwarf.set_sup(storage.load(storage.keep_file(supplement), |id| Some(id.name()))?);
    }
    narrow::narrow(&mut dwarf, addresses, storage);
    dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
    let mut dwarf = Arc::new(dwarf);
    let code_start = binary.elf.code_start().0;
    // No real function has the byte before the code, but one that reaches in from 0 does.
    let is_sound = |context: &Context<_>| {
        code_start <= patch::HIGHEST_DISCARDED
            || context.find_location(code_start - 1).is_ok_and(|location| location.is_none())
    };
    let as_written = (!repair::may_have_unordered_lines(&dwarf))
        .then(|| Context::from_arc_dwarf(dwarf.clone()).ok());
    let context = match as_written.flatten().filter(is_sound) {
        Some(context) => context,
        None => {
            repair::repair(Arc::get_mut(&mut dwarf)?, code_start, storage);
            Context::from_arc_dwarf(dwarf.clone()).ok()?
        }
    };
    Some((dwarf, context))
}
