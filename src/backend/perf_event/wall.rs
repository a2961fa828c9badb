//! Chooses the events that together cover elapsed time.

use anyhow::Result;

use super::syscall::Target;
use super::{PerfEvent, resolve};
use crate::backend::{CallGraph, Refusal, SamplingRequest};
use crate::event::{self, EventGroup};
use crate::sample::attr::flag;
use crate::scope::Subject;
use crate::usage::bad_usage;

/// Every switch, and a regular sample of them. A prime period keeps out of step with a program's cycle.
const SWITCH_EVENTS: &str = "context-switches/period=1/,context-switches/period=53/";

/// The clock and then, if stacks are wanted and the kernel lets us, the events that sample switches.
pub fn events(backend: &PerfEvent, request: &SamplingRequest) -> Result<Vec<EventGroup>> {
    if !request.groups.is_empty() {
        bad_usage!("--wall samples elapsed time, which no other event can measure; leave out -e");
    }
    if matches!(request.scope.subject, Subject::Machine { .. }) {
        bad_usage!(
            "--wall follows threads while they are on no CPU, so it cannot watch CPUs or cgroups; \
             give it a command, -p or -t"
        );
    }
    let mut groups = event::parse("cpu-clock")?;
    let switches = event::parse(SWITCH_EVENTS)?;
    let event = &resolve::groups(&backend.sysfs, &switches)?[0][0];
    let mut attr = event.attr.clone();
    attr.flags |= flag::DISABLED;
    let trial = backend.open(event, attr, Target::OURSELVES, None);
    if request.call_graph != CallGraph::None && !matches!(trial, Err(Refusal::KernelForbidden(_))) {
        groups.extend(switches);
    }
    Ok(groups)
}
