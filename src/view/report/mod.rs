//! The views of a profile. Each is a function of one `Breakdown` and of [`Options`].

mod columns;
pub mod csv;
mod filter_notes;
pub mod firefox;
pub mod flat;
pub mod folded;
pub mod json;
mod labels;
pub mod notes;
pub mod pprof;
mod script_notes;
mod symbol_notes;
pub mod tree;

use std::io::{self, Write};

pub(super) use labels::{label, short_line};

use super::names::shorten_command;
use super::number;
use super::terminal::Terminal;
use super::text::printable;
use super::tint::Tint;
use crate::profile::ranking::Ranking;
use crate::profile::{Idle, Profile, Unit, off_cpu};

pub(super) const TITLE: &str = "Profile of ";
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub ranking: Ranking,
    /// The least share of an event that is shown. With none, tables are kept short and files whole.
    pub percent_limit: Option<f64>,
    pub show_samples: bool,
    pub show_period: bool,
}

/// Says what was profiled, where the recordings know.
fn write_title(out: &mut dyn Write, profile: &Profile, terminal: Terminal) -> io::Result<()> {
    for source in &profile.sources {
        let Some(run) = &source.run else { continue };
        let runs = match (source.pieces, run.repeats) {
            (Some(pieces), _) => format!("{}, ", number::counted(pieces as u64, "piece")),
            (None, 0 | 1) => String::new(),
            (None, runs) => format!("{runs} runs, "),
        };
        let time = format!(" ({runs}{} of wall time)", number::duration(run.wall_time));
        let room = terminal.width.saturating_sub(TITLE.len() + time.len());
        let command = shorten_command(&run.command, room, terminal.ellipsis());
        writeln!(out, "{}{time}", terminal.paint(Tint::Strong, &format!("{TITLE}{command}")))?;
    }
    let Idle { threads, cost, ref cause } = profile.idle;
    if threads > 0 {
        let (threads, time) =
            (number::counted(threads as u64, "idle thread"), number::duration(cost.period));
        let cause = printable(cause);
        writeln!(
            out,
            "Left out: {time} in which {threads} waited for work (mostly {cause}); --idle shows it"
        )?;
    }
    Ok(())
}

/// "cpu-clock: 1,234 samples, 1.24 s"
pub(super) fn heading(profile: &Profile, event: usize) -> String {
    let (off_cpu, event) = (off_cpu::of_event(profile, event), &profile.events[event]);
    let amount = match event.unit {
        Unit::Nanoseconds => number::duration(event.cost.period),
        Unit::Count => number::counted(event.cost.period, "event"),
    };
    let split = off_cpu.map(|off| {
        let [on, off] =
            [event.cost.period.saturating_sub(off.period), off.period].map(number::duration);
        format!(" ({on} on the CPU, {off} off it)")
    });
    let split = if profile.is_latency { Some(" by latency".into()) } else { split };
    let (name, amount) = (printable(&event.name), amount + &split.unwrap_or_default());
    match &event.read_at {
        Some(leader) => format!("{name}: {amount}, read at the samples of {}", printable(leader)),
        None => format!("{name}: {}, {amount}", number::counted(event.cost.samples, "sample")),
    }
}
