//! The symbols of a binary's data.

use object::{Object, ObjectSymbol, SymbolKind};

use super::{demangle, symbol_table};
use crate::binary::Binary;

/// The start, the size and the mangled name of each, ascending.
pub struct Variables(Vec<(u64, u64, Box<[u8]>)>);

pub struct Variable {
    pub name: String,
    pub size: u64,
    /// Of the address that was asked for.
    pub offset: u64,
}

impl Variables {
    pub fn read(binary: &Binary) -> Self {
        let mut all = Vec::new();
        for file in symbol_table::files_with_symbols(binary).unwrap_or_default() {
            let data = file
                .symbols()
                .chain(file.dynamic_symbols())
                .filter(|it| it.kind() == SymbolKind::Data && it.size() > 0);
            all.extend(
                data.filter_map(|it| Some((it.address(), it.size(), it.name_bytes().ok()?.into()))),
            );
        }
        all.sort_unstable();
        Self(all)
    }

    pub fn at(&self, address: u64) -> Option<Variable> {
        let (start, size, name) = self.0[..self.0.partition_point(|it| it.0 <= address)].last()?;
        let name = || demangle::readable(&String::from_utf8_lossy(name));
        (address - start < *size).then(|| Variable {
            name: name(),
            size: *size,
            offset: address - start,
        })
    }
}
