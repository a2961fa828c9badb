//! Turns time off the CPU into samples, and finds their stacks, causes and wakers.
//!
//! Every wait is timed exactly, and one of at least a period becomes one sample of its own length.
//! Shorter ones add up, and the one that completes a period stands for it.
//!
//! The kernel copies the stack at each switch for as long as there is room for that. Of a program
//! that switches faster it still takes a regular sample of the switches. A thread's waits without a
//! stack are then pooled by their length, and each regular sample stands for its pool, as far as
//! one sample can be trusted to. The rest has no stack.

use super::causes::Children;
use super::coverage::Coverage;
use super::processes::Processes;
use super::wakers;
use crate::arch::Arch;
use crate::backend::SwitchTracking;
use crate::sample::attr::{Attr, field};
use crate::sample::wait::{CPU_QUEUE, Wait};
use crate::sample::{CallChain, Marker, Sample, StackEnd, Stamp};

/// A longer wait can be looked at in `/proc`, and is too much time to give to another's stack.
const LONGEST_POOLED: u64 = 64_000_000;
/// By this age the sampler has examined a wait, if it is going to.
const YOUNGEST_EXAMINED: u64 = 6_000_000;

/// One regular sample stands for at most this long, or this part of its thread's waits so far.
const TRUSTED_NANOSECONDS: u64 = 16_000_000;
const TRUSTED_PERCENT: u64 = 4;

pub struct Output<'o> {
    pub processes: &'o mut Processes,
    pub coverage: &'o mut Coverage,
    pub samples: &'o mut Vec<Sample>,
}

/// The kind of a wait, whether it is for a CPU after being woken, and its length within a factor of √2.
type Class = (Marker, bool, u32);

/// The waits of one thread that are of one class.
struct Pool {
    class: Class,
    length: u64,
    count: u64,
}

