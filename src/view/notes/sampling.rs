//! What went missing while sampling. Only a new recording can fix it, so it is `record` that says it.

use super::{NOTEWORTHY_PERCENT, Note};
use crate::profile::Unit;
use crate::sample::{CounterTime, MAX_FRAMES, SampleStats, StackEnd};
use crate::view::number::{self, percent};
use crate::view::text::listed;

/// Below this many samples, a share of a half is uncertain by ten points or more.
const FEW_SAMPLES: u64 = 100;

fn share_of(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

pub fn of_no_samples() -> Note {
    Note::on_view(
        "the lack of samples",
        "there are no samples, as the command ended at once, slept, or left its work to a background \
         process; give it more work, or record with a higher frequency (-F) or a shorter period (-c)",
    )
}

/// For the events whose samples are left to chance, each with its name and their number.
pub fn of_few_samples<'n>(events: impl Iterator<Item = (&'n str, u64)>) -> Option<Note> {
    let few: Vec<_> = events.filter(|(_, samples)| (1..FEW_SAMPLES).contains(samples)).collect();
    let fewest = few.iter().map(|(_, samples)| *samples).min()?;
    let few = few
        .iter()
        .map(|(name, samples)| format!("{} of {name}", number::counted(*samples, "sample")));
    let text = format!(
        "with only {}, the figures are rough; record a longer run, or at a higher rate (-F, -c)",
        listed(&few.collect::<Vec<_>>())
    );
    // That is about how far off a share can be.
    let doubt = 90.0 / (fewest as f64).sqrt();
    Some(Note::on_whole("the small number of samples", text).touching(doubt))
}

/// What the `[unsampled]` row of an event holds, given its periods and those of the whole event.
pub fn of_unsampled(
    name: &str,
    (unsampled, whole): (u64, u64),
    unit: Unit,
    user_only: bool,
    stats: &SampleStats,
) -> Option<Note> {
    let share = Some(share_of(unsampled, whole)).filter(|&it| it >= NOTEWORTHY_PERCENT)?;
    let causes = [
        (unit == Unit::Nanoseconds && user_only)
            .then_some("time in the kernel (which root can sample)"),
        (stats.lost() > 0).then_some("samples that were lost"),
        Some("the last period of each thread (which a higher rate, -F or -c, shortens)"),
    ];
    let text = format!(
        "[unsampled] is {} of {name} ({}) that the kernel counted and no sample covers: {}",
        number::amount(unit, unsampled),
        percent(share),
        listed(&causes.into_iter().flatten().collect::<Vec<_>>())
    );
    Some(Note::on_part("[unsampled]", share, text))
}

/// For a recording with no `[unsampled]` row to hold it, as one of `cpu-clock:u` or of cycles:
/// the CPU time that the samples leave out, given the user and system nanoseconds that were spent.
/// `sampled_time` is what the samples of a clock add up to, if there is one and no buffer overflowed.
/// `waited` is the time off the CPU that was sampled beside it.
pub fn of_coverage(
    (user, system): (u64, u64),
    user_only: bool,
    sampled_time: Option<u64>,
    waited: u64,
) -> impl Iterator<Item = Note> {
    /// The kernel divides time between user and system only roughly.
    const LEAST_COVERED: f64 = 0.85;
    const LEAST_MISSING_NANOSECONDS: u64 = 30_000_000;
    let all = user.saturating_add(system);
    let in_kernel = share_of(system, all.saturating_add(waited));
    let whole = if waited > 0 { "the threads' elapsed time" } else { "the CPU time" };
    let is_large = in_kernel >= NOTEWORTHY_PERCENT && system >= LEAST_MISSING_NANOSECONDS;
    let kernel_note = (user_only && is_large).then(|| {
        let text = format!(
            "the samples leave out {} spent in the kernel, {} of {whole}; record as root and without :u to include it",
            number::duration(system),
            percent(in_kernel)
        );
        Note::on_part("kernel time that is left out", in_kernel, text)
    });
    let due = if user_only { user } else { all };
    let is_short = |&sampled: &u64| {
        (sampled as f64) < LEAST_COVERED * due as f64 && due - sampled > LEAST_MISSING_NANOSECONDS
    };
    let short_note = sampled_time.filter(is_short).map(|sampled| {
        let text = format!(
            "the samples cover only {} of {} of {} time, as a thread or process that lives for less \
             than one sampling period gets none; record at a higher rate (-F)",
            number::duration(sampled),
            number::duration(due),
            if user_only { "user" } else { "CPU" }
        );
        Note::on_part("short-lived threads that are left out", share_of(due - sampled, due), text)
    });
    kernel_note.into_iter().chain(short_note)
}

