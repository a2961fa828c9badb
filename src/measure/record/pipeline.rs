//! The unwinding thread's work: resolve the records, write them, and name it all at the end.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use crate::address_space::{AddressCache, Generation, ModuleId, ModuleKind, Place};
use crate::measure::queue::Receiver;
use crate::perf_data::Clocks;
use crate::perf_data::appendix::Appendix;
use crate::perf_data::record_header::Mode;
use crate::perf_data::writer::{SampledFile, Writer};
use crate::resolve::{Processes, Resolver, Sink};
use crate::sample::names::NamedBinary;
use crate::sample::{Frame, Growth, Marker, Sample, SampleStats, Sideband, Stamp};
use crate::symbols::{Job, Source};
use crate::{host, symbols};

/// The most that a killed recorder loses, beyond what is still in the rings.
const FLUSH_INTERVAL: Duration = Duration::from_millis(500);
/// A wait is written when it ends, or in pieces of this length, so that a kill does not lose it all.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default)]
pub struct EventTotal {
    /// The sum of its periods.
    pub period: u64,
    /// The part of that which no sample covers.
    pub unsampled: u64,
}

pub struct Pipeline {
    writer: Writer,
    began: Clocks,
    sampled: HashSet<Place>,
    /// Addresses whose places are in `sampled`.
    noted: AddressCache<u8, ()>,
    /// The frames of the previous sample, and what they meant.
    previous: (Vec<Frame>, Generation),
    first_time: Option<u64>,
    stats: SampleStats,
    pub totals: Vec<EventTotal>,
}

impl Sink for Pipeline {
    fn sample(&mut self, sample: &Sample, processes: &mut Processes) -> io::Result<()> {
        for Growth { event, amount } in sample.weights() {
            let total = &mut self.totals[event];
            total.period = total.period.saturating_add(amount);
            total.unsampled += if sample.marker() == Some(Marker::Unsampled) { amount } else { 0 };
        }
        self.first_time = Some(sample.start_time().min(self.first_time.unwrap_or(u64::MAX)));
        self.note_places(sample, processes);
        if let Some(waker) = sample.wait.as_ref().and_then(|wait| wait.waker.as_ref()) {
            let (spaces, frames) =
                (&processes.spaces, waker.addresses.iter().copied().map(Frame::User));
            self.sampled.extend(frames.map(|frame| spaces.locate(spaces.maps(waker.pid), frame)));
        }
        self.stats.add_sample(sample);
        self.writer.sample(sample)
    }

    fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()> {
        self.stats.add_sideband(sideband);
        self.writer.sideband(stamp, sideband)
    }
}

impl Pipeline {
    pub fn new(writer: Writer, events: usize) -> Self {
        Self {
            writer,
            began: host::clocks(),
            sampled: HashSet::default(),
            noted: AddressCache::default(),
            previous: Default::default(),
            first_time: None,
            stats: SampleStats::default(),
            totals: vec![EventTotal::default(); events],
        }
    }

    /// Returns when the sampler is done, or at the first failed write.
    pub fn run(&mut self, queue: Receiver, resolver: &mut Resolver) -> io::Result<()> {
        let (mut flushed, mut waits_cut) = (Instant::now(), Instant::now());
        while let Some(mut records) = queue.next(FLUSH_INTERVAL.saturating_sub(flushed.elapsed())) {
            resolver.resolve(&mut records, self)?;
            queue.hand_back(records);
            if waits_cut.elapsed() >= LONGEST_WAIT {
                resolver.flush(self)?;
                waits_cut = Instant::now();
            }
            if flushed.elapsed() >= FLUSH_INTERVAL {
                self.writer.flush()?;
                flushed = Instant::now();
            }
        }
        self.writer.flush()
    }

    /// Keeps what it will take to name the sample's frames.
    fn note_places(
        &mut self,
        sample: &Sample,
        Processes { spaces, jit_files, .. }: &mut Processes,
    ) {
        let (pid, frames) = (sample.stamp.pid, &sample.chain.frames);
        let (maps, generation) = (spaces.maps(pid), spaces.generation(pid));
        // Most of a stack is that of the sample before, and comparing is cheaper than looking up.
        let known = if generation == self.previous.1 { &self.previous.0[..] } else { &[] };
        let pairs = frames.iter().rev().zip(known.iter().rev());
        let shared = pairs.take_while(|(frame, known)| frame == known).count();
        for &frame in &frames[..frames.len() - shared] {
            if self.noted.get(generation, frame.address(), frame.kind()).is_some() {
                continue;
            }
            self.noted.insert(generation, frame.address(), frame.kind(), ());
            let place = spaces.locate(maps, frame);
            if self.sampled.insert(place)
                && let ModuleKind::Jit { pid } = spaces.module(place.module).kind
            {
                jit_files.hold(pid, spaces);
            }
        }
        self.previous.0.clone_from(frames);
        self.previous.1 = generation;
    }

    /// Adds the names to `appendix`, if there is to be one. Returns the size of the file as well.
    pub fn finish(
        mut self,
        appendix: Option<Appendix>,
        processes: &mut Processes,
    ) -> io::Result<(SampleStats, u64)> {
        let mut offsets: BTreeMap<ModuleId, Vec<u64>> = BTreeMap::new();
        for place in self.sampled.drain() {
            offsets.entry(place.module).or_default().push(place.offset);
        }
        let modules: Vec<_> =
            offsets.keys().map(|&id| processes.spaces.module(id).clone()).collect();
        let appendix = appendix.map(|appendix| {
            let jobs = offsets.into_iter().map(|(id, offsets)| {
                let Processes { spaces, binaries, jit_files, .. } = processes;
                let source = match spaces.module(id).kind {
                    ModuleKind::Jit { pid } => {
                        Source::Jit(jit_files.read(pid, spaces, binaries.search()).into())
                    }
                    _ => processes.source(id, &offsets),
                };
                Job::new(source, offsets)
            });
            let named = symbols::resolve(&jobs.collect::<Vec<_>>()).into_iter().zip(&modules);
            let binaries = named.map(|(names, module)| NamedBinary {
                path: module.path.clone(),
                identity: module.identity.clone(),
                names,
            });
            Appendix { binaries: binaries.collect(), first_time: self.first_time, ..appendix }
        });

        let files = modules.iter().filter_map(|module| {
            let mode = if module.is_kernel() { Mode::Kernel } else { Mode::User };
            Some(SampledFile { mode, path: &module.path, build_id: module.build_id()? })
        });
        let files: Vec<_> = files.collect();
        Ok((self.stats, self.writer.finish(&files, appendix.as_ref(), self.began, host::clocks())?))
    }
}
