//! Finds the symbol over each address in ELF symbol tables, in one pass and without sorting them.

use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use crate::binary::{Binary, Elf, ElfAddress};
use crate::unwind::FrameTables;

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub start: ElfAddress,
    /// For a symbol without a size, the end of its section.
    pub end: u64,
    pub has_size: bool,
    pub is_local: bool,
    /// Whether other names start there too, as those of aliases and of folded functions do.
    pub is_shared: bool,
}

/// The more that a name begins with, the less public it looks.
pub fn underscores(name: &[u8]) -> usize {
    name.iter().take_while(|&&byte| byte == b'_').count()
}

impl Symbol<'_> {
    /// The nearer symbol wins. Among aliases and folded functions, the one that looks most public.
    fn beats(&self, other: Option<Self>) -> bool {
        let rank = |symbol: &Self| {
            (
                std::cmp::Reverse(symbol.start),
                !symbol.has_size,
                underscores(symbol.name),
                symbol.is_local,
                symbol.name.len(),
                symbol.name,
            )
        };
        other.is_none_or(|other| rank(self) < rank(&other))
    }
}

pub fn files_with_symbols(binary: &Binary) -> Option<Vec<object::File<'_>>> {
    let mut files = vec![binary.elf.object()?];
    files.extend(binary.debug_file().or_else(|| binary.mini_debug_info()).and_then(Elf::object));
    Some(files)
}

/// The symbol of each address, from the binary or from its debug data. One without a size ends
/// where `tables` start another function.
pub fn of_each<'a>(
    binary: &'a Binary,
    tables: &FrameTables,
    addresses: &[ElfAddress],
) -> Option<Vec<Option<Symbol<'a>>>> {
    let files = files_with_symbols(binary)?;
    let mut ascending = addresses.to_vec();
    ascending.sort_unstable();
    let symbols = find(&files, &ascending);
    let symbol_of = |&address: &ElfAddress| {
        symbols[ascending.partition_point(|&other| other < address)].filter(|symbol| {
            symbol.has_size
                || tables.function_start(address).is_none_or(|start| start <= symbol.start)
        })
    };
    Some(addresses.iter().map(symbol_of).collect())
}

/// The symbol of each of the ascending `addresses`. An address that no size covers gets none, unless
/// the symbol just before it has no size at all, as hand-written assembly often does.
fn find<'a>(files: &[object::File<'a>], addresses: &[ElfAddress]) -> Vec<Option<Symbol<'a>>> {
    let mut covering: Vec<Option<Symbol>> = vec![None; addresses.len()];
    let mut preceding = covering.clone();
    let has_local_symbols = files.iter().any(|file| file.symbols().next().is_some());
    for file in files {
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let start = if file.architecture() == Architecture::Arm {
                symbol.address() & !1
            } else {
                symbol.address()
            };
            let first = addresses.partition_point(|address| address.0 < start);
            let Some(nearest) = preceding.get_mut(first) else { continue };
            let end = start.saturating_add(symbol.size());
            // Reading names is the slow part, so pass over what can neither cover nor be nearest.
            if addresses[first].0 >= end && nearest.is_some_and(|nearest| nearest.start.0 > start) {
                continue;
            }
            let Some(found) = code_symbol(file, &symbol, start) else { continue };
            if found.beats(*nearest) {
                *nearest = Some(found);
            }
            for (_, best) in addresses[first..]
                .iter()
                .zip(&mut covering[first..])
                .take_while(|(address, _)| address.0 < end)
            {
                let is_shared = best.is_some_and(|it| {
                    it.start == found.start && (it.is_shared || it.name != found.name)
                });
                let best =
                    if found.beats(*best) { best.insert(found) } else { best.get_or_insert(found) };
                best.is_shared |= is_shared;
            }
        }
    }

    let mut nearest = None;
    for ((address, best), starts_here) in addresses.iter().zip(&mut covering).zip(preceding) {
        nearest = starts_here.or(nearest);
        // With only the exported symbols to go by, the nearest one is just a neighbour.
        *best = best.or(nearest.filter(|symbol: &Symbol| {
            has_local_symbols && !symbol.has_size && address.0 < symbol.end
        }));
    }
    covering
}

pub fn code_symbol<'a>(
    file: &object::File<'a>,
    symbol: &object::Symbol<'a, '_>,
    start: u64,
) -> Option<Symbol<'a>> {
    let section = symbol.section_index()?;
    let (name, has_size) = (symbol.name_bytes().ok()?, symbol.size() > 0);
    let section = || file.section_by_index(section).ok();
    let is_code = match symbol.kind() {
        SymbolKind::Text => true,
        // Assembly labels have no type. `$x` marks a stretch within a function, and so does a name with a
        // dot: `.L1`, or from NASM `blur.rows` and `..@3.again`.
        SymbolKind::Unknown | SymbolKind::Label => {
            !(name.starts_with(b"$") || name.contains(&b'.') && symbol.is_local() && !has_size)
                && is_executable(&section()?)
        }
        _ => false,
    };
    let end = if has_size {
        start.saturating_add(symbol.size())
    } else {
        section().map(|section| section.address().saturating_add(section.size()))?
    };
    (is_code && !name.is_empty()).then_some(Symbol {
        name,
        start: ElfAddress(start),
        end,
        has_size,
        is_local: symbol.is_local(),
        is_shared: false,
    })
}

/// In a separate debug file the code sections keep their flags but have no contents.
fn is_executable(section: &object::Section) -> bool {
    section.kind() == SectionKind::Text
        || matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_EXECINSTR))
}
