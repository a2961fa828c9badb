//! What was recorded, as the comment lines that readers of perf's text skip.

use std::io::{self, Write};

use super::number;
use super::text::printable;
use crate::profile::Profile;

pub fn write(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    for source in &profile.sources {
        writeln!(out, "# recording : {}", printable(&source.name))?;
        if !source.machine.is_empty() {
            writeln!(out, "# machine : {}", printable(&source.machine.join(", ")))?;
        }
        if let Some(began) = source.began {
            writeln!(out, "# began : {}", number::time_of_day(began.since_1970, "%F %T %z"))?;
        }
        if let Some(run) = source.run.as_ref().filter(|run| !run.command.is_empty()) {
            writeln!(out, "# command : {}", printable(&run.command.join(" ")))?;
        }
    }
    for event in &profile.events {
        writeln!(out, "# event : {}, {} samples", printable(&event.name), event.cost.samples)?;
    }
    writeln!(out, "#")
}
