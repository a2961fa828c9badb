//! What a reader of a report must know about its recordings.

use super::{filter_notes, script_notes};
use crate::profile::breakdown::Key;
use crate::profile::{Event, Label, Profile, Value, gaps, runtime};
use crate::sample::names::Gap;
use crate::sample::{Language, StackEnd};
use crate::view::notes::{self, NO_SAMPLES, NOTEWORTHY_PERCENT};
use crate::view::number;
use crate::view::text::listed;

/// Below this many samples, a share of a half is uncertain by ten points or more.
const FEW_SAMPLES: u64 = 100;
const MAX_BINARIES_NAMED: usize = 3;
/// Few need the lines of the C or C++ library, unless it has this much of the samples.
const RUNTIME_PERCENT: f64 = 20.0;

/// `shows_callers` says whether the view has frames other than the sampled ones.
pub fn of(profile: &Profile, shows_callers: bool) -> Vec<String> {
    let mut all = Vec::new();
    for source in &profile.sources {
        let damage: Vec<_> = source.damage.iter().map(ToString::to_string).collect();
        if !damage.is_empty() {
            all.push(format!(
                "{} is incomplete, and only its whole part is shown: {}",
                source.name,
                listed(&damage)
            ));
        }
        if let Some(ending) = source.ending().filter(|ending| ending.is_failure()) {
            all.push(format!("the command in {} {ending}", source.name));
        }
        all.extend(source.left_running.and_then(notes::of_left_running));
        if source.has_hardware_trace {
            all.push(format!("the hardware trace (AUX data) in {} is not decoded; `perf inject --itrace` turns it into samples", source.name));
        }
        if let Some(arch) = &source.not_unwound {
            all.push(format!(
                "the raw stacks in {} are not unwound, as perfmon has no unwinder for {arch}",
                source.name
            ));
        }
    }
    all.extend(filter_notes::of(profile));
    let stats = profile.stats();
    let thin = profile
        .events
        .iter()
        // Where each occurrence is a sample, nothing is left to chance.
        .filter(|event| event.cost.period > event.cost.samples || event.is_cpu_time)
        .filter(|event| event.leader.is_none() && (1..FEW_SAMPLES).contains(&event.cost.samples));
    let thin: Vec<_> = thin
        .map(|event| format!("{} of {}", number::counted(event.cost.samples, "sample"), event.name))
        .collect();
    if stats.samples == 0 {
        all.push(NO_SAMPLES.into());
    } else if !thin.is_empty() {
        all.push(format!("with only {}, the figures are rough; record a longer run, or at a higher rate (-F, -c)", listed(&thin)));
    }
    if profile.sources.len() > 1
        && profile
            .events
            .iter()
            .any(|one| profile.events.iter().any(|other| other.name == format!("{}:u", one.name)))
    {
        all.push(
            "an event and its :u form measure different things, so they are not merged".into(),
        );
    }
    if profile.is_latency {
        let waits = if stats.waits > 0 { ", and waits are left out" } else { "" };
        all.push(format!(
            "each sample is divided by the number of threads that were running then{waits}"
        ));
    }
    all.extend(of_read_counters(profile));
    let user_only = profile.events.iter().all(|event| event.excludes_kernel);
    all.extend(profile.events.iter().filter_map(|event| {
        let amounts = (event.unsampled, event.unfiltered_cost.period - profile.idle.cost.period);
        notes::of_unsampled(&event.name, amounts, event.unit, user_only, &stats)
    }));
    if profile.events.iter().any(|event| event.is_machine_wide) {
        all.push("these counts are machine-wide, and each sample is where the command was stopped some time after \
                  an overflow, so its address has skid; [other] is what was counted while the command could not run".into());
    } else if !profile.events.iter().any(|event| event.is_cpu_time && event.unsampled > 0) {
        let clock =
            profile.events.iter().find(|event| event.is_cpu_time).filter(|_| stats.overflows == 0);
        if let Some(times) = cpu_times(profile) {
            all.extend(notes::of_coverage(
                times,
                user_only,
                clock.map(|clock| clock.unfiltered_cost.period.saturating_sub(clock.stats.waited)),
                stats.waited,
            ));
        }
    }
    all.extend(of_switching(profile));
    let times = profile.events.iter().map(|event| (&*event.name, event.stats.counter_time));
    all.extend(notes::of_counter_times(times));
    let stack_copy = profile.events.iter().map(|event| event.stack_copy_bytes).max();
    all.extend(of_branches(profile, shows_callers).map(String::from));
    all.extend(notes::of_stats(&stats, stack_copy.unwrap_or(0), user_only));
    let cut = stats.stack_ends.get(&StackEnd::NoUnwindInfo).copied().unwrap_or(0);
    let lacks_java = runs(profile, "jvm.so") && !runs(profile, Language::Java.binary());
    if 100.0 * cut as f64 > NOTEWORTHY_PERCENT * stats.samples as f64 && lacks_java {
        all.push(
            "without its own frames, Java's stacks are whole only with -XX:+PreserveFramePointer"
                .into(),
        );
    }

    let sampled = || profile.events.iter().filter(|event| event.stats.samples > 0);
    if shows_callers && sampled().any(|event| !event.has_stacks) {
        all.push("the recording has no call stacks, so callers are unknown; `perfmon record` takes them by default".into());
    }
    let unchecked = |event: &Event| {
        let with_stack = event.stats.samples - event.stats.stackless_waits;
        event.has_stacks && event.stats.stack_ends.values().sum::<u64>() < with_stack
    };
    if sampled().any(unchecked) {
        all.push("these call stacks were taken by the kernel (--call-graph fp) or by another tool; where they follow frame pointers, \
                  code built without those loses callers unnoticed, and totals are too low".into());
    }
    all.extend(script_notes::of(profile));
    all.extend(of_gaps(profile, shows_callers));
    all
}

