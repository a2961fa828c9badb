//! The arguments of `report`.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum, ValueHint};

use super::filter::{InputArgs, ProfileArgs};
use super::values::{Offering, source_map};
use crate::profile::breakdown::Key;
use crate::profile::build::{Grain, LoadOptions};
use crate::profile::ranking::Ranking;
use crate::profile::{End, Label};
use crate::quantity;
use crate::usage::{UsageError, bad_usage};
use crate::view::report::Options;
use crate::view::report::tree::Order;

/// Show the profile in a recording, as a table, call tree or flame graph
///
/// Self is the cost of a function's own instructions, and Total adds everything that it called.
/// Inlined functions have their own rows, with the functions that they were inlined into listed
/// beneath. Source is the function's hottest line. Recordings of Linux perf and of simpleperf are
/// read too.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon report
  perfmon report --tui
  perfmon report -g
  perfmon report -g callee --percent-limit 5
  perfmon report --sort comm,dso -n
  perfmon report --sort wait
  perfmon report --latency
  perfmon report --focus parse --time 2s..
  perfmon report -o flame.html
  perfmon report -i before.data -o profile.json

Exit status:
  0 on success, 1 on failure, and 2 for bad usage.")]
pub struct ReportArgs {
    #[command(flatten)]
    pub inputs: InputArgs,

    /// Write to FILE, whose extension picks the format
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// The format; svg and html are flame graphs [default: table]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// The same as --format json
    #[arg(short = 'j', long, conflicts_with = "format")]
    json: bool,

    /// The keys to group rows by, comma-separated [default: symbol,dso]
    ///
    /// addr is the data address from `record -d`. trace is all the fields of a tracepoint. Any
    /// other word names one tracepoint field; write trace.FIELD or EVENT.FIELD if a key has the
    /// same name. mispredict and the keys that end in _from and _to imply -b.
    #[arg(short, long, value_name = "KEYS", value_delimiter = ',', value_parser = Offering(Key::all().map(Key::name).collect(), key))]
    pub sort: Vec<Key>,

    /// Show a call tree: from the callers down (caller), or from the hot functions up (callee)
    ///
    /// perf's longer form is understood as well, as in -g graph,0.5,callee; its number is the
    /// percent limit.
    #[arg(short = 'g', long, value_name = "ORDER", num_args = 0..=1, default_missing_value = "graph", default_value_if("inverted", "true", "graph"), value_parser = Offering(vec!["caller", "callee"], call_graph), hide_possible_values = true)]
    call_graph: Option<TreeRequest>,

    /// The same as -g caller
    #[arg(short = 'G', long, conflicts_with = "tui", hide = true)]
    inverted: bool,

    /// Rank by total cost instead of by self cost
    #[arg(long, overrides_with = "no_children")]
    children: bool,

    /// Hide the total cost; with -g, start from the hot functions
    #[arg(long)]
    no_children: bool,

    /// Profile latency: divide each sample by the number of threads running at the time
    #[arg(long)]
    latency: bool,

    /// Count the branch records from `perf record -b` instead of the samples
    #[arg(short, long, conflicts_with = "latency", hide_short_help = true)]
    branch_stack: bool,

    /// Include the time that idle threads waited for work, in a table of a --wall recording
    #[arg(long, hide_short_help = true)]
    idle: bool,

    /// Hide entries below PERCENT [default: a short table, and everything in other formats]
    #[arg(long, value_name = "PERCENT", value_parser = quantity::percent)]
    percent_limit: Option<f64>,

    /// Add a column with the number of samples
    #[arg(short = 'n', long)]
    show_nr_samples: bool,

    /// Add a column with the number of events
    #[arg(long, hide_short_help = true)]
    show_total_period: bool,

    /// Begin with comment lines that say what was recorded
    #[arg(long, hide_short_help = true)]
    pub header: bool,

    /// Print only the header
    #[arg(long, conflicts_with = "tui", hide = true)]
    pub header_only: bool,

    /// Include the command's arguments in SVG, HTML, pprof or Firefox output, and make the file private
    #[arg(long, hide_short_help = true)]
    pub show_arguments: bool,

    /// Do not shorten names to fit the width
    #[arg(long)]
    pub full_names: bool,

