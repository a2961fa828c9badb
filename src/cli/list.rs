//! The arguments of `list`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::backend::BackendArgs;
use super::values::has_extension;

/// List the events and metrics of this machine, and whether each can be used
///
/// Each event is opened to test it, except for tracepoints, which are listed if tracefs is
/// readable.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon list
  perfmon list cache
  perfmon list metric --cpu-model zen4
  perfmon list 'sched:*'

Exit status:
  0 on success, 1 on failure or if nothing matches, and 2 for bad usage.")]
pub struct ListArgs {
    /// Show only events whose name, kind or description contains one of these; * is a wildcard
    #[arg(value_name = "EVENT")]
    pub filter: Vec<String>,

    /// Print one JSON document
    #[arg(short = 'j', long)]
    json: bool,

    /// Write to FILE instead of standard output; a .json file gets JSON
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    #[command(flatten)]
    pub backend: BackendArgs,
}

impl ListArgs {
    pub fn json(&self) -> bool {
        self.json || has_extension(self.output.as_deref(), "json")
    }
}
