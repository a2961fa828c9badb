//! The arguments that `stat` and `record` share.

use std::ffi::OsString;

use clap::{Args, ValueHint};

use super::backend::BackendArgs;
use super::scope::{SUBJECT, ScopeArgs};
use super::values;
use crate::event::{EventGroup, Privilege};
use crate::measure::Workload;
use crate::usage::{UsageError, bad_usage};

#[derive(Debug, Args)]
pub struct MeasureArgs {
    /// Events, separated by commas; see `perfmon list`
    ///
    /// An event is a name (cycles, L1-dcache-load-misses), a raw code (r01c2), a PMU with terms
    /// (cpu/event=0x3c/), a tracepoint (sched:sched_switch, or 'sched:*') or a breakpoint (mem:0x4a5f10:w).
    /// Modifiers follow a colon: u for user mode, k for kernel mode, p for precise, S to read a
    /// whole group at each sample. Braces make a group: '{cycles,instructions}:u'. The whole syntax
    /// is in perfmon-events(7).
    #[arg(
        short = 'e',
        long = "event",
        alias = "pfm-events",
        value_name = "EVENTS",
        display_order = 0
    )]
    pub(super) events: Vec<String>,

    /// Give every event the modifier u
    #[arg(long, conflicts_with = "all_kernel", hide = true)]
    all_user: bool,

    /// Give every event the modifier k
    #[arg(long, hide = true)]
    all_kernel: bool,

    /// Print what would be programmed, and run nothing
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

    pub fn event_groups(&self) -> Result<Vec<EventGroup>, UsageError> {
        self.in_chosen_mode(values::event_groups(&self.events)?)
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
