//! Pairs each exit with its entry.
//!
//! The two have the same stack pointer and the same return address. Nothing is concluded from the
//! order of stack pointers, so coroutines and signal stacks need no care: a call is unfinished once
//! another takes its very place, or its thread ends.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::stack_reader::{StackCopy, StackReader};
use super::totals::{SlowCall, Totals, Values};
use crate::arch::Arch;
use crate::backend::probing::{COST_CLASSES, Change, HitSink, Metric, OTHER_PROBE, cost_class};
use crate::host;
use crate::probe::{FunctionId, Image, Role};
use crate::sample::{Pid, Sample, Stamp};
use crate::unwind::Registers;

/// Go moves a stack by a multiple of this.
const GO_STACK_ALIGNMENT: u64 = 2048;
/// At each pause: how many calls in progress are considered, and how many have their stacks read.
const CALLS_PER_PAUSE: usize = 64;
const READS_PER_PAUSE: usize = 2;
/// Of a Go slot: how many may have been left by a panic, and how many keep their stacks.
const NEAREST_CALLS: usize = 16;
/// In a deeper recursion, a call keeps only this much of its stack.
const CALLS_WITH_STACKS: usize = 4096;
const LEAST_STACK_BYTES: usize = 64;
const MAX_SPARE_SAMPLES: usize = 64;

type Hits = [u64; COST_CLASSES];

