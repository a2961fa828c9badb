//! The arguments of `top`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use regex_lite::Regex;

use super::annotate::source_map;
use super::filter::{FILTERS, file_name, trimmed};
use super::measure::MeasureArgs;
use super::record::{call_graph, frequency, period};
use super::scope::duration;
use super::search::SearchArgs;
use crate::backend::{CallGraph, Rate};
use crate::profile::{Filter, LoadOptions, Timing};

/// Show where a command, a process or the machine is spending an event right now
///
/// Each refresh shows the samples since the one before, and nothing is written to disk. On a
/// terminal this is the screen of `report --tui`, and the command's own streams are on /dev/null.
/// Elsewhere a table is printed at each refresh. Quitting ends a command, but not a process that
/// was attached to.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon top ./server
  perfmon top -p 1234
  perfmon top -a --refresh 5
  perfmon top -p 1234 --duration 60 > snapshots.txt

Exit status:
  0 after quitting, or else the command's own. 126 or 127 if it could not be run,
  125 if perfmon failed, and 2 for bad usage.")]
pub struct TopArgs {
    #[command(flatten)]
    pub measure: MeasureArgs,

    /// Take about HZ samples a second of CPU time, or "max" [default: 999]
    #[arg(short = 'F', long = "freq", value_name = "HZ", value_parser = frequency, conflicts_with = "period")]
    frequency: Option<Rate>,

    /// Take a sample every N events (for the clocks, nanoseconds) [default for tracepoints: 1]
    #[arg(short = 'c', long = "count", value_name = "N", value_parser = period)]
    period: Option<Rate>,

    /// How to take stacks: dwarf[,BYTES], fp or none
    #[arg(long, value_name = "MODE", value_parser = call_graph, default_value = "dwarf")]
    pub call_graph: CallGraph,

    /// Take stacks, as is done anyway
    #[arg(short = 'g')]
    stacks: bool,

    /// The time between refreshes, in seconds or with a unit (500ms)
    #[arg(short = 'd', long, value_name = "TIME", value_parser = duration, default_value = "2")]
    pub refresh: Duration,

    /// Print tables even on a terminal
    #[arg(long)]
    pub stdio: bool,

    /// Charge inlined functions to the function that holds their code
    #[arg(long)]
    pub no_inline: bool,

    /// Look for source files that were compiled under FROM in TO
    #[arg(long, value_name = "FROM=TO", value_parser = source_map)]
    pub source_map: Vec<(PathBuf, PathBuf)>,

    /// Keep only threads with these names, separated by commas
    #[arg(long, visible_alias = "comm", value_name = "NAMES", value_delimiter = ',', value_parser = trimmed, help_heading = FILTERS)]
    comms: Vec<String>,

    /// Keep only samples taken in these binaries
    #[arg(long, visible_alias = "dso", value_name = "NAMES", value_delimiter = ',', value_parser = file_name, help_heading = FILTERS)]
    dsos: Vec<String>,

    /// Keep only stacks with a function that matches
    #[arg(long, value_name = "REGEX", help_heading = FILTERS)]
    focus: Option<Regex>,

    /// Drop stacks with a function that matches
    #[arg(long, value_name = "REGEX", help_heading = FILTERS)]
    ignore: Option<Regex>,

    /// Take functions that match out of the stacks, leaving their cost with their callers
    #[arg(long, value_name = "REGEX", help_heading = FILTERS)]
    hide: Option<Regex>,

    #[command(flatten)]
    search: SearchArgs,
}

impl TopArgs {
    pub fn rate(&self) -> Option<Rate> {
        self.frequency.or(self.period)
    }

    pub fn load_options(&self) -> anyhow::Result<LoadOptions> {
        Ok(LoadOptions {
            search: self.search.search(None)?,
            complete_stacks: !self.search.no_stack_completion,
            filter: Filter {
                comms: self.comms.clone(),
                binaries: self.dsos.clone(),
                focus: self.focus.clone(),
                ignore: self.ignore.clone(),
                hide: self.hide.clone(),
                ..Filter::default()
            },
            timing: Timing::None,
        })
    }
}
