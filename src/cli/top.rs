//! The arguments of `top`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::filter::CodeArgs;
use super::measure::MeasureArgs;
use super::sampling::SamplingArgs;
use super::search::SearchArgs;
use super::values::{duration, source_map};
use crate::profile::build::{Grain, LoadOptions};

/// Show a live profile of a command, a process or the whole machine
///
/// Each refresh shows the samples taken since the previous one, and nothing is written to disk. On
/// a terminal, top uses the same screen as `report --tui`, and the command's input and output are
/// redirected to /dev/null. Otherwise it prints a table at each refresh. Quitting ends a command
/// that top started, but not a process that it attached to.
#[derive(Debug, Args)]
// To `perf top`, --delay is the time between refreshes.
#[command(mut_arg("delay", |arg| arg.long(None)))]
#[command(after_long_help = "\
Examples:
  perfmon top ./server
  perfmon top -p 1234
  perfmon top --wall -p 1234
  perfmon top -a --refresh 5
  perfmon top -p 1234 --duration 60 > snapshots.txt

Exit status:
  0 after quitting, or else the command's own. 126 or 127 if it could not be run,
  125 if perfmon failed, and 2 for bad usage.")]
pub struct TopArgs {
    #[command(flatten)]
    pub measure: MeasureArgs,

    #[command(flatten)]
    pub sampling: SamplingArgs,

    /// The time between refreshes, in seconds or with a unit (500ms)
    #[arg(short = 'd', long, value_name = "TIME", value_parser = duration, default_value = "2")]
    pub refresh: Duration,

    /// Print tables even on a terminal
    #[arg(long)]
    pub stdio: bool,

    /// Replace the prefix FROM with TO in source file paths; can be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = source_map, hide_short_help = true)]
    pub source_map: Vec<(PathBuf, PathBuf)>,

    #[command(flatten)]
    pub code: CodeArgs,

    #[command(flatten)]
    search: SearchArgs,
}

impl TopArgs {
    pub fn load_options(&self) -> anyhow::Result<LoadOptions> {
        Ok(LoadOptions {
            search: self.search.search(None)?,
            keeps_inferred_frames: false,
            filter: self.code.filter(),
            grain: Grain::Stacks,
            ..LoadOptions::default()
        })
    }
}