/// What a call runs on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Context {
    Thread(Pid),
    Goroutine(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Slot {
    function: FunctionId,
    /// The stack pointer. For Go, the part of it that a move keeps.
    position: u64,
    goroutine: Option<u64>,
}

/// Where a thread is at a hit.
#[derive(Clone, Copy)]
struct Position {
    context: Context,
    stack_pointer: u64,
    /// Without the upper bits, in which it may be signed.
    return_address: u32,
    /// Of the context, before this one.
    hits: Hits,
}

struct Call {
    entry: Box<Sample>,
    position: Position,
    class: usize,
    image: Arc<Image>,
    is_first: bool,
    /// The last of its probes that was hit.
    last: Role,
    /// A longer copy of its stack, and when that had been read.
    stack: Option<(StackCopy, u64)>,
}

#[derive(Default)]
struct Process {
    image: Arc<Image>,
    /// Only Go can have several in a slot, outermost first.
    open: HashMap<Slot, SmallVec<[Call; 1]>>,
    hits: HashMap<Context, Hits>,
    /// When each thread last began to lose hits, and when any last stopped.
    gaps: HashMap<Pid, u64>,
    end_of_gaps: u64,
    /// The pc and stack pointer of each thread's latest hit that may come twice.
    interrupted: HashMap<Pid, (u64, u64)>,
}

impl Process {
    /// Whether the call's exit could have been lost, and so another call's been taken for it.
    fn has_gap_in(&self, call: &Call, may_have_moved: bool) -> bool {
        let Stamp { tid, time, .. } = call.entry.stamp;
        self.gaps.get(&tid).is_some_and(|&since| since >= time)
            || (may_have_moved && self.end_of_gaps >= time)
    }

    /// For a call that was still open at `time`, when its thread or the measurement ended.
    fn abandon_at_end(&self, call: &Call, time: u64, totals: &mut Totals) {
        let unfinished = totals.unfinished;
        self.abandon(call, totals);
        if totals.unfinished > unfinished {
            totals.open_at_end.add(time.saturating_sub(call.entry.stamp.time));
        }
    }

    /// For a call whose exit will not be seen.
    fn abandon(&self, call: &Call, totals: &mut Totals) {
        match call.last {
            _ if self.has_gap_in(call, totals.is_go) => {}
            Role::Jump => totals.jumped += 1,
            _ => totals.unfinished += 1,
        }
    }
}

pub struct Pairing {
    pub totals: Vec<Totals>,
    arch: Arch,
    metrics: Vec<Metric>,
    slowest_kept: usize,
    processes: HashMap<Pid, Process>,
    /// The calls whose stacks have not been read, by process, slot and time. Some have ended.
    unread: VecDeque<(Pid, Slot, u64)>,
    stacks: StackReader,
    #[expect(clippy::vec_box, reason = "the boxes themselves are what is used again")]
    spare: Vec<Box<Sample>>,
}

impl Pairing {
    pub fn new(arch: Arch, metrics: Vec<Metric>, slowest_kept: usize) -> Self {
        let (totals, processes, unread, stacks, spare) = Default::default();
        Self { totals, arch, metrics, slowest_kept, processes, unread, stacks, spare }
    }

    fn enter(&mut self, slot: Slot, position: Position, class: usize, hit: &Sample) {
        let Some(process) = self.processes.get_mut(&hit.stamp.pid) else { return };
        let totals = &mut self.totals[slot.function];
        (totals.entries, totals.is_go) = (totals.entries + 1, slot.goroutine.is_some());
        let is_crowded = process.open.len() > CALLS_WITH_STACKS;
        let calls = process.open.entry(slot).or_default();
        let replaced =
            match calls.last_mut().filter(|it| it.position.stack_pointer == position.stack_pointer)
            {
                Some(call)
                    if call.last == Role::Repeat
                        && call.position.return_address == position.return_address =>
                {
                    (call.last, totals.repeats) = (Role::Entry, totals.repeats + 1);
                    return;
                }
                Some(_) => calls.pop(),
                None => None,
            };
        let mut entry = self.spare.pop().unwrap_or_default();
        copy(hit, &mut entry, is_crowded || calls.len() > NEAREST_CALLS || self.slowest_kept == 0);
        let (image, is_first) = (process.image.clone(), totals.entries == 1);
        calls.push(Call {
            entry,
            position,
            class,
            image,
            is_first,
            last: Role::Entry,
            stack: None,
        });
        replaced.inspect(|call| process.abandon(call, totals));
        self.unread.extend((!totals.is_go && self.slowest_kept > 0).then_some((
            hit.stamp.pid,
            slot,
            hit.stamp.time,
        )));
    }

    fn leave(&mut self, slot: Slot, position: Position, role: Role, hit: &Sample) -> Option<()> {
        let (process, totals) =
            (self.processes.get_mut(&hit.stamp.pid)?, &mut self.totals[slot.function]);
        let calls = process.open.get_mut(&slot)?;
        let returns_there = |call: &Call| call.position.return_address == position.return_address;
        let is_unmoved = |call: &Call| {
            call.position.stack_pointer == position.stack_pointer && returns_there(call)
        };
        let unmoved =
            (0..calls.len()).rev().take(NEAREST_CALLS).find(|&index| is_unmoved(&calls[index]));
        let place = (hit.chain.leaf().address(), position.stack_pointer);
        let is_new = || !process.interrupted.values().any(|&it| it == place);
        let index =
            unmoved.or_else(|| calls.iter().rposition(returns_there).filter(|_| is_new()))?;
        match (role, calls[index].last) {
            // The jump may have ended the call, and this be another from the same place.
            (Role::TailReturn, Role::Jump) => return None,
            (Role::Return | Role::TailReturn, _) => {}
            _ => {
                calls[index].last = role;
                return None;
            }
        }
        let (skipped, mut call) = (Vec::from_iter(calls.drain(index + 1..)), calls.pop()?);
        if calls.is_empty() {
            process.open.remove(&slot);
        }
        skipped.iter().for_each(|call| process.abandon(call, totals));
        let (Stamp { pid, tid, time, .. }, end) = (call.entry.stamp, hit.stamp.time);
        self.unread.pop_back_if(|last| *last == (pid, slot, time));
        // A goroutine that waits leaves its thread to others, whose counts would pass for its own.
        let has_thread = tid == hit.stamp.tid && !totals.is_go;
        if process.has_gap_in(&call, !has_thread) {
            return None;
        }

        let mut hits = Hits::default();
        match position.context == call.position.context {
            true => {
                hits = std::array::from_fn(|class| position.hits[class] - call.position.hits[class])
            }
            false => {
                (hits[call.class], hits[OTHER_PROBE]) = (1, call.image.probes.len() as u64 - 1)
            }
        }
        let counts = hit.readings.iter().zip(&call.entry.readings).filter(|_| has_thread);
        let amounts = [end - time]
            .into_iter()
            .chain(counts.map(|(now, then)| now.total.saturating_sub(then.total)));
        let cost =
            |metric: &Metric| metric.costs.iter().zip(hits).map(|(cost, hits)| cost * hits).sum();
        let values: Values = amounts
            .zip(&self.metrics)
            .map(|(amount, metric)| amount.saturating_sub(cost(metric)))
            .collect();
        let time = values[0];
        totals.hits.iter_mut().zip(hits).for_each(|(total, hits)| *total += hits);
        totals.add(values, call.is_first);

        // What was read after the call had ended may be another's.
        let stack = call.stack.take().filter(|(_, read_by)| *read_by < end);
        if totals.time_to_beat(self.slowest_kept).is_some_and(|least| time >= least) {
            stack.into_iter().for_each(|(copy, _)| call.entry.stack = copy.to_vec());
            totals
                .keep(SlowCall { time, sample: call.entry, image: call.image }, self.slowest_kept);
        } else if self.spare.len() < MAX_SPARE_SAMPLES {
            self.spare.push(call.entry);
        }
        Some(())
    }
}

/// Reuses the buffers of `to`.
fn copy(from: &Sample, to: &mut Sample, is_brief: bool) {
    (to.stamp, to.abi, to.register_mask) = (from.stamp, from.abi, from.register_mask);
    to.readings.clone_from(&from.readings);
    to.registers.clone_from(&from.registers);
    let (frames, bytes) = if is_brief { (1, LEAST_STACK_BYTES) } else { (usize::MAX, usize::MAX) };
    from.chain.frames[..frames.min(from.chain.frames.len())].clone_into(&mut to.chain.frames);
    from.stack[..bytes.min(from.stack.len())].clone_into(&mut to.stack);
}

impl HitSink for Pairing {
    fn hit(&mut self, hit: &Sample) {
        let Some(process) = self.processes.get_mut(&hit.stamp.pid) else { return };
        let registers = hit
            .register_mask
            .and_then(|mask| Registers::of_sample(self.arch, mask, &hit.registers));
        let image = process.image.clone();
        let Some((registers, probe)) =
            registers.and_then(|it| Some((it.clone(), image.probes.get(&it.pc)?)))
        else {
            return;
        };
        let goroutine =
            self.arch.goroutine_slot().filter(|_| probe.is_go).and_then(|slot| registers.get(slot));
        let context = goroutine.map_or(Context::Thread(hit.stamp.tid), Context::Goroutine);
        let return_address = match self.arch.link_register_slot() {
            Some(slot) => registers.get(slot),
            None => hit.stack.first_chunk().copied().map(u64::from_ne_bytes),
        };
        let (hits, class, stack_pointer) =
            (process.hits.entry(context).or_default(), cost_class(probe), registers.position);
        let position = Position {
            context,
            stack_pointer,
            return_address: return_address.unwrap_or(0) as u32,
            hits: *hits,
        };
        hits[class] += 1;
        hits[OTHER_PROBE] += image.probes.len() as u64 - 1;
        for &(role, function) in &probe.roles {
            self.totals.resize_with(self.totals.len().max(function + 1), Totals::default);
            let in_stack =
                if probe.is_go { stack_pointer % GO_STACK_ALIGNMENT } else { stack_pointer };
            let slot = Slot { function, position: in_stack, goroutine };
            match role {
                Role::Entry => self.enter(slot, position, class, hit),
                _ => _ = self.leave(slot, position, role, hit),
            }
        }
    }

    fn change(&mut self, pid: Pid, time: u64, change: Change) {
        match change {
            Change::Image(image) => self.processes.entry(pid).or_default().image = image,
            Change::Gap { tid, until } => {
                let Some(process) = self.processes.get_mut(&pid) else { return };
                process.gaps.insert(tid, time);
                process.end_of_gaps = process.end_of_gaps.max(until);
            }
            Change::Interrupted { tid, pc, stack_pointer } => {
                let Some(process) = self.processes.get_mut(&pid) else { return };
                process.interrupted.insert(tid, (pc, stack_pointer));
                let may_come_again =
                    |slot: &Slot| slot.goroutine.is_some() || self.arch == Arch::Aarch64;
                let open = process.open.iter_mut().filter(|(slot, _)| may_come_again(slot));
                for call in open.filter_map(|(_, calls)| calls.last_mut()) {
                    if (call.entry.chain.leaf().address(), call.position.stack_pointer)
                        == (pc, stack_pointer)
                    {
                        call.last = Role::Repeat;
                    }
                }
            }
            Change::ThreadEnded(tid) => {
                let Some(process) = self.processes.get_mut(&pid) else { return };
                let is_its = |slot: &Slot, calls: &mut SmallVec<[Call; 1]>| {
                    slot.goroutine.is_none() && calls[0].entry.stamp.tid == tid
                };
                for (slot, calls) in Vec::from_iter(process.open.extract_if(is_its)) {
                    process.abandon_at_end(&calls[0], time, &mut self.totals[slot.function]);
                }
                process.hits.remove(&Context::Thread(tid));
                process.gaps.remove(&tid);
                process.interrupted.remove(&tid);
                self.stacks.forget(tid);
            }
            Change::ProcessEnded => {
                let Some(process) = self.processes.remove(&pid) else { return };
                for (slot, calls) in &process.open {
                    calls.iter().for_each(|call| {
                        process.abandon_at_end(call, time, &mut self.totals[slot.function])
                    });
                }
            }
        }
    }

    /// While a call lasts, its callers' frames stay as they are, so they can be read at leisure.
    fn caught_up(&mut self) {
        let (now, mut reads) = (host::monotonic_time(), 0);
        let mut considered = CALLS_PER_PAUSE.min(self.unread.len());
        while considered > 0
            && reads < READS_PER_PAUSE
            && let Some(key @ (pid, slot, time)) = self.unread.pop_front()
        {
            let calls =
                self.processes.get_mut(&pid).and_then(|process| process.open.get_mut(&slot));
            let Some(call) =
                calls.map(|calls| &mut calls[0]).filter(|call| call.entry.stamp.time == time)
            else {
                continue;
            };
            considered -= 1;
            // Half of it, so that one which only just gets among the slowest is read in time.
            if self.totals[slot.function]
                .time_to_beat(self.slowest_kept)
                .is_some_and(|least| now - time < least / 2)
            {
                self.unread.push_back(key);
                continue;
            }
            let stack = self.stacks.read(call.entry.stamp.tid, call.position.stack_pointer);
            call.stack = stack
                .filter(|it| it.len() > call.entry.stack.len())
                .zip(Some(host::monotonic_time()));
            reads += 1;
        }
    }
}
