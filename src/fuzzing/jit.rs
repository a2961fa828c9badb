//! Perf maps and jitdump files.

use std::sync::Arc;

use crate::symbols;
use crate::symbols::jit::JitCode;
use crate::symbols::{Job, Source};

/// The input is read both as a map and as a dump.
pub fn jit(input: &[u8]) {
    // Addresses and times that the files mention are the ones that find something.
    let in_dump = input.windows(8).step_by(4).map(|word| word.try_into().unwrap());
    let in_dump = in_dump.flat_map(|word| [u64::from_le_bytes(word), u64::from_be_bytes(word)]);
    let words = input.split(u8::is_ascii_whitespace).filter_map(|word| str::from_utf8(word).ok());
    let in_map = words.filter_map(|word| u64::from_str_radix(word, 16).ok());
    let numbers: Vec<u64> = in_map.chain(in_dump).take(256).chain([0, u64::MAX]).collect();

    let code = Arc::new(JitCode::parse(input, input, input.len().is_multiple_of(2)));
    let table = symbols::resolve(&[Job::new(Source::Jit(code.clone()), numbers.clone())]).remove(0);
    for (&address, &time) in numbers.iter().zip(numbers.iter().rev()) {
        // Names stored by `record` must be those that `report` would find in the files.
        assert_eq!(table.site_at(address, time), code.site_at(address, time));
    }
}
