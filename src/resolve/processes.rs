//! The state that gives a sample's addresses their meaning.

use super::jit_files::JitFiles;
use crate::address_space::Spaces;
use crate::arch::Arch;
use crate::binary::{Binaries, Search};
use crate::bytes::ByteOrder;
use crate::host;
use crate::sample::Sample;
use crate::unwind::{Settings, Unwinder};

/// The frames after which Linux stops following frame pointers, unless it is told otherwise.
const USUAL_KERNEL_FRAME_LIMIT: usize = 127;

/// What the profiled processes are running, as of the records so far.
pub struct Processes {
    pub spaces: Spaces,
    pub binaries: Binaries,
    pub jit_files: JitFiles,
    pub unwinder: Unwinder,
    kernel_frame_limit: usize,
}

impl Processes {
    pub fn recorded(binaries: Binaries, jit_files: JitFiles, order: ByteOrder) -> Self {
        Self {
            spaces: Spaces::new(),
            binaries,
            jit_files,
            unwinder: Unwinder::new(Settings { arch: Arch::host(), order, is_live: false }),
            kernel_frame_limit: USUAL_KERNEL_FRAME_LIMIT,
        }
    }

    pub(super) fn live(search: Search) -> Self {
        let binaries = Binaries::new(search, None);
        let mut processes = Self::recorded(binaries, JitFiles::live(), ByteOrder::NATIVE);
        processes.unwinder.settings.is_live = true;
        processes.kernel_frame_limit =
            host::kernel::max_stack().unwrap_or(processes.kernel_frame_limit);
        processes
    }

    /// Leaves the sample with a plain call chain that says how it ended.
    pub fn unwind(&mut self, sample: &mut Sample) {
        self.unwinder.unwind(sample, &self.spaces, &mut self.binaries);
        sample.chain.mark_if_cut(self.kernel_frame_limit);
    }
}
