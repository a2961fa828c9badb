//! Turns time off the CPU into samples, and finds their stacks.
//!
//! Every wait is timed exactly, and one of at least a period becomes one sample of its own length.
//! Shorter ones add up, and the one that completes a period stands for it.
//!
//! The kernel copies the stack at each switch for as long as there is room for that. Of a program
//! that switches faster it still takes a regular sample of the switches. A thread's waits without a
//! stack are then pooled by their length, and each regular sample stands for its pool, as far as
//! one sample can be trusted to. The rest has no stack.

use std::fs;

use super::coverage::Coverage;
use super::processes::Processes;
use crate::arch::Arch;
use crate::backend::SwitchTracking;
use crate::host::{self, memory};
use crate::sample::attr::{Attr, field};
use crate::sample::{CallChain, Frame, Marker, RegisterAbi, Sample, StackEnd, Stamp};

/// A longer wait can be looked at in `/proc`, and is too much time to give to another's stack.
const LONGEST_POOLED: u64 = 64_000_000;
/// A wait that is younger than this has probably ended by the time that we hear of it.
const YOUNGEST_EXAMINED: u64 = 2_000_000;

/// One regular sample stands for at most this long, or this part of its thread's waits so far.
const TRUSTED_NANOSECONDS: u64 = 16_000_000;
const TRUSTED_PERCENT: u64 = 4;

pub struct Output<'o> {
    pub processes: &'o mut Processes,
    pub coverage: &'o mut Coverage,
    pub samples: &'o mut Vec<Sample>,
}

/// The waits of one thread that are of one kind, and within a factor of √2 in length.
struct Pool {
    class: (Marker, u32),
    length: u64,
}

impl Pool {
    fn of(pools: &mut Vec<Self>, class: (Marker, u32)) -> &mut Self {
        let index = pools.iter().position(|pool| pool.class == class).unwrap_or_else(|| {
            pools.push(Self { class, length: 0 });
            pools.len() - 1
        });
        &mut pools[index]
    }
}

/// A switch's stack as the kernel sampled it.
#[derive(Default)]
struct Switch {
    sample: Option<Box<Sample>>,
    /// Whether it was taken by the regular sample alone.
    stands_for_pool: bool,
}

#[derive(Default)]
pub struct ThreadWaits {
    /// The samples of a switch come just before its record.
    next: Switch,
    current: Switch,
    began: u64,
    is_examined: bool,
    /// Read from `/proc` at this time, and so this wait's own only if it lasted until then.
    read_later: Option<(u64, CallChain)>,
    pools: Vec<Pool>,
    waited: u64,
}

impl ThreadWaits {
    pub fn note_switch_sample(&mut self, sample: &mut Sample) {
        let is_regular = sample.stamp.event == SwitchTracking::SOME_SWITCHES;
        self.next.stands_for_pool = is_regular && self.next.sample.is_none();
        let emptied = Sample { stamp: sample.stamp, ..Sample::default() };
        self.next.sample = Some(Box::new(std::mem::replace(sample, emptied)));
    }

    pub fn begin(&mut self, time: u64) {
        (self.current, self.began) = (std::mem::take(&mut self.next), time);
    }

    pub fn forget_stack(&mut self) {
        let pools = std::mem::take(&mut self.pools);
        *self = Self { pools, waited: self.waited, ..Self::default() };
    }

    /// The current wait's stack, given that it has lasted until `time`.
    fn stack(&mut self, time: u64, processes: &mut Processes) -> Option<&CallChain> {
        match (&self.read_later, &mut self.current.sample) {
            (Some((read, stack)), _) if *read <= time => Some(stack),
            (_, sample) => Some(unwound(sample.as_mut()?, processes)),
        }
    }
}

/// The copy of the stack is freed, since a wait can last for hours.
fn unwound<'s>(sample: &'s mut Sample, processes: &mut Processes) -> &'s CallChain {
    processes.unwind(sample);
    sample.stack = Vec::new();
    sample.inspection.iter_mut().for_each(|inspection| inspection.stack = Vec::new());
    &sample.chain
}

pub struct Waits {
    period: u64,
    /// What short waits have added up to since the last of their samples.
    short: u64,
    has_stacks: bool,
    stack_bytes: usize,
    samples_switches: bool,
}

impl Waits {
    /// So that a crowd of blocked threads does not hold up the samples.
    pub const MAX_READS_A_SWEEP: usize = 256;

    pub fn new(clock: &Attr, samples_switches: bool) -> Self {
        Self {
            period: clock.clock_period(),
            short: 0,
            has_stacks: clock.samples(field::CALLCHAIN),
            stack_bytes: clock.user_stack_bytes as usize,
            samples_switches,
        }
    }

