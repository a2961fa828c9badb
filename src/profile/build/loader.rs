//! Adds records to a profile one by one, whether they come from a file or from a sampler.

use std::io;
use std::ops::Range;

use foldhash::HashSet;

use super::LoadOptions;
use super::buckets::{Buckets, Grain};
use super::events::{self, Seen};
use super::locations::Locations;
use super::name_cache::Wanted;
use super::stack_cache::StackCache;
use crate::address_space::{AddressCache, ModuleKind, OTHER, Spaces};
use crate::profile::{
    Bucket, BucketKey, Caller, Cost, Labels, LocationId, Profile, Stack, StackId,
};
use crate::resolve::{Processes, Sink};
use crate::sample::names::{NameTable, NamedBinary};
use crate::sample::{
    EventDescription, Frame, Growth, Marker, OTHER_PID, Pid, Sample, Sideband, StackEnd, Stamp,
    UNKNOWN_PID,
};

pub struct Loader<'o> {
    profile: Profile,
    locations: Locations,
    /// These two go by the recording's own numbering of events.
    pub seen: Vec<Seen>,
    buckets: Buckets,
    options: &'o LoadOptions,
    pub first_time: Option<u64>,
    /// How many runs have begun, and their processes that still live.
    runs: u32,
    known_processes: HashSet<Pid>,
    previous_stacks: StackCache,
    known_addresses: AddressCache<Frame, LocationId>,
}

impl<'o> Loader<'o> {
    pub fn new(profile: Profile, stored: Vec<NamedBinary>, options: &'o LoadOptions) -> Self {
        Self {
            locations: Locations::new(&profile, stored),
            profile,
            seen: Vec::new(),
            buckets: Buckets::new(options.grain),
            options,
            first_time: None,
            runs: 0,
            known_processes: HashSet::default(),
            previous_stacks: StackCache::new(),
            known_addresses: AddressCache::default(),
        }
    }

    /// Names what has been added, and starts on an empty profile of the same processes.
    pub fn take_profile(
        &mut self,
        described: &[EventDescription],
        processes: &mut Processes,
        look_up: impl FnOnce(Vec<Wanted>) -> Vec<NameTable>,
    ) -> Profile {
        let mut profile = std::mem::take(&mut self.profile);
        self.seen.resize(described.len(), Seen::default());
        let placed = events::merge(&mut profile.events, described, &self.seen);
        let (buckets, slice_nanoseconds) =
            std::mem::replace(&mut self.buckets, Buckets::new(self.options.grain)).finish();
        profile.slice_nanoseconds = profile.slice_nanoseconds.max(slice_nanoseconds);
        profile.buckets.extend(buckets.filter_map(|Bucket { key, cost }| {
            Some(Bucket {
                key: BucketKey { event: placed[key.event as usize]? as u32, ..key },
                cost,
            })
        }));
        self.locations.name_all(&mut profile, processes, look_up);

        self.locations.start_afresh();
        self.seen.fill(Seen::default());
        (self.previous_stacks, self.known_addresses) = (StackCache::new(), AddressCache::default());
        profile
    }

    pub fn stack_nodes(&self) -> u64 {
        self.profile.stacks.len() as u64
    }

    /// The number of its labels, if the filter keeps them.
    fn kept_labels(&mut self, stamp: &Stamp, spaces: &Spaces) -> Option<u32> {
        let Stamp { pid, tid, cpu, .. } = *stamp;
        let (name, previous) = (spaces.thread_name(pid, tid), self.previous_stacks.of(tid));
        if let Some((known, number)) = &previous.labels
            && (known.pid, known.tid, known.cpu, known.run) == (pid, tid, cpu, self.runs)
            && Some(&known.comm) == name
        {
            return *number;
        }
        let comm = name.cloned().unwrap_or_else(|| match pid {
            0 => "swapper".into(),
            OTHER_PID => OTHER.into(),
            UNKNOWN_PID => "[unknown]".into(),
            _ => format!(":{tid}").into(),
        });
        let labels = Labels { comm, pid, tid, cpu, run: self.runs };
        let cpu = cpu.filter(|_| matches!(self.options.grain, Grain::Cpus | Grain::Samples));
        let intern = || self.profile.labels.intern(Labels { cpu, ..labels.clone() });
        let number = self.options.filter.accepts(&labels).then(intern);
        previous.labels.insert((labels, number)).1
    }

