//! What is read from a sampled thread's memory: a stack that its copy could not hold, and a script's
//! frames.

use std::sync::{PoisonError, RwLock};

use foldhash::HashMap;

use super::causes::{self, Blocked, Descriptors};
use crate::arch::Arch;
use crate::backend::{self, Inspect};
use crate::host::{self, memory};
use crate::runtime::{Runtimes, ScriptReader};
use crate::sample::{CallChain, Frame, Inspection, Pid, RED_ZONE_BYTES, Sample, Sideband, Stamp};
use crate::unwind::Registers;

/// Reading this much takes a tenth of the time between two samples.
const MAX_STACK_BYTES: u64 = 1 << 20;
/// The outermost frame has a size too.
const ROOT_FRAME_BYTES: u64 = 1024;

#[derive(Default)]
pub struct Inspector {
    pub runtimes: Runtimes,
    pub descriptors: Descriptors,
    /// The threads whose whole stacks are wanted, with the address at which each ends.
    stacks: RwLock<HashMap<Pid, u64>>,
}

impl Inspector {
    /// With no `end`, the thread's stack is wanted no longer.
    pub(super) fn want_stack(&self, tid: Pid, end: Option<u64>) {
        let mut stacks = self.stacks.write().unwrap_or_else(PoisonError::into_inner);
        match end {
            Some(end) => stacks.insert(tid, end.saturating_add(ROOT_FRAME_BYTES)),
            None => stacks.remove(&tid),
        };
    }
}

impl backend::Inspector for Inspector {
    fn is_wanted(&self) -> bool {
        self.runtimes.needs_inspection() || self.stacks.read().is_ok_and(|all| !all.is_empty())
    }

    fn awaits(&self, stamp: &Stamp, sideband: &Sideband) -> bool {
        self.runtimes.awaits(stamp, sideband)
    }

    fn begin(&self) -> Box<dyn Inspect + '_> {
        Box::new(Reader { inspector: self, scripts: ScriptReader::default() })
    }
}

struct Reader<'i> {
    inspector: &'i Inspector,
    scripts: ScriptReader,
}

impl Inspect for Reader<'_> {
    fn inspect(&mut self, sample: &Sample, has_not_run: &dyn Fn() -> bool) -> Option<Inspection> {
        self.inspector.inspect(&mut self.scripts, sample, has_not_run)
    }

    fn notice_switch(&mut self, sample: &Sample) {
        causes::notice_switch(sample, &self.inspector.descriptors);
    }

    fn examine(&mut self, thread: Stamp, stack_bytes: usize) -> Option<Sample> {
        self.inspector.examine(&mut self.scripts, thread, stack_bytes)
    }
}

impl Inspector {
    /// Samples a blocked thread through `/proc`, which gives only its pc and stack pointer. The
    /// sample belongs to no event, and its time is that at which the reading ended.
    pub(super) fn examine(
        &self,
        scripts: &mut ScriptReader,
        thread: Stamp,
        stack_bytes: usize,
    ) -> Option<Sample> {
        let start = host::monotonic_time();
        let Blocked { blockage, abi, stack_pointer, pc } =
            causes::look_up(thread, &self.descriptors)?;
        let mut sample = Sample {
            stamp: Stamp { event: usize::MAX, ..thread },
            chain: CallChain::of_leaf(Frame::User(pc)),
            register_mask: Some(Arch::host()?.least_registers()),
            abi,
            registers: vec![stack_pointer, pc],
            stack: memory::read(thread.tid, stack_pointer, stack_bytes),
            blockage: Some(Box::new(blockage)),
            ..Sample::default()
        };
        sample.inspection = self.inspect(scripts, &sample, &|| true);
        sample.stamp.time = host::monotonic_time();
        sample.period = sample.stamp.time - start;
        Some(sample)
    }

    pub(super) fn inspect(
        &self,
        scripts: &mut ScriptReader,
        sample: &Sample,
        has_not_run: &dyn Fn() -> bool,
    ) -> Option<Inspection> {
        let Stamp { pid, tid, .. } = sample.stamp;
        let end = self.stacks.read().ok()?.get(&tid).copied();
        let runtime = self.runtimes.of(pid).filter(|runtime| runtime.needs_inspection());
        if end.is_none() && runtime.is_none() {
            return None;
        }
        let arch = sample.abi.arch_on(Arch::host()?)?;
        let registers = Registers::of_sample(arch, sample.register_mask?, &sample.registers)?;
        let start = registers.position.checked_sub(RED_ZONE_BYTES as u64)?;
        let whole = end.map(|end| {
            memory::read(tid, start, end.saturating_sub(start).min(MAX_STACK_BYTES) as usize)
        });
        let first = runtime
            .as_ref()
            .and_then(|runtime| scripts.read_stack(runtime, sample.stamp, &registers));
        let stack =
            whole.or_else(|| first.clone()).filter(|stack| !stack.is_empty() && has_not_run())?;
        // Names stay as they are, so the thread may run while they are read.
        let calls = first.and_then(|_| scripts.name_calls(pid));
        Some(Inspection { stack, calls: calls.unwrap_or_default() })
    }
}
