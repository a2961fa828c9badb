//! The arguments of `diff`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};

use super::filter::{ProfileArgs, time_range};
use crate::profile::TimeRange;
use crate::quantity;

/// Compare two recordings, and show which functions cost more or less
///
/// Functions are matched by name. Absolute costs are compared, not percentages, so both recordings
/// should be of the same workload. A change that sampling error can explain is marked as noise.
/// That mark does not allow for variation between runs, but --max-regression does.
#[derive(Debug, Args)]
// To `perf diff` these two letters mean other things.
#[command(mut_arg("comms", |arg| arg.short(None)), mut_arg("cpu", |arg| arg.short(None)))]
#[command(after_long_help = "\
Examples:
  perfmon diff
  perfmon diff before.data after.data -o change.svg
  perfmon diff pieces pieces --before-time 13:02..13:05 --time 14:02..14:05
  perfmon diff main.data branch.data --max-regression 25%

Exit status:
  0 on success, 1 on failure, 2 for bad usage, and 3 if the limit is exceeded. The status is also
  1 if the check is inconclusive, as when there are too few samples or the command crashed.")]
pub struct DiffArgs {
    /// The earlier recording
    #[arg(default_value = super::EARLIER_RECORDING, value_hint = ValueHint::FilePath)]
    pub before: PathBuf,

    /// The later recording
    #[arg(default_value = super::DEFAULT_RECORDING, value_hint = ValueHint::FilePath)]
    pub after: PathBuf,

    /// Write to FILE, as JSON or SVG if it ends in .json or .svg
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// The format; svg is a flame graph coloured by change [default: table]
    #[arg(long, ignore_case = true)]
    format: Option<DiffFormat>,

    /// The same as --format json
    #[arg(short = 'j', long, conflicts_with = "format")]
    json: bool,

    /// Use this time range for the earlier recording, instead of --time
    #[arg(long, value_name = "FROM..TO", value_parser = time_range)]
    pub before_time: Option<TimeRange>,

    /// Compare total costs instead of self costs
    #[arg(long)]
    pub children: bool,

    /// Hide changes below PERCENT of the earlier profile [default: a short table, and everything in JSON]
    #[arg(long, value_name = "PERCENT", value_parser = quantity::percent)]
    pub percent_limit: Option<f64>,

    /// Do not shorten names to fit the width
    #[arg(long)]
    pub full_names: bool,

    /// Exit with 3 if an event's total rose by more than PERCENT (as in 25%), allowing for noise
    ///
    /// The status is 0 only if such a rise is ruled out, and 1 if the recordings are inconclusive.
    /// The check allows for variation between runs as well as for sampling error, so a limit on
    /// time below about 25% needs recordings made with --repeat.
    #[arg(long, value_name = "PERCENT", value_parser = quantity::percent_limit)]
    pub max_regression: Option<f64>,

    #[command(flatten)]
    pub profile: ProfileArgs,
}

impl DiffArgs {
    pub fn format(&self) -> Option<DiffFormat> {
        self.format.or(self.json.then_some(DiffFormat::Json))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum DiffFormat {
    #[default]
    #[value(alias = "txt", alias = "text")]
    Table,
    Json,
    Svg,
}
