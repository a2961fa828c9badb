//! Builds the profile from recordings.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;

use super::events::Seen;
use super::feed::feed;
use super::loader::Loader;
use super::{Grain, branches, folder, name_cache, tracepoints};
use crate::arch::Arch;
use crate::binary::{Binaries, Search};
use crate::host;
use crate::perf_data::Clocks;
use crate::perf_data::appendix::Appendix;
use crate::perf_data::reader::{Metadata, Reader};
use crate::profile::{Bucket, Cost, Filter, Label, Profile, Source, TimeOfDay, TimeRange, causes};
use crate::progress::Step;
use crate::resolve::{JitFiles, Processes, Provenance, Resolver};
use crate::sample::Record;
use crate::sample::attr::{Attr, field};

/// A few compressed bytes can stand for thousands of frames under a caller that none had before.
/// Real recordings stay below one for each byte, and deep recursion below this.
const MAX_STACK_NODES_A_BYTE: u64 = 64;
const FREE_STACK_NODES: u64 = 1 << 21;

const NO_TIME_OF_DAY: &str = "it does not know the time of day, which perf stores only with `-k monotonic`; give --time as in 1s..2s";

pub enum Input {
    Recording {
        name: String,
        file: File,
    },
    /// Its recordings are the pieces of one.
    Folder(PathBuf),
}

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Recording { name, .. } => name.clone(),
            Self::Folder(path) => path.display().to_string(),
        }
    }
}

/// Where a piece lies among the others, in nanoseconds since 1970.
pub(super) struct Placement {
    pub origin: u64,
    pub window: Option<Range<u64>>,
}

#[derive(Default)]
pub struct LoadOptions {
    pub search: Search,
    /// Whether to keep the callers that recordings of format version 1 have inferred.
    pub keeps_inferred_frames: bool,
    pub filter: Filter,
    pub grain: Grain,
    /// For `--latency`.
    pub weighs_by_parallelism: bool,
    /// The labels to keep besides [`Label::USUAL`].
    pub details: Vec<Label>,
    /// Whether to take each branch of a sample's branch stack in place of the sample.
    pub counts_branches: bool,
}

pub fn load(inputs: Vec<Input>, options: &LoadOptions) -> Result<Profile> {
    let mut profile = Profile::default();
    for input in inputs {
        let name = input.name();
        let source = match input {
            Input::Recording { file, .. } => {
                add_recording(&mut profile, &name, file, None, options)
            }
            Input::Folder(path) => folder::add(&mut profile, &path, options),
        };
        profile.sources.push(source.with_context(|| format!("cannot read {name}"))?);
    }
    finish(&mut profile, options);
    Ok(profile)
}

/// Call once, when every sample is in.
pub(super) fn finish(profile: &mut Profile, options: &LoadOptions) {
    profile.is_latency = options.weighs_by_parallelism;
    profile.counts_branches = options.counts_branches;
    branches::name(profile, &options.details);
    causes::complete(profile);
    options.filter.apply(profile);
    // Stable, since samples may have no times.
    let order = |bucket: &Bucket| (bucket.key.event, bucket.key.time);
    if !profile.buckets.is_sorted_by_key(order) {
        profile.buckets.sort_by_key(order);
    }
}

