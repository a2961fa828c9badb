//! Names addresses in an ELF binary by putting its symbols, DWARF and unwind tables together.

use std::sync::Arc;

use super::builder::{RawFrame, RawName, TableBuilder};
use super::dwarf::{self, DwarfFrame};
use super::plt::Stubs;
use super::symbol_table::{self, Symbol, underscores};
use crate::binary::{Binary, ElfAddress, GoFrame};
use crate::sample::names::{Gap, NameTable, Site};
use crate::unwind::FrameTables;

pub fn names(binary: &Arc<Binary>, offsets: &[u64]) -> NameTable {
    let table = (!binary.has_changed()).then(|| read_names(binary, offsets)).flatten();
    table.filter(|_| !binary.has_changed()).unwrap_or(NameTable::missing(Gap::FileChanged))
}

fn read_names(binary: &Arc<Binary>, offsets: &[u64]) -> Option<NameTable> {
    let elf = &binary.elf;
    let located: Vec<(u64, ElfAddress)> =
        offsets.iter().filter_map(|&offset| Some((offset, elf.address_of(offset)?))).collect();
    let addresses: Vec<ElfAddress> = located.iter().map(|entry| entry.1).collect();

    let (file, tables) = (elf.object()?, FrameTables::new(binary.clone()));
    let (stubs, symbols) =
        (Stubs::new(elf, &file), symbol_table::of_each(binary, &tables, &addresses)?);
    let debug_info = dwarf::frames_of_each(binary, &addresses);
    let lacks_split_units = debug_info.as_ref().map(|info| info.lacks_split_units);
    // Go's names are not mangled, and their dots are not suffixes.
    let as_name = if elf.is_go { RawName::Verbatim } else { RawName::Symbol };

    let (mut builder, mut any_unnamed) = (TableBuilder::default(), false);
    for (&(offset, address), symbol) in located.iter().zip(symbols) {
        let frames = debug_info.as_ref().and_then(|info| info.by_address.get(&address.0));
        if frames.is_none()
            && let Some(function) = binary.go_table().and_then(|it| it.function(address))
        {
            let frames =
                function.frames(address).into_iter().map(|GoFrame { function, file, line }| {
                    RawFrame { function: RawName::Verbatim(function), declared: None, file, line }
                });
            builder.push(Site::at(offset), frames);
            continue;
        }
        let (outermost, inlined) = frames.and_then(|frames| frames.split_last()).unzip();
        let own_name = own_name(symbol, outermost.and_then(|frame| frame.function.name.as_deref()));
        let name = stubs.name(address).or(own_name.map(as_name));
        any_unnamed |= name.is_none();
        let function = name.unwrap_or_else(|| {
            let start = tables.function_start(address).and_then(|start| elf.offset_of(start));
            RawName::StartingAt(start.unwrap_or(offset))
        });
        let inlined = inlined.into_iter().flatten();
        let inlined = inlined.filter_map(|it| Some(named(as_name(it.function.name.as_ref()?), it)));
        let outermost =
            outermost.map_or(RawFrame::without_source(function), |it| named(function, it));
        builder.push(Site::at(offset), inlined.chain([outermost]));
    }

    let gap = match lacks_split_units {
        Some(true) => Some(Gap::SplitDebugInfoMissing),
        _ if any_unnamed => Some(Gap::Stripped),
        None if binary.go_table().is_none() => Some(Gap::NoDebugInfo),
        _ => None,
    };
    Some(builder.finish(gap))
}

/// The symbol is the name that a function is linked and known by, and DWARF's may be an internal alias.
/// But where a linker has folded several functions into one, the inlined frames are those of DWARF's.
fn own_name<'a>(symbol: Option<Symbol<'a>>, in_dwarf: Option<&'a [u8]>) -> Option<&'a [u8]> {
    match (symbol, in_dwarf) {
        (Some(symbol), Some(name))
            if symbol.is_shared && underscores(name) <= underscores(symbol.name) =>
        {
            Some(name)
        }
        _ => symbol.map(|symbol| symbol.name).or(in_dwarf),
    }
}

fn named<'a>(function: RawName<'a>, frame: &'a DwarfFrame) -> RawFrame<'a> {
    let declared = frame.function.declared.as_ref().map(|(file, line)| (&**file, *line));
    RawFrame { function, declared, file: frame.line.0.as_deref(), line: frame.line.1 }
}
