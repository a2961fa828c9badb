//! The arguments of `list`.

use clap::Args;

use super::backend::BackendArgs;

/// List the events of this machine, and whether each opens
///
/// Tracepoints are listed where tracefs can be read, but not tried.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon list
  perfmon list cache
  perfmon list 'sched:*'

Exit status:
  0 on success, 1 on failure or if nothing matches, and 2 for bad usage.")]
pub struct ListArgs {
    /// Show only events with one of these in their name, kind or description; * stands for anything
    pub filter: Vec<String>,

    /// Print one JSON document
    #[arg(short = 'j', long)]
    pub json: bool,

    #[command(flatten)]
    pub backend: BackendArgs,
}
