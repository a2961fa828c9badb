//! The views of a profile. Each is a function of one [`Breakdown`] and of [`Options`].

mod columns;
pub mod csv;
mod filter_notes;
pub mod flat;
pub mod folded;
pub mod json;
mod labels;
pub mod notes;
mod parts;
pub mod pprof;
pub mod tree;

use std::cmp::Reverse;
use std::io::{self, Write};

pub(super) use labels::{TRUNCATED, label, short_line};

use super::names::shorten_command;
use super::number;
use super::terminal::Terminal;
use super::text::printable;
use super::tint::Tint;
use crate::profile::breakdown::Breakdown;
use crate::profile::tree::{RowCost, RowId};
use crate::profile::{Cost, Profile, off_cpu};

pub(super) const TITLE: &str = "Profile of ";
/// The least share that has a line in the flat table, unless a limit is given.
const DEFAULT_ROW_LIMIT: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub ranking: Ranking,
    /// The least share of an event that is shown. With none, tables are kept short and files whole.
    pub percent_limit: Option<f64>,
    pub show_samples: bool,
    pub show_period: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ranking {
    /// By self cost, with the total beside it.
    #[default]
    Own,
    OwnOnly,
    Total,
}

impl Ranking {
    fn of(self, cost: RowCost) -> Cost {
        if self == Self::Total { cost.total } else { cost.own }
    }
}

/// The rows that reach `limit` in any of `events`, costliest first.
fn ranked_rows(
    breakdown: &Breakdown,
    events: &[usize],
    ranking: Ranking,
    limit: f64,
) -> Vec<RowId> {
    let highest_share = |row| {
        let share = |&event: &usize| {
            ranking.of(breakdown.cost(event, row)).percent_of(breakdown.profile.events[event].cost)
        };
        events.iter().map(share).fold(0.0, f64::max)
    };
    let occurs = |row| events.iter().any(|&event| !breakdown.cost(event, row).total.is_zero());
    let mut rows: Vec<RowId> = breakdown
        .rows()
        .filter(|&row| breakdown.code(row).is_some() && occurs(row) && highest_share(row) >= limit)
        .collect();
    let alphabetical = breakdown.alphabetical_order();
    // Shares are not negative, so their bits order as they do.
    rows.sort_by_cached_key(|&row| {
        let RowCost { own, total } = breakdown.cost(events[0], row);
        (
            Reverse((highest_share(row).to_bits(), own.period, total.period)),
            alphabetical[row as usize],
        )
    });
    rows
}

/// Says what was profiled, where the recordings know.
fn write_title(out: &mut dyn Write, profile: &Profile, terminal: Terminal) -> io::Result<()> {
    for run in profile.sources.iter().filter_map(|source| source.run.as_ref()) {
        let runs = if run.repeats > 1 { format!("{} runs, ", run.repeats) } else { String::new() };
        let time = format!(" ({runs}{} of wall time)", number::duration(run.wall_time));
        let room = terminal.width.saturating_sub(TITLE.len() + time.len());
        let command = shorten_command(&run.command, room, terminal.ellipsis());
        writeln!(out, "{}{time}", terminal.paint(Tint::Strong, &format!("{TITLE}{command}")))?;
    }
    Ok(())
}

/// "cpu-clock: 1,234 samples, 1.24 s"
pub(super) fn heading(profile: &Profile, event: usize) -> String {
    let (off_cpu, event) = (off_cpu::of_event(profile, event), &profile.events[event]);
    let amount = if event.is_clock {
        number::duration(event.cost.period)
    } else {
        number::counted(event.cost.period, "event")
    };
    let split = off_cpu.map(|off| {
        let [on, off] =
            [event.cost.period.saturating_sub(off.period), off.period].map(number::duration);
        format!(" ({on} on the CPU, {off} off it)")
    });
    let (name, amount) = (printable(&event.name), amount + &split.unwrap_or_default());
    match &event.read_at {
        Some(leader) => format!("{name}: {amount}, read at the samples of {}", printable(leader)),
        None => format!("{name}: {}, {amount}", number::counted(event.cost.samples, "sample")),
    }
}
