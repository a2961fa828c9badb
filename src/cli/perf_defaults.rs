//! Flags of perf that ask for what perfmon does anyway. They are accepted, and not listed.

use clap::{Arg, ArgAction};

pub const STAT: &str = "-B,--big-num --scale --hybrid-merge";
pub const RECORD: &str = "-T,--timestamp -P,--period -z,--compression-level -N,--no-buildid-cache \
    --no-bpf-event --buildid-mmap --sample-cpu --sample-identifier --latency";
pub const READING: &str = "-f,--force --demangle";
pub const ANNOTATE: &str = "--source";

/// Each flag's id is its spelling in the list.
pub fn flags(list: &'static str) -> impl Iterator<Item = Arg> {
    list.split(' ').filter_map(|flag| {
        let (short, long) = flag.split_once("--")?;
        let arg = Arg::new(flag).short(short.chars().nth(1)).long(long);
        Some(
            arg.action(ArgAction::Count)
                .hide(true)
                .help("Accepted for compatibility with perf; this is the default"),
        )
    })
}
