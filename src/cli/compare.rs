//! The arguments of `compare`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, ValueHint};

use super::backend::BackendArgs;
use super::{command_text, values};
use crate::event::EventGroup;
use crate::measure::compare::{ACCOUNTED, Length, Limit};
use crate::metric::{Metrics, Wanted};
use crate::quantity;
use crate::usage::{UsageError, bad_usage};

const TIME_FOR_EACH_COMMAND: Duration = Duration::from_secs(3);

/// Find out whether commands differ in time, memory or event counts
///
/// The commands run in rounds, once per round and in random order, so that drift in the machine's
/// speed affects them equally. Each command is compared with the first on wall time, CPU time, the
/// peak memory of its largest process and each event. Every change comes with a 95% confidence
/// interval and a verdict.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon compare './old input' './new input'
  perfmon compare -e instructions,branch-misses -r 50 ./old ./new
  perfmon compare --shell --duration 30s 'sort big | uniq' 'sort -u big'
  perfmon compare -o result.md ./old ./new
  perfmon compare --max-regression 5% --max-regression peak-rss=10% ./old ./new

Exit status:
  0 on success, 1 if a command or perfmon failed or a limit check is inconclusive, 2 for bad usage,
  3 if a limit is violated, and 128 + n if signal n interrupted the comparison.")]
pub struct CompareArgs {
    /// The commands, each in quotes with its arguments; the first is the baseline
    #[arg(value_name = "COMMAND", required = true, value_hint = ValueHint::CommandString)]
    pub commands: Vec<String>,

    /// Also compare these events, separated by commas; see `perfmon list`
    #[arg(short = 'e', long = "event", value_name = "EVENTS")]
    events: Vec<String>,

    /// Metrics to compare as well, such as ipc or cache-mpki; see `perfmon list metric`
    #[arg(short = 'M', long, value_name = "METRICS", value_delimiter = ',', value_parser = values::metric(), hide_possible_values = true)]
    pub metrics: Vec<Wanted>,

    /// Run each command N times, instead of for a set duration
    #[arg(short, long, alias = "runs", value_name = "N", value_parser = runs)]
    repeat: Option<u64>,

    /// Total time to run for; each command runs at least 5 times [default: 3s for each command]
    #[arg(long, alias = "time", value_name = "TIME", conflicts_with = "repeat", value_parser = budget)]
    duration: Option<Duration>,

    /// First run each command N times without measuring
    #[arg(short, long, value_name = "N", default_value = "1", value_parser = quantity::count)]
    pub warmup: u64,

    /// Run the commands with sh, or with SHELL; the shell's startup is measured too
    #[arg(long, value_name = "SHELL", num_args = 0..=1, require_equals = true, default_missing_value = "sh")]
    shell: Option<String>,

    /// Do not redirect the commands' input and output to /dev/null
    #[arg(long)]
    pub show_output: bool,

    /// Carry on when a command exits with a status other than 0
    #[arg(long)]
    pub ignore_failure: bool,

    /// Exit with 3 if a command costs over PERCENT more than the first (as in 5%), allowing for noise
    ///
    /// The status is 0 only if the whole 95% confidence interval is within the limit, and 1 if the
    /// interval contains the limit. The limit applies to the events of -e, or without -e to wall
    /// time. METRIC=PERCENT applies it to wall-time, cpu-time, peak-rss or one event; repeat the
    /// option for several limits.
    #[arg(long, value_name = "PERCENT", value_parser = limit)]
    max_regression: Vec<Limit>,

    /// The format [default: table]
    #[arg(long, ignore_case = true, group = "form")]
    format: Option<CompareFormat>,

    /// The same as --format json
    #[arg(short = 'j', long, group = "form")]
    json: bool,

    /// The same as --format markdown
    #[arg(long, group = "form")]
    markdown: bool,

    /// Write to FILE, whose extension picks the format: .txt, .json or .md
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    #[command(flatten)]
    pub backend: BackendArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CompareFormat {
    #[value(alias = "txt", alias = "text")]
    Table,
    Json,
    #[value(alias = "md")]
    Markdown,
}

impl CompareArgs {
    /// Each command as a program and its arguments.
    pub fn programs(&self) -> Result<Vec<Vec<OsString>>, UsageError> {
        let is_shell = |name: &str| ["sh", "bash", "dash", "zsh", "fish", "ksh"].contains(&name);
        let shell = match (&self.shell, &*self.commands) {
            (_, [] | [_]) => bad_usage!(
                "a comparison takes at least two commands, as in `perfmon compare './old x' \
                 './new x'`; to repeat one, use `perfmon stat -r N`"
            ),
            (None, all) => return all.iter().map(|text| command_text::split(text)).collect(),
            (Some(_), [first, ..]) if first.rsplit('/').next().is_some_and(is_shell) => {
                bad_usage!("{first} would be the first command; write --shell={first}")
            }
            (Some(shell), _) => command_text::split(shell)?,
        };
        let through_shell = |text: &String| [&*shell, &["-c".into(), text.into()]].concat();
        Ok(self.commands.iter().map(through_shell).collect())
    }

    pub fn event_groups(&self) -> Result<Vec<EventGroup>, UsageError> {
        values::event_groups(&self.events)
    }

    /// `groups` are the events that will be counted.
    pub fn limits(
        &self,
        groups: &[EventGroup],
        chosen: &Metrics,
    ) -> Result<Vec<Limit>, UsageError> {
        let events = groups.iter().flat_map(|group| &group.members).map(|event| &*event.label);
        let metrics: Vec<_> = ACCOUNTED.into_iter().chain(events).chain(chosen.names()).collect();
        for limit in &self.max_regression {
            if let Some(name) = &limit.metric
                && !metrics.iter().any(|metric| limit.names(metric))
            {
                bad_usage!(
                    "'{name}' is not compared, so it can have no limit; there are {}, and -e and -M add more",
                    metrics.join(", ")
                );
            }
        }
        Ok(self.max_regression.clone())
    }

    pub fn length(&self) -> Length {
        let default = TIME_FOR_EACH_COMMAND * self.commands.len() as u32;
        self.repeat.map_or(Length::Time(self.duration.unwrap_or(default)), Length::Rounds)
    }

    pub fn format(&self) -> Option<CompareFormat> {
        let json = self.json.then_some(CompareFormat::Json);
        self.format.or(json).or(self.markdown.then_some(CompareFormat::Markdown))
    }
}

fn limit(text: &str) -> Result<Limit, String> {
    let (metric, percent) = match text.rsplit_once('=') {
        Some((metric, percent)) => (Some(metric.trim().to_owned()), percent),
        None => (None, text),
    };
    Ok(Limit { metric, fraction: quantity::percent_limit(percent)? })
}

fn runs(text: &str) -> Result<u64, String> {
    match quantity::count(text)? {
        0 | 1 => Err("it takes at least 2 runs to know how much they vary".into()),
        runs => Ok(runs),
    }
}

fn budget(text: &str) -> Result<Duration, String> {
    match quantity::duration(text, "s")? {
        Duration::ZERO => {
            Err("that leaves no time; for a fixed number of runs, use --repeat".into())
        }
        time => Ok(time),
    }
}
