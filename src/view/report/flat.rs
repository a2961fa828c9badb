//! The default view: what is hot, and where in the source.

use std::io::{self, Write};

use foldhash::HashSet;

use super::columns::{Affixes, Figures, key_cells, key_columns, remark_cells};
use super::{Options, heading, write_title};
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::hot_lines::HotLines;
use crate::profile::off_cpu::OffCpuRows;
use crate::profile::parts::{Cutoff, Part, Parts, Place, Relation};
use crate::profile::ranking::{DEFAULT_ROW_LIMIT, Ranking, ranked_rows};
use crate::profile::tree::{RowCost, RowId};
use crate::profile::{Cost, Event, Label};
use crate::view::number;
use crate::view::table::{self, Cell, Column, Kind, column};
use crate::view::terminal::Terminal;
use crate::view::tint::Tint;

const DEFAULT_ROWS: usize = 25;

pub fn write(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    options: &Options,
    terminal: Terminal,
) -> io::Result<()> {
    write_title(out, breakdown.profile, terminal)?;
    for (position, events) in breakdown.profile.event_groups().iter().enumerate() {
        if position > 0 {
            writeln!(out)?;
        }
        for &event in events {
            writeln!(out, "{}", heading(breakdown.profile, event))?;
        }
        if !breakdown.profile.events[events[0]].cost.is_zero() {
            writeln!(out)?;
            write_group(out, breakdown, events, options, terminal)?;
        }
    }
    Ok(())
}

fn write_group(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    events: &[usize],
    options: &Options,
    terminal: Terminal,
) -> io::Result<()> {
    let limit = options.percent_limit.unwrap_or(DEFAULT_ROW_LIMIT);
    let mut rows = ranked_rows(breakdown, events, options.ranking, limit);
    if options.percent_limit.is_none() {
        // A profile with no peak at all still shows its highest rows.
        if rows.is_empty() {
            rows = ranked_rows(breakdown, events, options.ranking, 0.0);
        }
        rows.truncate(DEFAULT_ROWS);
    }

    let columns = Columns::new(breakdown, events, options);
    let cutoff = Cutoff { ranking: options.ranking, percent_limit: options.percent_limit };
    let lines = HotLines::new(breakdown, events[0]);
    let parts = Parts::new(breakdown, &lines, events, &rows, cutoff);
    let mut table_rows = Vec::new();
    for &row in &rows {
        let costs = events.iter().map(|&event| breakdown.cost(event, row));
        let whole = columns.cells(costs, columns.waits.as_ref().map(|waits| waits.of(row)));
        let inlined = parts.is_always_inlined(row);
        let beneath = columns.sub_rows(&parts.of(row), &whole, inlined);
        let affixes = Affixes { inlined, ..Affixes::default() };
        table_rows.push(
            [
                whole,
                columns.wait_cells(Some(row)),
                key_cells(breakdown, row, lines.of_row(breakdown, row), affixes),
            ]
            .concat(),
        );
        table_rows.extend(beneath);
    }
    if !table_rows.is_empty() {
        table::write(out, &columns.headings(), &table_rows, terminal)?;
    }
    write_remainder(out, breakdown, events[0], &rows)
}

/// The figures of each event of a group, and then the keys.
struct Columns<'b> {
    breakdown: &'b Breakdown<'b>,
    events: Vec<&'b Event>,
    figures: Figures,
    waits: Option<OffCpuRows>,
    /// Where rows are causes or wakers.
    counts_waits: bool,
}

impl<'b> Columns<'b> {
    fn new(breakdown: &'b Breakdown, group: &[usize], options: &Options) -> Self {
        let events: Vec<_> = group.iter().map(|&event| &breakdown.profile.events[event]).collect();
        let by_frame = breakdown.keys.iter().any(|key| key.is_code());
        let mut figures = Figures::new(options, by_frame && events[0].has_stacks);
        // Ranked by self cost, rows of code have their waits in rows of their own.
        let shows_waits = !by_frame || options.ranking == Ranking::Total;
        let counts_waits =
            [Label::Wait, Label::Waker].iter().any(|&it| breakdown.has(Key::Label(it)));
        let waits =
            (shows_waits || counts_waits).then(|| OffCpuRows::new(breakdown, group[0])).flatten();
        if waits.is_some() && !counts_waits {
            figures.show_off_cpu();
        }
        let counts_waits = counts_waits && waits.is_some();
        Self { breakdown, events, figures, waits, counts_waits }
    }

