//! What would be programmed.

use std::io::{self, Write};
use std::slice;

use super::notes;
use super::text::printable;
use crate::backend::Programming;

pub fn write(out: &mut dyn Write, plan: &[Programming]) -> io::Result<()> {
    let names = plan.iter().flat_map(|item| match item {
        Programming::Step { fields, .. } => &fields[..],
        Programming::Note(_) => &[],
    });
    let width = names.map(|(name, _)| name.len()).max().unwrap_or(0);
    plan.iter().try_for_each(|item| match item {
        Programming::Step { title, fields } => {
            writeln!(out, "{}", printable(title))?;
            fields.iter().try_for_each(|(name, value)| {
                writeln!(out, "  {name:width$}  {}", printable(value))
            })
        }
        Programming::Note(caveat) => {
            writeln!(
                out,
                "note: {}",
                printable(&notes::of_caveats(slice::from_ref(caveat)).concat())
            )
        }
    })
}
