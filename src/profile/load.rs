//! Builds the profile from recordings.

use std::fs::File;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::buckets::Buckets;
use super::events::{self, Seen};
use super::locations::Locations;
use super::{
    Bucket, BucketKey, Caller, Cost, Filter, Profile, Source, Stack, StackId, Thread, Timing,
};
use crate::arch::Arch;
use crate::binary::{Binaries, Search};
use crate::host;
use crate::recording::Clocks;
use crate::recording::attr::{field, flag};
use crate::recording::chain::{self, CodeAddress, StackEnd};
use crate::recording::reader::{Metadata, Reader};
use crate::recording::record::{
    BuildId, Growth, Identity, Mapping, Mode, OTHER_PID, Pid, Record, Sample, Sideband, Stamp,
};
use crate::space::{ModuleKind, OTHER, Spaces};
use crate::unwind::{Completion, Settings, Unwinder};

const LINUX_CLOCK_MONOTONIC: i32 = 1;

pub struct Input {
    pub name: String,
    pub file: File,
}

pub struct LoadOptions {
    pub search: Search,
    /// For recordings that hold raw stacks.
    pub complete_stacks: bool,
    pub filter: Filter,
    pub timing: Timing,
}

pub fn load(inputs: Vec<Input>, options: &LoadOptions) -> Result<Profile> {
    let mut profile = Profile::default();
    for Input { name, file } in inputs {
        add_recording(&mut profile, &name, file, options)
            .with_context(|| format!("cannot read {name}"))?;
    }
    options.filter.apply(&mut profile);
    // Stable, for single samples that have no times.
    profile.buckets.sort_by_key(|bucket| {
        let BucketKey { event, time, thread, cpu, stack } = bucket.key;
        (event, time, (options.timing != Timing::Exact).then_some((thread, cpu, stack)))
    });
    Ok(profile)
}

fn add_recording(
    profile: &mut Profile,
    name: &str,
    file: File,
    options: &LoadOptions,
) -> Result<()> {
    let written =
        file.metadata().ok().filter(|file| file.is_file()).and_then(|file| file.modified().ok());
    let completion =
        if options.complete_stacks { Completion::EarlierSamples } else { Completion::Off };
    let mut reader = Reader::new(file)?;
    // A file's own time does not survive a copy.
    let recorded_at = reader.metadata().clocks.map(Clocks::moment).or(written);
    let (run, stored) =
        reader.take_appendix().map(|appendix| (appendix.run, appendix.binaries)).unzip();
    let mut loader = Loader {
        locations: Locations::new(profile, stored.unwrap_or_default()),
        profile,
        spaces: Spaces::new(),
        binaries: Binaries::new(options.search.clone(), recorded_at),
        unwinder: None,
        seen: Vec::new(),
        buckets: Buckets::new(options.timing),
        filter: &options.filter,
        first_time: None,
        frames: Vec::new(),
        previous: Previous::default(),
    };
    // Process ids mean nothing on another machine, nor in an earlier boot.
    let is_elsewhere =
        reader.metadata().host_name.as_ref().is_some_and(|name| *name != host::describe().name);
    let booted = reader
        .metadata()
        .clocks
        .and_then(|clocks| clocks.moment().checked_sub(Duration::from_nanos(clocks.monotonic)));
    loader.locations.oldest_perf_map =
        (!is_elsewhere).then(|| booted.unwrap_or(SystemTime::UNIX_EPOCH));
    while let Some(record) = reader.next()? {
        // In pipe mode, events and the architecture arrive among the records.
        let metadata = reader.metadata();
        if loader.seen.len() != metadata.events.len().max(1) {
            loader.seen.resize(metadata.events.len().max(1), Seen::default());
        }
        match record {
            Record::Sample(mut sample) => {
                let attr = &metadata.events[sample.stamp.event].attr;
                loader.locations.has_monotonic_clock =
                    attr.has(flag::USE_CLOCKID) && attr.clock == LINUX_CLOCK_MONOTONIC;
                if attr.samples(field::STACK_USER)
                    && attr.samples(field::REGS_USER)
                    && sample.mode != Mode::Foreign
                {
                    let arch = metadata.arch.as_deref().map_or(Arch::host(), Arch::from_name);
                    let settings =
                        arch.map(|arch| Settings { arch, order: reader.byte_order(), completion });
                    loader.unwind(&mut sample, attr.user_registers, settings);
                }
                if !options.complete_stacks {
                    chain::undo_completion(&mut sample.chain);
                }
                chain::mark_if_cut(&mut sample.chain, chain::USUAL_KERNEL_LIMIT);
                loader.sample(&sample);
                reader.recycle(sample);
            }
            Record::Sideband(stamp, sideband) => loader.sideband(&stamp, sideband, metadata),
        }
    }

    let Loader { profile, spaces, mut binaries, locations, mut seen, buckets, .. } = loader;
    let metadata = reader.into_metadata();
    seen.resize(metadata.events.len(), Seen::default());
    let placed = events::merge(&mut profile.events, &metadata.events, &seen);
    let (buckets, slice_nanoseconds) = buckets.finish();
    profile.slice_nanoseconds = profile.slice_nanoseconds.max(slice_nanoseconds);
    profile.buckets.extend(buckets.filter_map(|Bucket { key, cost }| {
        Some(Bucket { key: BucketKey { event: placed[key.event as usize]? as u32, ..key }, cost })
    }));
    locations.name_all(profile, &spaces, &mut binaries);
    let has_raw_stacks = metadata.events.iter().any(|event| event.attr.samples(field::STACK_USER));
    profile.sources.push(Source {
        name: name.to_owned(),
        run,
        recorded_at,
        damage: metadata.damage,
        has_hardware_trace: metadata.has_hardware_trace,
        not_unwound: metadata.arch.filter(|arch| has_raw_stacks && Arch::from_name(arch).is_none()),
    });
    Ok(())
}

