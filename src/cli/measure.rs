//! The arguments that `stat` and `record` share.

use std::ffi::OsString;

use clap::{ArgMatches, Args, ValueHint};

use super::backend::BackendArgs;
use super::scope::{SUBJECT, ScopeArgs};
use crate::backend::Backend;
use crate::event::{self, EventGroup, EventSpec, Privilege, Selector};
use crate::measure::Workload;
use crate::usage::{UsageError, bad_usage};

#[derive(Debug, Args)]
pub struct MeasureArgs {
    /// Events, separated by commas; see `perfmon list`
    ///
    /// An event is a name (cycles, L1-dcache-load-misses), a raw code (r01c2), a PMU with terms
    /// (cpu/event=0x3c/), a tracepoint (sched:sched_switch, or 'sched:*') or a breakpoint
    /// (mem:0x4a5f10:w). Modifiers follow a colon: u for user mode, k for kernel mode, p for
    /// precise, S to read a whole group at each sample. Braces make a group:
    /// '{cycles,instructions}:u'. The full syntax is in perfmon-events(7).
    #[arg(
        short = 'e',
        long = "event",
        alias = "pfm-events",
        value_name = "EVENTS",
        display_order = 0
    )]
    pub(super) events: Vec<String>,

    /// Keep only the tracepoint hits that match FILTER, as in 'count > 4096'
    ///
    /// The filter applies to the tracepoints of the preceding -e. Compare their fields with ==, !=,
    /// <, <=, >, >=, & (bit test) or ~ (glob match), and combine conditions with && and ||.
    #[arg(long, value_name = "FILTER", requires = "events", hide_short_help = true)]
    filter: Vec<String>,

    /// For each filter, the -e that it belongs to.
    #[arg(skip)]
    filtered_lists: Vec<usize>,

    /// Give every event the modifier u
    #[arg(long, conflicts_with = "all_kernel", hide = true)]
    all_user: bool,

    /// Give every event the modifier k
    #[arg(long, hide = true)]
    all_kernel: bool,

    /// Print how the events would be configured, and run nothing
    #[arg(long, display_order = 100)]
    pub dry_run: bool,

    #[command(flatten)]
    pub scope: ScopeArgs,

    #[command(flatten)]
    pub backend: BackendArgs,

    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present_any = ["dry_run", SUBJECT], value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

impl MeasureArgs {
    pub fn workload(&self) -> anyhow::Result<Workload> {
        let (scope, schedule) = (self.scope.scope(), self.scope.schedule()?);
        Ok(Workload { command: self.command.clone(), is_silent: false, scope, schedule })
    }

    pub fn command_words(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn backend(&self) -> anyhow::Result<Box<dyn Backend>> {
        let selection = self.backend.selection();
        if self.dry_run { selection.backend_to_describe() } else { selection.backend() }
    }

    /// Only the order of the options says which events a filter is for.
    pub(super) fn place_filters(&mut self, matches: &ArgMatches) {
        let indices = |id| matches.indices_of(id).into_iter().flatten();
        let list_before =
            |filter| indices("events").filter(|&list| list < filter).count().saturating_sub(1);
        self.filtered_lists = indices("filter").map(list_before).collect();
    }

    pub fn event_groups(&self) -> Result<Vec<EventGroup>, UsageError> {
        let lists = self.events.iter().map(|list| event::parse(list));
        let mut lists = lists.collect::<Result<Vec<_>, _>>()?;
        for (filter, &list) in self.filter.iter().zip(&self.filtered_lists) {
            let events = lists[list].iter_mut().flat_map(|group| &mut group.members);
            let mut tracepoints =
                events.filter(|it| matches!(it.selector, Selector::Tracepoint { .. })).peekable();
            if tracepoints.peek().is_none() {
                bad_usage!(
                    "--filter is for tracepoints, and -e {} has none; put it after the -e that names a tracepoint",
                    self.events[list]
                );
            }
            for EventSpec { filter: own, .. } in tracepoints {
                *own =
                    Some(own.take().map_or(filter.clone(), |own| format!("({own}) && ({filter})")));
            }
        }
        self.in_chosen_mode(lists.concat())
    }

    /// The modifier that --all-user or --all-kernel stands for.
    pub(super) fn mode(&self) -> Option<&'static str> {
        self.all_user.then_some("u").or(self.all_kernel.then_some("k"))
    }

    pub fn in_chosen_mode(
        &self,
        mut groups: Vec<EventGroup>,
    ) -> Result<Vec<EventGroup>, UsageError> {
        let Some(letter) = self.mode() else { return Ok(groups) };
        let mode = Privilege { user: self.all_user, kernel: self.all_kernel, hypervisor: false };
        for event in groups.iter_mut().flat_map(|group| &mut group.members) {
            if event.modifiers.privilege.is_unspecified() {
                (event.label, event.modifiers.privilege) = (event.label_with(letter), mode);
            } else if event.modifiers.privilege != mode {
                bad_usage!(
                    "{} names another mode; write :{letter} after each of the other events instead",
                    event.label
                );
            }
        }
        Ok(groups)
    }
}
