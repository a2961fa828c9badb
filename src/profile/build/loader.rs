//! Adds records to a profile one by one, whether they come from a file or from a sampler.

use std::io;
use std::ops::Range;

use anyhow::Context;
use foldhash::{HashMap, HashSet};

use super::LoadOptions;
use super::buckets::{Buckets, Grain};
use super::events::{self, Seen};
use super::locations::Locations;
use super::name_cache::Wanted;
use super::parallelism::{Pace, Parallelism};
use super::stack_cache::StackCache;
use super::tracepoints;
use crate::address_space::{AddressCache, ModuleKind, OTHER, Spaces};
use crate::perf_data::appendix::Membership;
use crate::perf_data::reader::Tracepoints;
use crate::profile::{
    Bucket, BucketKey, Caller, Cost, Label, Labels, LocationId, Profile, Stack, TimeRange,
    UNKNOWN_CAUSE, Value, WaitCount,
};
use crate::resolve::{Processes, Sink};
use crate::sample::names::{NameTable, NamedBinary};
use crate::sample::wait::{CPU_QUEUE, Wait};
use crate::sample::{
    Branch, EventDescription, Frame, Growth, Marker, OTHER_PID, Pid, Sample, Sideband, StackEnd,
    Stamp, UNKNOWN_PID,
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
    /// The filter's, in this recording's terms.
    pub time_range: Option<TimeRange>,
    /// For each process, in the order of time.
    memberships: HashMap<Pid, Vec<Membership>>,
    pub tracepoints: Tracepoints,
    /// How many runs have begun, and their processes that still live.
    runs: u32,
    known_processes: HashSet<Pid>,
    /// Each thread's latest, with their number in the profile unless the filter dropped them.
    known_labels: Vec<Option<(Labels, Option<u32>)>>,
    known_stacks: StackCache,
    /// By event, labels and stack. Each goes to the first bucket that has those.
    wait_counts: HashMap<(u32, u32, Stack), WaitCount>,
    parallelism: Option<Parallelism<(BucketKey<Stack>, Cost)>>,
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
            time_range: options.filter.time.clone(),
            memberships: HashMap::default(),
            tracepoints: Tracepoints::default(),
            runs: 0,
            known_processes: HashSet::default(),
            known_labels: vec![None; LABEL_SLOTS],
            known_stacks: StackCache::default(),
            wait_counts: HashMap::default(),
            parallelism: None,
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
        self.release_weighed(u64::MAX);
        let mut profile = std::mem::take(&mut self.profile);
        self.seen.resize(described.len(), Seen::default());
        let placed = events::merge(&mut profile.events, described, &self.seen);
        let (buckets, slice_nanoseconds) =
            std::mem::replace(&mut self.buckets, Buckets::new(self.options.grain)).finish();
        profile.slice_nanoseconds = profile.slice_nanoseconds.max(slice_nanoseconds);
        profile.buckets.extend(buckets.into_iter().filter_map(|(key, cost)| {
            let waits =
                self.wait_counts.remove(&(key.event, key.labels, key.stack)).unwrap_or_default();
            let (event, stack) = (placed[key.event as usize]?, profile.stacks.intern(key.stack));
            let key = BucketKey { event: event as u32, time: key.time, labels: key.labels, stack };
            Some(Bucket { key, cost, waits })
        }));
        self.locations.name_all(&mut profile, processes, look_up);

        self.locations.start_afresh();
        self.seen.fill(Seen::default());
        self.known_labels.fill(None);
        (self.known_stacks, self.known_addresses) = Default::default();
        profile
    }

    pub fn set_memberships(&mut self, all: Vec<Membership>) {
        all.into_iter().for_each(|it| self.memberships.entry(it.pid).or_default().push(it));
    }

    /// Call as soon as the recording has described its events.
    pub fn set_pace(&mut self, pace: Option<Pace>) -> anyhow::Result<()> {
        if self.options.weighs_by_parallelism && self.parallelism.is_none() {
            let pace = pace.context(
                "--latency needs samples of time at a steady rate; record with -e cpu-clock, or cycles with -F",
            )?;
            self.parallelism = Some(Parallelism::new(pace));
        }
        Ok(())
    }

    fn release_weighed(&mut self, now: u64) {
        while let Some(((key, cost), factor)) =
            self.parallelism.as_mut().and_then(|it| it.release(now))
        {
            let period = (cost.period as f64 * factor).round() as u64;
            self.buckets.add(key, Cost { period, ..cost }, key.time, self.first_time.unwrap_or(0));
        }
    }

    /// The number of the thread's labels with those of a wait added.
    fn with_wait(&mut self, thread: u32, sample: &Sample, processes: &mut Processes) -> u32 {
        let wait = sample.wait.as_deref();
        let cause = match (wait.map(|wait| &*wait.cause), sample.marker()) {
            (_, Some(Marker::Preempted)) => CPU_QUEUE,
            (None | Some(""), _) => UNKNOWN_CAUSE,
            (Some(cause), _) => cause,
        };
        let mut labels =
            Labels { wait: Some(cause.into()), ..self.profile.labels[thread as usize].clone() };
        if let Some(waker) = wait.and_then(|wait| wait.waker.as_ref()) {
            let locate = |&address: &u64| {
                self.locate(waker.pid, Frame::User(address), sample.stamp.time, processes)
            };
            (labels.waker, labels.waker_frames) =
                (Some(waker.thread.as_str().into()), waker.addresses.iter().map(locate).collect());
        }
        self.profile.labels.intern(labels)
    }

    fn locate(
        &mut self,
        pid: Pid,
        frame: Frame,
        time: u64,
        processes: &mut Processes,
    ) -> LocationId {
        let place = processes.spaces.locate(processes.spaces.maps(pid), frame);
        let site = self.locations.site(place, time, processes);
        self.locations.id(place.module, site)
    }

    fn locate_ends(
        &mut self,
        branch: &Branch,
        stamp: &Stamp,
        processes: &mut Processes,
    ) -> [LocationId; 2] {
        [branch.from, branch.to].map(|address| {
            let frame = if address.cast_signed() < 0 {
                Frame::Kernel(address)
            } else {
                Frame::User(address)
            };
            self.locate(stamp.pid, frame, stamp.time, processes)
        })
    }

    /// The number of the labels with those details of the sample added that are wanted.
    fn with_details(&mut self, labels: u32, sample: &Sample, processes: &mut Processes) -> u32 {
        let (wanted, order) = (&self.options.details, processes.settings.order);
        if wanted.is_empty() {
            return labels;
        }
        let format = self.tracepoints.get(&sample.stamp.event).filter(|_| !sample.raw.is_empty());
        let value = |label| match label {
            Label::Addr => {
                (sample.address != 0).then(|| Value::from(format!("{:#x}", sample.address)))
            }
            Label::Trace => Some(tracepoints::all_fields(format?, &sample.raw, order)),
            Label::Field(key) => {
                Some(tracepoints::value(tracepoints::find_field(format?, key)?, &sample.raw, order))
            }
            _ => None,
        };
        let details = wanted.iter().filter_map(|&label| Some((label, value(label)?))).collect();
        let lists_branches =
            wanted.iter().any(|it| matches!(it, Label::Brstack | Label::Brstacksym));
        let branches = sample.branches.iter().filter(|_| lists_branches);
        let branches =
            branches.map(|it| (*it, self.locate_ends(it, &sample.stamp, processes))).collect();
        let labels = Labels { details, branches, ..self.profile.labels[labels as usize].clone() };
        self.profile.labels.intern(labels)
    }

    /// Each is a sample at its target, called from its source. `labels` are `None` if the filter drops them.
    fn add_branches(&mut self, sample: &Sample, labels: Option<u32>, processes: &mut Processes) {
        let (Stamp { event, time, .. }, cost) = (sample.stamp, Cost { samples: 1, period: 1 });
        for branch in &sample.branches {
            self.seen[event].cost += cost;
            let Some(labels) = labels else { continue };
            let ends @ [from, to] = self.locate_ends(branch, &sample.stamp, processes);
            let branches = vec![(
                Branch { was_mispredicted: branch.was_mispredicted, ..Branch::default() },
                ends,
            )];
            let labels = Labels { branches, ..self.profile.labels[labels as usize].clone() };
            let caller = Caller::Stack(
                self.profile.stacks.intern(Stack { caller: Caller::Root, location: from }),
            );
            let (labels, stack) =
                (self.profile.labels.intern(labels), Stack { caller, location: to });
            let key = BucketKey { event: event as u32, time, labels, stack };
            self.buckets.add(key, cost, time, self.first_time.unwrap_or(0));
        }
    }

    pub fn stack_nodes(&self) -> u64 {
        (self.profile.stacks.len() + self.buckets.len()) as u64
    }

    /// The number of its labels, if the filter keeps them.
    fn kept_labels(&mut self, stamp: &Stamp, spaces: &Spaces) -> Option<u32> {
        let Stamp { pid, tid, cpu, time, .. } = *stamp;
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
        let process = spaces.thread_name(pid, pid).unwrap_or(&comm).clone();
        let membership = (self.memberships.get(&pid))
            .map(|all| &all[all.partition_point(|it| it.since <= time).saturating_sub(1)]);
        let (cgroup, arguments) =
            membership.map(|it| (it.cgroup.clone(), it.arguments.clone())).unwrap_or_default();
        let (run, others) = (self.runs, Labels::default());
        let labels = Labels { comm, process, arguments, cgroup, pid, tid, cpu, run, ..others };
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
        let span = match &self.time_range {
            None if is_remainder => Some(first_time.min(time)..time),
            None => Some(start..time),
            Some(range) => range.clip(start..time, first_time).filter(|_| !is_remainder),
        };
        if self.options.counts_branches {
            let labels = span.and_then(|_| self.kept_labels(&sample.stamp, &processes.spaces));
            let labels = labels.map(|labels| self.with_details(labels, sample, processes));
            self.add_branches(sample, labels, processes);
            self.seen[leader].stats.add_sample(sample);
            return Ok(());
        }
        let is_wait = marker.is_some_and(Marker::is_wait);
        let running_since = self.parallelism.as_mut().map(|it| it.note(sample));
        // While a thread waits, the time is that of the threads that run.
        let kept = span.filter(|_| !(is_wait && running_since.is_some())).and_then(|span| {
            let labels = self.kept_labels(&sample.stamp, &processes.spaces)?;
            let labels = if is_wait { self.with_wait(labels, sample, processes) } else { labels };
            Some((
                span,
                self.with_details(labels, sample, processes),
                self.stack_of(sample, processes),
            ))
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
                if is_wait {
                    let (count, longest) = sample
                        .wait
                        .as_deref()
                        .map_or((1, amount), |&Wait { count, length, .. }| (count, length));
                    *self.wait_counts.entry((key.event, labels, stack)).or_default() +=
                        WaitCount { count, longest };
                }
                match self.parallelism.as_mut().zip(running_since) {
                    Some((parallelism, since)) => parallelism.hold(since, time, (key, cost)),
                    None => self.buckets.add(key, cost, from, first_time),
                }
            } else if is_remainder {
                let dropped = &mut self.seen[event].dropped_remainder;
                *dropped = dropped.saturating_add(amount);
            }
        }
        self.release_weighed(time);
        for growth in sample.counters.iter().filter(|growth| growth.event != leader) {
            self.seen[growth.event].leader = Some(leader);
        }
        Ok(())
    }

    fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()> {
        self.seen[stamp.event].stats.add_sideband(sideband);
        // It may be another process by now, or in another cgroup.
        if matches!(sideband, Sideband::Fork { .. } | Sideband::Comm { .. }) {
            self.known_labels[stamp.tid.cast_unsigned() as usize % LABEL_SLOTS] = None;
        }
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
