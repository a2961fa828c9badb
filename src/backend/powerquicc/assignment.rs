//! Connects the events' triggers and places them on counters, or says why that cannot be done.

use std::iter::successors;

use super::catalog::Code;
use super::registers::{CLOCK_COUNTER, Register};
use super::request::{Cause, Request};
use crate::backend::device::allocator::{self, Conflict};
use crate::event::generic::normalise;
use crate::usage::{UsageError, bad_usage};

#[derive(Debug)]
pub struct Assignment {
    /// The user's events, and after them those that are counted only to fire a trigger.
    pub events: Vec<Placed>,
    /// How many are the user's.
    pub named: usize,
}

#[derive(Debug)]
pub struct Placed {
    pub request: Request,
    pub counter: usize,
    /// The counter of its carries, if it is chained.
    pub upper_link: Option<usize>,
    /// The occurrence at which it is to overflow, to fire a trigger or to freeze the block.
    pub overflow_count: Option<u64>,
    pub start: Option<Trigger>,
    pub stop: Option<Trigger>,
}

#[derive(Clone, Copy, Debug)]
pub struct Trigger {
    /// An index into [`Assignment::events`].
    pub source: usize,
    /// It fires when the source overflows, which is at this occurrence; otherwise when it changes.
    pub count: Option<u64>,
}

impl Placed {
    fn unplaced(request: Request) -> Self {
        let overflow_count = request.freeze_count;
        Self { request, counter: 0, upper_link: None, overflow_count, start: None, stop: None }
    }

    /// The counter whose top bit is the event's.
    pub fn top_counter(&self) -> usize {
        self.upper_link.unwrap_or(self.counter)
    }

    pub fn low_word(&self) -> Register {
        Register::Count(self.counter)
    }

    pub fn high_word(&self) -> Option<Register> {
        let of_clock = (self.counter == CLOCK_COUNTER).then_some(Register::ClockHigh);
        self.upper_link.map(Register::Count).or(of_clock)
    }

    /// The value from which it overflows after `events`; with none, zero.
    pub fn preload(&self, events: Option<u64>) -> u64 {
        events.map_or(0, |events| self.request.overflow_value().saturating_sub(events.max(1)))
    }

    fn can_overflow_at(&self, count: Option<u64>) -> bool {
        count.is_none() || self.overflow_count.is_none() || self.overflow_count == count
    }
}

impl Assignment {
    pub fn new(requests: Vec<Request>, chip: &str) -> Result<Self, UsageError> {
        let events: Vec<_> = requests.into_iter().map(Placed::unplaced).collect();
        let mut assignment = Self { named: events.len(), events };
        for target in 0..assignment.named {
            let Request { start, stop, .. } = assignment.events[target].request.clone();
            let mut connect = |term, cause: Option<Cause>| {
                cause.map(|cause| assignment.connect(target, term, &cause, chip)).transpose()
            };
            let (start, stop) = (connect("start", start)?, connect("stop", stop)?);
            (assignment.events[target].start, assignment.events[target].stop) = (start, stop);
        }
        assignment.check_starts()?;
        assignment.place()?;
        assignment.check_carries()?;
        Ok(assignment)
    }

    pub fn on_counter(&self, counter: usize) -> Option<&Placed> {
        let holds = |event: &&Placed| event.counter == counter || event.upper_link == Some(counter);
        self.events.iter().find(holds)
    }

    fn connect(
        &mut self,
        target: usize,
        term: &str,
        cause: &Cause,
        chip: &str,
    ) -> Result<Trigger, UsageError> {
        let label = self.events[target].request.label.clone();
        let refusal = |problem: &str| UsageError(format!("in the event '{label}', {problem}"));
        let source = self.source(target, cause, chip).map_err(|UsageError(problem)| {
            refusal(&format!("{term} must be an event, or the name= of one in the list: {problem}"))
        })?;
        if source == target {
            return Err(refusal(&format!("a counter cannot {term} itself; name another event")));
        }
        let placed = &mut self.events[source];
        if placed.request.freezes {
            return Err(refusal("the source of a trigger cannot also have `freeze`"));
        }
        // A trigger watches a chain's upper link, which does not change at the first event.
        let count = cause.count.or(placed.request.chained.then_some(1));
        if !placed.can_overflow_at(count) {
            return Err(refusal(&format!(
                "'{}' would have to overflow at two counts; list it twice, under two names",
                cause.event
            )));
        }
        if let Some(count) = count {
            let checked = placed.request.check_count(&format!("{term}-count"), count);
            checked.map_err(|problem| refusal(&problem))?;
            placed.overflow_count = Some(count);
        }
        Ok(Trigger { source, count })
    }

