//! The columns that the flat table and the trees share.

use super::Options;
use super::labels::{label, main_key, short_line};
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::ranking::Ranking;
use crate::profile::tree::{RowCost, RowId};
use crate::profile::{Cost, Event, Label, SourceLine, Value, off_cpu};
use crate::view::number;
use crate::view::table::{Cell, Column, Kind, column};
use crate::view::text::printable;
use crate::view::tint::Tint;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Figure {
    Own,
    Total,
    OffCpu,
    Samples,
    Period,
}

/// The columns of one event.
pub struct Figures {
    figures: Vec<Figure>,
    ranking: Ranking,
}

impl Figures {
    pub fn new(options: &Options, totals_differ: bool) -> Self {
        let mut figures = match options.ranking {
            Ranking::Own if totals_differ => vec![Figure::Own, Figure::Total],
            Ranking::Total => vec![Figure::Total, Figure::Own],
            _ => vec![Figure::Own],
        };
        figures.extend(options.show_samples.then_some(Figure::Samples));
        figures.extend(options.show_period.then_some(Figure::Period));
        Self { figures, ranking: options.ranking }
    }

    /// Adds the part of the total that is waits.
    pub fn show_off_cpu(&mut self) {
        let shares = self.figures.partition_point(|it| matches!(it, Figure::Own | Figure::Total));
        self.figures.insert(shares, Figure::OffCpu);
    }

    /// With `event`, its name goes above the first of them.
    pub fn columns(&self, event: Option<&Event>) -> impl Iterator<Item = Column> {
        self.figures.iter().enumerate().map(move |(position, figure)| {
            let title = match figure {
                Figure::Own => "Self",
                Figure::Total => "Total",
                Figure::OffCpu => "Off CPU",
                Figure::Samples => "Samples",
                Figure::Period => "Period",
            };
            // What a counter gained since the previous sample is not the cost of the sampled code.
            let is_read = event.is_some_and(|event| event.read_at.is_some());
            let title = match figure {
                Figure::Own | Figure::Total if is_read => &format!("~{title}"),
                _ => title,
            };
            let above = event
                .filter(|_| position == 0)
                .map(|event| format!("{}\n", printable(&event.name)));
            column(above.unwrap_or_default() + title, Kind::Number)
        })
    }

    /// For a part of a row's self cost, which has no total.
    pub fn own_cells(&self, own: Cost, event: &Event) -> impl Iterator<Item = Cell> {
        let cells = self.cells(RowCost { own, total: own }, None, event).zip(&self.figures);
        cells.map(|(cell, figure)| if *figure == Figure::Total { Cell::default() } else { cell })
    }

    /// Samples and periods are those of the cost that the view is ranked by.
    pub fn cells(
        &self,
        cost: RowCost,
        off_cpu: Option<Cost>,
        event: &Event,
    ) -> impl Iterator<Item = Cell> {
        self.figures.iter().map(move |figure| {
            let share = |part: Cost| {
                if part.is_zero() {
                    "-".into()
                } else {
                    number::percent(part.percent_of(event.cost))
                }
            };
            match figure {
                Figure::Own => {
                    Cell::tinted(share(cost.own), Tint::of_share(cost.own.percent_of(event.cost)))
                }
                Figure::Total => share(cost.total).into(),
                Figure::OffCpu => {
                    Cell::tinted(off_cpu.map(share).unwrap_or_default(), Tint::OffCpu)
                }
                Figure::Samples => number::grouped(self.ranking.of(cost).samples).into(),
                Figure::Period => number::grouped(self.ranking.of(cost).period).into(),
            }
        })
    }
}

/// Functions come with their hottest line, unless lines are a key themselves.
fn shows_source(breakdown: &Breakdown, key: Key) -> bool {
    key == Key::Symbol && !breakdown.has(Key::Srcline)
}

pub fn key_columns(breakdown: &Breakdown) -> Vec<Column> {
    let mut columns = Vec::new();
    for &key in &breakdown.keys {
        columns.push(match key {
            Key::Symbol => column("Function", Kind::Function),
            Key::Dso => {
                column("Binary", if breakdown.has(Key::Symbol) { Kind::Aside } else { Kind::Name })
            }
            Key::Srcline => column("Source", Kind::Name),
            Key::Label(label @ Label::Symbol(_)) => column(label.names().1, Kind::Function),
            Key::Label(label) => {
                column(label.names().1, if label.is_number() { Kind::Number } else { Kind::Name })
            }
        });
        columns.extend(shows_source(breakdown, key).then(|| column("Source", Kind::Detail)));
    }
    columns
}

/// What stands before and after a row's main key.
#[derive(Default)]
pub struct Affixes {
    pub before: String,
    pub inlined: bool,
    /// How many frames of a recursion the row stands for.
    pub frames: usize,
}

impl Affixes {
    fn after(&self, key: Key) -> String {
        match (self.inlined && key == Key::Symbol, self.frames) {
            (false, ..=1) => String::new(),
            (true, ..=1) => " (inlined)".into(),
            (false, frames) => format!(" ({frames} deep)"),
            (true, frames) => format!(" (inlined, {frames} deep)"),
        }
    }
}

/// The keys of a line that is no row: a remark where the main key would be.
pub fn remark_cells(breakdown: &Breakdown, before: &str, remark: &str, tint: Tint) -> Vec<Cell> {
    let mut cells = Vec::new();
    for &key in &breakdown.keys {
        cells.push(match main_key(breakdown) == Some(key) {
            true => Cell { before: before.into(), ..Cell::tinted(remark, tint) },
            false => Cell::default(),
        });
        cells.extend(shows_source(breakdown, key).then(Cell::default));
    }
    cells
}

pub fn key_cells(
    breakdown: &Breakdown,
    row: RowId,
    source: Option<SourceLine>,
    affixes: Affixes,
) -> Vec<Cell> {
    let name = breakdown.code(row).and_then(|code| code.function.or(code.binary));
    let is_wait = name.is_some_and(|name| off_cpu::is_wait(breakdown.profile, name));
    let mut cells = Vec::new();
    for &key in &breakdown.keys {
        let text = match (key, label(breakdown, row, key)) {
            (Key::Label(Label::Wait), Value::Unknown) => "nothing: on the CPU".into(),
            (Key::Label(Label::Waker), Value::Unknown) => "nobody, or not known".into(),
            (Key::Label(_), Value::Unknown) => "not recorded".into(),
            (_, label) => label.to_string(),
        };
        cells.push(match main_key(breakdown) == Some(key) {
            true => Cell {
                before: affixes.before.clone(),
                text,
                after: affixes.after(key),
                tint: if is_wait { Tint::OffCpu } else { Tint::Plain },
            },
            false if key == Key::Dso && is_wait => Cell::tinted("off the CPU", Tint::Faint),
            false if key == Key::Dso => Cell::tinted(text, Tint::Faint),
            false => text.into(),
        });
        if shows_source(breakdown, key) {
            cells.push(
                source.map(|line| short_line(breakdown.profile, line)).unwrap_or_default().into(),
            );
        }
    }
    cells
}
