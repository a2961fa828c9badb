//! The state that gives a sample's addresses their meaning.

use std::sync::{Arc, Mutex};

use foldhash::HashSet;

use super::causes::Causes;
use super::inspector::Inspector;
use super::jit_files::JitFiles;
use super::short_copies::ShortCopies;
use crate::address_space::{ModuleId, ModuleKind, Spaces};
use crate::arch::Arch;
use crate::binary::{Binaries, Search};
use crate::bytes::ByteOrder;
use crate::runtime::ScriptReader;
use crate::sample::names::Gap;
use crate::sample::{Sample, Sideband, StackEnd, Stamp};
use crate::symbols::Source;
use crate::unwind::{Settings, Unwinder};
use crate::{backend, host, thread_pool};

/// The frames after which Linux stops following frame pointers, unless it is told otherwise.
const USUAL_KERNEL_FRAME_LIMIT: usize = 127;
/// Unwinding this many takes ten times as long as starting a thread.
const MIN_SAMPLES_PER_THREAD: usize = 256;
const SAMPLES_PER_BATCH: usize = 32;

/// What the profiled processes are running, as of the records so far.
pub struct Processes {
    pub spaces: Spaces,
    pub binaries: Binaries,
    pub jit_files: JitFiles,
    pub settings: Settings,
    pub reads_scripts: bool,
    /// Whether they all come from the command that we started.
    are_ours: bool,
    inspector: Arc<Inspector>,
    short_copies: ShortCopies,
    causes: Causes,
    /// For the threads that are blocked.
    scripts: ScriptReader,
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
            reads_scripts: false,
            are_ours: false,
            inspector: Arc::default(),
            short_copies: ShortCopies::default(),
            causes: Causes::default(),
            scripts: ScriptReader::default(),
            unwinders: vec![Unwinder::default()],
            kernel_frame_limit: USUAL_KERNEL_FRAME_LIMIT,
        }
    }

    pub(super) fn live(search: Search, are_ours: bool) -> Self {
        let binaries = Binaries::new(search, None);
        let mut processes = Self::recorded(binaries, JitFiles::live(), ByteOrder::NATIVE);
        (processes.settings.is_live, processes.reads_scripts) = (true, true);
        processes.are_ours = are_ours;
        processes.kernel_frame_limit =
            host::kernel::max_stack().unwrap_or(processes.kernel_frame_limit);
        processes
    }

    pub fn inspector(&self) -> Arc<dyn backend::Inspector> {
        self.inspector.clone()
    }

    pub(super) fn follow(&mut self, stamp: &Stamp, sideband: &mut Sideband) {
        if !self.settings.is_live {
            self.spaces.apply(stamp, sideband);
            return;
        }
        self.binaries.follow(stamp, sideband, &mut self.spaces);
        if let Sideband::Exit | Sideband::Comm { exec: true, .. } = sideband {
            self.short_copies.forget(stamp.tid, &self.inspector);
        }
        if self.reads_scripts {
            self.inspector.runtimes.follow(
                stamp,
                sideband,
                &self.spaces,
                &self.binaries,
                self.are_ours,
            );
        }
    }

    /// Lets go of the files that no process maps, unless they are `awaiting_names`.
    pub fn forget_unused(&mut self, awaiting_names: impl Iterator<Item = ModuleId>) {
        let mut used = self.spaces.modules_in_use();
        used.extend(awaiting_names);
        let with_jit_code = used.iter().filter_map(|&id| match self.spaces.module(id).kind {
            ModuleKind::Jit { pid } => Some(pid),
            _ => None,
        });
        let with_jit_code: HashSet<_> = with_jit_code.collect();
        self.jit_files.retain(|pid| with_jit_code.contains(&pid));
        self.binaries.retain(&used);
        self.inspector.runtimes.retain(&used);
        self.unwinders.iter_mut().for_each(|unwinder| unwinder.retain(&used));
    }

    /// What to name those offsets from, unless they are of JIT code.
    pub fn source(&self, id: ModuleId, offsets: &[u64]) -> Source {
        match self.spaces.module(id) {
            module if let ModuleKind::Script(language) = module.kind => match self.settings.is_live
            {
                true => Source::Named(self.inspector.runtimes.names(language, offsets)),
                false => Source::Missing(Gap::NoScriptNames),
            },
            module => Source::of(id, module, &self.binaries),
        }
    }

    /// Whether the sample's thread may have been running a script, whose frames have not been read.
    pub(super) fn lacks_script_frames(&self, sample: &Sample) -> bool {
        let runtime = self.inspector.runtimes.of(sample.stamp.pid);
        sample.inspection.is_none() && runtime.is_some_and(|runtime| runtime.needs_inspection())
    }

    pub(super) fn examine(&mut self, thread: Stamp, stack_bytes: usize) -> Option<Sample> {
        self.inspector.examine(&mut self.scripts, thread, stack_bytes)
    }

    /// What the thread of an examination or of a switch is waiting for. Empty if that is not known.
    pub(super) fn cause(&mut self, sample: &Sample) -> String {
        let Self { causes, inspector, spaces, binaries, .. } = self;
        let blockage = sample
            .blockage
            .as_deref()
            .cloned()
            .or_else(|| causes.of_switch(sample, &inspector.descriptors));
        blockage
            .map(|it| causes.in_words(&it, sample.stamp.pid, spaces, binaries))
            .unwrap_or_default()
    }

    /// As far as its copy of the stack goes, and with nothing else read from its thread.
    pub(super) fn unwind_copy(&mut self, sample: &mut Sample) {
        let settings = Settings { is_live: false, ..self.settings };
        self.unwinders[0].unwind(sample, settings, &self.spaces, &self.binaries, None);
    }

    /// Leaves the sample with a plain call chain that says how it ended.
    pub fn unwind(&mut self, sample: &mut Sample) {
        let Self { spaces, binaries, settings, unwinders, inspector, .. } = self;
        inspector.runtimes.unwind(&mut unwinders[0], sample, *settings, spaces, binaries);
        if settings.is_live {
            self.short_copies.follow(sample, inspector);
        }
        if sample.has_chain_of_branches {
            let outermost = unwinders[0].outermost(sample, *settings, spaces, binaries);
            let end =
                |is_root| if is_root { StackEnd::Root } else { StackEnd::BeyondBranchRecords };
            sample.chain.end = outermost.filter(|it| it.is_known()).map(|it| end(it.is_root()));
        } else if sample.chain.is_at_limit(self.kernel_frame_limit) {
            let outermost = unwinders[0].outermost(sample, *settings, spaces, binaries);
            let would_go_on = outermost.is_none_or(|frame| frame.may_have_frame_record());
            sample.chain.end = would_go_on.then_some(StackEnd::TooDeep);
        }
    }

    /// Does the most of [`Self::unwind`] on several cores, if there are samples enough for that.
    pub(super) fn unwind_ahead(&mut self, samples: &mut [&mut Sample]) {
        let Self { spaces, binaries, settings, unwinders, inspector, .. } = self;
        let threads = samples.len() / MIN_SAMPLES_PER_THREAD;
        if threads < 2 {
            return;
        }
        let threads = threads.min(thread_pool::cores());
        unwinders.resize_with(unwinders.len().max(threads), Unwinder::default);
        // A task's samples follow each other, as an unwinder is quickest with what it has just seen.
        samples.sort_by_cached_key(|sample| sample.stamp.tid);
        let batches = Mutex::new(samples.chunks_mut(SAMPLES_PER_BATCH));
        let next_batch = || batches.lock().ok()?.next();
        thread_pool::map(&mut unwinders[..threads], threads, |unwinder| {
            for sample in std::iter::from_fn(next_batch).flatten() {
                inspector.runtimes.unwind(unwinder, sample, *settings, spaces, binaries);
            }
        });
    }
}
