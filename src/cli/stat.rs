//! The arguments of `stat`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgAction, Args, ValueHint};

use super::measure::MeasureArgs;
use super::perf_defaults;
use super::scope::SUBJECT;
use super::values::{self, has_extension, repeat_count, run_count};
use crate::event::{self, EventSpec};
use crate::measure::stat::Baseline;
use crate::measure::stat::budget::Budget;
use crate::metric::Wanted;
use crate::quantity;
use crate::scope::{Scope, Split, Subject};
use crate::usage::{UsageError, bad_usage};

const SPLIT: &str = "split";
const RUNS: &str = "Several runs";
const LIMITS: &str = "Limits";

/// Run a command and count events
///
/// Counting starts when the command is executed and covers all its threads and descendants. The
/// counts go to standard error, so they do not mix with the command's standard output. Without -e,
/// the events are CPU time, context switches, migrations, page faults, cycles, instructions and
/// branches, where the machine supports them.
#[derive(Debug, Args)]
#[command(args = perf_defaults::flags(perf_defaults::STAT))]
#[command(after_long_help = "\
Examples:
  perfmon stat ./prog
  perfmon stat -e '{cache-references,cache-misses}' -e instructions:u ./prog
  perfmon stat --topdown ./prog
  perfmon stat -M ipc,cache-mpki --per-core -a sleep 5
  perfmon stat -e syscalls:sys_enter_write --filter 'count < 100' ./prog
  perfmon stat --json -o counts.json -- make -j8
  perfmon stat -r 20 --warmup 2 --budget 'instructions<=1.2G' ./prog
  perfmon stat -p 1234 -I 1000
  perfmon stat --backend powerquicc --latency tsec1.rxbd_read_latency sleep 10

Exit status:
  The command's own, or 128 + n if signal n ended it. 126 or 127 if it could not be run,
  125 if perfmon failed or a limit could not be checked, 2 for bad usage, and 3 for a violated
  budget or a regression.")]
pub struct StatArgs {
    #[command(flatten)]
    pub measure: MeasureArgs,

    /// Add data cache and TLB events; -dd adds instruction cache and TLB, -ddd prefetches
    #[arg(short, long, action = ArgAction::Count)]
    pub detailed: u8,

    /// Top-down analysis: retiring, bad speculation, front-end or back-end bound
    ///
    /// Supported on Intel CPUs from Skylake on, AMD CPUs from Zen 4 on, and Arm Neoverse. A line
    /// under the table explains the largest category and suggests what to record next.
    #[arg(long)]
    topdown: bool,

    /// The level of --topdown: 1, which needs fewer counters, or 2 [default: 2]
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(..=2), requires = "topdown", hide_short_help = true)]
    td_level: Option<u8>,

    /// Metrics, such as ipc or cache-mpki, or sets of them, such as cache; see `perfmon list metric`
    #[arg(short = 'M', long, value_name = "METRICS", value_delimiter = ',', value_parser = values::metric(), hide_possible_values = true)]
    metrics: Vec<Wanted>,

    /// Print only the metrics, without the counts, in the table and with -x
    #[arg(long, hide_short_help = true)]
    pub metric_only: bool,

    /// Print the counts every MS milliseconds (or 1.5s) while measuring
    #[arg(short = 'I', long = "interval-print", value_name = "MS", value_parser = interval, conflicts_with_all = ["repeat", "warmup", "no_multiplex"])]
    pub interval: Option<Duration>,

    /// Also show the counts per thread
    #[arg(long, group = SPLIT, conflicts_with_all = ["repeat", "no_multiplex"], hide_short_help = true)]
    per_thread: bool,

    /// Also show the counts per CPU
    #[arg(short = 'A', long, alias = "per-cpu", group = SPLIT, hide_short_help = true)]
    no_aggr: bool,

    /// Also show the counts per core
    #[arg(long, group = SPLIT, hide_short_help = true)]
    per_core: bool,

    /// Also show the counts per socket
    #[arg(long, group = SPLIT, hide_short_help = true)]
    per_socket: bool,

    /// Print one JSON document, or with -I one line for each interval
    #[arg(short = 'j', long, alias = "json-output", conflicts_with = "field_separator")]
    json: bool,

    /// Print CSV with perf's columns, using SEP as the separator
    #[arg(short = 'x', long, value_name = "SEP", value_parser = separator)]
    field_separator: Option<String>,

    /// Write to FILE instead of standard error; a .json or .csv extension sets the format
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Run the command N times, and show the mean, standard deviation and range
    #[arg(short, long, value_name = "N", value_parser = repeat_count, default_value = "1", hide_default_value = true, requires = "command", help_heading = RUNS)]
    pub repeat: u32,

    /// First run the command N times without counting
    #[arg(short, long, value_name = "N", value_parser = run_count, default_value = "0", hide_default_value = true, requires = "command", help_heading = RUNS)]
    pub warmup: u32,

    /// Avoid multiplexing by running the command several times, with some of the events in each run
    #[arg(long, help_heading = RUNS, hide_short_help = true)]
    pub no_multiplex: bool,

    /// Exit with 3 unless LIMIT holds, as in 'instructions<=1.2G' or 'wall-time<50ms'
    ///
    /// A limit can apply to an event (which is then counted), to a metric such as ipc or
    /// backend-bound, or to wall-time, cpu-time, user-time, system-time or peak-rss. Times, sizes
    /// and rates need a unit. With -r, the limit applies to the mean. peak-rss is the peak of the
    /// largest single process.
    #[arg(long = "budget", value_name = "LIMIT", help_heading = LIMITS)]
    pub budgets: Vec<Budget>,

    /// With --max-regression, compare the counts with FILE, from stat --json
    ///
    /// The events of -e are compared. Without -e, all events in FILE are compared except context
    /// switches and migrations.
    #[arg(long, value_name = "FILE", requires = "max_regression", value_hint = ValueHint::FilePath, help_heading = LIMITS)]
    pub baseline: Option<PathBuf>,

    /// Exit with 3 if a count exceeds the baseline by more than PERCENT (as in 2%), allowing for noise
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = quantity::percent_limit, help_heading = LIMITS)]
    max_regression: Option<f64>,

    /// Show a latency histogram of EVENT's operations (powerquicc)
    ///
    /// EVENT must be one that takes a threshold, such as tsec1.rxbd_read_latency. It is counted
    /// with several thresholds at once, and the differences between the counts give the buckets.
    #[arg(long, value_name = "EVENT", conflicts_with_all = ["events", "field_separator", "detailed", "interval", SPLIT, "topdown", "metrics", "repeat", "warmup", "no_multiplex", "budgets", "baseline", "delay", "duration", "control", "all_user", "all_kernel", SUBJECT], help_heading = "Latency", hide_short_help = true)]
    latency: Option<String>,

    /// The histogram's thresholds in cycles, as a list of numbers or FROM..TO:STEP ranges
    ///
    /// Seven thresholds fit in one run, and the command is run again for every six more. By default
    /// the thresholds double from 32 to 2048.
    #[arg(long, value_name = "CYCLES", requires = "latency", value_delimiter = ',', value_parser = series, help_heading = "Latency", hide_short_help = true)]
    thresholds: Vec<Series>,

    /// The same as --duration, in milliseconds
    #[arg(long, value_name = "MS", value_parser = interval, conflicts_with_all = ["duration", "latency"], hide = true)]
    timeout: Option<Duration>,

    /// The same as -o /dev/fd/N
    #[arg(long, value_name = "N", conflicts_with = "output", hide = true)]
    log_fd: Option<u32>,

    /// The same as -e duration_time, which takes no counter
    #[arg(short, long, conflicts_with_all = ["events", "detailed", "latency"], hide = true)]
    null: bool,
}

