//! Everything that is printed: tables, machine formats and the notes that qualify them.

pub mod annotate;
#[cfg(feature = "tui")]
pub mod browser;
pub mod calls;
pub mod compare;
mod device_notes;
pub mod diff;
pub mod doctor;
pub mod dry_run;
pub mod flame;
pub mod gate;
pub mod header;
pub mod latency;
pub mod list;
mod names;
pub mod notes;
pub mod number;
pub mod progress;
pub mod record;
pub mod report;
pub mod script;
pub mod stat;
mod table;
pub mod terminal;
pub mod text;
pub mod tint;
pub mod title;

use std::io::{self, Write};

/// The `schema` of every JSON document. Fields may be added under one number, but never changed.
const SCHEMA: u32 = 1;

fn write_json(out: &mut dyn Write, document: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}
