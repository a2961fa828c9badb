//! A function's source or disassembly, with the cost of each line.

use std::io::{self, Write};

use super::names::shorten_end;
use super::number;
use super::terminal::Terminal;
use super::text::printable;
use crate::profile::tree::RowCost;
use crate::profile::{Cost, Event};

/// Lines shown on each side of one that has a cost.
const CONTEXT: usize = 5;
pub(super) const TAB_WIDTH: usize = 4;

pub struct Listing {
    /// A source file or a binary.
    pub title: String,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub cost: RowCost,
    /// A line number or an address. Empty for the source line that heads some instructions.
    pub place: String,
    pub text: String,
}

pub fn write(
    out: &mut dyn Write,
    function: &str,
    event: &Event,
    whole: RowCost,
    listings: &[Listing],
    terminal: Terminal,
) -> io::Result<()> {
    let share = |cost: Cost| number::percent(cost.percent_of(event.cost));
    writeln!(out, "{}", printable(function))?;
    writeln!(
        out,
        "{} of {} is here or inlined here ({}), and {} with its calls",
        share(whole.own),
        printable(&event.name),
        number::counted(whole.own.samples, "sample"),
        share(whole.total)
    )?;
    let figure = |cost: Cost| {
        if cost.samples == 0 {
            String::new()
        } else {
            format!("{:.1}%", cost.percent_of(event.cost))
        }
    };
    for Listing { title, lines } in listings {
        let width = lines.iter().map(|line| line.place.len()).max().unwrap_or(0);
        writeln!(out, "\n{:>6}  {:>6}  {:width$}  {}", "Self", "Total", "", printable(title))?;
        let (mut previous, mut heading) = (None, None);
        for (index, line) in lines.iter().enumerate() {
            if line.place.is_empty() {
                heading = Some(line);
                previous = previous.map(|previous| previous + usize::from(previous + 1 == index));
                continue;
            }
            let near = &lines[index.saturating_sub(CONTEXT)..lines.len().min(index + CONTEXT + 1)];
            if near.iter().all(|line| line.cost.total.samples == 0) {
                continue;
            }
            if previous.replace(index).is_some_and(|previous| previous + 1 < index) {
                writeln!(out, "{:16}{:>width$}", "", terminal.ellipsis())?;
            }
            for line in heading.take().into_iter().chain([line]) {
                let text = line.text.replace('\t', &" ".repeat(TAB_WIDTH));
                let row = format!(
                    "{:>6}  {:>6}  {:>width$}  {}",
                    figure(line.cost.own),
                    figure(line.cost.total),
                    line.place,
                    printable(&text)
                );
                writeln!(
                    out,
                    "{}",
                    shorten_end(row.trim_end(), terminal.width, terminal.ellipsis())
                )?;
            }
        }
    }
    Ok(())
}