/// For the events, each by its name, that were without a counter for part of the time.
pub fn of_multiplexing<'n>(events: impl Iterator<Item = (&'n str, CounterTime)>) -> Option<Note> {
    let partial = events.filter_map(|(name, time)| Some((name, 100.0 * time.partial_share()?)));
    let partial: Vec<_> = partial.collect();
    let least = partial.iter().map(|(_, share)| *share).reduce(f64::min)?;
    let named = partial.iter().map(|(name, share)| format!("{name} ({})", percent(*share)));
    let text = format!(
        "{} had a counter for only part of the time because of multiplexing, so the totals are too \
         low; record fewer events at once",
        listed(&named.collect::<Vec<_>>())
    );
    Some(Note::on_part("multiplexing", 100.0 - least, text))
}

/// `stack_copy` is how many bytes of the stack each sample could hold, or 0.
pub fn of_losses(stats: &SampleStats, stack_copy: u32) -> impl Iterator<Item = Note> {
    let lost = (stats.lost() > 0).then(|| {
        let share = share_of(stats.lost(), stats.lost().saturating_add(stats.samples));
        let (what, effect) = match stats.lost_records {
            0 => ("sample", ""),
            _ => {
                ("record", ", perhaps with mappings among them, so symbols may be missing or wrong")
            }
        };
        let lost = format!("{} ({})", number::counted(stats.lost(), what), percent(share));
        let text = match (stats.overflows, stack_copy) {
            (0, _) => format!(
                "the kernel lost {lost}, as it does when a timer fires late or a buffer fills just \
                 as the command ends; a lower rate (-F, -c) makes that rarer"
            ),
            (_, 0) => {
                format!(
                    "lost {lost}{effect}; record with a lower rate (-F, -c) or larger buffers (-m)"
                )
            }
            _ => format!(
                "lost {lost}{effect}; record with a lower rate (-F, -c), larger buffers (-m), or \
                 stack copies smaller than {} (--call-graph dwarf,SIZE)",
                number::bytes(stack_copy.into())
            ),
        };
        // One lost mapping can misname any number of samples.
        match stats.lost_records > 0 && share < NOTEWORTHY_PERCENT {
            true => Note::aside("lost records", text),
            false => Note::on_part("lost samples", share, text),
        }
    });
    let throttled = (stats.throttles > 0).then(|| {
        let times = number::counted(stats.throttles, "time");
        let text = format!(
            "the kernel paused sampling {times} (throttling) because the rate was too high; lower it (-F, -c)"
        );
        Note::on_whole("throttling", text)
    });
    lost.into_iter().chain(throttled)
}

/// Given the nanoseconds of the waits without a stack, and of all waits.
pub fn of_stackless_waits((stackless, waited): (u64, u64), user_only: bool) -> Option<Note> {
    let share = Some(share_of(stackless, waited)).filter(|&it| it >= NOTEWORTHY_PERCENT)?;
    let cause = match user_only {
        true => {
            "a wait must last about 4 ms to be examined; root also gets the stacks, causes and wakers \
             of shorter ones"
        }
        false => {
            "a new thread has none until it first runs, and only some context switches are sampled \
             when they are very frequent"
        }
    };
    let text = format!(
        "{} of the time off the CPU ({}) has no stack, because {cause}",
        number::duration(stackless),
        percent(share)
    );
    Some(Note::on_part("waits without a stack", share, text))
}

