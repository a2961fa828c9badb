//! The arguments of `record`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::DEFAULT_RECORDING;
use super::continuous::ContinuousArgs;
use super::measure::MeasureArgs;
use super::perf_defaults;
use super::sampling::SamplingArgs;
use super::search::SearchArgs;
use super::values::repeat_count;

/// Run a command and record a profile of it, with call graphs
///
/// A sample is taken each time the event's counter overflows, in every thread and descendant of the
/// command. Stacks are unwound while recording, and symbols are stored in the recording at the end,
/// so it can be read without the binaries. Without -e the event is cycles, or cpu-clock on a
/// machine that has no hardware counters.
///
/// Python, Java and JavaScript functions are shown among the native frames automatically. For
/// Python and JavaScript, the rate must be below 10,000 samples a second.
#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("pieces").multiple(true))]
#[command(args = perf_defaults::flags(perf_defaults::RECORD))]
#[command(after_long_help = "\
Examples:
  perfmon record ./prog
  perfmon record python3 script.py
  perfmon record -F 10k -o fast.data -- ./prog --quick
  perfmon record -e page-faults -c 100 ./prog
  perfmon record -e '{cycles,cache-misses}:S' -c 10000 ./prog
  perfmon record --wall ./prog
  perfmon record -p 1234 --duration 10
  perfmon record --repeat 200 -F 10k ./short
  perfmon record -F 19 --switch-output 1min --switch-max-files 60 ./prog
  perfmon record --overwrite ./prog

Exit status:
  The command's own, or 128 + n if signal n ended it. 126 or 127 if it could not be run,
  125 if perfmon failed, and 2 for bad usage.")]
pub struct RecordArgs {
    /// Record the data address of each sample, for `report --sort addr`
    ///
    /// Page faults and breakpoints have a data address, as do precise memory events on many CPUs.
    #[arg(short = 'd', long, conflicts_with = "wall", hide_short_help = true)]
    pub data: bool,

    #[command(flatten)]
    pub measure: MeasureArgs,

    #[command(flatten)]
    pub sampling: SamplingArgs,

    /// Write the recording to FILE, or - for standard output [default: perfmon.data]
    ///
    /// An existing recording is renamed to FILE.old, or to FILE.TIMESTAMP when the output is
    /// rotated. With -o -, the command's standard output goes to standard error.
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Run the command N times, and gather all the samples in one recording
    #[arg(long, value_name = "N", value_parser = repeat_count, default_value = "1", hide_default_value = true, requires = "command")]
    pub repeat: u32,

    /// Do not compress the recording
    #[arg(long, conflicts_with = "-z,--compression-level", hide_short_help = true)]
    pub no_compress: bool,

    /// Print nothing unless something fails
    #[arg(short, long)]
    pub quiet: bool,

    /// Print every note, and not only the three that affect most of the profile
    #[arg(
        short,
        long,
        conflicts_with = "quiet",
        overrides_with = "verbose",
        hide_short_help = true
    )]
    pub verbose: bool,

    #[command(flatten)]
    pub continuous: ContinuousArgs,

    #[command(flatten)]
    pub search: SearchArgs,

    /// Do not store symbols in the recording; reports will then need the binaries
    #[arg(long, help_heading = "Symbols and stacks", hide_short_help = true)]
    pub no_symbols: bool,

    /// Use the monotonic clock for timestamps (the default)
    #[arg(short = 'k', long, value_name = "CLOCK", value_parser = monotonic, hide = true)]
    clockid: Option<()>,
}

impl RecordArgs {
    /// `None` if profiles are only pushed.
    pub fn path(&self) -> Option<&Path> {
        let ContinuousArgs { push, switch_output, overwrite, .. } = &self.continuous;
        let is_wanted = push.is_none() || switch_output.is_some() || *overwrite;
        self.output.as_deref().or(is_wanted.then_some(DEFAULT_RECORDING.as_ref()))
    }
}

fn monotonic(text: &str) -> Result<(), String> {
    match text.to_lowercase().trim_start_matches("clock_") {
        "mono" | "monotonic" | "1" => Ok(()),
        _ => Err("timestamps always use the monotonic clock; leave it out".into()),
    }
}
