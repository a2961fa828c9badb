//! What a profile is of, for the files that are made to be passed on.

use super::text::shell_words;
use crate::profile::Profile;
use crate::sample::Run;

/// Arguments can hold passwords, so they are left out unless they were asked for.
pub fn of(profile: &Profile, shows_arguments: bool) -> String {
    let titles = profile.sources.iter().map(|source| match &source.run {
        Some(run) if shows_arguments || names_a_subject(run) => shell_words(&run.command),
        Some(run) => shell_words(&run.command[..run.command.len().min(1)]),
        None => source.name.clone(),
    });
    titles.collect::<Vec<_>>().join(", ")
}

/// A recording of running processes or of CPUs has their description in place of a command.
fn names_a_subject(run: &Run) -> bool {
    let words: Vec<&str> = run.command.iter().map(String::as_str).collect();
    let is_description = match *words {
        ["process" | "processes" | "thread" | "threads" | "CPU" | "CPUs", numbers] => {
            numbers.split(',').all(|number| number.parse::<u32>().is_ok())
        }
        ["all", "CPUs"] | ["cgroup", .., "on", _, _] => true,
        _ => false,
    };
    is_description && run.ending.is_none()
}
