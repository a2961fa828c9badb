//! The sentences that say where a result is less than it seems, each once and with its remedy.

use std::io::{self, Write};

use super::device_notes;
use super::number::{self, percent};
use super::terminal::Terminal;
use super::text::listed;
use super::tint::Tint;
use crate::backend::{Caveat, Refusal};
use crate::child::Status;
use crate::profile::Unit;
use crate::sample::{CounterTime, Ending, MAX_FRAMES, SampleStats, StackEnd};

/// Below this percentage, something missing cannot change a conclusion.
pub(super) const NOTEWORTHY_PERCENT: f64 = 0.5;

pub(super) const NO_SAMPLES: &str = "there are no samples: the command ended, slept, or left its work to a background process; \
    give it more work, or record with a higher frequency (-F) or a shorter period (-c)";

pub fn write(out: &mut dyn Write, notes: &[String], terminal: Terminal) -> io::Result<()> {
    notes
        .iter()
        .try_for_each(|note| writeln!(out, "{}", terminal.message(Tint::Caution, "note: ", note)))
}

pub fn write_after_table(
    out: &mut dyn Write,
    notes: &[String],
    terminal: Terminal,
) -> io::Result<()> {
    if !notes.is_empty() {
        writeln!(out)?;
    }
    write(out, notes, terminal)
}