    fn stack_of(&mut self, sample: &Sample, processes: &mut Processes) -> StackId {
        let Stamp { pid, tid, time, .. } = sample.stamp;
        let is_truncated = sample.chain.end.is_some_and(StackEnd::is_truncated);
        let root = if is_truncated { Caller::Truncated } else { Caller::Root };
        let (generation, previous) =
            (processes.spaces.generation(pid), self.previous_stacks.of(tid));
        let (mut caller, rest) = previous.keep_shared(generation, root, &sample.chain.frames);

        // JIT code can change with no record, so nothing is remembered of it, or beneath it.
        let mut is_stable = true;
        for &frame in rest.iter().rev() {
            let location =
                self.known_addresses.get(generation, frame.address(), frame).unwrap_or_else(|| {
                    let place = processes.spaces.locate(processes.spaces.maps(pid), frame);
                    let site = self.locations.site(place, time, processes);
                    let location = self.locations.id(place.module, site);
                    match processes.spaces.module(place.module).kind {
                        ModuleKind::Jit { .. } => is_stable = false,
                        _ => self.known_addresses.insert(
                            generation,
                            frame.address(),
                            frame,
                            location,
                        ),
                    }
                    location
                });
            let stack = self.profile.stacks.intern(Stack { caller, location });
            if is_stable {
                previous.push(frame, stack);
            }
            caller = Caller::Stack(stack);
        }
        match caller {
            Caller::Stack(stack) => stack,
            _ => unreachable!("a sample has at least its own address"),
        }
    }
}

impl Sink for Loader<'_> {
    fn sample(&mut self, sample: &Sample, processes: &mut Processes) -> io::Result<()> {
        let Stamp { event: leader, time, .. } = sample.stamp;
        let marker = sample.marker();
        let start = sample.start_time();
        let first_time = *self.first_time.get_or_insert(start);
        let span = &mut self.profile.sampled_span;
        if time.checked_sub(first_time) >= Some(span.end - span.start) {
            *span = first_time..time;
        }
        let is_sampled = marker != Some(Marker::Unsampled);
        // What was found missing when the run ended may be of any time in it.
        let is_remainder = !is_sampled && sample.stamp.tid == UNKNOWN_PID;
        let span = match is_remainder {
            true => self.options.filter.time.is_none().then_some(first_time.min(time)..time),
            false => self.options.filter.clip(start..time, first_time),
        };
        let kept = span.and_then(|span| {
            let labels = self.kept_labels(&sample.stamp, &processes.spaces)?;
            Some((span, labels, self.stack_of(sample, processes)))
        });
        self.seen[leader].stats.add_sample(sample);

        for Growth { event, amount } in sample.weights() {
            let unsampled = &mut self.seen[event].unsampled;
            *unsampled = unsampled.saturating_add(if is_sampled { 0 } else { amount });
            let cost = Cost { samples: is_sampled.into(), period: amount };
            self.seen[event].cost += cost;
            if let Some((Range { start: from, end: time }, labels, stack)) = kept {
                let cost = Cost {
                    period: if start < sample.stamp.time { time - from } else { amount },
                    ..cost
                };
                let key = BucketKey { event: event as u32, time, labels, stack };
                self.buckets.add(key, cost, from, first_time);
            } else if is_remainder {
                let dropped = &mut self.seen[event].dropped_remainder;
                *dropped = dropped.saturating_add(amount);
            }
        }
        for growth in sample.counters.iter().filter(|growth| growth.event != leader) {
            self.seen[growth.event].leader = Some(leader);
        }
        Ok(())
    }

    fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()> {
        self.seen[stamp.event].stats.add_sideband(sideband);
        match sideband {
            Sideband::Fork { .. } => _ = self.known_processes.insert(stamp.pid),
            // Only a run's first process turns up without a fork.
            Sideband::Comm { exec: true, .. } => {
                self.runs += u32::from(self.known_processes.insert(stamp.pid))
            }
            Sideband::Exit if stamp.pid == stamp.tid => _ = self.known_processes.remove(&stamp.pid),
            _ => {}
        }
        Ok(())
    }
}
