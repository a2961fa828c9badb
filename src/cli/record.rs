//! The arguments of `record`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::DEFAULT_RECORDING;
use super::measure::{MeasureArgs, repeat_count};
use super::search::SearchArgs;
use crate::backend::{CallGraph, Rate};
use crate::{host, quantity};

/// Run a command and sample where it spends an event
///
/// A sample is taken each time the event's counter overflows, in every thread and descendant of the
/// command. Stacks are unwound while recording, and the names of their functions are stored at the
/// end, so the recording does not depend on the binaries. Without -e the event is cycles, or
/// cpu-clock on a machine that has no hardware counters.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon record ./prog
  perfmon record -F 10k -o fast.data -- python3 script.py
  perfmon record -e page-faults -c 100 ./prog
  perfmon record -e '{cycles,cache-misses}:S' -c 10000 ./prog
  perfmon record --wall ./prog
  perfmon record -p 1234 --duration 10
  perfmon record --repeat 200 -F 10k ./short

Exit status:
  The command's own, or 128 + n if signal n ended it. 126 or 127 if it could not be run,
  125 if perfmon failed, and 2 for bad usage.")]
pub struct RecordArgs {
    #[command(flatten)]
    pub measure: MeasureArgs,

    /// Take about HZ samples a second of CPU time, or "max" [default: 999]
    #[arg(short = 'F', long = "freq", value_name = "HZ", value_parser = frequency, conflicts_with = "period")]
    frequency: Option<Rate>,

    /// Take a sample every N events (for the clocks, nanoseconds) [default for tracepoints: 1]
    #[arg(short = 'c', long = "count", value_name = "N", value_parser = period)]
    period: Option<Rate>,

    /// Sample elapsed time, so as to see where threads wait as well as where they run
    ///
    /// Time off the CPU is charged to the stack that left it, under a last frame of [waiting], or
    /// [preempted] if the thread could have gone on. -F and -c then go by each thread's elapsed time.
    #[arg(long)]
    #[allow(
        rustdoc::broken_intra_doc_links,
        reason = "the brackets are part of the frames' names"
    )]
    pub wall: bool,

    /// How to take stacks: dwarf[,BYTES], fp or none
    ///
    /// dwarf copies the top of the stack at each sample and unwinds it by the binaries' unwind
    /// tables. BYTES is at most 65528, and by default as much as the buffers allow. fp follows frame
    /// pointers, which is cheaper but needs code built with them.
    #[arg(long, value_name = "MODE", value_parser = call_graph, default_value = "dwarf")]
    pub call_graph: CallGraph,

    /// Take stacks, as is done anyway; unlike in perf, this means dwarf
    #[arg(short = 'g')]
    stacks: bool,

    /// Write the recording to FILE; an existing one becomes FILE.old
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING, value_hint = ValueHint::FilePath)]
    pub output: PathBuf,

    /// Size of each CPU's buffer, in pages or with a unit (16M)
    #[arg(short = 'm', long = "mmap-pages", value_name = "SIZE", value_parser = buffer_bytes)]
    pub buffer_bytes: Option<u64>,

    /// Run the command N times, and gather all the samples in one recording
    #[arg(long, value_name = "N", value_parser = repeat_count, default_value = "1", hide_default_value = true, requires = "command")]
    pub repeat: u32,

    /// Do not compress the recording
    #[arg(long)]
    pub no_compress: bool,

    /// Print nothing unless something fails
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    pub search: SearchArgs,

    /// Do not store names; the report will then need the binaries
    #[arg(long, help_heading = "Symbols and stacks")]
    pub no_symbols: bool,
}

impl RecordArgs {
    pub fn rate(&self) -> Option<Rate> {
        self.frequency.or(self.period)
    }
}

fn positive(text: &str) -> Result<u64, String> {
    match quantity::count(text)? {
        0 => Err("it must be at least 1".into()),
        number if number > i64::MAX as u64 => Err(format!("'{text}' is too large")),
        number => Ok(number),
    }
}

pub(super) fn frequency(text: &str) -> Result<Rate, String> {
    match text.trim().to_lowercase().trim_end_matches("hz") {
        "max" => Ok(Rate::HighestFrequency),
        number => positive(number).map(Rate::Frequency),
    }
}

pub(super) fn period(text: &str) -> Result<Rate, String> {
    positive(text).map(Rate::Period)
}

pub(super) fn call_graph(text: &str) -> Result<CallGraph, String> {
    let text = text.to_lowercase();
    let (mode, size) =
        text.split_once(',').map_or((&*text, None), |(mode, size)| (mode, Some(size)));
    match (mode.trim(), size.map(quantity::bytes).transpose()?) {
        ("dwarf", None) => Ok(CallGraph::Dwarf { stack_bytes: None }),
        ("dwarf", Some(bytes @ 1..=65_536)) => {
            Ok(CallGraph::Dwarf { stack_bytes: Some(bytes as u32) })
        }
        ("dwarf", Some(_)) => Err("the kernel copies between 8 and 65528 bytes of a stack".into()),
        ("fp", None) => Ok(CallGraph::FramePointers),
        ("none" | "no", None) => Ok(CallGraph::None),
        _ => Err("the modes are dwarf, dwarf,BYTES, fp and none".into()),
    }
}

fn buffer_bytes(text: &str) -> Result<u64, String> {
    match text.trim_end().ends_with(|last: char| last.is_ascii_digit()) {
        true => Ok(positive(text)?.saturating_mul(host::page_size() as u64)),
        false => quantity::bytes(text),
    }
}