impl Pool {
    fn of(pools: &mut Vec<Self>, class: Class) -> &mut Self {
        let index = pools.iter().position(|pool| pool.class == class).unwrap_or_else(|| {
            pools.push(Self { class, length: 0, count: 0 });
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
    /// Found when it is unwound.
    cause: String,
}

impl Switch {
    /// The copy of the stack is freed, since a wait can last for hours.
    fn unwind(&mut self, processes: &mut Processes) -> Option<&Sample> {
        let sample = self.sample.as_mut()?;
        if sample.chain.end.is_none() && self.cause.is_empty() {
            self.cause = processes.cause(sample);
        }
        processes.unwind(sample);
        sample.stack = Vec::new();
        sample.inspection.iter_mut().for_each(|inspection| inspection.stack = Vec::new());
        Some(sample)
    }
}

/// What `/proc` showed by this time. It is of this wait only if that lasted until then.
struct Examined {
    time: u64,
    cause: String,
    stack: Option<CallChain>,
}

#[derive(Default)]
pub struct ThreadWaits {
    /// The samples of a switch come just before its record.
    next: Switch,
    current: Switch,
    began: u64,
    /// So far, and only while the events were on.
    length: u64,
    needs_no_look: bool,
    /// In time order.
    examined: Vec<Examined>,
    /// Whether the wait has been in a sample or a pool, as part of a long one is before its end.
    is_counted: bool,
    /// The sample of the wake-up that is ending the wait.
    wakeup: Option<Box<Sample>>,
    /// After that, the thread waits for a CPU.
    is_woken: bool,
    pools: Vec<Pool>,
    waited: u64,
}

fn take(sample: &mut Sample) -> Box<Sample> {
    Box::new(std::mem::replace(sample, Sample { stamp: sample.stamp, ..Sample::default() }))
}

impl ThreadWaits {
    pub fn note_switch_sample(&mut self, sample: &mut Sample) {
        let is_regular = sample.stamp.event == SwitchTracking::SOME_SWITCHES;
        self.next.stands_for_pool = is_regular && self.next.sample.is_none();
        self.next.sample = Some(take(sample));
    }

    pub fn begin(&mut self, time: u64) {
        (self.current, self.began, self.length) = (std::mem::take(&mut self.next), time, 0);
    }

    pub fn forget_stack(&mut self) {
        let pools = std::mem::take(&mut self.pools);
        *self = Self { pools, waited: self.waited, ..Self::default() };
    }

    /// False if the thread has been woken already: the waker's own events report that as well.
    pub fn note_wakeup(&mut self, sample: &mut Sample) -> bool {
        self.wakeup = (!self.is_woken).then(|| take(sample));
        !self.is_woken
    }

    /// Call once the wait has been added up to its wake-up.
    pub fn begin_queueing(&mut self, time: u64) {
        (self.wakeup, self.is_woken, self.is_counted) = (None, true, false);
        (self.began, self.length) = (time, 0);
    }

    /// The kernel's sample of the switch has all the registers, so its stack is kept where that will do.
    pub fn note_examination(&mut self, look: &mut Sample, processes: &mut Processes) {
        if look.stamp.time - look.period < self.began || self.is_woken {
            return;
        }
        let (time, cause) = (look.stamp.time, processes.cause(look));
        if let Some(sample) = &mut self.current.sample {
            if sample.register_mask.is_some() {
                sample.inspection = sample.inspection.take().or(look.inspection.take());
            }
            look.register_mask = Arch::host().map(Arch::sampled_registers);
            (look.abi, look.registers) = (sample.abi, sample.registers.clone());
        }
        let mut copy = Switch {
            sample: (!look.stack.is_empty()).then(|| take(look)),
            cause,
            ..Switch::default()
        };
        let stack = copy.unwind(processes).map(|sample| sample.chain.clone());
        self.examined.push(Examined { time, cause: copy.cause, stack });
        self.examined.sort_by_key(|examined| examined.time);
    }

    fn examined_by(&self, time: u64) -> Option<&Examined> {
        self.examined.iter().rfind(|examined| examined.time <= time)
    }
}

/// A part of the time off the CPU that is to become a sample.
struct Piece {
    why: Marker,
    stamp: Stamp,
    length: u64,
    /// How many waits it is made of.
    count: u64,
}

pub struct Waits {
    pub children: Children,
    period: u64,
    /// What short waits have added up to since the last of their samples.
    short: u64,
    has_stacks: bool,
    stack_bytes: usize,
    samples_switches: bool,
}

impl Waits {
    /// So that a crowd of blocked threads does not hold up the samples.
    pub const MAX_READS_PER_SWEEP: usize = 256;

    pub fn new(clock: &Attr, samples_switches: bool) -> Self {
        Self {
            children: Children::default(),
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
        let is_known = (thread.current.sample.is_some() && !thread.current.stands_for_pool)
            || thread.examined_by(stamp.time).is_some();
        let count = u64::from(length > 0 && !std::mem::replace(&mut thread.is_counted, true));
        (thread.waited, thread.length) = (thread.waited + length, thread.length + length);
        if is_known || !self.samples_switches || age > LONGEST_POOLED {
            return self.push_current(Piece { why, stamp, length, count }, thread, out);
        }
        let pool = Pool::of(&mut thread.pools, (why, thread.is_woken, (age * age).max(1).ilog2()));
        (pool.length, pool.count) = (pool.length + length, pool.count + count);
        if thread.current.sample.is_some() {
            let (pooled, count) =
                (std::mem::take(&mut pool.length), std::mem::take(&mut pool.count));
            let trusted = (thread.waited / 100 * TRUSTED_PERCENT).max(TRUSTED_NANOSECONDS);
            let trusted = trusted.max(length).min(pooled);
            let others = in_proportion(count, pooled - trusted, pooled);
            self.push_unknown(
                Piece { why, stamp, length: pooled - trusted, count: others },
                thread.is_woken,
                out,
            );
            self.push_current(
                Piece { why, stamp, length: trusted, count: count - others },
                thread,
                out,
            );
        }
    }

    /// What no regular sample has stood for goes without a stack.
    pub fn empty_pools(&mut self, thread: &mut ThreadWaits, stamp: Stamp, out: &mut Output) {
        for Pool { class: (why, is_woken, _), length, count } in thread.pools.drain(..) {
            self.push_unknown(Piece { why, stamp, length, count }, is_woken, out);
        }
    }

    /// `None` for a short wait that gets no sample. One that does stands for as many as fill a period.
    fn sample_of(
        &mut self,
        Piece { why, stamp, length, count }: Piece,
        is_woken: bool,
    ) -> Option<(Sample, Wait)> {
        if length < self.period {
            self.short += length;
            self.short = self.short.checked_sub(self.period)?;
        }
        let mut sample = Sample::of_marker(why, stamp, length.max(self.period));
        sample.chain.has_callers = self.has_stacks;
        let cause = if is_woken || why == Marker::Preempted { CPU_QUEUE } else { "" };
        let (each, count) = (length / count.max(1), in_proportion(count, sample.period, length));
        Some((sample, Wait { cause: cause.into(), count, length: each, waker: None }))
    }

    fn push_unknown(&mut self, piece: Piece, is_woken: bool, out: &mut Output) {
        let sample = self.sample_of(piece, is_woken);
        out.samples
            .extend(sample.map(|(sample, wait)| Sample { wait: Some(wait.into()), ..sample }));
    }

    fn push_current(&mut self, piece: Piece, thread: &mut ThreadWaits, out: &mut Output) {
        let Some((mut sample, mut wait)) = self.sample_of(piece, thread.is_woken) else { return };
        let Stamp { pid, time, .. } = sample.stamp;
        thread.current.unwind(out.processes);
        let (examined, current) = (thread.examined_by(time), &thread.current);
        let stack = examined
            .and_then(|it| it.stack.as_ref())
            .or(current.sample.as_ref().map(|it| &it.chain));
        if let Some(stack) = stack.filter(|stack| self.has_stacks && !stack.user_part().is_empty())
        {
            sample.chain.frames.extend(stack.user_part());
            sample.chain.end = stack.end;
        }
        if wait.cause.is_empty() {
            let cause = examined.map_or(&current.cause, |examined| &examined.cause);
            wait.cause = self
                .children
                .complete(cause, pid, thread.began..time, &out.processes.spaces)
                .unwrap_or(cause.clone());
        }
        wait.length = thread.length;
        wait.waker =
            thread.wakeup.as_mut().map(|wakeup| wakers::of(wakeup, &wait.cause, out.processes));
        out.samples.push(Sample { wait: Some(wait.into()), ..sample });
    }

    /// Once for each wait that goes on: unwinds its stack, and asks `/proc` for what is still lacking.
    pub fn examine(
        &self,
        thread: &mut ThreadWaits,
        why: Marker,
        stamp: Stamp,
        reads_left: &mut usize,
        processes: &mut Processes,
    ) {
        if thread.needs_no_look || stamp.time < thread.began + YOUNGEST_EXAMINED {
            return;
        }
        let is_poor = |sample: &Sample| sample.chain.end == Some(StackEnd::AbsentPage);
        thread.current.unwind(processes);
        let sampled = thread.current.sample.as_deref();
        let has_stack =
            sampled.is_some_and(|it| !is_poor(it) && !processes.lacks_script_frames(it));
        let is_enough = thread
            .examined
            .iter()
            .any(|it| has_stack || it.stack.is_some() || self.stack_bytes == 0);
        if !is_enough && why == Marker::Blocked && !thread.is_woken {
            let Some(left) = reads_left.checked_sub(1) else { return };
            *reads_left = left;
            if let Some(mut look) =
                processes.examine(stamp, if has_stack { 0 } else { self.stack_bytes })
            {
                thread.note_examination(&mut look, processes);
            }
        }
        thread.needs_no_look = true;
    }
}

/// Rounded to the nearest.
fn in_proportion(count: u64, part: u64, whole: u64) -> u64 {
    (count as f64 * part as f64 / whole.max(1) as f64).round() as u64
}
