//! Races perfmon against Linux perf, and against samply if that is installed.
//!
//! `cargo bench` runs the usual jobs, and `cargo bench -- JOB...` those that are named.
//! docs/performance.md has the method and the results.

mod calls;
mod contest;
mod continuous;
mod cpython;
mod process;
mod scale;
mod scripts;
mod startup;
mod toolchain;
mod tools;
mod waits;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use tools::Track;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Job {
    /// `stat true` and `record true`
    Startup,
    /// What recording CPython costs, and the size of the file
    Record,
    /// `report -g` of CPython, from our recording and from perf's
    Report,
    /// Unwinding on one core and on all
    Replay,
    /// From the exit of `rustc -O` to its report
    Rustc,
    /// How much slower CPython runs while it is recorded
    Slowdown,
    /// The frames of Python, Java and JavaScript, and py-spy if that is installed
    Scripts,
    /// The causes that `record --wall` finds, and how much it slows PostgreSQL and Redis
    Wall,
    /// Losses with CPython on every core, as root and as an ordinary user
    Loss,
    /// A build of hundreds of short processes
    Build,
    /// A binary with several hundred megabytes of DWARF
    Dwarf,
    /// What `calls` costs a call, and bpftrace if that is installed
    Calls,
    /// Two minutes of `record --switch-output` at a low rate
    Continuous,
    /// The same for half an hour. It runs only if named
    Soak,
    /// Up to 100 million calls. It takes a quarter of an hour, and runs only if named
    ManyCalls,
    /// Up to ten million samples. It takes minutes, and runs only if named
    Scale,
}

#[derive(Parser)]
struct Arguments {
    jobs: Vec<Job>,
    /// The binary to race
    #[arg(long, default_value = env!("CARGO_BIN_EXE_perfmon"))]
    perfmon: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Arguments { mut jobs, perfmon, .. } = Arguments::parse();
    if jobs.is_empty() {
        jobs.extend(
            Job::value_variants()
                .iter()
                .filter(|job| ![Job::Scale, Job::ManyCalls, Job::Soak].contains(job)),
        );
    }
    let track = Track::new(&perfmon)?;
    println!("{}", track.describe()?);
    jobs.into_iter().try_for_each(|job| match job {
        Job::Startup => startup::race(&track),
        Job::Record => cpython::record(&track),
        Job::Report => cpython::report(&track),
        Job::Replay => cpython::replay(&track),
        Job::Rustc => toolchain::rustc(&track),
        Job::Slowdown => cpython::slowdown(&track),
        Job::Scripts => scripts::race(&track),
        Job::Wall => waits::race(&track),
        Job::Loss => cpython::loss(&track),
        Job::Build => toolchain::build(&track),
        Job::Dwarf => toolchain::large_dwarf(&track),
        Job::Calls => calls::race(&track),
        Job::ManyCalls => calls::memory(&track),
        Job::Continuous => continuous::race(&track, 2),
        Job::Soak => continuous::race(&track, 30),
        Job::Scale => scale::race(&track),
    })
}
