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
pub mod jit;
mod job;
mod kernel;
mod plt;
mod symbol_table;
mod thread_pool;

use std::sync::OnceLock;

pub use builder::plain_name;
pub use distance::Distance;
pub use job::{Job, Source};
pub use plt::is_stub;
pub use thread_pool::STACK_BYTES;

use crate::progress::Step;
use crate::sample::names::NameTable;

/// One table for each job, in order. Binaries are shared out among the cores.
pub fn resolve(jobs: &[Job]) -> Vec<NameTable> {
    if jobs.is_empty() {
        return Vec::new();
    }
    let tables: Vec<OnceLock<NameTable>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let mut largest_first: Vec<usize> = (0..jobs.len()).collect();
    largest_first.sort_by_key(|&index| std::cmp::Reverse(jobs[index].offsets.len()));
    let (queue, kernel) = (thread_pool::WorkQueue::below(jobs.len()), OnceLock::new());
    let step = Step::begin(
        "naming functions",
        Some(jobs.iter().map(|job| job.offsets.len() as u64).sum()),
    );
    let work = || {
        for index in queue.claim().map(|index| largest_first[index]) {
            let Job { source, offsets } = &jobs[index];
            tables[index].get_or_init(|| match source {
                Source::Binary(binary) => elf::names(binary, offsets),
                Source::Kernel(_, list) => {
                    kernel.get_or_init(|| kernel::names(jobs, list))[&index].clone()
                }
                Source::Jit(code) => code.names(offsets),
                Source::Missing(gap) => NameTable::missing(*gap),
            });
            step.advance(offsets.len() as u64);
        }
    };
    thread_pool::work((1..thread_pool::cores().min(jobs.len())).map(|_| work), work);
    tables.into_iter().map(|table| table.into_inner().unwrap_or_default()).collect()
}
