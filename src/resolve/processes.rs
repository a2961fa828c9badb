//! The state that gives a sample's addresses their meaning.

use std::sync::Mutex;

use super::jit_files::JitFiles;
use crate::address_space::Spaces;
use crate::arch::Arch;
use crate::binary::{Binaries, Search};
use crate::bytes::ByteOrder;
use crate::sample::{Sample, StackEnd};
use crate::unwind::{Settings, Unwinder};
use crate::{host, thread_pool};

/// The frames after which Linux stops following frame pointers, unless it is told otherwise.
const USUAL_KERNEL_FRAME_LIMIT: usize = 127;
/// Unwinding this many takes ten times as long as starting a thread.
const SAMPLES_FOR_A_THREAD: usize = 256;
const SAMPLES_A_TURN: usize = 32;

/// What the profiled processes are running, as of the records so far.
pub struct Processes {
    pub spaces: Spaces,
    pub binaries: Binaries,
    pub jit_files: JitFiles,
    pub settings: Settings,
    /// One for each thread that has been needed, and at least one.
    unwinders: Vec<Unwinder>,
    kernel_frame_limit: usize,
}

impl Processes {
    pub fn recorded(binaries: Binaries, jit_files: JitFiles, order: ByteOrder) -> Self {
        Self {
            spaces: Spaces::new(),
            binaries,
            jit_files,
            settings: Settings { arch: Arch::host(), order, is_live: false },
            unwinders: vec![Unwinder::default()],
            kernel_frame_limit: USUAL_KERNEL_FRAME_LIMIT,
        }
    }

    pub(super) fn live(search: Search) -> Self {
        let binaries = Binaries::new(search, None);
        let mut processes = Self::recorded(binaries, JitFiles::live(), ByteOrder::NATIVE);
        processes.settings.is_live = true;
        processes.kernel_frame_limit =
            host::kernel::max_stack().unwrap_or(processes.kernel_frame_limit);
        processes
    }

    /// Leaves the sample with a plain call chain that says how it ended.
    pub fn unwind(&mut self, sample: &mut Sample) {
        let Self { spaces, binaries, settings, unwinders, .. } = self;
        unwinders[0].unwind(sample, *settings, spaces, binaries);
        if sample.chain.is_at_limit(self.kernel_frame_limit)
            && !unwinders[0].is_at_last_frame(sample, *settings, spaces, binaries)
        {
            sample.chain.end = Some(StackEnd::TooDeep);
        }
    }

    /// Does the most of [`Self::unwind`] on several cores, if there are samples enough for that.
    pub(super) fn unwind_ahead(&mut self, samples: &mut [&mut Sample]) {
        let Self { spaces, binaries, settings, unwinders, .. } = self;
        let threads = samples.len() / SAMPLES_FOR_A_THREAD;
        if threads < 2 {
            return;
        }
        let threads = threads.min(thread_pool::cores());
        unwinders.resize_with(unwinders.len().max(threads), Unwinder::default);
        // A task's samples follow each other, as an unwinder is quickest with what it has just seen.
        samples.sort_by_cached_key(|sample| sample.stamp.tid);
        let turns = Mutex::new(samples.chunks_mut(SAMPLES_A_TURN));
        let next_turn = || turns.lock().ok()?.next();
        thread_pool::map(&mut unwinders[..threads], threads, |unwinder| {
            for sample in std::iter::from_fn(next_turn).flatten() {
                unwinder.unwind(sample, *settings, spaces, binaries);
            }
        });
    }
}
