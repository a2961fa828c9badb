//! Mangled symbols, and the tables that runtimes keep in memory.

use crate::runtime;
use crate::sample::names::Site;
use crate::symbols::{RawFrame, RawName, TableBuilder};

/// The input is one symbol.
pub fn symbols(input: &[u8]) {
    let mut builder = TableBuilder::default();
    builder.push(Site::at(0), [RawFrame::without_source(RawName::Symbol(input))]);
    assert_eq!(builder.finish(None).frames(Site::at(0)).len(), 1);
}

/// The input is read as each of them.
pub fn script_tables(input: &[u8]) {
    runtime::decode_tables(input);
}
