//! What `record` says when it is done.

use std::io::{self, Write};

use super::notes::{Note, Notes, sampling};
use super::terminal::Terminal;
use super::text::printable;
use super::{notes, number};
use crate::backend::{Caveat, Refusal};
use crate::event::generic::is_cpu_time;
use crate::measure::record::{MAX_BACKLOG_BYTES, Progress, Summary};
use crate::profile::Unit;
use crate::sample::Ending;
use crate::sample::attr::flag;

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
    is_verbose: bool,
    terminal: Terminal,
) -> io::Result<()> {
    let Summary { progress: progress @ Progress { stats, .. }, .. } = summary;
    Notes::from_iter(of_run(summary).chain(of_samples(summary)))
        .write(out, is_verbose, terminal)?;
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

fn of_run(summary: &Summary) -> impl Iterator<Item = Note> {
    let Summary { events, outcome, progress, caveats, .. } = summary;
    let mut ending = notes::of_run(outcome.status, summary.changed_credentials, caveats);
    ending.extend(notes::of_left_running(outcome.left_running));
    if summary.runs < summary.planned_runs {
        ending.push(notes::of_early_end(summary.runs as usize, summary.planned_runs));
    }
    if progress.reached_max_size {
        ending.push("the recording reached --max-size, so the run was ended there".into());
    }
    if progress.backlog_was_full {
        let most = number::bytes(MAX_BACKLOG_BYTES);
        ending
            .push(format!("{most} held less time than --keep asks for; use a lower rate (-F, -c)"));
    }
    // An ordinary user meets both of these every time, and whatever they cost has a note of its own.
    let (usual, others): (Vec<_>, Vec<_>) = caveats.iter().cloned().partition(|caveat| {
        matches!(
            caveat,
            Caveat::SampledTimer { why: Refusal::NoPmu | Refusal::KernelForbidden(_) }
                | Caveat::UserOnly { .. }
        )
    });
    let usual = match usual.len() > 1 && events.len() == 1 {
        true => {
            vec!["sampled cpu-clock, and only in user mode (:u); `perfmon doctor` says why".into()]
        }
        false => notes::of_caveats(&usual),
    };
    let ending = ending.into_iter().map(|text| Note::on_whole("how the run ended", text));
    let others = notes::of_caveats(&others).into_iter();
    ending
        .chain(others.map(|text| Note::on_whole("what was measured", text)))
        .chain(usual.into_iter().map(|text| Note::aside("the event that was sampled", text)))
}

fn of_samples(summary: &Summary) -> Vec<Note> {
    let Summary { events, progress: Progress { stats, totals, .. }, .. } = summary;
    let with_totals = || events.iter().zip(totals);
    let user_only = events.iter().all(|event| event.attr.has(flag::EXCLUDE_KERNEL));
    let mut all = Vec::from_iter(with_totals().filter_map(|(event, total)| {
        let amounts = (total.unsampled, total.period);
        sampling::of_unsampled(&event.name, amounts, Unit::of(&event.attr), user_only, stats)
    }));
    let has_row =
        with_totals().any(|(event, total)| is_cpu_time(&event.attr) && total.unsampled > 0);
    if let Some(times) = summary.cpu_times.filter(|_| !has_row) {
        let clock =
            with_totals().find(|(event, _)| is_cpu_time(&event.attr) && stats.overflows == 0);
        let on_cpu = clock.map(|(_, total)| total.period.saturating_sub(stats.waited));
        all.extend(sampling::of_coverage(times, user_only, on_cpu, stats.waited));
    }
    // Where each occurrence is a sample, nothing is left to chance.
    let by_chance = with_totals().filter(|(_, total)| total.period > total.samples);
    all.extend(sampling::of_few_samples(
        by_chance.map(|(event, total)| (&*event.name, total.samples)),
    ));
    let names = events.iter().map(|event| &*event.name);
    all.extend(sampling::of_multiplexing(names.zip(summary.counter_times.iter().copied())));
    let stack_copy = events.iter().map(|event| event.attr.user_stack_bytes).max().unwrap_or(0);
    all.extend(sampling::of_losses(stats, stack_copy));
    all.extend(sampling::of_stackless_waits((stats.waited_without_stack, stats.waited), user_only));
    all.extend(sampling::of_truncation(sampling::truncated_share(stats), stats, stack_copy));
    all.extend(sampling::of_uncertain_stacks(stats));
    if stats.samples == 0 && !summary.caveats.contains(&Caveat::NeverEnabled) {
        all.push(sampling::of_no_samples());
    }
    all
}
