//! Checks the kernel's process accounting of a command against counters that it cannot escape.
//!
//! If a parent ignores SIGCHLD or sets SA_NOCLDWAIT, nobody reaps its children, and their usage is
//! in no account. Inherited perf events still count them.

use std::time::Duration;

use anyhow::Result;

use super::{Caveat, Counted, Kind, Selection};
use crate::child::Outcome;
use crate::counts::Count;
use crate::event;
use crate::event::generic::normalise;
use crate::sample::Pid;
use crate::scope::Scope;

/// The clock includes time that a hypervisor or interrupts took, which the accounts may leave out.
/// So it shows that a process is missing only if it is ahead by this share, and by this much.
const CLOCK_LEAD: f64 = 0.25;
const LEAST_CLOCK_LEAD: Duration = Duration::from_millis(20);

/// `run` releases the held child `pid` and follows it to its end.
pub fn audited(pid: Pid, run: impl FnOnce() -> Result<Counted>) -> Result<Counted> {
    let backend = Selection { kind: Some(Kind::PerfEvent), ..Selection::default() }.backend().ok();
    let events = event::parse("task-clock,minor-faults")?;
    let plan = backend.as_ref().and_then(|backend| backend.plan_counting(&events).ok());
    let counters = plan.as_ref().and_then(|plan| plan.attach_in(&Scope::default(), Some(pid)).ok());
    let mut counted = run()?;
    // Given the usage, a counter that was refused would only repeat it.
    let outcome = Outcome { usage: None, ..counted.outcome };
    if let Some(own) = counters.and_then(|mut counters| counters.read(outcome).ok()) {
        let [clock, faults] = [0, 1].map(|index| own.counts[index].reading.ticks());
        correct(&mut counted.outcome, clock, faults);
    }
    Ok(counted)
}

fn correct(outcome: &mut Outcome, clock: Option<u64>, minor_faults: Option<u64>) {
    let Some((usage, clock)) = outcome.usage.as_mut().zip(clock) else { return };
    let lead = Duration::from_nanos(clock).saturating_sub(usage.cpu_time());
    // The kernel counts and accounts a fault in one place, and every new process takes some.
    usage.is_partial = minor_faults.map_or(usage.is_partial, |faults| faults > usage.minor_faults)
        || lead > usage.cpu_time().mul_f64(CLOCK_LEAD) + LEAST_CLOCK_LEAD;
    if usage.is_partial || outcome.left_running > 0 {
        usage.unaccounted_time = Some(lead);
    }
}

impl Counted {
    /// The cheaper check, by a clock that was counted anyway.
    pub fn audited_by_own_clock(mut self) -> Self {
        let clock = self.counts.iter().find(|it| it.generic.as_deref() == Some("task-clock"));
        let clock = clock.filter(|clock| !self.is_from_accounting(clock));
        let ticks = clock.and_then(|clock| clock.reading.ticks());
        correct(&mut self.outcome, ticks, None);
        self
    }

    /// Whether one of its counts leaves out part of what the command's descendants did.
    pub fn is_partial(&self, count: &Count) -> bool {
        match &*normalise(&count.label) {
            "duration-time" => false,
            "user-time" | "system-time" => self.outcome.usage_is_partial(),
            _ if self.is_from_accounting(count) => self.outcome.usage_is_partial(),
            _ => self.outcome.left_running > 0,
        }
    }

    fn is_from_accounting(&self, count: &Count) -> bool {
        self.caveats.iter().any(
            |caveat| matches!(caveat, Caveat::FromAccounting { event, .. } if *event == count.label),
        )
    }
}