pub(super) fn add_recording(
    profile: &mut Profile,
    name: &str,
    file: File,
    placement: Option<Placement>,
    options: &LoadOptions,
) -> Result<Source> {
    let regular = file.metadata().ok().filter(|file| file.is_file());
    let written = regular.as_ref().and_then(|file| file.modified().ok());
    let step = Step::begin(format!("reading {name}"), regular.as_ref().map(|file| file.len()));
    let mut reader = Reader::new(file)?;
    reader.keep_inferred_frames(options.keeps_inferred_frames);
    // A file's own time does not survive a copy.
    let recorded_at = reader.metadata().ended.or(written);
    let appendix = reader.take_appendix();
    let is_finished = appendix.is_some();
    let Appendix {
        run,
        binaries: stored,
        counter_times,
        left_running,
        first_time,
        memberships,
        has_shown_notes,
    } = appendix.unwrap_or_default();
    let allowed_nodes = profile.stacks.len() as u64 + FREE_STACK_NODES;
    let earlier_stacks = profile.stacks.len();
    let earlier_demand = demand_on_views(profile, earlier_stacks);
    let mut loader = Loader::new(std::mem::take(profile), stored, options);
    loader.first_time = first_time;
    loader.set_memberships(memberships);
    let mut placement = Some(placement);
    let finished_at = recorded_at.filter(|_| is_finished);
    let jit_files = JitFiles::Recorded {
        provenance: perf_map_provenance(reader.metadata(), finished_at, regular.map(|it| it.uid())),
        ended: recorded_at,
        has_monotonic_clock: false,
    };
    let binaries = Binaries::new(options.search.clone(), recorded_at);
    let mut resolver =
        Resolver::recorded(Processes::recorded(binaries, jit_files, reader.byte_order()));
    feed(&mut reader, |batch| {
        step.reach(batch.bytes_read);
        loader.seen.resize(batch.events.max(1), Seen::default());
        resolver.processes.settings.arch = batch.arch;
        if let JitFiles::Recorded { has_monotonic_clock, .. } = &mut resolver.processes.jit_files {
            *has_monotonic_clock |= batch.has_monotonic_clock;
        }
        std::mem::swap(&mut loader.tracepoints, &mut batch.tracepoints);
        // An unfinished recording has its clocks among its first records.
        if let Some(placement) = placement.take() {
            place(&mut loader, placement, batch.clocks, recorded_at)?;
        }
        loader.set_pace(batch.pace.take())?;
        if options.filter.time.is_some() {
            drop_timeless_waits(&mut batch.records, &mut loader.seen);
        }
        resolver.resolve(&mut batch.records, &mut loader)?;
        ensure!(
            loader.stack_nodes() <= allowed_nodes + MAX_STACK_NODES_A_BYTE * batch.bytes_read,
            "it holds more distinct stack frames than a real recording of its size could"
        );
        Ok(())
    })?;

    let allowed_demand =
        earlier_demand + FREE_STACK_NODES + MAX_STACK_NODES_A_BYTE * reader.bytes_read();
    let metadata = reader.into_metadata();
    loader.seen.resize(metadata.events.len(), Seen::default());
    for (seen, time) in loader.seen.iter_mut().zip(counter_times) {
        seen.stats.counter_time = time;
    }
    *profile = loader.take_profile(&metadata.events, &mut resolver.processes, name_cache::look_up);
    ensure!(
        demand_on_views(profile, earlier_stacks) <= allowed_demand,
        "it holds more inlined frames, or more events and addresses, than a real recording of its size could"
    );
    let has_raw_stacks = metadata.events.iter().any(|event| event.attr.samples(field::STACK_USER));
    let mut attrs = metadata.events.iter().map(|event| &event.attr);
    let formats = || metadata.tracepoints.values();
    let is_found = |label: &&Label| matches!(label, Label::Field(key) if formats().any(|it| tracepoints::find_field(it, key).is_some()));
    let fields: BTreeSet<_> =
        formats().flat_map(|format| tracepoints::field_names(format)).collect();
    Ok(Source {
        began: metadata
            .clocks
            .map(|it| first_time.map_or(it, |time| it.at(time.min(it.monotonic)))),
        pieces: None,
        has_branch_stacks: attrs
            .clone()
            .any(|it| it.samples(field::BRANCH_STACK) && !it.samples_call_stack()),
        has_chains_of_branches: attrs.any(Attr::samples_call_stack),
        fields: fields.into_iter().collect(),
        found_fields: options.details.iter().filter(is_found).copied().collect(),
        name: name.to_owned(),
        run: is_finished.then_some(run),
        left_running,
        has_shown_notes,
        recorded_at,
        machine: [metadata.host_name, metadata.arch.clone(), metadata.os_release]
            .into_iter()
            .flatten()
            .collect(),
        damage: metadata.damage,
        has_hardware_trace: metadata.has_hardware_trace,
        not_unwound: metadata.arch.filter(|arch| has_raw_stacks && Arch::from_name(arch).is_none()),
    })
}

/// Puts the filter's times, and the start of a folder, on the recording's clock.
fn place(
    loader: &mut Loader,
    placement: Option<Placement>,
    clocks: Option<Clocks>,
    recorded_at: Option<SystemTime>,
) -> Result<()> {
    let clocks = clocks.context(NO_TIME_OF_DAY);
    let (window, clocks) = match (placement, &loader.time_range, clocks) {
        (Some(Placement { origin, window }), _, Ok(clocks)) => {
            loader.first_time = Some(clocks.monotonic_at(origin));
            (window, clocks)
        }
        (_, Some(TimeRange::OfDay(ends)), clocks) => {
            let clocks = clocks?;
            let first = loader.first_time.map_or(clocks, |time| clocks.at(time));
            let recorded =
                first.since_1970..folder::since_1970(recorded_at.unwrap_or_else(SystemTime::now));
            (Some(TimeOfDay::window(*ends, &recorded, &TimeZone::system())?), clocks)
        }
        _ => return Ok(()),
    };
    if let Some(Range { start, end }) = window {
        let range = clocks.monotonic_at(start)..clocks.monotonic_at(end);
        loader.time_range = Some(TimeRange::OnRecordingClock(range));
    }
    Ok(())
}

/// A filter by time can neither keep nor divide them.
fn drop_timeless_waits(records: &mut Vec<Record>, seen: &mut [Seen]) {
    records.retain(|record| match record {
        Record::Sample(sample) if sample.is_timeless_wait() => {
            let seen = &mut seen[sample.stamp.event];
            seen.stats.add_sample(sample);
            seen.cost += Cost { samples: 1, period: sample.period };
            seen.dropped_remainder = seen.dropped_remainder.saturating_add(sample.period);
            false
        }
        _ => true,
    });
}

/// `None` if the recording is from another machine, where process ids meant something else.
fn perf_map_provenance(
    metadata: &Metadata,
    finished_at: Option<SystemTime>,
    owner: Option<u32>,
) -> Option<Provenance> {
    const ROOT: u32 = 0;
    if metadata.host_name.as_ref().is_some_and(|name| *name != host::describe().name) {
        return None;
    }
    let booted =
        |clocks: Clocks| clocks.moment().checked_sub(Duration::from_nanos(clocks.monotonic));
    // A recorder of ours that finished has stored the map that was there, or has refused it.
    let since = finished_at.and_then(|end| end.checked_sub(host::FILE_TIME_SLACK));
    Some(Provenance {
        written_since: since.or(metadata.clocks.and_then(booted)).unwrap_or(SystemTime::UNIX_EPOCH),
        owners: owner.into_iter().chain(finished_at.is_none().then_some(ROOT)).collect(),
    })
}

/// A view has a node for each function of each frame, and a figure for each row of each event.
fn demand_on_views(profile: &Profile, skipped_stacks: usize) -> u64 {
    let nodes = profile.stacks[skipped_stacks..]
        .iter()
        .map(|stack| profile.frames(stack.location).len() as u64);
    let events = profile.events.iter().filter(|event| event.unfiltered_cost.samples > 0).count();
    nodes.sum::<u64>() + events as u64 * (profile.locations.len() + profile.labels.len()) as u64
}
