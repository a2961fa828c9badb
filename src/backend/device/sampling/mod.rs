//! Samples a device by stopping the command at each overflow.
//!
//! The counters know nothing of threads and give no program counter. So at an overflow one of the
//! command's runnable threads is halted and read, and charged with all the events since the last
//! sample, however far beyond the period they have gone.

mod observer;
mod pace;
mod run;

use anyhow::{Context, Result, ensure};

use super::{DeviceEvent, Setup, refuse_no_inherit};
use crate::arch::Arch;
use crate::backend::{CallGraph, Goal, Programming, Rate, Sampler, SamplingPlan, SamplingRequest};
use crate::child::trace::Tracer;
use crate::event::{EventGroup, EventSpec, Selector};
use crate::sample::attr::{Attr, field, flag, kind, read};
use crate::sample::{EventDescription, Pid};
use crate::usage::{UsageError, bad_usage};
use pace::Pace;

/// The most that perf copies. Less is read where the stack ends sooner.
const DEFAULT_STACK_BYTES: u32 = 65_528;

/// An event whose overflows are sampled.
#[derive(Clone)]
struct Trigger {
    event: usize,
    /// The events that are read at each overflow, this one among them. Empty without `:S`.
    group: Vec<usize>,
    pace: Pace,
}

pub struct Plan<S> {
    setup: S,
    triggers: Vec<Trigger>,
    events: Vec<EventDescription>,
    call_graph: CallGraph,
}

impl<S: Setup> Plan<S> {
    /// The members of `groups`, in order, are the events of `setup`.
    pub fn new(setup: S, groups: &[EventGroup], request: &SamplingRequest) -> Result<Self> {
        if let Some(name) = request.scope.subject.name() {
            bad_usage!(
                "this device is sampled by stopping a command that perfmon has started, \
                 which cannot be done for {name}; give only a command"
            );
        }
        refuse_no_inherit(&request.scope)?;
        if request.takes_addresses {
            bad_usage!("this device does not report data addresses; leave out -d");
        }
        let device_events = setup.events();
        let named: usize = groups.iter().map(|group| group.members.len()).sum();
        ensure!(named == device_events.len(), "not every event was given a counter");
        let (mut triggers, mut events) = (Vec::new(), Vec::new());
        for group in groups {
            let (leader, reads_group) = (events.len(), group.reads_at_overflow());
            for (event, spec) in (leader..).zip(&group.members) {
                let mut attr = attr_of(&device_events[event], request.call_graph, reads_group);
                if event == leader || !reads_group {
                    let goal =
                        goal_of(spec, request.rate.unwrap_or_default(), setup.max_period(event))?;
                    (attr.period, attr.flags) = match goal {
                        Goal::Period(period) => (period, attr.flags),
                        Goal::Frequency(hertz) => (hertz, attr.flags | flag::FREQ),
                    };
                    let read = if reads_group { group.members.len() } else { 0 };
                    let pace = Pace::new(goal, setup.max_period(event));
                    triggers.push(Trigger {
                        event,
                        group: (leader..leader + read).collect(),
                        pace,
                    });
                }
                let name = device_events[event].label.clone();
                events.push(EventDescription { name, attr, follows_leader: event > leader });
            }
        }
        Ok(Self { setup, triggers, events, call_graph: request.call_graph })
    }

    fn first_periods(&self) -> Vec<Option<u64>> {
        let mut periods = vec![None; self.events.len()];
        for trigger in &self.triggers {
            periods[trigger.event] = Some(trigger.pace.period());
        }
        periods
    }
}

impl<S: Setup> SamplingPlan for Plan<S> {
    fn describe(&self) -> Result<Vec<Programming>> {
        let adapted = self.triggers.iter().filter_map(|Trigger { event, pace, .. }| {
            let Goal::Frequency(hertz) = pace.goal() else { return None };
            let rule =
                format!("{} at first, then adapted to {hertz} samples a second", pace.period());
            let title = format!("sampling of {}", self.events[*event].name);
            Some(Programming::Step { title, fields: vec![("period".into(), rule)] })
        });
        Ok(self.setup.describe(&self.first_periods()).into_iter().chain(adapted).collect())
    }

    fn attach(&self, command: Option<Pid>) -> Result<Box<dyn Sampler + '_>> {
        let pid = command.context(run::NO_COMMAND)?;
        let arch = Arch::host().context("perfmon cannot read this architecture's registers")?;
        let bank = self.setup.open(&self.first_periods())?;
        let tracer = Tracer::attach(pid).context(
            "cannot trace the command, which sampling this device needs; \
             run perfmon outside any debugger, and where ptrace is allowed",
        )?;
        let observer = observer::Observer::new(arch, self.call_graph);
        Ok(Box::new(run::Run::new(bank, tracer, observer, self.triggers.clone(), &self.events)))
    }
}

/// A `period` or `freq` term outranks the rate of the whole request.
fn goal_of(spec: &EventSpec, mut rate: Rate, max_period: u64) -> Result<Goal> {
    if let Selector::Named { terms, .. } = &spec.selector {
        for term in terms {
            let number = || term.number().map_err(UsageError);
            match &*term.name.to_lowercase() {
                "period" => rate = Rate::Period(number()?),
                "freq" => rate = Rate::Frequency(number()?),
                _ => {}
            }
        }
    }
    let label = &spec.label;
    match rate {
        Rate::Period(0) | Rate::Frequency(0) => {
            bad_usage!("the period or frequency of {label} must be at least 1")
        }
        Rate::Period(period) if period > max_period => bad_usage!(
            "the counter of {label} cannot hold a period of {period}; the longest is {max_period}"
        ),
        Rate::Period(period) => Ok(Goal::Period(period)),
        Rate::Frequency(hertz) => Ok(Goal::Frequency(hertz)),
        Rate::HighestFrequency => Ok(Goal::Frequency(pace::HIGHEST_FREQUENCY)),
    }
}

fn attr_of(event: &DeviceEvent, call_graph: CallGraph, reads_group: bool) -> Attr {
    let mut attr = Attr::new(kind::DEVICE, event.code);
    attr.flags = flag::SAMPLE_ID_ALL | flag::USE_CLOCKID;
    attr.clock = libc::CLOCK_MONOTONIC;
    attr.sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::PERIOD;
    if !event.privilege.is_unspecified() {
        attr.flags |= if event.privilege.user { 0 } else { flag::EXCLUDE_USER };
        attr.flags |= if event.privilege.kernel { 0 } else { flag::EXCLUDE_KERNEL };
    }
    if reads_group {
        attr.sample_type |= field::READ;
        attr.read_format = read::GROUP | read::ID;
    }
    if call_graph != CallGraph::None {
        attr.sample_type |= field::CALLCHAIN;
    }
    if let (CallGraph::Dwarf { stack_bytes }, Some(arch)) = (call_graph, Arch::host()) {
        attr.sample_type |= field::REGS_USER | field::STACK_USER;
        attr.user_registers = arch.sampled_registers();
        attr.user_stack_bytes = stack_bytes.unwrap_or(DEFAULT_STACK_BYTES);
    }
    attr
}
