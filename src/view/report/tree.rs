//! Call trees, from the callers down or from the hot functions up.
//!
//! Only a fork indents. A call that is the only one shown of its caller goes straight beneath it, so
//! that deep stacks stay on the screen.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::columns::{Affixes, Figures, key_cells, key_columns, remark_cells};
use super::{Options, heading, write_title};
use crate::profile::breakdown::{Breakdown, Code, Key};
use crate::profile::hot_lines::HotLines;
use crate::profile::ranking::Ranking;
use crate::profile::tree::Branch;
use crate::profile::{Frame, runtime};
use crate::view::table::{self, Cell};
use crate::view::terminal::Terminal;
use crate::view::tint::Tint;

const DEFAULT_LIMIT: f64 = 1.0;
const LEAST_FOLDED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Each function with what it calls beneath it.
    Caller,
    /// Each function that has a cost of its own, with its callers beneath it.
    Callee,
}

pub fn write(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    order: Order,
    options: &Options,
    terminal: Terminal,
) -> io::Result<()> {
    write_title(out, breakdown.profile, terminal)?;
    let alphabetical = breakdown.alphabetical_order();
    let limit = options.percent_limit.unwrap_or(DEFAULT_LIMIT);
    let ranking = if order == Order::Caller { Ranking::Total } else { Ranking::OwnOnly };
    let figures = Figures::new(&Options { ranking, ..*options }, true);
    let columns: Vec<_> = figures.columns(None).chain(key_columns(breakdown)).collect();

    for (index, (event, tree)) in breakdown.profile.events.iter().zip(&breakdown.trees).enumerate()
    {
        writeln!(
            out,
            "{}{}",
            if index > 0 { "\n" } else { "" },
            heading(breakdown.profile, index)
        )?;
        let least_period = (event.cost.period as f64 * limit / 100.0).ceil() as u64;
        let branches = match order {
            Order::Caller => tree.folded_callees(least_period, &alphabetical),
            Order::Callee => tree.callers(least_period, &alphabetical),
        };
        let (mut guides, lines) = (Guides::new(terminal), HotLines::new(breakdown, index));
        let rows = branches.iter().map(|branch| {
            let source = lines.of_row(breakdown, branch.row);
            let affixes = Affixes {
                before: guides.before(branch),
                inlined: branch.inlined,
                frames: branch.frames,
            };
            // Beneath a hot function, the figure is the part of its self cost that came by this route.
            let mut cost = branch.cost;
            cost.own = if order == Order::Callee { cost.total } else { cost.own };
            figures
                .cells(cost, None, event)
                .chain(key_cells(breakdown, branch.row, source, affixes))
                .collect()
        });
        let rows: Vec<Vec<Cell>> = rows.collect();
        let rows = match options.percent_limit.is_none() && order == Order::Caller {
            true => fold_runtime(rows, &branches, breakdown, &lines, terminal),
            false => rows,
        };
        if !rows.is_empty() {
            writeln!(out)?;
            table::write(out, &columns, &rows, terminal)?;
        }
        if limit > 0.0 && !event.cost.is_zero() {
            writeln!(out, "Branches below {limit}% are left out; --percent-limit sets that")?;
        }
    }
    Ok(())
}

/// Where the runtime only passes a call along, keeps the first frame and counts the others.
fn fold_runtime(
    rows: Vec<Vec<Cell>>,
    branches: &[Branch],
    breakdown: &Breakdown,
    lines: &HotLines,
    terminal: Terminal,
) -> Vec<Vec<Cell>> {
    let passes_along = |branch: &Branch| {
        let Some(&Code { function: Some(function), binary, .. }) = breakdown.code(branch.row)
        else {
            return false;
        };
        let line = lines.of_row(breakdown, branch.row);
        let frame = Frame { function, line, file: line.map(|line| line.file) };
        branch.cost.own.is_zero()
            && !binary.is_some_and(|binary| breakdown.profile.is_kernel(binary))
            && runtime::is_runtime(breakdown.profile, binary, frame)
    };
    let continues = |one: &Branch, next: &Branch| {
        (next.depth, next.siblings) == (one.depth + 1, 1) && passes_along(one) && passes_along(next)
    };
    let name_column = breakdown.keys.iter().position(|&key| key == Key::Symbol);
    let (mut rows, mut folded) = (rows.into_iter(), Vec::new());
    for run in branches.chunk_by(continues) {
        let mut of_run: Vec<_> = rows.by_ref().take(run.len()).collect();
        if let Some(key) = name_column.filter(|_| run.len() > LEAST_FOLDED) {
            of_run.truncate(2);
            let figures = of_run[1].len() - key_columns(breakdown).len();
            let frames: usize = run[1..].iter().map(|branch| branch.frames).sum();
            let remark = format!("{} {frames} more of the runtime", terminal.ellipsis());
            let keys =
                remark_cells(breakdown, &of_run[1][figures + key].before, &remark, Tint::Faint);
            of_run[1] = [vec![Cell::default(); figures], keys].concat();
        }
        folded.extend(of_run);
    }
    folded
}

/// The lines that join a branch to its parent.
struct Guides {
    /// A branch with more to come, the last branch, the way past a branch, and nothing.
    pieces: [&'static str; 4],
    /// What each of the current branch's ancestors puts before the lines beneath it.
    beneath: Vec<&'static str>,
    max_width: usize,
    ellipsis: &'static str,
}

impl Guides {
    fn new(terminal: Terminal) -> Self {
        let pieces = if terminal.unicode {
            ["├ ", "└ ", "│ ", "  "]
        } else {
            ["+ ", "` ", "| ", "  "]
        };
        Self {
            pieces,
            beneath: Vec::new(),
            max_width: terminal.width / 4,
            ellipsis: terminal.ellipsis(),
        }
    }

    fn before(&mut self, branch: &Branch) -> String {
        let [more, last, past, nothing] = self.pieces;
        let (own, beneath) = match branch {
            Branch { siblings: 1, .. } => ("", ""),
            Branch { siblings, rank, .. } if rank + 1 < *siblings => (more, past),
            _ => (last, nothing),
        };
        self.beneath.truncate(branch.depth);
        let pieces: Vec<_> =
            self.beneath.iter().copied().chain([own]).filter(|piece| !piece.is_empty()).collect();
        self.beneath.push(beneath);

        // Past a certain depth the outermost guides give way, and a count stands for them.
        let hidden = pieces.len().saturating_sub(self.max_width / nothing.width());
        match hidden {
            0 => pieces.concat(),
            _ => format!("{}{:<3}{}", self.ellipsis, hidden + 2, pieces[hidden + 2..].concat()),
        }
    }
}
