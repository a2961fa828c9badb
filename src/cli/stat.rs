//! The arguments of `stat`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::measure::MeasureArgs;

/// Run a command and count events
///
/// Counting starts when the command is executed and covers all its threads and descendants. The
/// counts go to standard error, so the command's own output is left alone. Without -e, the events
/// are CPU time, context switches, migrations, page faults, cycles, instructions and branches, as
/// far as the machine has them.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon stat ./prog
  perfmon stat -e '{cache-references,cache-misses}' -e instructions:u ./prog
  perfmon stat --json -o counts.json -- make -j8

Exit status:
  The command's own, or 128 + n if signal n ended it. 126 or 127 if it could not be run,
  125 if perfmon failed, and 2 for bad usage.")]
pub struct StatArgs {
    #[command(flatten)]
    pub measure: MeasureArgs,

    /// Print one JSON document
    #[arg(short = 'j', long, conflicts_with = "field_separator")]
    pub json: bool,

    /// Print a line for each event, in perf's columns, separated by SEP
    #[arg(short = 'x', long, value_name = "SEP", value_parser = separator)]
    pub field_separator: Option<String>,

    /// Write the counts to FILE instead of standard error
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,
}

fn separator(text: &str) -> Result<String, String> {
    match text {
        "" => Err("the separator is empty; -x, gives commas".into()),
        r"\t" => Ok("\t".into()),
        _ => Ok(text.into()),
    }
}
