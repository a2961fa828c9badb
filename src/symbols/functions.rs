//! Lists the functions of a binary, for looking them up by name.

use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolFlags, elf};

use super::{demangle, symbol_table};
use crate::binary::{Binary, Elf, ElfAddress};

/// What a symbol is of its function, of which a compiler can make several pieces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    /// The function, or a copy of it that was specialised for some callers.
    Whole,
    /// What is left to call where its first lines were inlined.
    Remainder,
    /// Code that is only jumped to.
    Cold,
}

#[derive(Clone)]
pub struct FunctionSymbol<'a> {
    pub symbol: &'a [u8],
    /// Empty if the symbol has no size.
    pub extent: Range<ElfAddress>,
    pub is_local: bool,
    /// Whether its code only chooses the implementation, as that of `memcpy` does.
    pub is_ifunc: bool,
    is_go: bool,
}

impl FunctionSymbol<'_> {
    /// As reports show it.
    pub fn name(&self) -> String {
        let symbol = String::from_utf8_lossy(self.symbol);
        if self.is_go { symbol.into() } else { demangle::readable(&symbol) }
    }

    pub fn piece(&self) -> Piece {
        let symbol = String::from_utf8_lossy(self.symbol);
        let suffix = if self.is_go { "" } else { demangle::clone_suffix(&symbol) };
        let has = |words: &[&str]| suffix.split('.').any(|word| words.contains(&word));
        match (has(&["cold", "warm", "__part"]), has(&["part"])) {
            (true, _) => Piece::Cold,
            (_, true) => Piece::Remainder,
            _ => Piece::Whole,
        }
    }
}

/// From the binary and its debug data. A function comes once for each name and table that it has.
pub fn all(binary: &Binary) -> Vec<FunctionSymbol<'_>> {
    let mut all = Vec::new();
    for file in symbol_table::files_with_symbols(binary).unwrap_or_default() {
        let symbols = file.symbols().chain(file.dynamic_symbols());
        all.extend(symbols.filter_map(|symbol| of_symbol(&binary.elf, &file, &symbol)));
    }
    let is_stripped = binary.elf.object().is_some_and(|file| file.symbols().next().is_none());
    let of_go = binary.go_table().filter(|_| is_stripped).into_iter().flat_map(|it| it.functions());
    all.extend(of_go.map(|function| FunctionSymbol {
        symbol: function.name(),
        extent: function.extent,
        is_local: false,
        is_ifunc: false,
        is_go: true,
    }));
    all
}

/// Each version of the function that other binaries can call by that name.
pub fn exported<'a>(elf: &'a Elf, name: &[u8]) -> Vec<FunctionSymbol<'a>> {
    let Some(file) = elf.object() else { return Vec::new() };
    let named = file.dynamic_symbols().filter(|symbol| symbol.name_bytes() == Ok(name));
    named.filter_map(|symbol| of_symbol(elf, &file, &symbol)).collect()
}

fn of_symbol<'a>(
    elf: &Elf,
    file: &object::File<'a>,
    symbol: &object::Symbol<'a, '_>,
) -> Option<FunctionSymbol<'a>> {
    let found = symbol_table::code_symbol(file, symbol, symbol.address())?;
    let is_ifunc = matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC);
    Some(FunctionSymbol {
        symbol: found.name,
        extent: found.start..if found.has_size { ElfAddress(found.end) } else { found.start },
        is_local: found.is_local,
        is_ifunc,
        is_go: elf.is_go,
    })
}
