//! The sentences that say where a result is less than it seems, each once and with its remedy.

mod ranked;
pub(super) mod sampling;

use std::io::{self, Write};

pub use ranked::{Note, Notes};

use super::terminal::Terminal;
use super::text::listed;
use super::tint::Tint;
use super::{device_notes, number};
use crate::backend::{Caveat, Refusal};
use crate::child::Status;
use crate::sample::Ending;

/// Below this percentage, something missing cannot change a conclusion.
pub(super) const NOTEWORTHY_PERCENT: f64 = 0.5;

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
            Caveat::PeriodRaised { least } => format!("a clock's period is in nanoseconds, and was raised to the kernel's minimum, {least}"),
            Caveat::ModeIgnored { event } => format!("{event} does not divide by mode: the clocks count user and kernel time alike, and context switches happen in the kernel"),
            Caveat::MainThreadOnly => {
                "only the command's main thread was sampled: reading a group (:S) in other threads and \
                 children needs Linux 6.12; without :S they are all followed"
                    .into()
            }
            Caveat::ThreadsUnreported => {
                "this kernel does not report the counts of threads as they exit, so all are in the first \
                 thread's row; use a newer kernel, attach with -p, or use `perfmon record` and `report --sort tid`"
                    .into()
            }
            Caveat::SmallerBuffers { bytes } => {
                format!("the limit on locked memory allowed ring buffers of only {}; raise `ulimit -l` for more", number::bytes(*bytes))
            }
            Caveat::MachineWide => "these counts are machine-wide: they include whatever else ran, and perfmon itself".into(),
            Caveat::Uncore { event } => format!("{event} belongs to a socket or a device, and counts whatever else ran as well"),
            Caveat::ThreadsMissed(threads) => {
                format!("{} started while perfmon was attaching, and may be left out", number::counted(*threads as u64, "thread"))
            }
            Caveat::ChildrenLeftOut(pids) => {
                const MAX_NAMED: usize = 8;
                let named: Vec<_> = pids.iter().take(MAX_NAMED).map(ToString::to_string).collect();
                let more = if pids.len() > MAX_NAMED { ",..." } else { "" };
                format!("descendants that belong to another user are left out ({}{more}); run perfmon as root to include them", named.join(","))
            }
            Caveat::PrivilegeWithheld(program) => {
                format!("{program} is set-uid or set-gid, and ran without that privilege because it was traced; run perfmon as root")
            }
            Caveat::NeverEnabled => "nothing was measured: the run ended before the delay (-D) had passed or an enable had come".into(),
            Caveat::CommandStopped => "the command was still running when the measurement ended, and was sent SIGTERM".into(),
            Caveat::UnknownRequest(text) => format!("the control request '{text}' was ignored; the requests are enable, disable, snapshot, stop and ping"),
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
