//! Names the sampled addresses: function, inlined callers, file and line.
//!
//! All the addresses of a binary are resolved in one go, so each binary is parsed once and nothing
//! of it is kept afterwards.

mod builder;
mod demangle;
pub mod disassembly;
mod distance;
mod dwarf;
mod elf;
pub mod function_start;
pub mod functions;
pub mod jit;
mod job;
mod kernel;
pub mod name_parts;
mod plt;
mod symbol_table;
pub mod variables;

use std::sync::OnceLock;

pub use builder::{RawFrame, RawName, TableBuilder, plain_name};
pub use distance::Distance;
pub use dwarf::{InlinedCall, inlined_calls};
pub use job::{Job, Source};
pub use plt::{Callee, Stubs, is_stub};

use crate::progress::Step;
use crate::sample::names::NameTable;
use crate::thread_pool;

/// One table for each job, in order. Binaries are shared out among the cores.
pub fn resolve(jobs: &[Job]) -> Vec<NameTable> {
    if jobs.is_empty() {
        return Vec::new();
    }
    let mut largest_first: Vec<usize> = (0..jobs.len()).collect();
    largest_first.sort_by_key(|&index| std::cmp::Reverse(jobs[index].offsets.len()));
    let total = jobs.iter().map(|job| job.offsets.len() as u64).sum();
    let (step, kernel) = (Step::begin("naming functions", Some(total)), OnceLock::new());
    let mut tables = thread_pool::map(largest_first, usize::MAX, |index| {
        let Job { source, offsets } = &jobs[index];
        let table = match source {
            Source::Binary(binary) => elf::names(binary, offsets),
            Source::Kernel(_, list) => {
                kernel.get_or_init(|| kernel::names(jobs, list))[&index].clone()
            }
            Source::Jit(code) => code.names(offsets),
            Source::Named(table) => table.clone(),
            Source::Missing(gap) => NameTable::missing(*gap),
        };
        step.advance(offsets.len() as u64);
        (index, table)
    });
    tables.sort_unstable_by_key(|(index, _)| *index);
    tables.into_iter().map(|(_, table)| table).collect()
}
