//! The arguments that `record` and `top` share.

use clap::Args;

use super::measure::MeasureArgs;
use super::values::Offering;
use crate::backend::{CallGraph, Rate, SamplingRequest};
use crate::usage::{UsageError, bad_usage};
use crate::{host, quantity};

#[derive(Debug, Args)]
pub struct SamplingArgs {
    /// Take about HZ samples a second of CPU time, or "max" [default: 999]
    #[arg(short = 'F', long = "freq", value_name = "HZ", value_parser = frequency, conflicts_with = "period")]
    frequency: Option<Rate>,

    /// Take a sample every N events (for the clocks, nanoseconds) [default for tracepoints: 1]
    #[arg(short = 'c', long = "count", value_name = "N", value_parser = period)]
    period: Option<Rate>,

    /// Sample wall-clock time, to see off-CPU time (waiting) as well as on-CPU time
    ///
    /// Off-CPU time is charged to the stack at which the thread stopped running, with a leaf frame
    /// of [waiting], or [preempted] if the thread was still runnable. -F and -c then refer to each
    /// thread's wall-clock time.
    #[arg(long)]
    pub wall: bool,

    /// How to unwind stacks: dwarf[,BYTES], fp or none
    ///
    /// dwarf copies the top of the stack at each sample and unwinds it with the binaries' unwind
    /// tables. BYTES is at most 65528, and by default as much as the ring buffers allow. fp follows
    /// frame pointers, which is cheaper but needs code built with them.
    #[arg(long, value_name = "MODE", value_parser = Offering(vec!["dwarf", "fp", "none"], call_graph), hide_possible_values = true, default_value = "dwarf")]
    call_graph: CallGraph,

    /// Record call graphs (the default); unlike in perf, this means dwarf
    #[arg(short = 'g')]
    stacks: bool,

    /// Size of each CPU's ring buffer, in pages or with a unit (16M)
    #[arg(short = 'm', long = "mmap-pages", value_name = "SIZE", value_parser = buffer_bytes, hide_short_help = true)]
    buffer_bytes: Option<u64>,
}

impl SamplingArgs {
    pub fn request(&self, measure: &MeasureArgs) -> Result<SamplingRequest, UsageError> {
        if let Some(mode) = measure.mode().filter(|_| measure.events.is_empty()) {
            bad_usage!(
                "--all-user and --all-kernel need an event; name it, as in -e cycles:{mode} or -e cpu-clock:{mode}"
            );
        }
        Ok(SamplingRequest {
            groups: measure.event_groups()?,
            scope: measure.scope.scope(),
            rate: self.frequency.or(self.period),
            call_graph: self.call_graph,
            buffer_bytes: self.buffer_bytes,
            takes_addresses: false,
        })
    }
}

fn positive(text: &str) -> Result<u64, String> {
    match quantity::count(text)? {
        0 => Err("it must be at least 1".into()),
        number if number > i64::MAX as u64 => Err(format!("'{text}' is too large")),
        number => Ok(number),
    }
}

fn frequency(text: &str) -> Result<Rate, String> {
    match text.trim().to_lowercase().trim_end_matches("hz") {
        "max" => Ok(Rate::HighestFrequency),
        number => positive(number).map(Rate::Frequency),
    }
}

fn period(text: &str) -> Result<Rate, String> {
    positive(text).map(Rate::Period)
}

fn call_graph(text: &str) -> Result<CallGraph, String> {
    let text = text.to_lowercase();
    let (mode, size) =
        text.split_once(',').map_or((&*text, None), |(mode, size)| (mode, Some(size)));
    if size.is_some_and(|size| mode == "fp" || size.contains(',')) {
        return Err("only perf takes a depth or defer here; write fp, dwarf or dwarf,BYTES".into());
    }
    match (mode.trim(), size.map(quantity::bytes).transpose()?) {
        ("dwarf", None) => Ok(CallGraph::Dwarf { stack_bytes: None }),
        ("dwarf", Some(bytes @ 1..=65_536)) => {
            Ok(CallGraph::Dwarf { stack_bytes: Some(bytes as u32) })
        }
        ("dwarf", Some(_)) => Err("the kernel copies between 8 and 65528 bytes of a stack".into()),
        ("fp", None) => Ok(CallGraph::FramePointers),
        ("none" | "no", None) => Ok(CallGraph::None),
        ("lbr", _) => Err("only perf records with lbr, though `perfmon report` reads that; leave this option out for DWARF unwinding, or use fp, which is cheaper".into()),
        _ => Err("the modes are dwarf, dwarf,BYTES, fp and none".into()),
    }
}

fn buffer_bytes(text: &str) -> Result<u64, String> {
    match text.trim_end().ends_with(|last: char| last.is_ascii_digit()) {
        _ if text.contains(',') => {
            Err("give one size; only perf has a second buffer, for hardware traces".into())
        }
        true => Ok(positive(text)?.saturating_mul(host::page_size() as u64)),
        false => quantity::bytes(text),
    }
}