    /// The time, the number and the longest of a row's waits.
    fn wait_cells(&self, row: Option<RowId>) -> Vec<Cell> {
        let Some(rows) = self.waits.as_ref().filter(|_| self.counts_waits) else {
            return Vec::new();
        };
        let figures = row.filter(|&row| !rows.of(row).is_zero()).map(|row| {
            let waits = rows.waits(row);
            [
                number::duration(rows.of(row).period),
                number::grouped(waits.count),
                number::duration(waits.longest),
            ]
        });
        figures.unwrap_or_default().map(Cell::from).into()
    }

    fn headings(&self) -> Vec<Column> {
        let named = |&event| self.figures.columns((self.events.len() > 1).then_some(event));
        let waits = ["Off CPU", "Waits", "Longest"].into_iter().filter(|_| self.counts_waits);
        let waits = waits.map(|title| column(title, Kind::Number));
        self.events.iter().flat_map(named).chain(waits).chain(key_columns(self.breakdown)).collect()
    }

    fn cells(&self, costs: impl Iterator<Item = RowCost>, off_cpu: Option<Cost>) -> Vec<Cell> {
        costs
            .zip(&self.events)
            .flat_map(|(cost, event)| self.figures.cells(cost, off_cpu, event))
            .collect()
    }

    /// `whole` is the figures of the row above, and `inlined` whether that is marked so already.
    fn sub_rows(&self, parts: &[Part], whole: &[Cell], inlined: bool) -> Vec<Vec<Cell>> {
        let has_causes = parts.iter().any(|part| part.relation == Relation::WaitedFor);
        let sub_row = |(index, part): (usize, &Part)| {
            let costs = part.costs.iter().copied();
            let (before, mut figures) = match part.relation {
                Relation::EnteredFrom => {
                    let own =
                        |(cost, &event): (RowCost, _)| self.figures.own_cells(cost.own, event);
                    ("  from ", costs.zip(&self.events).flat_map(own).collect())
                }
                Relation::WaitedFor => ("  ", self.cells(costs, Some(part.costs[0].own))),
                Relation::WaitedIn if has_causes => {
                    ("    in ", self.cells(costs, Some(part.costs[0].own)))
                }
                Relation::WaitedIn => ("  in ", self.cells(costs, Some(part.costs[0].own))),
                Relation::InlinedIn if inlined => ("  in ", self.cells(costs, None)),
                Relation::InlinedIn => ("  inlined in ", self.cells(costs, None)),
            };
            // The same figures again would read as more cost.
            let repeats =
                |(own, of_row): (&Cell, &Cell)| own.text.is_empty() || own.text == of_row.text;
            let is_alone = parts.len() == 1
                && ![Relation::WaitedFor, Relation::WaitedIn].contains(&part.relation);
            let is_all_of_cause = part.relation == Relation::WaitedIn
                && parts[..index]
                    .last()
                    .is_some_and(|it| it.relation == Relation::WaitedFor && it.costs == part.costs);
            if is_all_of_cause || (is_alone && figures.iter().zip(whole).all(repeats)) {
                figures.fill(Cell::default());
            }
            let keys = match part.place {
                Place::Function(function, line) => {
                    let affixes = Affixes { before: before.into(), ..Affixes::default() };
                    key_cells(self.breakdown, function, line, affixes)
                }
                Place::Cause(ref cause) => {
                    remark_cells(self.breakdown, before, cause, Tint::OffCpu)
                }
                Place::OtherCauses => {
                    remark_cells(self.breakdown, before, "other causes", Tint::Faint)
                }
                Place::NoStack => remark_cells(
                    self.breakdown,
                    before.trim_end_matches("in "),
                    "with no stack",
                    Tint::Faint,
                ),
                Place::Others => remark_cells(self.breakdown, before, "other places", Tint::Faint),
            };
            [figures, self.wait_cells(None), keys].concat()
        };
        parts.iter().enumerate().map(sub_row).collect()
    }
}

fn write_remainder(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    event: usize,
    shown: &[RowId],
) -> io::Result<()> {
    let shown: HashSet<_> = shown.iter().collect();
    let (mut count, mut cost) = (0, Cost::default());
    for own in breakdown
        .rows()
        .filter(|row| !shown.contains(row))
        .map(|row| breakdown.cost(event, row).own)
    {
        count += u64::from(!own.is_zero());
        cost += own;
    }
    if count == 0 {
        return Ok(());
    }
    let share = number::percent(cost.percent_of(breakdown.profile.events[event].cost));
    writeln!(
        out,
        "{} with {share} of the self cost; --percent-limit 0 shows all",
        number::counted(count, "more row")
    )
}
