//! Adds records to a profile one by one, whether they come from a file or from a sampler.

use super::buckets::Buckets;
use super::events::{self, Seen};
use super::locations::Locations;
use super::name_cache::Wanted;
use super::{Bucket, BucketKey, Caller, Cost, LoadOptions, Profile, Stack, StackId, Thread};
use crate::binary::Binaries;
use crate::recording::EventDescription;
use crate::recording::appendix::NamedBinary;
use crate::recording::chain::{self, CodeAddress, StackEnd};
use crate::recording::names::NameTable;
use crate::recording::record::{Growth, OTHER_PID, Pid, Sample, Sideband, Stamp};
use crate::space::{ModuleId, ModuleKind, OTHER, Spaces};
use crate::unwind::{Settings, Unwinder};

pub struct Loader<'o> {
    profile: Profile,
    spaces: Spaces,
    pub binaries: Binaries,
    unwinder: Option<Unwinder>,
    pub locations: Locations,
    /// These two go by the recording's own numbering of events.
    pub seen: Vec<Seen>,
    buckets: Buckets,
    options: &'o LoadOptions,
    first_time: Option<u64>,
    frames: Vec<CodeAddress>,
    previous: Previous,
}

/// The previous sample's stack. The next one usually starts the same way.
#[derive(Default)]
struct Previous {
    /// Its process and its root. `None` once an address may have come to mean something else.
    start: Option<(Pid, Caller)>,
    /// From the root inwards. JIT code has no address here, as it can change with no record.
    path: Vec<(Option<CodeAddress>, StackId)>,
}

impl<'o> Loader<'o> {
    pub fn new(
        profile: Profile,
        stored: Vec<NamedBinary>,
        binaries: Binaries,
        options: &'o LoadOptions,
    ) -> Self {
        Self {
            locations: Locations::new(&profile, stored),
            profile,
            spaces: Spaces::new(),
            binaries,
            unwinder: None,
            seen: Vec::new(),
            buckets: Buckets::new(options.timing),
            options,
            first_time: None,
            frames: Vec::new(),
            previous: Previous::default(),
        }
    }

    /// Names what has been added, and starts on an empty profile of the same processes.
    pub fn take_profile(
        &mut self,
        described: &[EventDescription],
        look_up: impl FnOnce(Vec<Wanted>) -> Vec<NameTable>,
    ) -> Profile {
        let mut profile = std::mem::take(&mut self.profile);
        self.seen.resize(described.len(), Seen::default());
        let placed = events::merge(&mut profile.events, described, &self.seen);
        let (buckets, slice_nanoseconds) =
            std::mem::replace(&mut self.buckets, Buckets::new(self.options.timing)).finish();
        profile.slice_nanoseconds = profile.slice_nanoseconds.max(slice_nanoseconds);
        profile.buckets.extend(buckets.filter_map(|Bucket { key, cost }| {
            Some(Bucket {
                key: BucketKey { event: placed[key.event as usize]? as u32, ..key },
                cost,
            })
        }));
        self.locations.name_all(&mut profile, &self.spaces, &mut self.binaries, look_up);

        self.locations.start_afresh();
        self.seen.fill(Seen::default());
        self.previous = Previous::default();
        profile
    }

    /// Returns the module that it maps, if any.
    pub fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> Option<ModuleId> {
        self.seen[stamp.event].tally.add_sideband(sideband);
        let module = self.spaces.apply(stamp, sideband);
        self.previous.start = None;
        if let Some(unwinder) = &mut self.unwinder {
            unwinder.observe(stamp, sideband);
        }
        module
    }

    /// `settings` is `None` for an architecture that we cannot unwind.
    pub fn unwind(&mut self, sample: &mut Sample, register_mask: u64, settings: Option<Settings>) {
        let Some(settings) = settings else {
            return StackEnd::NoUnwindInfo.append_to(&mut sample.chain);
        };
        let unwinder = self.unwinder.get_or_insert_with(|| Unwinder::new(settings));
        unwinder.unwind(sample, register_mask, &self.spaces, &mut self.binaries);
    }

    pub fn sample(&mut self, sample: &Sample) {
        let Stamp { event: leader, pid, tid, time, cpu } = sample.stamp;
        let name = self.spaces.thread_name(pid, tid).cloned();
        let name = name.unwrap_or_else(|| match pid {
            0 => "swapper".into(),
            OTHER_PID => OTHER.into(),
            _ => format!(":{tid}").into(),
        });
        let (thread, first_time) =
            (Thread { pid, tid, name }, *self.first_time.get_or_insert(time));
        let is_kept = self.options.filter.accepts(&thread, cpu, time, first_time);
        let kept = is_kept.then(|| (self.profile.threads.intern(thread), self.stack_of(sample)));
        self.seen[leader].tally.add_sample(sample);

        let own = [Growth { event: leader, amount: sample.period }];
        let moved = sample.counters.iter().filter(|growth| growth.amount > 0);
        for &Growth { event, amount } in
            moved.chain(own.iter().filter(|_| sample.counters.is_empty()))
        {
            let cost = Cost { samples: 1, period: amount };
            self.seen[event].cost += cost;
            if let Some((thread, stack)) = kept {
                self.buckets.add(
                    BucketKey { event: event as u32, time, thread, cpu, stack },
                    cost,
                    first_time,
                );
            }
        }
        for growth in sample.counters.iter().filter(|growth| growth.event != leader) {
            self.seen[growth.event].leader = Some(leader);
        }
    }

    fn stack_of(&mut self, sample: &Sample) -> StackId {
        chain::frames(&sample.chain, sample.mode, sample.ip, &mut self.frames);
        let is_truncated = StackEnd::of(&sample.chain).is_some_and(StackEnd::is_truncated);
        let mut caller = if is_truncated { Caller::Truncated } else { Caller::Root };
        let Previous { start, path } = &mut self.previous;
        if start.replace((sample.stamp.pid, caller)) != Some((sample.stamp.pid, caller)) {
            path.clear();
        }
        let outermost_first = || self.frames.iter().rev();
        let shared = path
            .iter()
            .zip(outermost_first())
            .take_while(|(known, frame)| known.0 == Some(**frame))
            .count();
        path.truncate(shared);

        let maps = self.spaces.maps(sample.stamp.pid);
        for &frame in outermost_first().skip(shared) {
            caller = path.last().map_or(caller, |known| Caller::Stack(known.1));
            let place = self.spaces.locate(maps, frame);
            let site = self.locations.site(place, sample.stamp.time, &self.spaces, &self.binaries);
            let location = self.locations.id(place.module, site);
            let is_jit = matches!(self.spaces.module(place.module).kind, ModuleKind::Jit { .. });
            path.push((
                (!is_jit).then_some(frame),
                self.profile.stacks.intern(Stack { caller, location }),
            ));
        }
        path.last().expect("a sample has at least its own address").1
    }
}
