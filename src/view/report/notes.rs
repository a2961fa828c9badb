//! What a reader of a report must know about its recordings.

use super::{filter_notes, script_notes, symbol_notes};
use crate::profile::breakdown::Key;
use crate::profile::{Caller, Event, Idle, Label, Profile, Source, Stack, Value, off_cpu};
use crate::sample::Marker;
use crate::view::notes::{self, Note, Notes, sampling};
use crate::view::number;
use crate::view::text::listed;

/// How much a view shows of the code that was sampled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only threads, binaries and the like.
    NoFunctions,
    Functions,
    Callers,
}

impl Detail {
    pub fn with_callers(shows_callers: bool) -> Self {
        if shows_callers { Self::Callers } else { Self::Functions }
    }
}

pub fn of(profile: &Profile, detail: Detail) -> Notes {
    let is_known = matches!(&*profile.sources, [only] if only.has_shown_notes);
    let is_narrowed = profile.events.iter().any(|event| profile.is_narrowed(event));

    let mut all = Notes::from_iter(profile.sources.iter().flat_map(of_source));
    all.extend(profile.sources.iter().flat_map(of_ending).map(|note| note.known(is_known)));
    all.extend(filter_notes::of(profile));
    all.extend(of_view(profile, detail == Detail::Callers));
    all.extend(of_sampling(profile).into_iter().map(|note| note.known(is_known)));
    let mut of_shown = of_shown_samples(profile, is_narrowed);
    if detail != Detail::NoFunctions {
        let (stats, copy) = (profile.stats(), stack_copy(profile));
        let truncated = match is_narrowed {
            true => profile.share_with(|stack| stack.caller == Caller::Truncated),
            false => sampling::truncated_share(&stats),
        };
        of_shown.extend(sampling::of_truncation(truncated, &stats, copy));
        all.extend(script_notes::of(profile));
        all.extend(symbol_notes::of(profile, detail == Detail::Callers));
    }
    all.extend(of_shown.into_iter().map(|note| note.known(is_known && !is_narrowed)));
    all
}

fn of_source(source: &Source) -> impl Iterator<Item = Note> {
    let (name, damage) =
        (&source.name, Vec::from_iter(source.damage.iter().map(ToString::to_string)));
    let texts = [
        (!damage.is_empty()).then(|| {
            format!("{name} is incomplete, so only the samples that can still be read are shown: {}", listed(&damage))
        }),
        source.has_hardware_trace.then(|| {
            format!("the hardware trace (AUX data) in {name} is not decoded; `perf inject --itrace` turns it into samples")
        }),
        source.not_unwound.as_ref().map(|arch| {
            format!("the raw stacks in {name} are not unwound, as perfmon has no unwinder for {arch}")
        }),
    ];
    texts.into_iter().flatten().map(|text| Note::on_view("what could not be read", text))
}

fn of_ending(source: &Source) -> impl Iterator<Item = Note> {
    let failure = source.ending().filter(|ending| ending.is_failure()).map(|ending| {
        let text = format!("the command in {} {ending}", source.name);
        Note::on_whole(&format!("the command (which {ending})"), text)
    });
    let left = source.left_running.and_then(notes::of_left_running);
    failure.into_iter().chain(left.map(|text| Note::on_whole("processes left running", text)))
}