    /// The event of that label, or else one that merely counts the same, added if there is none.
    fn source(&mut self, target: usize, cause: &Cause, chip: &str) -> Result<usize, UsageError> {
        let labelled = self
            .events
            .iter()
            .position(|event| normalise(&event.request.label) == normalise(&cause.event));
        let wanted = match labelled.map(|index| (index, &self.events[index].request)) {
            Some((_, request)) if request.is_plain() => request.clone(),
            Some((index, _)) => return Ok(index),
            None => Request::named(&cause.event, &cause.event, &[], chip)?,
        };
        let serves = |(index, event): (usize, &Placed)| {
            let is_same = event.request.code == wanted.code && event.request.is_plain();
            index != target && is_same && event.can_overflow_at(cause.count)
        };
        Ok(self.events.iter().enumerate().position(serves).unwrap_or_else(|| {
            self.events.push(Placed::unplaced(wanted));
            self.events.len() - 1
        }))
    }

    fn check_starts(&self) -> Result<(), UsageError> {
        let started_by = |event: &&Placed| event.start.map(|start| &self.events[start.source]);
        for event in &self.events {
            if successors(Some(event), started_by).nth(self.events.len()).is_some() {
                bad_usage!(
                    "'{}' would never start, as its start triggers wait for each other in a cycle",
                    event.request.label
                );
            }
        }
        Ok(())
    }

    fn place(&mut self) -> Result<(), UsageError> {
        let (mut allowed, mut names) = (Vec::new(), Vec::new());
        for (index, Placed { request, .. }) in self.events.iter().enumerate() {
            let role = if index < self.named { "" } else { "the trigger source " };
            allowed.push(request.counters.clone());
            names.push(format!("{role}'{}'", request.label));
            if request.chained {
                let mut counters = Code::carry_of(request.counters[0]).counters();
                counters.retain(|&counter| Some(counter) != request.code.carried());
                allowed.push(counters);
                names.push(format!("the upper link of '{}'", request.label));
            }
        }
        let counters = allocator::place(&allowed).map_err(|conflict| explain(&conflict, &names))?;
        let mut rest = &*counters;
        for event in &mut self.events {
            let links;
            (links, rest) = rest.split_at(1 + usize::from(event.request.chained));
            (event.counter, event.upper_link) = (links[0], links.get(1).copied());
        }
        Ok(())
    }

    /// A carry that is counted by name must come, in the end, from a counter of real events.
    fn check_carries(&self) -> Result<(), UsageError> {
        for Placed { request, .. } in &self.events {
            let mut code = request.code;
            for steps in 0.. {
                let Some(counter) = code.carried() else { break };
                match self.on_counter(counter).map(|feeder| &feeder.request) {
                    None => bad_usage!(
                        "'{}' would stay 0, as nothing is counted on PMC{counter}; put an event \
                         there with /counter={counter}/, or just give that event /chain/",
                        request.label
                    ),
                    Some(feeder) if feeder.freezes => bad_usage!(
                        "'{}' would stay 0, as '{}' freezes the block before it can carry",
                        request.label,
                        feeder.label
                    ),
                    Some(_) if steps == self.events.len() => {
                        bad_usage!(
                            "'{}' would count its own carry, through a cycle of chained counters",
                            request.label
                        )
                    }
                    Some(feeder) => code = feeder.code,
                }
            }
        }
        Ok(())
    }
}

fn explain(conflict: &Conflict, names: &[String]) -> UsageError {
    let rivals: Vec<_> = conflict.demands.iter().map(|&demand| &*names[demand]).collect();
    let problem = match *conflict.counters {
        [only] => format!("{} can each be counted only on PMC{only}", rivals.join(" and ")),
        _ => format!(
            "there are {} counters for {}, which need one more",
            conflict.counters.len(),
            rivals.join(", ")
        ),
    };
    UsageError(format!("{problem}; count them in separate runs, as stat --no-multiplex does"))
}
