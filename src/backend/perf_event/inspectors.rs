//! Lets an [`Inspector`] read a thread's memory as it was at the sample.
//!
//! Each CPU has a thread of ours, which the sample wakes. It takes the CPU as the interrupt returns,
//! before the sampled thread has gone on, and gives it back some microseconds later.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};

use foldhash::HashMap;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{UsageWho, getrusage};

use super::buffers::{Buffers, Stream};
use super::priority;
use super::ring::Observer;
use crate::backend::Inspector;
use crate::host;
use crate::perf_data::decoder::Decoder;
use crate::sample::{Frame, Inspection, Pid, Record, Sample};

/// From a sample to our thread takes some 15 µs in a virtual machine. Had the scheduler let the
/// sampled thread go on, it would be until the next tick.
const PROMPT_NANOSECONDS: u64 = 50_000;
/// On a slower machine, so many times the quickest that was seen.
const PROMPT_FACTOR: u64 = 3;
const LATEST_PROMPT_NANOSECONDS: u64 = 300_000;
/// A thread may work this much longer than it has rested. So no program can make it hog its CPU.
const MAX_OVERTIME_NANOSECONDS: u64 = 30_000_000;
/// An inspection that is this much older than a sample has lost its own.
const KEPT_NANOSECONDS: u64 = 1_000_000_000;

/// By the sample's thread and time.
type Found = ((Pid, u64), Inspection);

pub struct Inspectors {
    /// The threads end when it is closed.
    running: Option<PipeWriter>,
    threads: Vec<JoinHandle<()>>,
    receiver: mpsc::Receiver<Found>,
    found: HashMap<(Pid, u64), Inspection>,
}

impl Inspectors {
    pub fn start(
        buffers: &Buffers,
        decoder: &Decoder,
        inspector: &Arc<dyn Inspector>,
    ) -> io::Result<Self> {
        let ((stop, running), (sender, receiver)) = (io::pipe()?, mpsc::channel());
        let stop = Arc::new(stop);
        let mut all = Self {
            running: Some(running),
            threads: Vec::new(),
            receiver,
            found: HashMap::default(),
        };
        for cpu in buffers.all.iter().filter(|it| it.stream == Stream::Samples).map(|it| it.cpu) {
            let rings = buffers.all.iter().filter(|buffer| {
                buffer.cpu == cpu && matches!(buffer.stream, Stream::Samples | Stream::SwitchStacks)
            });
            let rings =
                rings.map(|buffer| (buffer.owner.clone(), buffer.ring.observer())).collect();
            let (stop, decoder, inspector, sender) =
                (stop.clone(), decoder.without_stacks(), inspector.clone(), sender.clone());
            let run = move || _ = serve(cpu, rings, &stop, decoder, &*inspector, &sender);
            all.threads.push(Builder::new().name("perfmon-inspect".into()).spawn(run)?);
        }
        Ok(all)
    }

    /// Gives the samples among `records` what has been found for them.
    pub fn complete(&mut self, records: &mut [Record]) {
        self.found.extend(self.receiver.try_iter());
        for record in &mut *records {
            if let Record::Sample(sample) = record
                && sample.blockage.is_none()
            {
                let found = self.found.remove(&(sample.stamp.tid, sample.stamp.time));
                sample.inspection = found.filter(|found| found.agrees_with(&sample.stack));
            }
        }
        let latest = records.last().map_or(0, Record::time);
        self.found.retain(|&(_, time), _| time + KEPT_NANOSECONDS > latest);
    }

    pub fn stop(&mut self) {
        self.running = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }
}

impl Drop for Inspectors {
    fn drop(&mut self) {
        self.stop();
    }
}

fn serve(
    cpu: u32,
    rings: Vec<(Arc<File>, Observer)>,
    stop: &PipeReader,
    mut decoder: Decoder,
    inspector: &dyn Inspector,
    found: &mpsc::Sender<Found>,
) -> nix::Result<()> {
    let mut cpus = CpuSet::new();
    cpus.set(cpu as usize)?;
    sched_setaffinity(nix::unistd::Pid::from_raw(0), &cpus)?;
    let always_preempts = priority::preempt_others();
    let (owners, mut observers): (Vec<_>, Vec<_>) = rings.into_iter().unzip();
    let wakers = std::iter::once(stop.as_fd()).chain(owners.iter().map(|owner| owner.as_fd()));
    let mut wakers = Vec::from_iter(wakers.map(|waker| PollFd::new(waker, PollFlags::POLLIN)));
    let (mut reader, mut quickest) = (inspector.begin(), u64::MAX);
    let mut samples = Vec::<Box<Sample>>::new();
    let (mut idle_since, mut overtime) = (host::monotonic_time(), 0u64);
    while wakers[0].any() != Some(true) {
        let _ = poll(&mut wakers, PollTimeout::NONE);
        let (switches, woken) = (own_switches(), host::monotonic_time());
        for observer in &mut observers {
            observer.peek(|bytes| {
                if let Ok(Some(Record::Sample(sample))) = decoder.decode(bytes) {
                    samples.push(sample);
                }
            });
        }
        for sample in samples.drain(..) {
            let delay = woken.saturating_sub(sample.stamp.time);
            // The sample of a switch to this very thread tells nothing of how long a wake-up takes.
            if delay > 0 && sample.stamp.event == 0 {
                quickest = quickest.min(delay);
            }
            let prompt = quickest
                .saturating_mul(PROMPT_FACTOR)
                .clamp(PROMPT_NANOSECONDS, LATEST_PROMPT_NANOSECONDS);
            // A system call can keep the CPU for long, but its thread gets no further before we run.
            let is_in_kernel = matches!(sample.chain.leaf(), Frame::Kernel(_));
            let was_awaited = always_preempts && is_in_kernel && sample.stamp.time > idle_since;
            if (delay <= prompt || was_awaited)
                && let Some(inspection) = reader.inspect(&sample, &|| own_switches() == switches)
            {
                let _ = found.send(((sample.stamp.tid, sample.stamp.time), inspection));
            }
            decoder.recycle(sample);
        }
        let now = host::monotonic_time();
        overtime = overtime.saturating_sub(woken - idle_since) + (now - woken);
        idle_since = now;
        if overtime > MAX_OVERTIME_NANOSECONDS {
            let _ = poll(&mut wakers[..1], (overtime / 1_000_000).min(1000) as u16);
            (overtime, idle_since) = (0, host::monotonic_time());
        }
    }
    Ok(())
}

fn own_switches() -> Option<libc::c_long> {
    let usage = getrusage(UsageWho::RUSAGE_THREAD).ok()?;
    Some(usage.voluntary_context_switches() + usage.involuntary_context_switches())
}
