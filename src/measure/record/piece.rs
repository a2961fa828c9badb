//! One recording as it is written, with what it will take to name its frames.

use std::io;

use foldhash::HashSet;

use super::introductions::Introductions;
use crate::address_space::{AddressCache, Generation, ModuleKind, Place, Spaces};
use crate::host::tasks;
use crate::perf_data::Clocks;
use crate::perf_data::appendix::Membership;
use crate::perf_data::writer::Writer;
use crate::profile::container_of;
use crate::resolve::{Processes, Sink};
use crate::sample::{Frame, Marker, Pid, Sample, Sideband, Stamp};

/// What is known of the samples in a stretch of records.
pub struct Contents {
    pub began: Clocks,
    pub samples: u64,
    pub first_time: Option<u64>,
    pub sampled: HashSet<Place>,
    pub memberships: Vec<Membership>,
}

impl Contents {
    pub fn append(&mut self, later: Self) {
        self.samples += later.samples;
        self.first_time = self.first_time.into_iter().chain(later.first_time).min();
        self.sampled.extend(later.sampled);
        self.memberships.extend(later.memberships);
    }
}

pub struct Piece {
    pub writer: Writer,
    pub contents: Contents,
    /// `None` for a recording that has every record from the start.
    pub introductions: Option<Introductions>,
    /// Addresses whose places are in `sampled`.
    noted: AddressCache<u8, ()>,
    /// The frames of the previous sample, and what they meant.
    previous: (Vec<Frame>, Generation),
    with_membership: HashSet<Pid>,
}

impl Sink for Piece {
    fn sample(&mut self, sample: &Sample, processes: &mut Processes) -> io::Result<()> {
        let (stamp @ Stamp { pid, .. }, since) = (sample.stamp, sample.start_time());
        let contents = &mut self.contents;
        contents.first_time = Some(since.min(contents.first_time.unwrap_or(u64::MAX)));
        contents.samples += u64::from(sample.marker() != Some(Marker::Unsampled));
        if pid > 0 && self.with_membership.insert(pid) {
            let cgroup = cgroup_of(pid, &processes.spaces).map(Into::into);
            let name = processes.spaces.thread_name(pid, pid);
            let arguments = name.and_then(|name| tasks::arguments(pid, name)).map(Into::into);
            contents.memberships.push(Membership { pid, since: stamp.time, cgroup, arguments });
        }
        self.note_places(sample, processes);
        let (spaces, waker) =
            (&processes.spaces, sample.wait.as_ref().and_then(|wait| wait.waker.as_ref()));
        if let Some(waker) = waker {
            let frames = waker.addresses.iter().copied().map(Frame::User);
            let places = frames.map(|frame| spaces.locate(spaces.maps(waker.pid), frame));
            self.contents.sampled.extend(places);
        }
        if let Some(introductions) = &mut self.introductions {
            let waker = waker.map(|it| Stamp { pid: it.pid, tid: it.pid, ..stamp });
            for thread in waker.into_iter().chain([stamp]) {
                introductions.introduce(thread, spaces, &mut self.writer)?;
            }
        }
        self.writer.sample(sample)
    }

    fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()> {
        if stamp.pid == stamp.tid
            && matches!(sideband, Sideband::Fork { .. } | Sideband::Comm { exec: true, .. })
        {
            self.with_membership.remove(&stamp.pid);
        }
        match self.introductions.as_mut().is_none_or(|it| it.admits(stamp, sideband)) {
            true => self.writer.sideband(stamp, sideband),
            false => Ok(()),
        }
    }
}

/// A process that is gone may have moved to any cgroup, but not out of a container.
fn cgroup_of(pid: Pid, spaces: &Spaces) -> Option<String> {
    const MAX_ANCESTORS: usize = 16;
    tasks::cgroup(pid).or_else(|| {
        let ancestors = std::iter::successors(spaces.parent(pid), |&pid| spaces.parent(pid));
        ancestors
            .take(MAX_ANCESTORS)
            .find_map(tasks::cgroup)
            .filter(|it| container_of(it).is_some())
    })
}

impl Piece {
    pub fn new(writer: Writer, began: Clocks, introductions: Option<Introductions>) -> Self {
        Self {
            writer,
            contents: Contents {
                began,
                samples: 0,
                first_time: None,
                sampled: HashSet::default(),
                memberships: Vec::new(),
            },
            introductions,
            noted: AddressCache::default(),
            previous: Default::default(),
            with_membership: HashSet::default(),
        }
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
            if self.contents.sampled.insert(place)
                && let ModuleKind::Jit { pid } = spaces.module(place.module).kind
            {
                jit_files.hold(pid, spaces);
            }
        }
        self.previous.0.clone_from(frames);
        self.previous.1 = generation;
    }
}