impl StatArgs {
    pub(super) fn translate_perfs_options(&mut self) {
        self.measure.scope.duration = self.timeout.or(self.measure.scope.duration);
        self.output = self.log_fd.map(|fd| format!("/dev/fd/{fd}").into()).or(self.output.take());
        self.measure.events.extend(self.null.then(|| "duration_time".into()));
    }

    pub fn json(&self) -> bool {
        self.json
            || (self.field_separator.is_none() && has_extension(self.output.as_deref(), "json"))
    }

    pub fn separator(&self) -> Option<&str> {
        let is_csv =
            !self.json && !self.is_latency() && has_extension(self.output.as_deref(), "csv");
        self.field_separator.as_deref().or(is_csv.then_some(","))
    }

    pub fn is_latency(&self) -> bool {
        self.latency.is_some()
    }

    pub fn scope(&self) -> Result<Scope, UsageError> {
        let splits = [
            (self.per_thread, Split::Thread),
            (self.no_aggr, Split::Cpu),
            (self.per_core, Split::Core),
            (self.per_socket, Split::Socket),
        ];
        let split = splits.into_iter().find_map(|(is_wanted, split)| is_wanted.then_some(split));
        let scope = Scope { split, ..self.measure.scope.scope() };
        if self.per_thread && matches!(scope.subject, Subject::Machine { .. }) {
            bad_usage!(
                "--per-thread needs a command, -p or -t; for the whole machine, use `perfmon record -a` \
                 and `perfmon report --sort tid`"
            );
        }
        if self.interval.is_some() && scope.is_split_by_new_threads() {
            bad_usage!(
                "-I with --per-thread needs -p, because a command's threads are only counted when they exit; start it first and use -p"
            );
        }
        if self.no_multiplex && self.measure.command.is_empty() && !self.measure.dry_run {
            bad_usage!(
                "--no-multiplex needs a command that it can run several times, such as `sleep 1`"
            );
        }
        Ok(scope)
    }

    pub fn metrics(&self) -> Result<Vec<Wanted>, UsageError> {
        let level = self.td_level.filter(|&level| level > 0).unwrap_or(2);
        let topdown = self.topdown.then(|| Wanted::topdown(level));
        let all: Vec<_> = self.metrics.iter().cloned().chain(topdown).collect();
        if self.metric_only && all.is_empty() {
            bad_usage!("--metric-only needs metrics; name them with -M, or give --topdown");
        }
        Ok(all)
    }

    pub fn baseline(&self) -> Result<Option<Baseline>> {
        if self.baseline.is_some() && !self.metrics()?.is_empty() {
            bad_usage!(
                "--baseline checks only counts; for a metric use --budget or `perfmon compare -M`"
            );
        }
        let given = self.baseline.as_deref().zip(self.max_regression);
        given.map(|(path, allowance)| Baseline::read(path, allowance)).transpose()
    }

    pub fn latency_event(&self) -> Result<Option<EventSpec>, UsageError> {
        let Some(text) = &self.latency else { return Ok(None) };
        let mut events = event::parse(text)?.into_iter().flat_map(|group| group.members);
        match (events.next(), events.next()) {
            (only, None) => Ok(only),
            _ => bad_usage!(
                "--latency takes one event, because one event already uses every counter"
            ),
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

fn interval(text: &str) -> Result<Duration, String> {
    let length = Some(quantity::duration(text, "ms")?);
    length.filter(|length| length.as_millis() > 0).ok_or("it must be at least 1 ms".into())
}

fn separator(text: &str) -> Result<String, String> {
    match text {
        "" => Err("the separator is empty; -x, gives commas".into()),
        r"\t" => Ok("\t".into()),
        _ => Ok(text.into()),
    }
}