fn of_read_counters(profile: &Profile) -> impl Iterator<Item = String> {
    profile.events.iter().filter_map(|event| {
        let (name, leader) = (&event.name, event.read_at.as_ref()?);
        Some(format!(
            "the shares of {name} are approximate: all that it counted between two samples of {leader} \
             goes to the later one, whose code may have caused none of it; for exact attribution, \
             sample it in its own right, without :S"
        ))
    })
}

/// For a view that has room for one event.
pub fn of_single_event(profile: &Profile) -> Option<String> {
    profile.events.iter().filter(|event| event.cost.samples > 0).nth(1)?;
    let shown = &profile.events[profile.main_event()?];
    Some(format!("this shows one event, {}; --event chooses another", shown.name))
}

fn of_branches(profile: &Profile, shows_callers: bool) -> Option<&'static str> {
    let (sources, stats) = (|| profile.sources.iter(), profile.stats());
    let samples: u64 = profile.events.iter().map(|event| event.unfiltered_cost.samples).sum();
    if profile.counts_branches {
        Some("each sample here is one taken branch, of the last few before a real sample")
    } else if sources().any(|source| source.has_branch_stacks) {
        Some("the samples have branch stacks, which `perfmon report -b` counts")
    } else {
        let is_unchecked = shows_callers && stats.stack_ends.values().sum::<u64>() < samples;
        (is_unchecked && sources().any(|source| source.has_chains_of_branches)).then_some(
            "the stacks come from branch records, which keep only the last 8 to 32 calls; without the \
             binaries, a stack that lacks its outer calls cannot be marked [truncated]",
        )
    }
}

fn of_gaps(profile: &Profile, shows_callers: bool) -> Vec<String> {
    let mut all = Vec::new();
    for (gap, mut binaries) in gaps::by_kind(profile) {
        // What is left of it is the runtime's own.
        let reads_jit_code =
            [Language::Java, Language::JavaScript].iter().any(|it| runs(profile, it.binary()));
        if gap == Gap::NoJitMap && reads_jit_code && !profile.filter.keeps_interpreter_frames {
            continue;
        }
        if gap == Gap::NoDebugInfo {
            binaries.retain(|&(binary, _)| !is_interpreter(profile.string(binary)));
            binaries.retain(|&(binary, share)| {
                share >= RUNTIME_PERCENT || !runtime::is_runtime_binary(profile, binary)
            });
        }
        if !(shows_callers && gap.hides_names()) {
            binaries.retain(|(_, share)| *share > 0.0);
            if binaries.iter().map(|(_, share)| share).sum::<f64>() < NOTEWORTHY_PERCENT {
                continue;
            }
        }
        let named = binaries.iter().take(MAX_BINARIES_NAMED).map(|&(binary, share)| {
            let share = if share == 0.0 {
                "callers only".into()
            } else {
                number::percent(share) + " of samples"
            };
            format!("{} ({share})", profile.string(binary))
        });
        let others = binaries
            .len()
            .checked_sub(MAX_BINARIES_NAMED + 1)
            .map(|beyond| format!("{} more", beyond + 1));
        let binaries = listed(&named.chain(others).collect::<Vec<_>>());
        let lacking = match gap {
            Gap::NoDebugInfo => "source lines and inlined functions",
            Gap::SplitDebugInfoMissing => "inlined functions",
            Gap::OnlySafepoints => "some lines and inlined functions",
            _ => "names",
        };
        all.push(format!(
            "{lacking} are missing for {binaries}: {}",
            cause_and_remedy(gap, profile)
        ));
    }
    all
}

