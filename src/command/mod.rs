//! The subcommands, and the one place where an error becomes a message and an exit status.

mod annotate;
#[cfg(feature = "tui")]
mod browse;
mod calls;
mod candidates;
mod compare;
mod completions;
mod contents;
mod diff;
mod doctor;
mod input;
mod latency;
mod list;
mod output;
mod output_access;
mod output_clash;
mod output_name;
#[cfg(feature = "push")]
mod push;
mod record;
mod regression;
mod report;
mod script;
mod stat;
mod top;

use std::io::{self, Write};
use std::process::ExitCode;

use nix::errno::Errno;

#[cfg(fuzzing)]
pub use self::{
    annotate::run as annotate, diff::run as diff, report::run as report, script::run as script,
};
use crate::child::ExecError;
use crate::cli::{Cli, Command};
use crate::usage::UsageError;
use crate::view::progress;
use crate::view::tint::Tint;

const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;
/// A budget, or a limit on regressions.
const LIMIT_BROKEN: u8 = 3;
/// For commands that pass on another program's status, where 1 could be that program's.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

pub fn run() -> ExitCode {
    let cli = Cli::from_arguments();
    output::choose_colour(cli.colour());
    output::choose_access(output_access::of(&cli.command));
    // `top` names addresses all the time, behind a screen of its own.
    if !matches!(cli.command, Command::Top(_)) {
        progress::show_slow_steps();
    }
    let refusal = output_name::check(&cli.command);
    let (result, failure) = match cli.command {
        _ if refusal.is_err() => (refusal.map(|()| 0).map_err(Into::into), BAD_USAGE),
        Command::Stat(args) => (stat::run(&args), OWN_FAILURE),
        Command::Compare(args) => (compare::run(&args), FAILURE),
        Command::Record(args) => (record::run(&args), OWN_FAILURE),
        Command::Top(args) => (top::run(&args), OWN_FAILURE),
        Command::Calls(args) => (calls::run(&args), OWN_FAILURE),
        Command::Report(args) => (report::run(&args).map(|()| 0), FAILURE),
        Command::Annotate(args) => (annotate::run(&args).map(|()| 0), FAILURE),
        Command::Diff(args) => (diff::run(&args), FAILURE),
        Command::Script(args) => (script::run(&args).map(|()| 0), FAILURE),
        Command::List(args) => (list::run(&args).map(|()| 0), FAILURE),
        Command::Doctor(args) => (doctor::run(&args).map(|()| 0), FAILURE),
        Command::Completions(args) => (completions::run(&args).map(|()| 0), FAILURE),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        let text = format!("{error:#}{}", error.chain().find_map(remedy).unwrap_or_default());
        let message = output::terminal(io::stderr()).message(Tint::Bad, "error: ", &text);
        // There is nowhere left to report a failure to write this.
        let _ = writeln!(io::stderr(), "{message}");
        match error.downcast_ref::<ExecError>() {
            Some(error) if error.is_not_found() => NOT_FOUND,
            Some(_) => CANNOT_RUN,
            None if error.is::<UsageError>() => BAD_USAGE,
            None => failure,
        }
    }))
}

/// For the limits that any step can run into.
fn remedy(cause: &(dyn std::error::Error + 'static)) -> Option<&'static str> {
    let from_io = || cause.downcast_ref::<io::Error>()?.raw_os_error().map(Errno::from_raw);
    match cause.downcast_ref::<Errno>().copied().or_else(from_io)? {
        Errno::EMFILE => Some("; raise the limit with `ulimit -n`"),
        Errno::ENOSPC | Errno::EDQUOT => Some("; free some space, or name another place with -o"),
        Errno::EFBIG => Some("; raise the limit with `ulimit -f`"),
        _ => None,
    }
}
