//! The answer to a completion script's question.
//!
//! Its first line is a kind: `words` or `paths`, with candidates to follow; `files`, `folders` or
//! `programs`, which the shell finds itself; or `command N`, to complete the line without its first
//! N words. The second line is the part of the word that stays, and the third is the rest. Each
//! further line is a candidate for that rest, a tab and a description.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::contents::Contents;
use crate::backend::{ListedEvent, Selection};
use crate::cli::cursor::{Candidate, Cursor, Wanted};

pub fn write(out: &mut dyn Write, Cursor { wanted, lead, typed }: &Cursor) -> io::Result<()> {
    let (kind, candidates): (&str, &[Candidate]) = match wanted {
        Wanted::Words(words) => ("words", words),
        Wanted::Events(hardware) => ("words", &events(hardware, typed)),
        // Only the shell can expand these.
        Wanted::Recordings if typed.starts_with('~') || typed.contains('$') => ("files", &[]),
        Wanted::Recordings => ("paths", &recordings(typed)),
        Wanted::Files => ("files", &[]),
        Wanted::Folders => ("folders", &[]),
        Wanted::Programs => ("programs", &[]),
        Wanted::Command(earlier) => (&format!("command {}", earlier + 1), &[]),
    };
    let fits_a_line = |text: &str| !text.contains(char::is_control);
    if !fits_a_line(lead) || !fits_a_line(typed) {
        return Ok(());
    }
    writeln!(out, "{kind}\n{lead}\n{typed}")?;
    for Candidate { text, description } in candidates {
        if text.starts_with(typed) && fits_a_line(text) {
            writeln!(out, "{text}\t{}", description.replace(char::is_control, " "))?;
        }
    }
    Ok(())
}

fn events(hardware: &Selection, typed: &str) -> Vec<Candidate> {
    let names = |event: &ListedEvent| [vec![event.name.clone()], event.aliases.clone()].concat();
    let is_wanted = |event: &ListedEvent| names(event).iter().any(|name| name.starts_with(typed));
    let events =
        hardware.backend_to_describe().map(|backend| backend.list(&is_wanted)).unwrap_or_default();
    let candidates = events.iter().flat_map(|event| {
        names(event)
            .into_iter()
            .map(|text| Candidate { text, description: event.description.clone() })
    });
    candidates.collect()
}

/// Recordings whatever their names, and the folders that may hold more.
fn recordings(typed: &str) -> Vec<Candidate> {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names
        .filter(|name| name.starts_with(start) && !(start.is_empty() && name.starts_with('.')))
        .filter_map(|name| match format!("{folder}{name}") {
            path if Path::new(&path).is_dir() => Some(path + "/"),
            path => is_recording(Path::new(&path)).then_some(path),
        })
        .map(|text| Candidate { text, description: String::new() })
        .collect()
}

fn is_recording(path: &Path) -> bool {
    match Contents::of(path) {
        Ok(contents) => contents == Contents::Recording,
        // Root's recordings are closed to us, but not to the `sudo perfmon` being typed.
        Err(_) => path.to_string_lossy().contains(".data"),
    }
}