/// Nobody who profiles a script builds one of these.
fn is_interpreter(binary: &str) -> bool {
    binary == "node"
        || ["libjvm.so", "libnode.so", "libpython", "python3"]
            .iter()
            .any(|start| binary.starts_with(start))
}

fn runs(profile: &Profile, runtime: &str) -> bool {
    profile
        .modules
        .iter()
        .any(|module| module.name().trim_start_matches("lib").starts_with(runtime))
}

fn cause_and_remedy(gap: Gap, profile: &Profile) -> &'static str {
    match gap {
        Gap::FileMissing => {
            "the file was not found; --symfs DIR names a copy of the profiled machine's files"
        }
        Gap::FileChanged => {
            "the file has changed since it ran; record again, or give the original with --symfs DIR"
        }
        Gap::FileUnreadable => "the file cannot be read; check its permissions",
        Gap::NotElf => {
            "the file is damaged or is not ELF; perfmon reads no other format, such as that of Windows"
        }
        Gap::Stripped => {
            "the symbols were stripped, or none covers that code; install the debug package (-dbg, -debuginfo), or give --debug-dir DIR or --debuginfod"
        }
        Gap::NoDebugInfo => {
            "that code has no debug information; build with -g (Rust: debug = true), or install the debug package"
        }
        Gap::SplitDebugInfoMissing => {
            "the .dwo or .dwp files were not found; --debug-dir DIR says where they are"
        }
        Gap::KernelSymbolsHidden => {
            "kernel addresses are hidden; run as root, or set `sysctl kernel.kptr_restrict=0`"
        }
        Gap::OtherKernel => {
            "the recorded kernel is not the one running here; report on the machine that recorded"
        }
        Gap::OnlySafepoints => {
            "their cost is with their callers, as the JVM describes only its safepoints; let `perfmon record` start it, or give it -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
        }
        Gap::NoScriptNames => {
            "they are stored when `record` ends, and this recording was cut short or rewritten"
        }
        Gap::NoJitMap if runs(profile, "jvm.so") => {
            "the runtime did not describe this code; run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
             -XX:+PreserveFramePointer, or, if it still runs, type `jcmd PID Compiler.perfmap` and report again"
        }
        Gap::NoJitMap if runs(profile, "node") => {
            "the runtime did not describe this code; run node with --perf-prof"
        }
        Gap::NoJitMap => {
            "it was generated at run time, and no perf map (/tmp/perf-PID.map) or jitdump file describes it"
        }
        Gap::Unmapped => {
            "the addresses lie in no recorded mapping, as those of a guest or of a broken frame-pointer chain do"
        }
    }
}

/// The user and system time of all the recordings.
fn cpu_times(profile: &Profile) -> Option<(u64, u64)> {
    profile.sources.iter().try_fold((0_u64, 0_u64), |(user, system), source| {
        let next = source.run.as_ref()?.cpu_times?;
        Some((user.checked_add(next.0)?, system.checked_add(next.1)?))
    })
}

/// A wait lasts from one switch to the next, and the kernel's CPU time has part of each switch too.
fn of_switching(profile: &Profile) -> Option<String> {
    const LEAST_NANOSECONDS: u64 = 30_000_000;
    let [clock] = &profile.events[..] else { return None };
    let (user, system) = cpu_times(profile).filter(|_| clock.stats.waited > 0)?;
    let on_cpu = clock.unfiltered_cost.period.saturating_sub(clock.stats.waited);
    let more = user.saturating_add(system).saturating_sub(on_cpu);
    (more > LEAST_NANOSECONDS.max(on_cpu / 10) && clock.unsampled > 0).then(|| {
        format!(
            "the kernel counts {} more as CPU time, which it spent waking, switching and ending threads; \
             here a wait includes its switches",
            number::duration(more)
        )
    })
}

/// For a key of which the recordings say nothing.
pub fn of_keys(profile: &Profile, keys: &[Key]) -> Option<String> {
    let (stats, has) = (profile.stats(), |label| keys.contains(&Key::Label(label)));
    let lacks =
        |label: Label| has(label) && profile.labels.iter().all(|it| label.of(it) == Value::Unknown);
    match (has(Label::Wait) || has(Label::Waker), has(Label::Waker)) {
        (true, _) if stats.waits == 0 => {
            Some("there are no waits; `perfmon record --wall` records them".into())
        }
        (_, true) if !stats.has_wakers => {
            Some("no waker is known; only root can record them".into())
        }
        _ if lacks(Label::Addr) => Some(
            "no sample has a data address; `perfmon record -d -e page-faults` records some, as does -d \
             with a precise event on memory".into(),
        ),
        _ if lacks(Label::Trace) => Some("no sample is of a tracepoint whose fields the recording describes".into()),
        _ => None,
    }
}
