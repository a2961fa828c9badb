//! The one look of every table: a header, a rule under it, and no boxes.

use std::io::{self, Write};

use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, Table, TableStyle,
};
use unicode_width::UnicodeWidthStr;

use super::names;
use super::terminal::Terminal;
use super::text::printable;
use super::tint::Tint;

pub const GAP: usize = 2;
/// No column is cut below this, even if the table is then too wide.
const LEAST_TEXT_WIDTH: usize = 10;
const ROOMY_FUNCTION_WIDTH: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Aligned to the right, and never cut.
    Number,
    /// Never cut.
    Label,
    /// Loses its middle if the table is too wide.
    Name,
    /// As a name, but left out altogether rather than crowd a function's name.
    Aside,
    /// As a name, but is left out in place of an aside if it has little to say.
    Detail,
    /// Is shortened as a function's name if the table is too wide.
    Function,
    /// Continues on further lines.
    Prose,
}

pub struct Column {
    /// May have two lines.
    pub title: String,
    pub kind: Kind,
}

pub fn column(title: impl Into<String>, kind: Kind) -> Column {
    Column { title: title.into(), kind }
}

/// Text that may be shortened, between parts that may not.
#[derive(Clone, Default)]
pub struct Cell {
    pub before: String,
    pub text: String,
    pub after: String,
    /// Of the text. What is around it is always faint.
    pub tint: Tint,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Cell {
    pub fn tinted(text: impl Into<String>, tint: Tint) -> Self {
        Self { tint, ..Self::from(text) }
    }

    fn width(&self) -> usize {
        self.before.width() + printable(&self.text).width() + self.after.width()
    }

    fn fitted(&self, kind: Kind, width: usize, terminal: Terminal) -> String {
        let room =
            width.saturating_sub(self.before.width() + self.after.width()).max(LEAST_TEXT_WIDTH);
        let text = match (kind, printable(&self.text)) {
            (Kind::Name | Kind::Aside | Kind::Detail, text) => {
                names::shorten(&text, room, terminal.ellipsis())
            }
            (Kind::Function, text) => names::shorten_function(&text, room, terminal.ellipsis()),
            (_, text) => text.into_owned(),
        };
        format!("{}{text}{}", self.before, self.after)
    }
}

/// Columns in which every cell is empty are left out.
pub fn write(
    out: &mut dyn Write,
    columns: &[Column],
    rows: &[Vec<Cell>],
    terminal: Terminal,
) -> io::Result<()> {
    let content_width = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let title_width =
        |index: usize| columns[index].title.lines().map(UnicodeWidthStr::width).max().unwrap_or(0);
    let fitted = |shown: &[usize]| {
        let natural =
            |&index: &usize| (columns[index].kind, content_width(index).max(title_width(index)));
        let mut widths: Vec<(Kind, usize)> = shown.iter().map(natural).collect();
        fit(&mut widths, terminal.width);
        widths
    };
    let mut shown: Vec<usize> =
        (0..columns.len()).filter(|&index| content_width(index) > 0).collect();
    let is_crowded = |(&index, (kind, width)): (&usize, (Kind, usize))| {
        kind == Kind::Function && width < content_width(index).min(ROOMY_FUNCTION_WIDTH)
    };
    if shown.iter().zip(fitted(&shown)).any(is_crowded) {
        let is_sparse_detail =
            |&index: &usize| columns[index].kind == Kind::Detail && is_sparse(rows, index);
        let left_out = if shown.iter().any(is_sparse_detail) { Kind::Detail } else { Kind::Aside };
        shown.retain(|&index| columns[index].kind != left_out);
    }
    let widths = fitted(&shown);

    let rule = if terminal.unicode { '─' } else { '-' };
    let mut table = Table::new();
    table.load_style(TableStyle::new().header_separator(LineStyle::none().fill(rule)));
    let title_lines =
        shown.iter().map(|&index| columns[index].title.lines().count()).max().unwrap_or(1);
    let at_bottom = |title: &str| "\n".repeat(title_lines - title.lines().count().max(1)) + title;
    table.set_header(shown.iter().map(|&index| at_bottom(&columns[index].title)));
    let texts = rows.iter().map(|row| -> Vec<_> {
        let fitted = |(&index, &(kind, width)): (&usize, &(Kind, usize))| {
            (&row[index], row[index].fitted(kind, width, terminal))
        };
        shown.iter().zip(&widths).map(fitted).collect()
    });
    let texts: Vec<_> = texts.collect();
    for row in &texts {
        table.add_row(row.iter().map(|(_, text)| text));
    }
    for (position, (column, &(kind, _))) in table.column_iter_mut().zip(&widths).enumerate() {
        column.set_padding((if position == 0 { 0 } else { GAP as u16 }, 0));
        if kind == Kind::Number {
            column.set_cell_alignment(CellAlignment::Right);
        }
        if kind != Kind::Prose {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    let wraps = widths.iter().any(|(kind, _)| *kind == Kind::Prose);
    if wraps {
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(terminal.width.try_into().unwrap_or(u16::MAX));
    }
    for (index, line) in table.lines().enumerate() {
        let line = line.trim_end();
        let line = match index.checked_sub(title_lines + 1) {
            None if index < title_lines => terminal.paint(Tint::Strong, line),
            None => terminal.paint(Tint::Faint, line),
            Some(row) if terminal.has_colour && !wraps => painted(line, &texts[row], terminal),
            Some(_) => line.to_owned(),
        };
        writeln!(out, "{line}")?;
    }
    Ok(())
}

/// Whether a column is empty in most rows, and in the first, which matters most.
fn is_sparse(rows: &[Vec<Cell>], index: usize) -> bool {
    let is_empty = |row: &&Vec<Cell>| row[index].text.is_empty();
    rows.first().as_ref().is_some_and(is_empty)
        && 2 * rows.iter().filter(is_empty).count() > rows.len()
}

/// Colours a line that has been laid out, so that colour can never change the layout.
fn painted(mut line: &str, cells: &[(&Cell, String)], terminal: Terminal) -> String {
    let mut result = String::new();
    for (cell, whole) in cells {
        let text = &whole[cell.before.len()..whole.len() - cell.after.len()];
        for (part, tint) in
            [(&*cell.before, Tint::Faint), (text, cell.tint), (&*cell.after, Tint::Faint)]
        {
            if let Some((padding, rest)) = line.split_once(part.trim()) {
                result += padding;
                result += &terminal.paint(tint, part.trim());
                line = rest;
            }
        }
    }
    result + line
}

/// Narrows the widest of the columns that can be cut. A function's name counts for half its width.
fn fit(widths: &mut [(Kind, usize)], available: usize) {
    let gaps = GAP * widths.len().saturating_sub(1);
    widths.iter_mut().for_each(|(_, width)| *width = available.min(*width));
    let excess =
        (widths.iter().map(|(_, width)| width).sum::<usize>() + gaps).saturating_sub(available);
    for _ in 0..excess {
        let cuttable = widths.iter_mut().filter(|(kind, width)| {
            matches!(kind, Kind::Name | Kind::Aside | Kind::Detail | Kind::Function)
                && *width > LEAST_TEXT_WIDTH
        });
        match cuttable
            .max_by_key(|(kind, width)| if *kind == Kind::Function { *width } else { 2 * *width })
        {
            Some((_, width)) => *width -= 1,
            None => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_source_and_binary_the_one_that_says_less_gives_way() {
        let columns = [
            column("Function", Kind::Function),
            column("Source", Kind::Detail),
            column("Binary", Kind::Aside),
        ];
        let titles = |sources: [&str; 3]| {
            let row =
                |source: &str| vec!["f".repeat(50).into(), source.into(), "b".repeat(30).into()];
            let (mut out, terminal) = (
                Vec::new(),
                Terminal { width: 70, prose_width: 70, unicode: true, has_colour: false },
            );
            write(&mut out, &columns, &sources.map(row), terminal).unwrap();
            let table = String::from_utf8(out).unwrap();
            table.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
        };
        let line = "memmove-vec-unaligned.S:271";
        assert_eq!(titles(["", line, ""]), "Function Binary");
        assert_eq!(titles(["", line, line]), "Function Source");
        assert_eq!(titles([line, "", ""]), "Function Source");
    }
}
