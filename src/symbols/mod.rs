//! Names the sampled addresses: function, inlined callers, file and line.
//!
//! All the addresses of a binary are resolved in one go, so each binary is parsed once and nothing
//! of it is kept afterwards.

mod builder;
mod demangle;
pub mod disassembly;
mod dwarf;
mod elf;
pub mod jit;
mod kernel;
mod plt;
mod symbol_table;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

pub use builder::plain_name;

use crate::binary::{Binaries, Binary};
use crate::recording::names::{Gap, NameTable};
use crate::space::{Module, ModuleId};

/// As much as the main thread has, since parsing DWARF and demangling both recurse.
const STACK_BYTES: usize = 8 << 20;

/// The offsets to name in one module, and what to name them from.
pub struct Job {
    source: Source,
    /// Ascending and distinct.
    offsets: Vec<u64>,
}

impl Job {
    pub fn new(source: Source, mut offsets: Vec<u64>) -> Self {
        offsets.sort_unstable();
        offsets.dedup();
        Self { source, offsets }
    }
}

pub enum Source {
    Binary(Arc<Binary>),
    Kernel(Module),
    Jit(Arc<jit::JitCode>),
    Missing(Gap),
}

impl Source {
    /// For any module but JIT code, whose files only the caller can find.
    pub fn of(id: ModuleId, module: &Module, binaries: &mut Binaries) -> Self {
        match module.is_kernel() {
            true => Self::Kernel(module.clone()),
            false => binaries.get(id, module).map_or_else(Self::Missing, Self::Binary),
        }
    }
}

/// One table for each job, in order. Binaries are shared out among the cores.
pub fn resolve(jobs: &[Job]) -> Vec<NameTable> {
    let tables: Vec<OnceLock<NameTable>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let mut largest_first: Vec<usize> = (0..jobs.len()).collect();
    largest_first.sort_by_key(|&index| std::cmp::Reverse(jobs[index].offsets.len()));
    let (next, kernel) = (AtomicUsize::new(0), OnceLock::new());
    let work = || {
        while let Some(&index) = largest_first.get(next.fetch_add(1, Ordering::Relaxed)) {
            let Job { source, offsets } = &jobs[index];
            tables[index].get_or_init(|| match source {
                Source::Binary(binary) => elf::names(binary, offsets),
                Source::Kernel(_) => kernel.get_or_init(|| kernel::names(jobs))[&index].clone(),
                Source::Jit(code) => code.names(offsets),
                Source::Missing(gap) => NameTable::missing(*gap),
            });
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be had, this one does it all.
            let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        }
        work();
    });
    tables.into_iter().map(|table| table.into_inner().unwrap_or_default()).collect()
}