/// Events that share a reason share a sentence.
pub fn of_caveats(caveats: &[Caveat]) -> Vec<String> {
    let mut refusals: Vec<(&Refusal, Vec<&str>, Vec<&str>)> = Vec::new();
    let mut notes = Vec::new();
    for caveat in caveats {
        let note = match caveat {
            Caveat::Unavailable { event, why } | Caveat::FromAccounting { event, why } => {
                let position = refusals.iter().position(|entry| entry.0 == why).unwrap_or_else(|| {
                    refusals.push((why, Vec::new(), Vec::new()));
                    refusals.len() - 1
                });
                let (_, missing, accounted) = &mut refusals[position];
                if matches!(caveat, Caveat::Unavailable { .. }) { missing } else { accounted }.push(event.as_str());
                continue;
            }
            Caveat::UserOnly { .. } if caveats.iter().any(is_kernel_forbidden) => continue,
            Caveat::UserOnly { paranoid } => {
                format!("only user mode (:u) was measured: {}", Refusal::KernelForbidden(paranoid.unwrap_or(2)))
            }
            Caveat::LeftGroup { event } => format!("{event} did not fit in its group, and was counted on its own"),
            Caveat::AssumedPmuTypes => "the type of a PMU other than cpu_core differs between machines".into(),
            Caveat::SampledTimer { why: Refusal::NoPmu } => "sampled cpu-clock, as this machine has no hardware counters for cycles".into(),
            Caveat::SampledTimer { why } => format!("sampled cpu-clock instead of cycles: {why}"),
            Caveat::FrequencyLowered { asked, limit } => {
                format!("sampled at {limit} Hz instead of {asked}, which is above kernel.perf_event_max_sample_rate")
            }
            Caveat::PeriodRaised { least } => format!("a clock's period is in nanoseconds, and was raised to the kernel's least, {least}"),
            Caveat::ModeIgnored { event } => format!("{event} does not divide by mode: the clocks run in every mode, and switches happen in the kernel"),
            Caveat::MainThreadOnly => {
                "only the command's main thread was sampled: reading a group (:S) in other threads and \
                 children needs Linux 6.12; without :S they are all followed"
                    .into()
            }
            Caveat::SmallerBuffers { bytes } => {
                format!("locked memory allowed buffers of only {}; raise `ulimit -l` for more", number::bytes(*bytes))
            }
            Caveat::MachineWide => "these counts are machine-wide: they include whatever else ran, and perfmon itself".into(),
            Caveat::Uncore { event } => format!("{event} belongs to a socket or a device, and counts whatever else ran as well"),
            Caveat::ThreadsMissed(threads) => {
                format!("{} started while perfmon was attaching, and may be left out", number::counted(*threads as u64, "thread"))
            }
            Caveat::ChildrenLeftOut(pids) => {
                const MOST_NAMED: usize = 8;
                let named: Vec<_> = pids.iter().take(MOST_NAMED).map(ToString::to_string).collect();
                let more = if pids.len() > MOST_NAMED { ",..." } else { "" };
                format!("descendants that belong to another user are left out ({}{more}); run perfmon as root to include them", named.join(","))
            }
            Caveat::PrivilegeWithheld(program) => {
                format!("{program} is set-uid or set-gid, and ran without that privilege because it was traced; run perfmon as root")
            }
            Caveat::NeverEnabled => "nothing was measured: the run ended before the delay (-D) had passed or an enable had come".into(),
            Caveat::CommandStopped => "the command was still running when the measurement ended, and was sent SIGTERM".into(),
            Caveat::UnknownRequest(text) => format!("the control request '{text}' was ignored; there are enable, disable, stop and ping"),
            Caveat::Device(caveat) => device_notes::of(caveat),
            Caveat::NoUnwinder => "stacks come from the kernel, as perfmon has no unwinder for this architecture".into(),
        };
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    let refused = refusals.into_iter().map(|(why, missing, accounted)| {
        let user_only = matches!(why, Refusal::KernelForbidden(_))
            && caveats.iter().any(|caveat| matches!(caveat, Caveat::UserOnly { .. }));
        let effects = [
            (!missing.is_empty()).then(|| format!("{} could not be counted", listed(&missing))),
            (!accounted.is_empty()).then(|| {
                format!("{} came from the kernel's process accounting", listed(&accounted))
            }),
            user_only.then(|| "events marked :u cover user mode only".to_owned()),
        ];
        format!("{}: {why}", effects.into_iter().flatten().collect::<Vec<_>>().join("; "))
    });
    refused.chain(notes).collect()
}

fn is_kernel_forbidden(caveat: &Caveat) -> bool {
    matches!(
        caveat,
        Caveat::Unavailable { why: Refusal::KernelForbidden(_), .. }
            | Caveat::FromAccounting { why: Refusal::KernelForbidden(_), .. }
    )
}

pub(super) fn of_run(status: Status, changed_credentials: bool, caveats: &[Caveat]) -> Vec<String> {
    let ending = match status.ending() {
        Some(Ending::Exited(0)) => None,
        Some(ending) => Some(format!("the command {ending}")),
        None => Some("the command did not stop when asked, and is still running".into()),
    };
    let detached = "the command is set-uid or set-gid, so the kernel stopped measuring when it started; \
                    run perfmon as the user that the command becomes";
    // A device counts on, whoever the command becomes.
    let is_detached = changed_credentials && !caveats.contains(&Caveat::MachineWide);
    ending.into_iter().chain(is_detached.then(|| detached.into())).collect()
}

pub fn of_left_running(processes: u32) -> Option<String> {
    (processes > 0).then(|| {
        format!(
            "the command left {} running, whose later work is not included; make the command wait, \
             or attach with -p",
            if processes == 1 { "a process".into() } else { format!("{processes} processes") }
        )
    })
}

pub(super) fn of_early_end(runs: usize, planned: u32) -> String {
    format!(
        "the runs ended early, as one was interrupted or did not exit as the first did; \
         the figures rest on {runs} of {planned}"
    )
}

/// What the `[unsampled]` row of an event holds, given its periods and those of the whole event.
pub(super) fn of_unsampled(
    name: &str,
    (unsampled, whole): (u64, u64),
    unit: Unit,
    user_only: bool,
    stats: &SampleStats,
) -> Option<String> {
    let share = 100.0 * unsampled as f64 / whole.max(1) as f64;
    let amount = number::amount(unit, unsampled);
    let causes = [
        (unit == Unit::Nanoseconds && user_only)
            .then_some("time in the kernel, which root can sample"),
        (stats.lost() > 0).then_some("samples that were lost"),
        Some("the last period of each thread, which a higher rate (-F, -c) shortens"),
    ];
    let causes: Vec<_> = causes.into_iter().flatten().collect();
    (share >= NOTEWORTHY_PERCENT).then(|| {
        format!(
            "[unsampled] is {amount} of {name} ({}) that the kernel counted and no sample covers: {}",
            percent(share),
            causes.join("; ")
        )
    })
}

/// For a recording with no `[unsampled]` row to hold it, as one of `cpu-clock:u` or of cycles:
/// the CPU time that the samples leave out, given the user and system nanoseconds that were spent.
/// `sampled_time` is what the samples of a clock add up to, if there is one and no buffer overflowed.
/// `waited` is the time off the CPU that was sampled beside it.
pub(super) fn of_coverage(
    (user, system): (u64, u64),
    user_only: bool,
    sampled_time: Option<u64>,
    waited: u64,
) -> Vec<String> {
    /// The kernel divides time between user and system only roughly.
    const LEAST_COVERED: f64 = 0.85;
    const LEAST_MISSING_NANOSECONDS: u64 = 30_000_000;
    let all = user.saturating_add(system);
    let in_kernel = 100.0 * system as f64 / all.saturating_add(waited).max(1) as f64;
    let whole = if waited > 0 {
        "the threads' elapsed time, and shares are of the rest"
    } else {
        "the CPU time"
    };
    let kernel_note = (user_only
        && in_kernel >= NOTEWORTHY_PERCENT
        && system >= LEAST_MISSING_NANOSECONDS)
        .then(|| {
            format!(
                "the samples leave out {} spent in the kernel, {} of {whole}",
                number::duration(system),
                percent(in_kernel)
            )
        });
    let due = if user_only { user } else { all };
    let is_short = |&sampled: &u64| {
        (sampled as f64) < LEAST_COVERED * due as f64 && due - sampled > LEAST_MISSING_NANOSECONDS
    };
    let short_note = sampled_time.filter(is_short).map(|sampled| {
        format!(
            "the samples cover only {} of {} of {} time: a thread or process that lives for less than a \
             period gets none, and so is missing here; record at a higher rate (-F)",
            number::duration(sampled),
            number::duration(due),
            if user_only { "user" } else { "CPU" }
        )
    });
    kernel_note.into_iter().chain(short_note).collect()
}

/// For the events, each by its name, that were without a counter for part of the time.
pub(super) fn of_counter_times<'n>(
    events: impl Iterator<Item = (&'n str, CounterTime)>,
) -> Option<String> {
    let partial = events.filter_map(|(name, time)| {
        let share = 100.0 * time.partial_share()?;
        Some(format!("{name} ({})", percent(share)))
    });
    let partial = Some(partial.collect::<Vec<_>>()).filter(|all| !all.is_empty())?;
    Some(format!(
        "{} had a counter for only part of the time, and the totals are of that part; events take \
         turns when there are more than counters, so record fewer at once",
        listed(&partial)
    ))
}

/// `stack_copy` is how many bytes of the stack each sample could hold, or 0.
pub(super) fn of_stats(stats: &SampleStats, stack_copy: u32, user_only: bool) -> Vec<String> {
    let mut notes = Vec::from_iter(of_losses(stats, stack_copy));
    if stats.throttles > 0 {
        let times = number::counted(stats.throttles, "time");
        notes.push(format!(
            "the kernel paused sampling {times} because the rate was too high; lower it (-F, -c)"
        ));
    }
    notes.extend(of_stackless_waits(stats, user_only));
    notes.extend(of_stack_ends(stats, stack_copy));
    notes
}

fn of_losses(stats: &SampleStats, stack_copy: u32) -> Option<String> {
    let lost = Some(stats.lost()).filter(|&lost| lost > 0)?;
    let share = percent(100.0 * lost as f64 / (lost as f64 + stats.samples as f64));
    let (what, effect) = match stats.lost_records {
        0 => ("sample", ""),
        _ => ("record", ", perhaps with mappings among them, so names may be missing or wrong"),
    };
    let lost = number::counted(lost, what);
    Some(match (stats.overflows, stack_copy) {
        (0, _) => format!(
            "the kernel lost {lost} ({share}), as it does when a timer fires late or a buffer \
             fills just as the command ends; a lower rate (-F, -c) makes that rarer"
        ),
        (_, 0) => format!(
            "lost {lost} ({share}){effect}; record with a lower rate (-F, -c) or larger buffers (-m)"
        ),
        _ => format!(
            "lost {lost} ({share}){effect}; record with a lower rate (-F, -c), larger buffers (-m), or \
             stack copies smaller than {} (--call-graph dwarf,SIZE)",
            number::bytes(stack_copy.into())
        ),
    })
}

fn of_stackless_waits(stats: &SampleStats, user_only: bool) -> Option<String> {
    let cause = match user_only {
        true => {
            "a wait must last about 4 ms to be looked at; root also gets the stacks and causes of \
             shorter ones, and who ended each"
        }
        false => {
            "a new thread has none until it first runs, and of a program that switches very \
                  often only some switches are sampled"
        }
    };
    let share = 100.0 * stats.waited_without_stack as f64 / stats.waited.max(1) as f64;
    (share >= NOTEWORTHY_PERCENT).then(|| {
        format!(
            "{} of the time off the CPU ({}) has no stack, and is charged to its thread alone: {cause}",
            number::duration(stats.waited_without_stack),
            percent(share)
        )
    })
}

fn of_stack_ends(stats: &SampleStats, stack_copy: u32) -> Vec<String> {
    /// A record has room for little more.
    const LARGE_COPY: u32 = 60 << 10;
    let copy = match stack_copy {
        0 => "their copy".into(),
        bytes => format!("the {} that was copied", number::bytes(bytes.into())),
    };
    let is_noteworthy =
        |count: u64| 100.0 * count as f64 >= NOTEWORTHY_PERCENT * stats.samples as f64;
    let share = |count: u64| percent(100.0 * count as f64 / stats.samples.max(1) as f64);
    let (mut notes, mut causes, mut truncated) = (Vec::new(), Vec::new(), 0);
    for (&end, &count) in &stats.stack_ends {
        let cause = match end {
            StackEnd::Root => continue,
            StackEnd::RootByFramePointers => {
                if is_noteworthy(count) {
                    notes.push(format!(
                        "{} of stacks were partly followed by frame pointers, by which a caller can be missed",
                        share(count)
                    ));
                }
                continue;
            }
            StackEnd::Completed => {
                notes.push(format!(
                    "{} of stacks were deeper than {copy}, and perfmon 0.1 inferred their outer \
                     frames, which can be wrong (--no-stack-completion leaves them out)",
                    share(count)
                ));
                continue;
            }
            StackEnd::BeyondCopy if (1..LARGE_COPY).contains(&stack_copy) => format!(
                "were deeper than {copy} (perfmon copies up to 64 KiB if the rate, -m and `ulimit -l` allow)"
            ),
            StackEnd::BeyondCopy => format!("were deeper than {copy}"),
            StackEnd::NoUnwindInfo => "met code without unwind tables whose caller could not be worked out, or whose file is missing".into(),
            StackEnd::BadFrame => "met unwind tables that led nowhere".into(),
            StackEnd::NotCopied => "led to memory that the kernel does not copy, such as another stack".into(),
            StackEnd::BeyondBranchRecords => "had more calls than the CPU's branch records kept".into(),
            StackEnd::TooDeep => format!(
                "had too many frames (at most {MAX_FRAMES}; by frame pointers, kernel.perf_event_max_stack)"
            ),
            StackEnd::AbsentPage => "were copied only as far as a page that was not in memory, such as the \
                 untouched part of a large local buffer".into(),
            StackEnd::NoStack => "had no readable stack, as during exec and exit".into(),
        };
        truncated += count;
        causes.push((count, cause));
    }
    let reasons = match causes.as_slice() {
        [] => return notes,
        // Nearly every run has a few, from its first and last instructions.
        _ if !is_noteworthy(truncated) => {
            let count = number::counted(truncated, "stack");
            notes.insert(0, format!("{count} ({}) did not reach the root", share(truncated)));
            return notes;
        }
        [(_, only)] => format!("they {only}"),
        several => several
            .iter()
            .map(|(count, cause)| format!("{} {cause}", share(*count)))
            .collect::<Vec<_>>()
            .join("; "),
    };
    let share = share(truncated);
    notes.insert(
        0,
        format!("{share} of stacks did not reach their root, so their callers' totals are too low: {reasons}"),
    );
    notes
}
