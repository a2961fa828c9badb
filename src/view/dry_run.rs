//! What would be programmed.

use std::io::{self, Write};

use super::text::printable;
use crate::backend::Programming;

pub fn write(out: &mut dyn Write, plan: &[Programming]) -> io::Result<()> {
    let width =
        plan.iter().flat_map(|item| &item.fields).map(|(name, _)| name.len()).max().unwrap_or(0);
    for Programming { title, fields } in plan {
        writeln!(out, "{}", printable(title))?;
        fields
            .iter()
            .try_for_each(|(name, value)| writeln!(out, "  {name:width$}  {}", printable(value)))?;
    }
    Ok(())
}