    /// Browse functions, their callers and callees, and their source on an interactive screen
    #[arg(long, conflicts_with_all = ["output", "format", "json", "header", "sort", "call_graph", "percent_limit", "show_total_period", "full_names", "stdio"])]
    pub tui: bool,

    /// With --tui, replace the prefix FROM with TO in source file paths; can be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = source_map, requires = "tui", hide_short_help = true)]
    pub source_map: Vec<(PathBuf, PathBuf)>,

    /// Print plain text (the default)
    #[arg(long, hide_short_help = true)]
    stdio: bool,

    #[command(flatten)]
    pub profile: ProfileArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "txt", alias = "text")]
    Table,
    Json,
    Csv,
    #[value(alias = "collapsed")]
    Folded,
    Svg,
    #[value(alias = "htm")]
    Html,
    #[value(alias = "gz", alias = "pb")]
    Pprof,
    Firefox,
}

#[derive(Clone, Copy, Debug, Default)]
struct TreeRequest {
    hidden: bool,
    order: Option<Order>,
    limit: Option<f64>,
}

impl ReportArgs {
    pub fn format(&self) -> Option<Format> {
        self.format.or(self.json.then_some(Format::Json))
    }

    pub fn counts_branches(&self) -> bool {
        self.branch_stack
            || self
                .sort
                .iter()
                .filter_map(|key| key.label())
                .any(|it| Label::OF_BRANCH.contains(&it))
    }

    /// Those that were typed, or else those that suit branches.
    pub fn chosen_keys(&self, format: Format) -> Vec<Key> {
        let has_rows = matches!(format, Format::Table | Format::Json | Format::Csv) && !self.tui;
        match self.branch_stack && has_rows && self.sort.is_empty() {
            true => [End::From, End::To]
                .into_iter()
                .flat_map(|end| [Label::Symbol(end), Label::Dso(end)])
                .map(Key::Label)
                .collect(),
            false => self.sort.clone(),
        }
    }

    pub fn load_options(&self, format: Format, grain: Grain) -> anyhow::Result<LoadOptions> {
        let mut options = self.profile.load_options(grain)?;
        let names_threads = self.sort.iter().any(|key| {
            matches!(
                key,
                Key::Label(
                    Label::Comm | Label::Process | Label::Arguments | Label::Pid | Label::Tid
                )
            )
        });
        let picks_threads = options.filter.labels.iter().any(|(_, wanted)| !wanted.is_empty());
        let picks_stacks = options.filter.focus.is_some() || options.filter.wait.is_some();
        options.filter.sets_idle_threads_aside = format == Format::Table
            && !(self.idle || self.tui || names_threads || picks_threads || picks_stacks);
        let labels = self.chosen_keys(format).into_iter().filter_map(Key::label);
        Ok(LoadOptions {
            weighs_by_parallelism: self.latency,
            details: labels
                .filter(|it| !Label::USUAL.contains(it) && *it != Label::Arguments)
                .collect(),
            counts_branches: self.counts_branches(),
            ..options
        })
    }

    /// Refuses an option that `format` would ignore. One that asks for what it holds anyway passes.
    pub fn check_for(&self, format: Format) -> Result<(), UsageError> {
        use Format::{Csv, Firefox, Folded, Html, Json, Pprof, Svg, Table};
        let order = self.call_graph.filter(|tree| !tree.hidden).map(|tree| tree.order);
        let problem = match format {
            Table => return Ok(()),
            _ if self.header || self.header_only => {
                "--header works only with a table; leave it out for this format"
            }
            Csv | Folded if self.show_arguments => {
                "this format does not include the command; leave out --show-arguments"
            }
            Json | Csv if order.is_some() => {
                "-g draws a call tree, but JSON and CSV hold flat rows; leave it out, or get whole \
                 stacks with --format folded"
            }
            Json | Csv => return Ok(()),
            _ if order == Some(Some(Order::Callee)) => {
                "only a table can start from the hot functions; leave out -g callee"
            }
            _ if !self.sort.is_empty() => {
                "--sort chooses the rows of a table, JSON or CSV, but this format holds stacks of \
                 functions; leave it out"
            }
            Html | Pprof | Firefox if self.view_options().percent_limit.is_some() => {
                "this format holds every sample, so it takes no percent limit; leave that out, or \
                 narrow the profile with --focus"
            }
            Folded if self.show_nr_samples => {
                "folded stacks are weighted by period, not by samples; leave out -n"
            }
            Folded if self.children => {
                "a folded stack is weighted by its self cost; leave out --children"
            }
            Folded | Svg | Html | Pprof | Firefox => return Ok(()),
        };
        bad_usage!("{problem}")
    }

