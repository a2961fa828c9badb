//! How far addresses are into their functions, which a recording does not store.

use std::sync::Arc;

use super::distance::Distance;
use super::job::Source;
use super::{kernel, symbol_table};
use crate::binary::Binary;
use crate::unwind::FrameTables;

/// For each of the ascending `offsets`, its distance from the symbol that covers it.
pub fn distances(source: &Source, offsets: &[u64]) -> Vec<Option<Distance>> {
    let found = match source {
        Source::Binary(binary) => in_binary(binary, offsets).filter(|_| !binary.has_changed()),
        Source::Kernel(module, list) => kernel::distances(module, offsets, list),
        Source::Jit(_) | Source::Named(_) | Source::Missing(_) => None,
    };
    found.unwrap_or_else(|| vec![None; offsets.len()])
}

fn in_binary(binary: &Arc<Binary>, offsets: &[u64]) -> Option<Vec<Option<Distance>>> {
    let address_of = |&offset: &u64| binary.elf.address_of(offset);
    let addresses: Vec<_> = offsets.iter().filter_map(address_of).collect();
    let tables = FrameTables::new(binary.clone());
    let mut symbols = symbol_table::of_each(binary, &tables, &addresses)?.into_iter();
    let distance = |offset| {
        let (address, symbol) = (address_of(offset)?, symbols.next()??);
        Distance::new(symbol.name, symbol.start.0, address.0)
    };
    Some(offsets.iter().map(distance).collect())
}