/// The percentage of all samples whose stacks are truncated.
pub fn truncated_share(stats: &SampleStats) -> f64 {
    let truncated = stats.stack_ends.iter().filter(|(end, _)| end.is_truncated());
    share_of(truncated.map(|(_, count)| count).sum(), stats.samples)
}

/// `share` is of what is shown, and `stats` are those of the whole recording.
pub fn of_truncation(share: f64, stats: &SampleStats, stack_copy: u32) -> Option<Note> {
    let causes = stats.stack_ends.iter().filter(|_| share > 0.0);
    let causes: Vec<_> =
        causes.filter_map(|(&end, count)| Some((count, cause_of(end, stack_copy)?))).collect();
    let (_, cause) = causes.iter().max()?;
    let text = format!(
        "{} of stacks are truncated, so their callers' totals are too low: {}they {cause}",
        percent(share),
        if causes.len() > 1 { "the most frequent cause in the recording is that " } else { "" }
    );
    Some(Note::on_part("truncated stacks", share, text))
}

/// `None` for a stack that is not truncated.
fn cause_of(end: StackEnd, stack_copy: u32) -> Option<String> {
    /// A record has room for little more.
    const LARGE_COPY: u32 = 60 << 10;
    let copy = number::bytes(stack_copy.into());
    Some(match end {
        StackEnd::Root | StackEnd::RootByFramePointers | StackEnd::Completed => return None,
        StackEnd::BeyondCopy => match stack_copy {
            0 => "were deeper than their copy".into(),
            1..LARGE_COPY => format!(
                "were deeper than the {copy} that was copied; a lower rate, a larger -m or a higher \
                 `ulimit -l` allows copies of up to 64 KiB"
            ),
            _ => format!("were deeper than the {copy} that was copied"),
        },
        StackEnd::NoUnwindInfo => {
            "met code without unwind tables, or whose file is missing; if it is C or C++, build it \
             with -fasynchronous-unwind-tables"
                .into()
        }
        StackEnd::BadFrame => "met unwind tables that gave no valid caller".into(),
        StackEnd::NotCopied => {
            "led to memory that the kernel does not copy, such as another stack".into()
        }
        StackEnd::BeyondBranchRecords => {
            "had more calls than the CPU's branch records kept; `perfmon record` has no such limit"
                .into()
        }
        StackEnd::TooDeep => format!(
            "had too many frames (the limit is {MAX_FRAMES}, or kernel.perf_event_max_stack with frame pointers)"
        ),
        StackEnd::AbsentPage => {
            "were copied only as far as a page that was not in memory, such as the untouched part \
             of a large local buffer"
                .into()
        }
        StackEnd::NoStack => "had no readable stack, as during exec and exit".into(),
    })
}

/// For the stacks that reached their root by less than certain means.
pub fn of_uncertain_stacks(stats: &SampleStats) -> impl Iterator<Item = Note> {
    stats.stack_ends.iter().filter_map(|(end, &count)| {
        let share = share_of(count, stats.samples);
        let (topic, what) = match end {
            StackEnd::RootByFramePointers if share >= NOTEWORTHY_PERCENT => (
                "unwinding by frame pointers",
                "were partly unwound by frame pointers, which can miss a caller; for C and C++, \
                 -fasynchronous-unwind-tables avoids that",
            ),
            StackEnd::Completed => (
                "inferred callers",
                "were deeper than their copy, and perfmon 0.1 inferred their outer frames, which can \
                 be wrong; --no-stack-completion leaves those out",
            ),
            _ => return None,
        };
        Some(Note::on_part(topic, share, format!("{} of stacks {what}", percent(share))))
    })
}