struct Loader<'p> {
    profile: &'p mut Profile,
    spaces: Spaces,
    binaries: Binaries,
    unwinder: Option<Unwinder>,
    locations: Locations,
    /// These two go by the recording's own numbering of events.
    seen: Vec<Seen>,
    buckets: Buckets,
    filter: &'p Filter,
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

impl Loader<'_> {
    fn sideband(&mut self, stamp: &Stamp, mut sideband: Sideband, metadata: &Metadata) {
        if let Sideband::Mapping(mapping) = &mut sideband
            && !matches!(mapping.identity, Identity::BuildId(_))
            && let Some(id) = build_id_of(mapping, metadata)
        {
            mapping.identity = Identity::BuildId(id);
        }
        self.seen[stamp.event].tally.add_sideband(&sideband);
        self.spaces.apply(stamp, &sideband);
        self.previous.start = None;
        if let Some(unwinder) = &mut self.unwinder {
            unwinder.observe(stamp, &sideband);
        }
    }

    /// `settings` is `None` for an architecture that we cannot unwind.
    fn unwind(&mut self, sample: &mut Sample, register_mask: u64, settings: Option<Settings>) {
        let Some(settings) = settings else {
            return StackEnd::NoUnwindInfo.append_to(&mut sample.chain);
        };
        let unwinder = self.unwinder.get_or_insert_with(|| Unwinder::new(settings));
        unwinder.unwind(sample, register_mask, &self.spaces, &mut self.binaries);
    }

    fn sample(&mut self, sample: &Sample) {
        let Stamp { event: leader, pid, tid, time, cpu } = sample.stamp;
        let name = self.spaces.thread_name(pid, tid).cloned();
        let name = name.unwrap_or_else(|| match pid {
            0 => "swapper".into(),
            OTHER_PID => OTHER.into(),
            _ => format!(":{tid}").into(),
        });
        let (thread, first_time) =
            (Thread { pid, tid, name }, *self.first_time.get_or_insert(time));
        let is_kept = self.filter.accepts(&thread, cpu, time, first_time);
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

/// perf keeps build ids in a table of their own, and none at all when it writes to a pipe.
fn build_id_of(mapping: &Mapping, metadata: &Metadata) -> Option<BuildId> {
    let image = host::kernel::IMAGE_NAME.as_bytes();
    if !mapping.path.starts_with(image) {
        // Where mappings carry their own ids, one without is a different file at that path.
        let in_mappings = metadata.events.iter().any(|event| event.attr.has(flag::BUILD_ID));
        return metadata.build_ids.get(&mapping.path).filter(|_| !in_mappings).cloned();
    }
    metadata.build_ids.get(image).cloned().or_else(|| {
        let here = host::describe();
        let made_here =
            metadata.host_name == Some(here.name) && metadata.os_release == Some(here.os_release);
        host::kernel::build_id(None).filter(|_| made_here)
    })
}
