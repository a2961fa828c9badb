//! Chooses the events that together cover elapsed time.

use std::ffi::CStr;

use anyhow::Result;

use super::open::USER_ONLY;
use super::syscall::Target;
use super::{PerfEvent, dummy, resolve};
use crate::arch::Arch;
use crate::backend::{CallGraph, Refusal, SamplingRequest};
use crate::event::{self, EventGroup};
use crate::sample::attr::{Attr, field, flag, kind};
use crate::scope::{Scope, Subject};
use crate::usage::bad_usage;

/// Enough to get from the C library to the function that called it.
const WAKER_STACK_BYTES: u32 = 768;
/// Every switch, and a regular sample of them. A prime period keeps out of step with a program's cycle.
const SWITCH_EVENTS: &str = "context-switches/period=1/,context-switches/period=53/";

/// The clock and then, if stacks are wanted and the kernel lets us, the events that sample switches.
pub fn events(backend: &PerfEvent, request: &SamplingRequest) -> Result<Vec<EventGroup>> {
    if !request.groups.is_empty() {
        bad_usage!("--wall samples elapsed time, which no other event can measure; leave out -e");
    }
    if matches!(request.scope.subject, Subject::Machine { .. }) {
        bad_usage!(
            "--wall follows threads while they are off-CPU, so it cannot measure CPUs or cgroups; \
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

/// The tracepoint at which one thread wakes another. The kernel gives it to the waker's events,
/// and some versions to those of the woken thread too.
pub struct Wakeups {
    id: u64,
    pub woken_thread_offset: usize,
}

impl Wakeups {
    /// `None` unless we may see it.
    pub fn find(backend: &PerfEvent) -> Option<Self> {
        let format = backend.sysfs.tracefs().ok()?.format("sched", "sched_waking")?;
        let woken_thread = format.fields.iter().find(|field| field.name == "pid")?;
        Some(Self { id: format.id, woken_thread_offset: woken_thread.offset })
    }

    /// One event for hard interrupts, which have nothing to do with the stack that they find, and one for
    /// the rest. Each comes with its filter.
    pub fn events(&self, scope: &Scope, has_stacks: bool) -> [(Attr, &'static CStr); 2] {
        let mut attr = dummy::follower(scope, 0);
        (attr.kind, attr.config, attr.period) = (kind::TRACEPOINT, self.id, 1);
        (attr.flags, attr.sample_type) = (attr.flags & !USER_ONLY, attr.sample_type | field::RAW);
        let mut with_stack = attr.clone();
        if let Some(arch) = Arch::host().filter(|_| has_stacks) {
            with_stack.sample_type |= field::IP | field::REGS_USER | field::STACK_USER;
            (with_stack.user_registers, with_stack.user_stack_bytes) =
                (arch.sampled_registers(), WAKER_STACK_BYTES);
        }
        [(attr, c"common_flags & 8"), (with_stack, c"!(common_flags & 8)")]
    }
}
