//! The one way to start or attach to what is measured, and to follow it to its end.

use std::ffi::OsString;

use anyhow::Result;

use crate::backend::{
    self, Caveat, Counted, CountingPlan, Intervals, RecordSink, Sampled, Sampler,
};
use crate::child::{HeldChild, Signals};
use crate::sample::Pid;
use crate::scope::{Schedule, Scope, Watch};

/// What is measured, and for how long. By default that is the whole of the command.
#[derive(Default)]
pub struct Workload {
    /// Empty if the scope's subject alone says how long to measure.
    pub command: Vec<OsString>,
    /// Whether the command's standard streams are /dev/null.
    pub is_silent: bool,
    pub scope: Scope,
    pub schedule: Schedule,
}

impl Workload {
    /// The command, if there is one, is forked and held, so that events can be opened on it.
    pub fn prepare<'w>(&'w self, signals: &'w Signals) -> Result<Launch<'w>> {
        let spawn = || HeldChild::spawn(&self.command, self.is_silent, signals);
        let held = (!self.command.is_empty()).then(spawn).transpose()?;
        Ok(Launch { workload: self, signals, held })
    }

    pub fn changes_credentials(&self) -> bool {
        self.scope.is_escaped_by(&self.command)
    }

    /// What a profile of it is of, as the words of a command.
    pub fn title(&self) -> Vec<String> {
        match self.scope.subject.name() {
            Some(subject) => subject.split(' ').map(str::to_owned).collect(),
            None => self.command.iter().map(|word| word.to_string_lossy().into()).collect(),
        }
    }
}

/// One run that has not begun.
pub struct Launch<'w> {
    workload: &'w Workload,
    signals: &'w Signals,
    held: Option<HeldChild<'w>>,
}

impl Launch<'_> {
    pub fn pid(&self) -> Option<Pid> {
        self.held.as_ref().map(HeldChild::pid)
    }

    pub fn run<T>(self, follow: impl FnOnce(&mut Watch) -> Result<T>) -> Result<T> {
        let Workload { scope, schedule, .. } = self.workload;
        let mut child = self.held.map(HeldChild::release).transpose()?;
        follow(&mut Watch::new(child.as_mut(), self.signals, scope, schedule))
    }

    /// Without a plan there is only the outcome. `audits` opens further counters, to learn for sure
    /// if the kernel's accounts miss a descendant. Also returns whether Ctrl-Z paused the command.
    pub fn count(
        self,
        plan: Option<&dyn CountingPlan>,
        audits: bool,
        intervals: Option<Intervals>,
    ) -> Result<(Counted, bool)> {
        let (scope, pid, mut was_suspended) = (&self.workload.scope, self.pid(), false);
        let run = || {
            let counters = plan.map(|plan| plan.attach_in(scope, pid)).transpose()?;
            self.run(|watch| {
                let counted = match counters {
                    Some(counters) => counters.follow(watch, intervals),
                    None => Counted::without_counters(watch),
                };
                was_suspended = watch.command().is_some_and(|child| child.take_suspension());
                counted
            })
        };
        let counted = match pid.filter(|_| audits && scope.is_whole_command()) {
            Some(pid) => backend::audited(pid, run)?,
            None => run().map(Counted::audited_by_own_clock)?,
        };
        Ok((counted, was_suspended))
    }

    /// Should `once_started` fail, the run is brought to an end.
    pub fn sample<T>(
        self,
        sampler: Box<dyn Sampler + '_>,
        sink: &mut dyn RecordSink,
        once_started: impl FnOnce() -> Result<T>,
    ) -> Result<(Sampled, T)> {
        self.run(|watch| {
            let started = once_started().inspect_err(|_| watch.request_stop());
            let mut sampled = sampler.run(watch, sink)?;
            sampled.caveats.extend(Caveat::of_timing(watch));
            Ok((sampled, started?))
        })
    }
}
