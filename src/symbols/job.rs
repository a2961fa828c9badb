//! What there is to name.

use std::sync::Arc;

use super::jit::JitCode;
use crate::address_space::{Module, ModuleId};
use crate::binary::{Binaries, Binary};
use crate::host::kernel::SymbolList;
use crate::sample::names::{Gap, NameTable};

/// The offsets to name in one module, and what to name them from.
pub struct Job {
    pub(super) source: Source,
    /// Ascending and distinct.
    pub(super) offsets: Vec<u64>,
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
    Kernel(Module, Arc<SymbolList>),
    Jit(Arc<JitCode>),
    Named(NameTable),
    Missing(Gap),
}

impl Source {
    /// For a binary or the kernel.
    pub fn of(id: ModuleId, module: &Module, binaries: &Binaries) -> Self {
        match module.is_kernel() {
            true => Self::Kernel(module.clone(), binaries.kernel_symbols.clone()),
            false => binaries.get(id, module).map_or_else(Self::Missing, Self::Binary),
        }
    }
}
