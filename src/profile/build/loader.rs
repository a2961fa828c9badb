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
use crate::profile::{Bucket, BucketKey, Caller, Cost, Labels, LocationId, Profile, Stack};
use crate::resolve::{Processes, Sink};
use crate::sample::names::{NameTable, NamedBinary};
use crate::sample::{
    EventDescription, Frame, Growth, Marker, OTHER_PID, Pid, Sample, Sideband, StackEnd, Stamp,
    UNKNOWN_PID,
};

/// Threads that share a slot only cost each other time.
const LABEL_SLOTS: usize = 256;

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
    /// Each thread's latest, with their number in the profile unless the filter dropped them.
    known_labels: Vec<Option<(Labels, Option<u32>)>>,
    known_stacks: StackCache,
    /// Large, as the innermost frames are spread over far more addresses than their callers.
    known_addresses: AddressCache<u8, LocationId, 15>,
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
            known_labels: vec![None; LABEL_SLOTS],
            known_stacks: StackCache::default(),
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
        profile.buckets.extend(buckets.into_iter().filter_map(|(key, cost)| {
            let (event, stack) = (placed[key.event as usize]?, profile.stacks.intern(key.stack));
            let key = BucketKey { event: event as u32, time: key.time, labels: key.labels, stack };
            Some(Bucket { key, cost })
        }));
        self.locations.name_all(&mut profile, processes, look_up);

        self.locations.start_afresh();
        self.seen.fill(Seen::default());
        self.known_labels.fill(None);
        (self.known_stacks, self.known_addresses) = Default::default();
        profile
    }

    pub fn stack_nodes(&self) -> u64 {
        (self.profile.stacks.len() + self.buckets.len()) as u64
    }

    /// The number of its labels, if the filter keeps them.
    fn kept_labels(&mut self, stamp: &Stamp, spaces: &Spaces) -> Option<u32> {
        let Stamp { pid, tid, cpu, .. } = *stamp;
        let (name, previous) = (
            spaces.thread_name(pid, tid),
            &mut self.known_labels[tid.cast_unsigned() as usize % LABEL_SLOTS],
        );
        if let Some((known, number)) = previous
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
        previous.insert((labels, number)).1
    }

    fn stack_of(&mut self, sample: &Sample, processes: &mut Processes) -> Stack {
        let is_truncated = sample.chain.end.is_some_and(StackEnd::is_truncated);
        let root = if is_truncated { Caller::Truncated } else { Caller::Root };
        let generation = processes.spaces.generation(sample.stamp.pid);
        let (start, callers) =
            ((generation, root), sample.chain.frames.get(1..).unwrap_or_default());
        let mut locate = |frame: Frame| {
            let (address, kind) = (frame.address(), frame.kind());
            if let Some(known) = self.known_addresses.get(generation, address, kind) {
                return (known, true);
            }
            let place = processes.spaces.locate(processes.spaces.maps(sample.stamp.pid), frame);
            let site = self.locations.site(place, sample.stamp.time, processes);
            let location = self.locations.id(place.module, site);
            // JIT code can change with no record, so nothing is remembered of it, or beneath it.
            let is_stable =
                !matches!(processes.spaces.module(place.module).kind, ModuleKind::Jit { .. });
            if is_stable {
                self.known_addresses.insert(generation, address, kind, location);
            }
            (location, is_stable)
        };
        let chain = self.known_stacks.fingerprint(start, callers);
        let caller = self.known_stacks.get(&chain).map(Caller::Stack).unwrap_or_else(|| {
            let (mut caller, rest) = self.known_stacks.keep_shared(start, callers);
            let mut all_stable = true;
            for &frame in rest.iter().rev() {
                let (location, is_stable) = locate(frame);
                let stack = self.profile.stacks.intern(Stack { caller, location });
                (caller, all_stable) = (Caller::Stack(stack), all_stable && is_stable);
                if all_stable {
                    self.known_stacks.push(frame, stack);
                }
            }
            if all_stable {
                self.known_stacks.remember(chain);
            }
            caller
        });
        Stack { caller, location: locate(sample.chain.leaf()).0 }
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
