//! What `record` says when it is done.

use std::io::{self, Write};

use super::terminal::Terminal;
use super::text::printable;
use super::{notes, number};
use crate::backend::{Caveat, Refusal};
use crate::event::generic::is_cpu_time;
use crate::measure::record::{EventTotal, MAX_BACKLOG_BYTES, Progress, Summary};
use crate::profile::Unit;
use crate::sample::attr::flag;
use crate::sample::{Ending, EventDescription};

/// All that is said under `--quiet`. A command that exits has had its own say.
pub fn write_crash(out: &mut dyn Write, summary: &Summary, terminal: Terminal) -> io::Result<()> {
    let ending = summary.outcome.status.ending();
    let crash = ending.filter(|ending| matches!(ending, Ending::Killed(_)) && ending.is_failure());
    notes::write(out, crash.map(|crash| format!("the command {crash}")).as_slice(), terminal)
}

/// `place` says where the recording is, if one was kept.
pub fn write_summary(
    out: &mut dyn Write,
    summary: &Summary,
    place: Option<&str>,
    terminal: Terminal,
) -> io::Result<()> {
    let Summary { events, outcome, progress: progress @ Progress { stats, totals, .. }, .. } =
        summary;
    let mut all = notes::of_run(outcome.status, summary.changed_credentials, &summary.caveats);
    all.extend(notes::of_left_running(outcome.left_running));
    if summary.runs < summary.planned_runs {
        all.push(notes::of_early_end(summary.runs as usize, summary.planned_runs));
    }
    let mut caveats = summary.caveats.clone();
    // An ordinary user meets both of these every time.
    let is_usual = |caveat: &Caveat| {
        matches!(
            caveat,
            Caveat::SampledTimer { why: Refusal::NoPmu | Refusal::KernelForbidden(_) }
                | Caveat::UserOnly { .. }
        )
    };
    if caveats.iter().filter(|caveat| is_usual(caveat)).count() > 1 && events.len() == 1 {
        caveats.retain(|caveat| !is_usual(caveat));
        all.push("sampled cpu-clock, and only in user mode (:u); `perfmon doctor` says why".into());
    }
    all.extend(notes::of_caveats(&caveats));
    let user_only = events.iter().all(|event| event.attr.has(flag::EXCLUDE_KERNEL));
    all.extend(events.iter().zip(totals).filter_map(|(event, total)| {
        let amounts = (total.unsampled, total.period);
        notes::of_unsampled(&event.name, amounts, Unit::of(&event.attr), user_only, stats)
    }));
    let has_row = |(event, total): (&EventDescription, &EventTotal)| {
        is_cpu_time(&event.attr) && total.unsampled > 0
    };
    if let Some(times) = summary.cpu_times.filter(|_| !events.iter().zip(totals).any(has_row)) {
        let clock = events
            .iter()
            .position(|event| is_cpu_time(&event.attr))
            .filter(|_| stats.overflows == 0);
        let on_cpu = clock.map(|clock| totals[clock].period.saturating_sub(stats.waited));
        all.extend(notes::of_coverage(times, user_only, on_cpu, stats.waited));
    }
    let names = events.iter().map(|event| &*event.name);
    all.extend(notes::of_counter_times(names.zip(summary.counter_times.iter().copied())));
    let stack_copy = events.iter().map(|event| event.attr.user_stack_bytes).max();
    all.extend(notes::of_stats(stats, stack_copy.unwrap_or(0), user_only));
    if stats.samples == 0 && !summary.caveats.contains(&Caveat::NeverEnabled) {
        all.push(notes::NO_SAMPLES.into());
    }
    if progress.reached_max_size {
        all.push("the recording reached --max-size, so the run was ended there".into());
    }
    if progress.backlog_was_full {
        let most = number::bytes(MAX_BACKLOG_BYTES);
        all.push(format!("{most} held less time than was to be kept; use a lower rate (-F, -c)"));
    }
    notes::write(out, &all, terminal)?;
    let runs = if summary.runs > 1 { format!(" of {} runs", summary.runs) } else { String::new() };
    let kept = match progress.stored_samples {
        kept if kept < stats.samples => format!("{} kept, ", number::grouped(kept)),
        _ => String::new(),
    };
    let size = number::bytes(summary.stored_bytes);
    let stored = place.map(|place| format!(", {kept}{size} in {}", printable(place)));
    writeln!(
        out,
        "perfmon: {}{runs}, {} lost{}",
        number::counted(stats.samples, "sample"),
        number::grouped(stats.lost()),
        stored.unwrap_or_default()
    )
}
