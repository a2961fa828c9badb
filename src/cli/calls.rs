//! The arguments of `calls`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::search::DebugDataArgs;
use super::values::{self, Ids, duration, has_extension, running_ids};
use crate::event::EventGroup;
use crate::event::generic::normalise;
use crate::measure::Workload;
use crate::measure::calls::Budget;
use crate::probe::Selector;
use crate::scope::{Schedule, Scope, Subject};
use crate::usage::UsageError;

/// Count and time every call of named functions
///
/// Probes at a function's entry and at its returns give the number of calls, the distribution of
/// their wall time, CPU time and events, and the stacks of the slowest calls. The program does not
/// need to be rebuilt. As root, perfmon uses uprobes. Otherwise it uses hardware breakpoints, of
/// which x86-64 has four: enough for two functions with one return each. The results go to standard
/// error.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon calls -f handle_request ./server
  perfmon calls -f malloc -f 'parse_*' -e page-faults ./prog
  perfmon calls -f exec_simple_query -p 1234 --duration 10
  perfmon calls --budget 'handle_request.p99<5ms' -o calls.json ./load-test

Exit status:
  The command's own, or 128 + n if signal n ended it. 126 or 127 if it could not be run,
  125 if perfmon failed or a limit could not be checked, 2 for bad usage or a function that was
  not found, and 3 for a violated budget.")]
pub struct CallsArgs {
    /// A function name as shown in reports, or a pattern such as 'sqlite3_*'; can be repeated
    ///
    /// Parameters, template arguments and outer scopes may be left out, and each overload is then
    /// measured separately. A pattern with ^, $, | or .* is a regular expression. BINARY:NAME, as
    /// in libc:malloc, looks in one binary only.
    #[arg(short, long = "function", value_name = "FUNCTION", required_unless_present = "budgets")]
    functions: Vec<Selector>,

    /// Count these events in each call as well, separated by commas; see `perfmon list`
    #[arg(short = 'e', long = "event", value_name = "EVENTS")]
    events: Vec<String>,

    /// Attach to running processes, such as 1234,1240, and to their descendants
    ///
    /// The processes keep running afterwards. Measuring ends when they exit, at Ctrl-C or after
    /// --duration. With -p, a command only sets how long to measure, as in -p 1234 sleep 5.
    #[arg(short, long, value_name = "PIDS", value_parser = running_ids)]
    pid: Vec<Ids>,

    /// Stop after TIME seconds (or 500ms, 2min); a command is then sent SIGTERM
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,

    /// Show the N slowest calls of each function, with their stacks
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u16).range(..=1000))]
    pub slowest: u16,

    /// Exit with 3 unless LIMIT holds, as in 'parse.p99<5ms' or 'parse.page-faults.max<=25'
    ///
    /// A limit is on FUNCTION.calls, FUNCTION.unfinished or FUNCTION.STATISTIC, where STATISTIC is
    /// sum, mean, min, max or a percentile such as p99. Statistics are of wall time; for CPU time
    /// or an event, write FUNCTION.cpu-time.STATISTIC or FUNCTION.EVENT.STATISTIC. The function and
    /// the event are measured even without -f and -e.
    #[arg(long = "budget", value_name = "LIMIT")]
    pub budgets: Vec<Budget>,

    /// Print one JSON document
    #[arg(short = 'j', long)]
    json: bool,

    /// Write to FILE instead of standard error; a .json file gets JSON
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "pid", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub debug_data: DebugDataArgs,
}

impl CallsArgs {
    pub fn json(&self) -> bool {
        self.json || has_extension(self.output.as_deref(), "json")
    }

    /// Those of the budgets too, and each once.
    pub fn selectors(&self) -> Vec<Selector> {
        let (all, mut seen) = (
            self.functions.iter().chain(self.budgets.iter().map(|it| &it.selector)),
            BTreeSet::new(),
        );
        all.filter(|selector| seen.insert(&selector.text)).cloned().collect()
    }

    /// Those of the budgets too.
    pub fn event_groups(&self) -> Result<Vec<EventGroup>, UsageError> {
        let mut groups = values::event_groups(&self.events)?;
        for event in self.budgets.iter().filter_map(Budget::event) {
            if !groups
                .iter()
                .flat_map(|it| &it.members)
                .any(|it| normalise(&it.label) == normalise(event))
            {
                groups.extend(crate::event::parse(event)?);
            }
        }
        Ok(groups)
    }

    pub fn workload(&self) -> Workload {
        let pids = Vec::from_iter(BTreeSet::from_iter(self.pid.concat()));
        let subject = if pids.is_empty() { Subject::Command } else { Subject::Processes(pids) };
        let (scope, schedule) = (
            Scope { subject, ..Scope::default() },
            Schedule { duration: self.duration, ..Schedule::default() },
        );
        Workload { command: self.command.clone(), is_silent: false, scope, schedule }
    }
}
