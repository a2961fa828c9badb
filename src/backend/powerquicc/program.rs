//! The value of every register for an assignment, and its description for a dry run.

use super::assignment::{Assignment, Placed, Trigger};
use super::catalog::Code;
use super::registers::{
    ALL_COUNTERS, CE, EVENT, FAC, FC, FCECE, Field, PMIE, Register, TRIGGER_ON_CHANGE,
    TRIGGER_ON_OVERFLOW, TRIGOFFCNTL, TRIGOFFSEL, TRIGONCNTL, TRIGONSEL,
};
use crate::backend::Programming;

pub struct Program<'l> {
    pub assignment: &'l Assignment,
    /// For each of the user's events, its period if it is sampled.
    pub periods: Vec<Option<u64>>,
}

impl Program<'_> {
    pub fn is_sampled(&self, event: usize) -> bool {
        self.period(event).is_some()
    }

    pub fn samples(&self) -> bool {
        self.periods.iter().any(Option::is_some)
    }

    fn period(&self, event: usize) -> Option<u64> {
        self.periods.get(event).copied().flatten()
    }

    pub fn preload(&self, event: usize) -> u64 {
        let placed = &self.assignment.events[event];
        placed.preload(self.period(event).or(placed.overflow_count))
    }

    pub fn freezes(&self) -> bool {
        self.assignment.events.iter().any(|event| event.request.freezes)
    }

    /// PMGC0 while the block runs.
    pub fn global(&self, interrupts: bool) -> u32 {
        (if interrupts { PMIE } else { 0 }) | if self.freezes() { FCECE } else { 0 }
    }

    /// Any register but the global one. A counter that is not in use is frozen.
    pub fn value(&self, register: Register) -> u32 {
        let mut values = (0..self.assignment.events.len()).flat_map(|event| self.values_of(event));
        match values.find(|(used, _)| *used == register) {
            Some((_, value)) => value,
            None if matches!(register, Register::ControlA(_)) => FC,
            None => 0,
        }
    }

    fn values_of(&self, event: usize) -> Vec<(Register, u32)> {
        let placed @ Placed { request, counter, .. } = &self.assignment.events[event];
        let condition = |link| {
            let is_watched = self.is_sampled(event) || request.freezes;
            if is_watched && link == placed.top_counter() { CE } else { 0 }
        };
        let selection = EVENT.holding(request.code.selector()) | request.filter.control_a();
        let triggers = self.trigger(placed.start, TRIGONSEL, TRIGONCNTL)
            | self.trigger(placed.stop, TRIGOFFSEL, TRIGOFFCNTL);
        let preload = self.preload(event);
        let mut values = vec![
            (Register::ControlB(*counter), triggers | request.filter.control_b()),
            (Register::ControlA(*counter), selection | condition(*counter)),
            (placed.low_word(), preload as u32),
        ];
        if let Some(link) = placed.upper_link {
            let carry = EVENT.holding(Code::carry_of(*counter).selector());
            values.push((Register::ControlB(link), 0));
            values.push((Register::ControlA(link), carry | condition(link)));
        }
        values.extend(placed.high_word().map(|word| (word, (preload >> 32) as u32)));
        values
    }

    fn trigger(&self, trigger: Option<Trigger>, selector: Field, control: Field) -> u32 {
        trigger.map_or(0, |Trigger { source, count }| {
            selector.holding(self.assignment.events[source].top_counter() as u64)
                | control.holding(count.map_or(TRIGGER_ON_CHANGE, |_| TRIGGER_ON_OVERFLOW))
        })
    }

    /// In an order in which the values can be typed into a debugger.
    pub fn describe(&self) -> Vec<Programming> {
        let step = |title: &str, fields| Programming::Step { title: title.to_owned(), fields };
        let mut steps = vec![step("freeze all counters", vec![field(Register::Global, FAC)])];
        steps.extend((0..self.assignment.events.len()).map(|event| self.describe_event(event)));
        let idle = ALL_COUNTERS.filter(|&counter| self.assignment.on_counter(counter).is_none());
        let idle: Vec<_> = idle.map(|counter| field(Register::ControlA(counter), FC)).collect();
        if !idle.is_empty() {
            steps.push(step("keep the other counters frozen", idle));
        }
        let start = |interrupts| vec![field(Register::Global, self.global(interrupts))];
        if self.samples() {
            steps.push(step("start, where a UIO device has the interrupt", start(true)));
            steps.push(step("or else start, and poll", start(false)));
        } else {
            steps.push(step("start", start(false)));
        }
        steps
    }

    fn describe_event(&self, event: usize) -> Programming {
        let Placed { request, counter, upper_link, overflow_count, .. } =
            &self.assignment.events[event];
        let code = request.code.to_string();
        let details = [
            (!request.label.starts_with(&code)).then_some(code),
            upper_link.map(|link| format!("carrying into PMC{link}")),
            (event >= self.assignment.named).then(|| "only for a trigger".into()),
            self.period(event).or(*overflow_count).map(|count| format!("overflows after {count}")),
        ];
        let spans =
            request.filter.spans().map(|(name, span)| format!("{name} {}", span.describe()));
        let details = details.into_iter().flatten().chain(spans).map(|text| format!(", {text}"));
        let values = self.values_of(event).into_iter();
        Programming::Step {
            title: format!("{} on PMC{counter}{}", request.label, details.collect::<String>()),
            fields: values.map(|(register, value)| field(register, value)).collect(),
        }
    }
}

fn field(register: Register, value: u32) -> (String, String) {
    (register.to_string(), format!("{value:#010x}  at +{:#04x}", register.offset()))
}
