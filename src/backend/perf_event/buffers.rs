//! The rings of each CPU. Each kind of record has its own, so that a flood of one loses no other.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::dummy::ring_owner_attr;
use super::ring::Ring;
use super::sizing::MIN_RING_BYTES;
use super::syscall::Target;
use super::{PerfEvent, resolve};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stream {
    #[default]
    Samples,
    /// Mappings, names, forks and exits.
    Tracking,
    Switches,
    /// A stack for every switch that there is room for. Overflowing is what limits their cost.
    SwitchStacks,
    /// A wake-up that does not fit is only a waker that is not known.
    Wakeups,
}

pub struct RingSize {
    pub stream: Stream,
    pub bytes: u64,
    pub least_bytes: u64,
    /// When locked memory is short, the ring for which this times its size is greatest is halved.
    pub expendability: u64,
}

pub struct Buffer {
    pub stream: Stream,
    pub cpu: u32,
    /// An idle event on ourselves, since any other task may end before the run does.
    pub owner: Arc<File>,
    pub ring: Ring,
}

pub struct Buffers {
    pub all: Vec<Buffer>,
    /// The size of the rings for samples.
    pub sample_bytes: u64,
}

impl Buffers {
    /// Shrinks the rings until they fit the limit on locked memory. The first size is for samples.
    pub fn open(backend: &PerfEvent, cpus: &[u32], mut sizes: Vec<RingSize>) -> Result<Self> {
        let mut all = Vec::new();
        loop {
            if map_missing(backend, cpus, &sizes, &mut all)? {
                return Ok(Self { all, sample_bytes: sizes[0].bytes });
            }
            // A small ring of tracking or switches would do worse than sharing that of the samples.
            let can_share =
                |size: &RingSize| matches!(size.stream, Stream::Tracking | Stream::Switches);
            let can_shrink =
                |(_, size): &(_, &RingSize)| size.bytes > size.least_bytes || can_share(size);
            let candidates = sizes.iter().enumerate().filter(can_shrink);
            let excess = |size: &RingSize| match size.bytes > size.least_bytes {
                true => size.bytes * size.expendability,
                false => MIN_RING_BYTES,
            };
            let Some((index, size)) = candidates.max_by_key(|(_, size)| excess(size)) else {
                bail!(
                    "there is not enough locked memory for sample buffers; stop other profilers, \
                     or raise `ulimit -l` or kernel.perf_event_mlock_kb"
                );
            };
            all.retain(|buffer| buffer.stream != size.stream);
            match size.bytes > size.least_bytes {
                true => sizes[index].bytes /= 2,
                false => _ = sizes.remove(index),
            }
        }
    }

    /// The stream whose rings take the records of `stream`.
    pub fn carrier(&self, stream: Stream) -> Stream {
        if self.all.iter().any(|buffer| buffer.stream == stream) { stream } else { Stream::Samples }
    }

    pub fn find(&self, stream: Stream, cpu: u32) -> Option<&Buffer> {
        let stream = self.carrier(stream);
        self.all.iter().find(|buffer| (buffer.stream, buffer.cpu) == (stream, cpu))
    }
}

/// Returns whether they all fit. Those that did are kept, as mapping a large ring takes a while.
fn map_missing(
    backend: &PerfEvent,
    cpus: &[u32],
    sizes: &[RingSize],
    all: &mut Vec<Buffer>,
) -> Result<bool> {
    for &RingSize { stream, bytes, .. } in sizes {
        let mapped = all.iter().filter(|buffer| buffer.stream == stream).count();
        for &cpu in &cpus[mapped..] {
            let (attr, target) = (ring_owner_attr(bytes), Target::OURSELVES.on(cpu));
            let opened = backend.open(&resolve::user_clock(), attr, target, None);
            let owner = opened.map_err(|why| anyhow!("cannot sample: {why}"))?.file;
            match Ring::map(&owner, bytes as usize) {
                Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {
                    return Ok(false);
                }
                ring => {
                    let ring = ring.context("cannot map a sample buffer")?;
                    all.push(Buffer { stream, cpu, owner: owner.into(), ring })
                }
            }
        }
    }
    Ok(true)
}
