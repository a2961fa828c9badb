//! The command line. Help, man pages and completions all derive from these definitions.
#![allow(
    rustdoc::broken_intra_doc_links,
    reason = "the comments here are help text, with its brackets"
)]

mod annotate;
mod backend;
mod calls;
mod command_text;
mod compare;
mod completions;
mod continuous;
pub mod cursor;
mod diff;
mod doctor;
mod filter;
mod list;
mod measure;
mod perf_defaults;
mod perf_hints;
mod perf_misreadings;
mod record;
mod refusal;
mod report;
mod sampling;
mod scope;
mod script;
mod search;
mod stat;
mod top;
mod values;

#[cfg(test)]
mod generated;
#[cfg(test)]
mod man_page;
#[cfg(test)]
mod rules;

use clap::error::ErrorKind;
use clap::{ColorChoice, CommandFactory, Error, FromArgMatches, Parser, Subcommand};

pub use annotate::AnnotateArgs;
pub use calls::CallsArgs;
pub use compare::{CompareArgs, CompareFormat};
pub use completions::{CompletionsArgs, Shell};
pub use diff::{DiffArgs, DiffFormat};
pub use doctor::DoctorArgs;
pub use filter::ProfileArgs;
pub use list::ListArgs;
pub use record::RecordArgs;
pub use report::{Format, ReportArgs};
pub use script::ScriptArgs;
pub use stat::StatArgs;
pub use top::TopArgs;

use crate::view::terminal::Colour;

pub const DEFAULT_RECORDING: &str = "perfmon.data";
pub const EARLIER_RECORDING: &str = "perfmon.data.old";

/// Count and sample performance events, and see where in a program they occur
///
/// `stat` counts events, and `compare` benchmarks commands against each other. `record` samples an
/// event with call graphs. `report`, `annotate`, `diff` and `script` read its recordings, and those
/// of Linux perf. `calls` times every call of a function. `doctor` checks what works on this
/// machine.
#[derive(Debug, Parser)]
#[command(
    name = "perfmon",
    version,
    max_term_width = 100,
    after_long_help = "\
Examples:
  perfmon stat ./prog
  perfmon compare ./old ./new
  perfmon record ./prog
  perfmon report

Files:
  perfmon.data is the default recording, and perfmon.data.old is the previous one. If there is no
  perfmon.data, perf.data is read instead.

Environment:
  NO_COLOR turns colour off, and COLUMNS sets the width of tables. DEBUGINFOD_URLS names the
  servers for --debuginfod.

Exit status:
  0 on success, 1 on failure, 2 for bad usage, and 3 if a budget or regression limit is violated.
  stat, record, top and calls exit with the status of the command that they run, or with 125 for a
  failure of their own. compare exits with 128 + n if signal n interrupted it."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// When to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(
        long,
        alias = "stdio-color",
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        ignore_case = true,
        hide_short_help = true,
        display_order = 900
    )]
    color: ColorChoice,
}

impl Cli {
    /// Exits after help or a usage error.
    pub fn from_arguments() -> Self {
        let matches = Self::command().try_get_matches();
        let matches = matches.unwrap_or_else(|error| refusal::explain(error).exit());
        if let Some(advice) = perf_misreadings::find(&matches) {
            Error::raw(ErrorKind::ArgumentConflict, format!("{advice}\n")).exit();
        }
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Command::Stat(StatArgs { measure, .. })
        | Command::Record(RecordArgs { measure, .. })
        | Command::Top(TopArgs { measure, .. }) = &mut cli.command
            && let Some((_, matches)) = matches.subcommand()
        {
            measure.place_filters(matches);
        }
        if let Command::Stat(args) = &mut cli.command {
            args.translate_perfs_options();
        }
        cli
    }

    pub fn colour(&self) -> Colour {
        match self.color {
            ColorChoice::Auto => Colour::Auto,
            ColorChoice::Always => Colour::Always,
            ColorChoice::Never => Colour::Never,
        }
    }
}

// Only the chosen command is defined, as defining all would be a tenth of `perfmon stat true`.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    Stat(StatArgs),
    Compare(CompareArgs),
    Record(RecordArgs),
    Top(TopArgs),
    Calls(CallsArgs),
    Report(ReportArgs),
    Annotate(AnnotateArgs),
    Diff(DiffArgs),
    Script(ScriptArgs),
    List(ListArgs),
    Doctor(DoctorArgs),
    Completions(CompletionsArgs),
}
