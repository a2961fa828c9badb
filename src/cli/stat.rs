//! The arguments of `stat`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::measure::MeasureArgs;
use crate::event::{self, EventSpec};
use crate::quantity;
use crate::usage::{UsageError, bad_usage};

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
  perfmon stat --backend powerquicc --latency tsec1.rxbd_read_latency sleep 10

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

    /// Show how long EVENT's operations take, as a histogram (powerquicc)
    ///
    /// EVENT must be one that takes a threshold, such as tsec1.rxbd_read_latency. It is counted
    /// under several thresholds at once, and the differences are the histogram's rows.
    #[arg(long, value_name = "EVENT", conflicts_with_all = ["events", "field_separator"], help_heading = "Latency")]
    latency: Option<String>,

    /// The histogram's steps in cycles: a list, in which FROM..TO:STEP is a series
    ///
    /// Seven steps fit in one run, and the command is run again for every further six. Without
    /// this option the steps double from 32 to 2048.
    #[arg(long, value_name = "CYCLES", requires = "latency", value_delimiter = ',', value_parser = series, help_heading = "Latency")]
    thresholds: Vec<Series>,
}

impl StatArgs {
    pub fn latency_event(&self) -> Result<Option<EventSpec>, UsageError> {
        let Some(text) = &self.latency else { return Ok(None) };
        let mut events = event::parse(text)?.into_iter().flat_map(|group| group.members);
        match (events.next(), events.next()) {
            (only, None) => Ok(only),
            _ => bad_usage!("--latency takes one event, as that alone needs every counter"),
        }
    }

    pub fn thresholds(&self) -> Vec<u64> {
        self.thresholds.concat()
    }
}

type Series = Vec<u64>;

fn series(text: &str) -> Result<Series, String> {
    const LONGEST: u64 = 10_000;
    let Some((from, rest)) = text.split_once("..") else {
        return Ok(vec![quantity::count(text)?]);
    };
    let (to, step) = rest.split_once(':').ok_or("a series needs a step, as in 100..800:50")?;
    let (from, to, step) = (quantity::count(from)?, quantity::count(to)?, quantity::count(step)?);
    match to.checked_sub(from).and_then(|length| length.checked_div(step)) {
        Some(steps @ ..LONGEST) => Ok((0..=steps).map(|index| from + index * step).collect()),
        Some(_) => Err("that series is too long; take larger steps".into()),
        None => Err("a series must rise, as in 100..800:50".into()),
    }
}

fn separator(text: &str) -> Result<String, String> {
    match text {
        "" => Err("the separator is empty; -x, gives commas".into()),
        r"\t" => Ok("\t".into()),
        _ => Ok(text.into()),
    }
}