    /// The current wait has lasted `length` more, up to the stamp's time.
    pub fn add(
        &mut self,
        thread: &mut ThreadWaits,
        why: Marker,
        stamp: Stamp,
        length: u64,
        out: &mut Output,
    ) {
        let age = stamp.time.saturating_sub(thread.began);
        let has_own_stack = (thread.current.sample.is_some() && !thread.current.stands_for_pool)
            || thread.read_later.as_ref().is_some_and(|(read, _)| *read <= stamp.time);
        let class = (self.samples_switches && age <= LONGEST_POOLED)
            .then(|| (why, (age * age).max(1).ilog2()));
        thread.waited += length;
        let Some(class) = class.filter(|_| !has_own_stack) else {
            if let Some(weight) = self.weight(length) {
                self.push(why, stamp, weight, thread.stack(stamp.time, out.processes), out.samples);
            }
            return;
        };
        let pool = Pool::of(&mut thread.pools, class);
        pool.length += length;
        if let Some(sample) = &mut thread.current.sample {
            let pooled = std::mem::take(&mut pool.length);
            let trusted = (thread.waited / 100 * TRUSTED_PERCENT).max(TRUSTED_NANOSECONDS);
            let trusted = trusted.max(length).min(pooled);
            for (part, stack) in
                [(pooled - trusted, None), (trusted, Some(unwound(sample, out.processes)))]
            {
                if let Some(weight) = self.weight(part) {
                    self.push(why, stamp, weight, stack, out.samples);
                }
            }
        }
    }

    /// What no regular sample has stood for goes without a stack.
    pub fn empty_pools(&mut self, thread: &mut ThreadWaits, stamp: Stamp, out: &mut Output) {
        for Pool { class: (why, _), length } in thread.pools.drain(..) {
            if let Some(weight) = self.weight(length) {
                self.push(why, stamp, weight, None, out.samples);
            }
        }
    }

    /// `None` for a short wait that gets no sample.
    fn weight(&mut self, length: u64) -> Option<u64> {
        if length >= self.period {
            return Some(length);
        }
        self.short += length;
        self.short = self.short.checked_sub(self.period)?;
        Some(self.period)
    }

    fn push(
        &self,
        why: Marker,
        stamp: Stamp,
        weight: u64,
        stack: Option<&CallChain>,
        out: &mut Vec<Sample>,
    ) {
        let mut sample = Sample::of_marker(why, stamp, weight);
        sample.chain.has_callers = self.has_stacks;
        if let Some(stack) = stack.filter(|stack| self.has_stacks && !stack.user_part().is_empty())
        {
            sample.chain.frames.extend(stack.user_part());
            sample.chain.end = stack.end;
        }
        out.push(sample);
    }

    /// Once for each wait that goes on: unwinds its stack, and asks `/proc` for what that lacks.
    pub fn examine(
        &self,
        thread: &mut ThreadWaits,
        why: Marker,
        stamp: Stamp,
        reads_left: &mut usize,
        processes: &mut Processes,
    ) {
        if thread.is_examined || stamp.time < thread.began + YOUNGEST_EXAMINED {
            return;
        }
        let is_wanted = thread.current.sample.as_mut().is_none_or(|sample| {
            unwound(sample, processes).end == Some(StackEnd::AbsentPage)
                || processes.lacks_script_frames(sample)
        });
        if is_wanted && why == Marker::Blocked && self.stack_bytes > 0 {
            let Some(left) = reads_left.checked_sub(1) else { return };
            *reads_left = left;
            thread.read_later =
                read_blocked(stamp, thread.current.sample.as_deref(), self.stack_bytes).map(
                    |mut copy| {
                        processes.inspect_blocked(&mut copy);
                        (host::monotonic_time(), unwound(&mut copy, processes).clone())
                    },
                );
        }
        thread.is_examined = true;
    }
}

/// The stack of a blocked thread. `/proc` gives only two registers, so those that the kernel
/// `sampled` at the switch are better.
fn read_blocked(stamp: Stamp, sampled: Option<&Sample>, bytes: usize) -> Option<Sample> {
    let call = fs::read_to_string(format!("/proc/{}/syscall", stamp.tid)).ok()?;
    let mut from_last = call
        .split_whitespace()
        .rev()
        .map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (pc, stack_pointer) = (from_last.next()??, from_last.next()??);
    let arch = Arch::host()?;
    let is_narrow = u32::try_from(pc | stack_pointer).is_ok();
    let (mask, abi, registers) = match sampled {
        Some(sample) => (arch.sampled_registers(), sample.abi, sample.registers.clone()),
        None if is_narrow => (arch.least_registers(), RegisterAbi::Bits32, vec![stack_pointer, pc]),
        None => (arch.least_registers(), RegisterAbi::Bits64, vec![stack_pointer, pc]),
    };
    let stack = Some(memory::read(stamp.tid, stack_pointer, bytes)).filter(|it| !it.is_empty())?;
    let chain = CallChain::of_leaf(Frame::User(pc));
    Some(Sample {
        stamp,
        chain,
        register_mask: Some(mask),
        abi,
        registers,
        stack,
        ..Sample::default()
    })
}