    pub fn tree_order(&self) -> Option<Order> {
        let usual = if self.no_children { Order::Callee } else { Order::Caller };
        let forced = self.inverted.then_some(Order::Caller);
        self.call_graph
            .filter(|tree| !tree.hidden)
            .map(|tree| forced.or(tree.order).unwrap_or(usual))
    }

    pub fn view_options(&self) -> Options {
        Options {
            ranking: match (self.children, self.no_children) {
                (true, _) => Ranking::Total,
                (_, true) => Ranking::OwnOnly,
                _ => Ranking::Own,
            },
            percent_limit: self.percent_limit.or(self.call_graph.and_then(|tree| tree.limit)),
            show_samples: self.show_nr_samples,
            show_period: self.show_total_period,
        }
    }
}

fn call_graph(text: &str) -> Result<TreeRequest, String> {
    let mut request = TreeRequest::default();
    for word in text.to_lowercase().split(',').map(str::trim) {
        match word {
            "caller" | "callers" => request.order = Some(Order::Caller),
            "callee" | "callees" => request.order = Some(Order::Callee),
            "none" => request.hidden = true,
            "graph" | "function" | "percent" => {}
            "fractal" => return Err("percentages are always of the whole profile; use -g graph, with --focus for one function's part".into()),
            "branch" => return Err("leave out branch; -b counts the branches themselves".into()),
            "folded" | "flat" => {
                return Err("for whole stacks, one to a line, use --format folded".into());
            }
            "count" | "period" => {
                return Err(format!("leave out {word}; -n adds sample counts to a tree, and --show-total-period adds event counts"));
            }
            "address" | "srcline" => {
                return Err(format!("leave out {word}; --sort srcline makes a tree of source lines"));
            }
            _ if request.limit.is_some() && quantity::percent(word).is_ok() => {
                return Err("only the percent limit shortens a tree; leave out the second number".into());
            }
            _ => {
                request.limit =
                    Some(quantity::percent(word).map_err(|_| "the orders are caller and callee")?)
            }
        }
    }
    Ok(request)
}

impl ValueEnum for Key {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Key>> = LazyLock::new(|| Key::all().collect());
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let aliases: &[&str] = match self {
            Self::Symbol => &["sym", "function"],
            Self::Dso => &["binary"],
            Self::Srcline => &["line"],
            Self::Label(Label::Comm) => &["command"],
            Self::Label(Label::Arguments) => &["arguments"],
            Self::Label(Label::Pid) => &["tgid"],
            Self::Label(Label::Addr) => &["daddr"],
            Self::Label(_) => &[],
        };
        Some(PossibleValue::new(self.name()).aliases(aliases))
    }
}

/// Whether a tracepoint has such a field is known only from the recording.
fn key(text: &str) -> Result<Key, String> {
    let text = text.trim();
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "_.:".contains(letter);
    let advice = match &*text.to_lowercase() {
        _ if let Ok(key) = Key::from_str(text, true) => return Ok(key),
        "overhead" | "overhead_children" | "period" | "sample" => {
            "rows are ranked by cost anyway, and --children, -n and --show-total-period choose the figures"
        }
        // JSON and CSV have columns of these names.
        "event" | "samples" | "self" | "total" | "self_percent" | "total_percent" | "file"
        | "off_cpu" | "waits" | "longest_wait" => {
            &format!("for a tracepoint's field of this name, write trace.{text}")
        }
        added if added.starts_with('+') => "list every key, without a +",
        name if !name.is_empty() && name.chars().all(is_name) => {
            return Ok(Key::Label(Label::Field(text.to_owned().leak())));
        }
        _ => "perf's other keys are not supported",
    };
    Err(format!(
        "the keys are {}; {advice}",
        Key::all().map(Key::name).collect::<Vec<_>>().join(", ")
    ))
}
