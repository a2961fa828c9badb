//! A comparison for a pull request.

use std::io::{self, Write};

use super::{Comparison, PEAK_MEANING, row};
use crate::view::gate;
use crate::view::text::printable;

pub fn write_markdown(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    writeln!(out, "| # | Command | {} |", row::TITLES.join(" | "))?;
    writeln!(out, "|--:|:--|:--|--:|--:|--:|--:|:--|")?;
    for (number, contender, metrics) in comparison.results() {
        let mut heading = format!("{number} | {}", code(&contender.command));
        for metric in &metrics {
            let cells = row::cells(metric).map(|cell| escaped(&cell));
            writeln!(out, "| {heading} | {} |", cells.join(" | "))?;
            heading = " | ".into();
        }
    }
    writeln!(out)?;
    comparison.conclusions().try_for_each(|sentence| write!(out, "{sentence} "))?;
    writeln!(out, "{} Changes are from command 1. {PEAK_MEANING}", comparison.method())?;
    for (holds, sentence) in comparison.verdicts() {
        writeln!(out, "\n**{}** {}.", gate::label(holds).trim_end(), escaped(&sentence))?;
    }
    comparison.notes().iter().try_for_each(|note| writeln!(out, "\nNote: {}.", escaped(note)))
}

/// Renderers disagree on what a bar or a backtick does to a code span in a table.
fn code(text: &str) -> String {
    match text.contains(['|', '`']) || text.trim().is_empty() {
        true => escaped(text),
        false => format!("`{}`", printable(text)),
    }
}

/// An entity, unlike a backslash, keeps a bar out of the table's syntax in every renderer.
fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '|' => "&#124;".into(),
        '<' => "&lt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => format!("\\{character}"),
        _ => String::from(character),
    };
    printable(text).chars().map(escape).collect()
}