/// How the figures must be read.
fn of_view(profile: &Profile, shows_callers: bool) -> Vec<Note> {
    let (events, stats, mut all) = (&profile.events, profile.stats(), Vec::new());
    let mut add = |topic, text: &str| all.push(Note::on_whole(topic, text));
    let has_user_form = |one: &Event| events.iter().any(|it| it.name == format!("{}:u", one.name));
    if profile.sources.len() > 1 && events.iter().any(has_user_form) {
        add(
            "events that are not merged",
            "an event and its :u form measure different things, so they are not merged",
        );
    }
    if profile.is_latency {
        let waits = if stats.waits > 0 { ", and waits are left out" } else { "" };
        add(
            "--latency",
            &format!(
                "each sample is divided by the number of threads that were running then{waits}"
            ),
        );
    }
    for (name, leader) in events.iter().filter_map(|it| Some((&it.name, it.read_at.as_ref()?))) {
        add(
            "counters read with :S",
            &format!(
                "the shares of {name} are approximate, as all that it counted between two samples of {leader} \
             goes to the later one; for exact attribution, sample it in its own right, without :S"
            ),
        );
    }
    if events.iter().any(|event| event.is_machine_wide) {
        add(
            "machine-wide counts",
            "these counts are machine-wide and their addresses have skid, as the command is stopped \
             some time after each overflow; [other] is what was counted while the command could not run",
        );
    }
    let (sources, sampled) =
        (|| profile.sources.iter(), || events.iter().filter(|it| it.stats.samples > 0));
    let samples: u64 = events.iter().map(|event| event.unfiltered_cost.samples).sum();
    let has_unchecked_ends = shows_callers && stats.stack_ends.values().sum::<u64>() < samples;
    if profile.counts_branches {
        add(
            "branch stacks",
            "each sample here is one taken branch, of the last few before a real sample",
        );
    } else if sources().any(|source| source.has_branch_stacks) {
        add("branch stacks", "the samples have branch stacks, which `perfmon report -b` counts");
    } else if has_unchecked_ends && sources().any(|source| source.has_chains_of_branches) {
        add(
            "LBR stacks",
            "the stacks come from branch records (LBR), which keep only the last 8 to 32 calls; \
             without the binaries, a stack that lacks its outer calls cannot be marked [truncated]",
        );
    }
    if shows_callers && sampled().any(|event| !event.has_stacks) {
        add(
            "missing call stacks",
            "the recording has no call stacks, so callers are unknown; `perfmon record` takes them by default",
        );
    }
    let is_unchecked = |event: &Event| {
        let with_stack = event.stats.samples - event.stats.stackless_waits;
        event.has_stacks && event.stats.stack_ends.values().sum::<u64>() < with_stack
    };
    if sampled().any(is_unchecked) {
        add(
            "frame pointers",
            "these call stacks were taken by the kernel (--call-graph fp) or by another tool, so code built \
             without frame pointers can lose callers unnoticed; `perfmon record` unwinds by DWARF by default",
        );
    }
    if stats.samples == 0 {
        all.push(sampling::of_no_samples());
    }
    all.extend(of_switching(profile));
    all
}

fn is_user_only(profile: &Profile) -> bool {
    profile.events.iter().all(|event| event.excludes_kernel)
}

fn stack_copy(profile: &Profile) -> u32 {
    profile.events.iter().map(|event| event.stack_copy_bytes).max().unwrap_or(0)
}

/// What is missing from the recording as a whole, and so may belong to any part of it.
fn of_sampling(profile: &Profile) -> Vec<Note> {
    let (events, stats) = (&profile.events, profile.stats());
    let mut all = Vec::from_iter(sampling::of_losses(&stats, stack_copy(profile)));
    let is_accounted = |it: &Event| it.is_machine_wide || (it.is_cpu_time && it.unsampled > 0);
    if let Some(times) = cpu_times(profile).filter(|_| !events.iter().any(is_accounted)) {
        let clock = events.iter().find(|event| event.is_cpu_time && stats.overflows == 0);
        let on_cpu = clock.map(|it| it.unfiltered_cost.period.saturating_sub(it.stats.waited));
        all.extend(sampling::of_coverage(times, is_user_only(profile), on_cpu, stats.waited));
    }
    let times = events.iter().map(|event| (&*event.name, event.stats.counter_time));
    all.extend(sampling::of_multiplexing(times));
    all.extend(sampling::of_uncertain_stacks(&stats));
    all
}

