//! Which rows of a breakdown matter most.

use std::cmp::Reverse;

use super::Cost;
use super::breakdown::Breakdown;
use super::tree::{RowCost, RowId};

/// The least share that has a line in the flat table, unless a limit is given.
pub const DEFAULT_ROW_LIMIT: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ranking {
    /// By self cost, with the total beside it.
    #[default]
    Own,
    OwnOnly,
    Total,
}

impl Ranking {
    pub fn of(self, cost: RowCost) -> Cost {
        if self == Self::Total { cost.total } else { cost.own }
    }
}

/// The rows that reach `limit` in any of `events`, costliest first.
pub fn ranked_rows(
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
