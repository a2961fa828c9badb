//! A function's source or disassembly, with the cost of each line.

use std::io::{self, Write};

use super::names::shorten_end;
use super::number;
use super::terminal::Terminal;
use super::text::printable;
use super::tint::Tint;
use crate::profile::annotation::LineCost;
use crate::profile::listing::{Flaw, Line, Listing};
use crate::profile::{Cost, Event};

/// Lines shown on each side of one that has a cost.
const CONTEXT: usize = 5;
pub(super) const TAB_WIDTH: usize = 4;
const TITLES: [&str; 3] = ["Self", "Total", "Off CPU"];
/// That of "100.0%".
const LEAST_FIGURE_WIDTH: usize = 6;

pub fn note(flaw: &Flaw) -> String {
    match flaw {
        Flaw::Unreadable(path) => {
            let folder = path.parent().filter(|it| *it != "").unwrap_or(".".as_ref());
            format!(
                "{} cannot be read; if the source is in DIR, give `--source-map {}=DIR`",
                path.display(),
                folder.display()
            )
        }
        Flaw::NoText(path) => format!(
            "{} is not a source file, as it is binary or over 64 MiB; --source-map FROM=TO says where the source is",
            path.display()
        ),
        Flaw::ChangedSinceRecording(path) => format!(
            "{} has changed since the recording, so costs may be beside the wrong lines",
            path.display()
        ),
    }
}

pub fn write(
    out: &mut dyn Write,
    function: &str,
    event: &Event,
    whole: LineCost,
    listings: &[Listing],
    terminal: Terminal,
) -> io::Result<()> {
    let share = |cost: Cost| number::percent(cost.percent_of(event.cost));
    let waits = !whole.off_cpu.is_zero();
    writeln!(out, "{}", terminal.paint(Tint::Strong, &printable(function)))?;
    writeln!(
        out,
        "{} of {} is here or inlined here ({}), and {} with its calls{}",
        share(whole.own),
        printable(&event.name),
        number::counted(whole.own.samples, "sample"),
        share(whole.total),
        if waits { format!(" ({} off the CPU)", share(whole.off_cpu)) } else { String::new() }
    )?;
    for listing in listings {
        let columns = Columns {
            titles: &TITLES[..if waits { 3 } else { 2 }],
            place_width: listing.lines.iter().map(|line| line.place.len()).max().unwrap_or(0),
            whole: event.cost,
            terminal,
        };
        columns.write(out, listing)?;
    }
    Ok(())
}

struct Columns {
    titles: &'static [&'static str],
    place_width: usize,
    whole: Cost,
    terminal: Terminal,
}

impl Columns {
    fn write(&self, out: &mut dyn Write, Listing { title, lines }: &Listing) -> io::Result<()> {
        let titles = self.titles.iter().map(|&title| (title.to_owned(), Tint::Strong));
        let title = self.terminal.paint(Tint::Strong, &printable(title));
        writeln!(out, "\n{}{title}", self.margin(titles, ""))?;
        let (mut previous, mut heading) = (None, None);
        for (index, line) in lines.iter().enumerate() {
            if line.place.is_empty() {
                heading = Some(line);
                previous = previous.map(|previous| previous + usize::from(previous + 1 == index));
                continue;
            }
            let near = &lines[index.saturating_sub(CONTEXT)..lines.len().min(index + CONTEXT + 1)];
            if near.iter().all(|line| line.cost.total.is_zero()) {
                continue;
            }
            if previous.replace(index).is_some_and(|previous| previous + 1 < index) {
                let blanks = std::iter::repeat_with(Default::default);
                writeln!(out, "{}", self.margin(blanks, self.terminal.ellipsis()).trim_end())?;
            }
            for line in heading.take().into_iter().chain([line]) {
                writeln!(out, "{}", self.row(line).trim_end())?;
            }
        }
        Ok(())
    }

    fn figure_widths(&self) -> impl Iterator<Item = usize> {
        self.titles.iter().map(|title| title.len().max(LEAST_FIGURE_WIDTH))
    }

    /// Everything to the left of the text.
    fn margin(&self, figures: impl Iterator<Item = (String, Tint)>, place: &str) -> String {
        let place = ((place.to_owned(), Tint::Faint), self.place_width);
        let field = |((text, tint), width): ((String, Tint), usize)| {
            self.terminal.paint(tint, &format!("{text:>width$}")) + "  "
        };
        figures.zip(self.figure_widths()).chain([place]).map(field).collect()
    }

    fn row(&self, Line { cost, place, text }: &Line) -> String {
        let heat = Tint::of_share(cost.own.percent_of(self.whole));
        let figures = [(cost.own, heat), (cost.total, Tint::Plain), (cost.off_cpu, Tint::OffCpu)];
        let figures = figures.into_iter().map(|(cost, tint)| match cost.samples {
            0 => Default::default(),
            _ => (number::percent(cost.percent_of(self.whole)), tint),
        });
        let used: usize = self.figure_widths().chain([self.place_width]).map(|it| it + 2).sum();
        let text = text.trim_end().replace('\t', &" ".repeat(TAB_WIDTH));
        let room = self.terminal.width.saturating_sub(used);
        let text = shorten_end(&printable(&text), room, self.terminal.ellipsis());
        let tint = if place.is_empty() { Tint::Faint } else { Tint::Plain };
        self.margin(figures, place) + &self.terminal.paint(tint, &text)
    }
}
