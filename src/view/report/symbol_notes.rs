//! Which binaries lack symbols or debug information, and how to get them.

use foldhash::HashSet;

use crate::profile::{Profile, Stack, StringId, gaps, runtime};
use crate::sample::names::Gap;
use crate::sample::{Language, StackEnd};
use crate::view::notes::{NOTEWORTHY_PERCENT, Note};
use crate::view::number;
use crate::view::text::listed;

const MAX_BINARIES_NAMED: usize = 3;
/// Few need the lines of the C or C++ library, unless it has this much of the samples.
const RUNTIME_PERCENT: f64 = 20.0;

pub fn of(profile: &Profile, shows_callers: bool) -> impl Iterator<Item = Note> {
    let mut gaps = gaps::by_kind(profile);
    // The remedy for a stripped binary brings its lines too.
    let stripped = gaps.get(&Gap::Stripped).into_iter().flatten();
    let stripped: HashSet<_> =
        stripped.filter(|(_, share)| *share >= NOTEWORTHY_PERCENT).map(|it| it.0).collect();
    gaps.entry(Gap::NoDebugInfo).and_modify(|all| all.retain(|it| !stripped.contains(&it.0)));
    let gaps = gaps.into_iter();
    let gaps =
        gaps.filter_map(move |(gap, binaries)| of_gap(profile, gap, binaries, shows_callers));
    gaps.chain(of_java_stacks(profile))
}

fn of_gap(
    profile: &Profile,
    gap: Gap,
    mut binaries: Vec<(StringId, f64)>,
    shows_callers: bool,
) -> Option<Note> {
    // What is left of it is the runtime's own.
    let reads_jit_code =
        [Language::Java, Language::JavaScript].iter().any(|it| runs(profile, it.binary()));
    if gap == Gap::NoJitMap && reads_jit_code && !profile.filter.keeps_interpreter_frames {
        return None;
    }
    if gap == Gap::NoDebugInfo {
        // Nobody who profiles a script builds its interpreter.
        binaries.retain(|&(binary, share)| {
            !runtime::is_interpreter(profile.string(binary))
                && (share >= RUNTIME_PERCENT || !runtime::is_runtime_binary(profile, binary))
        });
    }
    let own_share: f64 = binaries.iter().map(|(_, share)| share).sum();
    let share = if shows_callers && gap.hides_names() {
        let has_gap = |stack: Stack| profile.locations[stack.location as usize].gap == Some(gap);
        // The C library's nameless start is on every stack, and hides nothing that matters.
        match binaries.iter().all(|&(binary, _)| runtime::is_runtime_binary(profile, binary)) {
            true => own_share,
            false => profile.share_with(has_gap),
        }
    } else {
        binaries.retain(|(_, share)| *share > 0.0);
        Some(own_share).filter(|&it| it >= NOTEWORTHY_PERCENT)?
    };
    let named = binaries.iter().take(MAX_BINARIES_NAMED).map(|&(binary, share)| match share {
        0.0 => format!("{} (callers only)", profile.string(binary)),
        _ => format!("{} ({} of samples)", profile.string(binary), number::percent(share)),
    });
    let others = binaries.len().saturating_sub(MAX_BINARIES_NAMED);
    let named: Vec<_> = named.chain((others > 0).then(|| format!("{others} more"))).collect();
    let (topic, lacking) = match gap {
        Gap::NoDebugInfo => ("missing debug information", "source lines and inlined functions"),
        Gap::SplitDebugInfoMissing => ("missing debug information", "inlined functions"),
        Gap::OnlySafepoints => ("safepoint bias", "some lines and inlined functions"),
        _ => ("missing symbols", "function names"),
    };
    let remedy = cause_and_remedy(gap, profile);
    let text = format!("{lacking} are missing for {}: {remedy}", listed(&named));
    // Those shares are of the samples, which need not cover much of the profile.
    let unsampled: f64 = profile
        .events
        .iter()
        .map(|it| it.unsampled as f64 / it.unfiltered_cost.period.max(1) as f64)
        .sum();
    let sampled = if profile.events.iter().any(|it| profile.is_narrowed(it)) {
        1.0
    } else {
        1.0 - unsampled / profile.events.len() as f64
    };
    Some(Note::on_part(topic, share, text).touching(share * sampled))
}

fn of_java_stacks(profile: &Profile) -> Option<Note> {
    let stats = profile.stats();
    let cut = *stats.stack_ends.get(&StackEnd::NoUnwindInfo)?;
    let share = 100.0 * cut as f64 / stats.samples.max(1) as f64;
    let lacks_java = runs(profile, "jvm.so") && !runs(profile, Language::Java.binary());
    let text = "this recording has no Java frames, so stacks end in JIT code unless java runs with \
                -XX:+PreserveFramePointer";
    (share > NOTEWORTHY_PERCENT && lacks_java)
        .then(|| Note::on_part("Java's stacks", share, text.into()))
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