/// What is missing from the samples that the filters kept.
fn of_shown_samples(profile: &Profile, is_narrowed: bool) -> Vec<Note> {
    let (stats, user_only) = (profile.stats(), is_user_only(profile));
    let period_of = |event, is_wanted: &dyn Fn(Marker, Stack) -> bool| {
        let buckets = profile.buckets_of(event).iter().filter(|bucket| {
            let stack = profile.stacks[bucket.key.stack as usize];
            let marker = profile.marker(profile.locations[stack.location as usize].binary);
            marker.is_some_and(|marker| is_wanted(marker, stack))
        });
        buckets.fold(0_u64, |sum, bucket| sum.saturating_add(bucket.cost.period))
    };
    let (mut all, mut waits) = (Vec::new(), (stats.waited_without_stack, stats.waited));
    for (index, event) in profile.events.iter().enumerate() {
        let amounts = match is_narrowed {
            true => (period_of(index, &|marker, _| !marker.is_wait()), event.cost.period),
            false => (event.unsampled, event.unfiltered_cost.period - profile.idle.cost.period),
        };
        all.extend(sampling::of_unsampled(&event.name, amounts, event.unit, user_only, &stats));
        if is_narrowed && event.stats.waited_without_stack > 0 {
            let is_stackless =
                |marker: Marker, it: Stack| marker.is_wait() && it.caller == Caller::Root;
            let waited = off_cpu::of_event(profile, index).unwrap_or_default();
            waits = (period_of(index, &is_stackless), waited.period);
        }
    }
    all.extend(sampling::of_stackless_waits(waits, user_only));
    // Where each occurrence is a sample, nothing is left to chance.
    let by_chance = profile.events.iter().filter(|event| {
        event.leader.is_none() && (event.cost.period > event.cost.samples || event.is_cpu_time)
    });
    all.extend(sampling::of_few_samples(by_chance.map(|event| (&*event.name, event.cost.samples))));
    all
}

/// For a view that has room for one event.
pub fn of_single_event(profile: &Profile) -> Option<Note> {
    profile.events.iter().filter(|event| event.cost.samples > 0).nth(1)?;
    let shown = &profile.events[profile.main_event()?].name;
    Some(Note::on_view(
        "other events",
        format!("this shows one event, {shown}; --event chooses another"),
    ))
}

/// For a flame graph, which unlike the default table has the waits of idle threads.
pub fn of_idle_threads(profile: &Profile) -> Option<Note> {
    let Idle { threads, cost, .. } = Some(Idle::of(profile)).filter(|it| it.threads > 0)?;
    let text = format!(
        "this includes {} in which {} waited for work; the table of `perfmon report` leaves that out, \
         and has the same shares with --idle",
        number::duration(cost.period),
        number::counted(threads as u64, "idle thread")
    );
    Some(Note::on_view("idle threads", text))
}

/// The user and system time of all the recordings.
fn cpu_times(profile: &Profile) -> Option<(u64, u64)> {
    profile.sources.iter().try_fold((0_u64, 0_u64), |(user, system), source| {
        let next = source.run.as_ref()?.cpu_times?;
        Some((user.checked_add(next.0)?, system.checked_add(next.1)?))
    })
}

/// A wait lasts from one switch to the next, and the kernel's CPU time has part of each switch too.
fn of_switching(profile: &Profile) -> Option<Note> {
    const LEAST_NANOSECONDS: u64 = 30_000_000;
    let [clock] = &profile.events[..] else { return None };
    let (user, system) = cpu_times(profile).filter(|_| clock.stats.waited > 0)?;
    let on_cpu = clock.unfiltered_cost.period.saturating_sub(clock.stats.waited);
    let more = user.saturating_add(system).saturating_sub(on_cpu);
    let is_large = more > LEAST_NANOSECONDS.max(on_cpu / 10) && clock.unsampled > 0;
    off_cpu::of_event(profile, 0).filter(|shown| is_large && !shown.is_zero())?;
    let text = format!(
        "the kernel counts {} more as CPU time, which it spent waking, switching and ending threads; \
         here a wait includes its context switches",
        number::duration(more)
    );
    let share = 100.0 * more as f64 / clock.unfiltered_cost.period.max(more) as f64;
    Some(Note::on_part("context switches", share, text))
}

/// For a key of which the recordings say nothing.
pub fn of_keys(profile: &Profile, keys: &[Key]) -> Option<Note> {
    let (stats, has) = (profile.stats(), |label| keys.contains(&Key::Label(label)));
    let lacks =
        |label: Label| has(label) && profile.labels.iter().all(|it| label.of(it) == Value::Unknown);
    let text = match (has(Label::Wait) || has(Label::Waker), has(Label::Waker)) {
        (true, _) if stats.waits == 0 => "there are no waits; `perfmon record --wall` records them",
        (_, true) if !stats.has_wakers => "no waker is known; only root can record them",
        _ if lacks(Label::Addr) => {
            "no sample has a data address; `perfmon record -d -e page-faults` records some, as does -d \
             with a precise event on memory"
        }
        _ if lacks(Label::Trace) => {
            "no sample is of a tracepoint whose fields the recording describes"
        }
        _ => return None,
    };
    Some(Note::on_view("the sort key", text))
}
