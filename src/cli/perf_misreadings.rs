//! Command lines of perf that parse here too, but would do something else.

use std::ffi::OsString;

use clap::ArgMatches;

use crate::host;

/// What to type instead, if `matches` is such a line.
pub fn find(matches: &ArgMatches) -> Option<&'static str> {
    let (name, args) =
        matches.subcommand().filter(|(name, _)| ["stat", "record", "top"].contains(name))?;
    let program = args.get_one::<OsString>("command").and_then(|word| word.to_str()).unwrap_or("");
    // perf takes the first three letters for the word.
    let is_perfs = |word: &str| {
        let abbreviates = program.len() > 2 && word.starts_with(program);
        name == "stat" && abbreviates && host::program::find(program.as_ref()).is_none()
    };
    if is_perfs("record") || is_perfs("report") {
        return Some(
            "only perf has `stat record` and `stat report`; keep the counts with \
             `perfmon stat -o counts.json COMMAND`",
        );
    }
    // Old versions of perf took the mode here.
    if name != "stat" && args.get_flag("stacks") && program.split(',').next() == Some("dwarf") {
        return Some("-g takes no mode, so dwarf would be the command; write --call-graph dwarf");
    }
    let (cgroup, mut events) = (args.index_of("cgroup")?, args.indices_of("events")?);
    (events.next()? < cgroup && events.any(|event| event > cgroup)).then_some(
        "perf measures the events after -G outside the cgroup, but perfmon measures all events in \
         it; put -G last to accept that, or measure the others in a second run",
    )
}
