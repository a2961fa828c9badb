//! What one event asks of the hardware, refused if no counter could do it.

use super::MODEL_NAMES;
use super::catalog::{self, Code, Entry};
use super::filter::{Burst, Filter, LEAST_THRESHOLD, Span};
use super::terms::Terms;
use crate::event::generic::{self, normalise};
use crate::event::{EventSpec, Modifiers, Selector, Term, unknown_name};
use crate::usage::{UsageError, bad_usage};

pub const CLOCK_NAMES: [&str; 3] = ["cycles", "ccb-cycles", "bus-cycles"];

#[derive(Clone, Debug)]
pub struct Request {
    pub label: String,
    pub code: Code,
    /// What the chip's table says of that code.
    pub entry: Option<Entry>,
    pub filter: Filter,
    pub chained: bool,
    /// The counters that may count it, or be the lower link of its chain.
    pub counters: Vec<usize>,
    pub start: Option<Cause>,
    pub stop: Option<Cause>,
    /// Whether its overflow freezes the whole block.
    pub freezes: bool,
    pub freeze_count: Option<u64>,
    pub clock_hz: Option<u64>,
}

/// The occurrence of another event that is to start or stop a counter.
#[derive(Clone, Debug)]
pub struct Cause {
    pub event: String,
    /// Which occurrence; otherwise the first change of that event's counter.
    pub count: Option<u64>,
}

impl Request {
    pub fn new(spec: &EventSpec, chip: &str) -> Result<Self, UsageError> {
        let (name, terms) = name_and_terms(spec)?;
        check_modifiers(spec)?;
        Self::named(&spec.label, &name, terms, chip)
    }

    pub fn named(label: &str, name: &str, terms: &[Term], chip: &str) -> Result<Self, UsageError> {
        let (code, entry) = look_up(name, chip)?;
        Terms::read(terms)
            .and_then(|terms| Self::checked(label, code, entry, terms))
            .map_err(|problem| UsageError(format!("in the event '{label}', {problem}")))
    }

    fn checked(
        label: &str,
        code: Code,
        entry: Option<Entry>,
        terms: Terms,
    ) -> Result<Self, String> {
        if entry.is_some_and(|entry| entry.needs_pic_masks()) {
            return Err("masks must be set inside the interrupt controller, which is the \
                        kernel's; pic.interrupts counts all interrupts"
                .into());
        }
        let filter = filter(&terms)?;
        if code == Code::Clock && filter != Filter::default() {
            return Err("PMC0, which counts cycles, has no threshold and no bursts".into());
        }
        if code == Code::Clock && terms.chain {
            return Err("`chain` is not needed: cycles have 64 bits already".into());
        }
        match (entry.map(|entry| entry.is_duration), filter.threshold) {
            (Some(true), None) => Err(format!(
                "a threshold is missing: add /threshold=CYCLES/, where {LEAST_THRESHOLD} counts \
                 every operation, or see them all with `perfmon stat --latency`"
            )),
            (Some(false), Some(_)) => {
                Err("the hardware would ignore the threshold, as this event \
                has no duration; `perfmon list --backend powerquicc \
                threshold=` shows the events that have one"
                    .to_owned())
            }
            _ => Ok(()),
        }?;
        if terms.ccb_hz == Some(0) {
            return Err("ccb-hz must be the platform clock's rate, such as 333M".into());
        }
        let request = Self {
            label: label.to_owned(),
            code,
            entry,
            filter,
            chained: terms.chain,
            counters: counters(code, terms.counter)?,
            start: cause("start", terms.start, terms.start_count)?,
            stop: cause("stop", terms.stop, terms.stop_count)?,
            freezes: terms.freeze,
            freeze_count: terms.freeze_count,
            clock_hz: terms.ccb_hz,
        };
        request.freeze_count.map(|count| request.check_count("freeze", count)).transpose()?;
        Ok(request)
    }

    /// Whether it has 64 bits rather than 32.
    pub fn is_wide(&self) -> bool {
        self.chained || self.code == Code::Clock
    }

    /// The value at which its top bit rises, and so the most events that a preload can leave to go.
    pub fn overflow_value(&self) -> u64 {
        if self.is_wide() { 1 << 63 } else { 1 << 31 }
    }

    /// Whether it can be made to overflow at its `count`th event.
    pub fn check_count(&self, term: &str, count: u64) -> Result<(), String> {
        match count {
            0 => Err(format!("{term} must be at least 1")),
            _ if count <= self.overflow_value() => Ok(()),
            _ if self.is_wide() => Err(format!("{term} is at most 2^63")),
            _ => Err(format!("{term} is at most 2^31, unless the event it counts has `chain`")),
        }
    }

    /// Whether it counts every occurrence, on one counter, and does nothing else.
    pub fn is_plain(&self) -> bool {
        let is_gated = self.start.is_some() || self.stop.is_some();
        self.filter == Filter::default() && !is_gated && !self.chained && !self.freezes
    }
}

pub fn name_and_terms(spec: &EventSpec) -> Result<(String, &[Term]), UsageError> {
    match &spec.selector {
        Selector::Named { name, terms } => Ok((name.clone(), terms)),
        // The manuals' Ref:41 and C1:57 look like tracepoints.
        Selector::Tracepoint { subsystem, name } if name.parse::<u32>().is_ok() => {
            Ok((format!("{subsystem}.{name}"), &[]))
        }
        _ => bad_usage!(
            "'{}' is not an event of this monitor; tracepoints and breakpoints need --backend perf-event",
            spec.label
        ),
    }
}

pub fn look_up(typed: &str, chip: &str) -> Result<(Code, Option<Entry>), UsageError> {
    let name = normalise(typed).replace(':', ".");
    if CLOCK_NAMES.contains(&&*name) {
        return Ok((Code::Clock, None));
    }
    if let Some(code) = Code::parse(&name) {
        let code = code.map_err(|why| UsageError(format!("there is no event '{typed}': {why}")))?;
        return Ok((code, catalog::of_chip(chip).find(|entry| entry.code == code)));
    }
    match catalog::all().find(|entry| normalise(entry.name) == name) {
        Some(entry) if entry.is_on(chip) => Ok((entry.code, Some(entry))),
        Some(_) if MODEL_NAMES.contains(&chip) => bad_usage!(
            "the {chip} has no event '{typed}'; `perfmon list --cpu-model {chip}` shows its events"
        ),
        Some(_) => bad_usage!(
            "event names are known only for {}, and this chip is an {chip}, whose codes may \
             differ; for '{typed}', give the code from its manual, as in ref41 or c1.57",
            MODEL_NAMES.join(" and ")
        ),
        None if generic::find(typed).is_some() => bad_usage!(
            "this monitor sees the chip's buses and devices, and nothing of the core or the \
             kernel; '{typed}' needs --backend perf-event"
        ),
        None => {
            let names = catalog::of_chip(chip).map(|entry| entry.name);
            Err(unknown_name("event", typed, names.chain(CLOCK_NAMES)))
        }
    }
}

fn check_modifiers(spec: &EventSpec) -> Result<(), UsageError> {
    let Modifiers { privilege, precise, guest, host, .. } = spec.modifiers;
    let is_everything = privilege.is_unspecified() || (privilege.user && privilege.kernel);
    if !is_everything || guest || host {
        bad_usage!(
            "'{}' cannot be counted: this monitor sees the whole chip, and cannot tell one mode, \
             process or guest from another; leave out the modifier",
            spec.label
        );
    }
    if precise > 0 {
        bad_usage!(
            "'{}' cannot be precise: this monitor cannot see the program counter; leave out the p",
            spec.label
        );
    }
    Ok(())
}

fn filter(terms: &Terms) -> Result<Filter, String> {
    let burst = match (terms.burst_size, terms.burst_gap, terms.burst_distance) {
        (None, None, None) => None,
        (Some(size), Some(gap), Some(distance)) => Some(Burst::new(size, gap, distance)?),
        _ => return Err("a burst needs all of burst-size, burst-gap and burst-distance".into()),
    };
    Filter::new(terms.threshold.map(Span::threshold).transpose()?, burst)
}

fn counters(code: Code, chosen: Option<u64>) -> Result<Vec<usize>, String> {
    let mut counters = code.counters();
    counters.retain(|&counter| Some(counter) != code.carried());
    let Some(chosen) = chosen else { return Ok(counters) };
    match *counters {
        _ if counters.iter().any(|&counter| counter as u64 == chosen) => Ok(vec![chosen as usize]),
        [only] => Err(format!("the counter must be {only}: no other can count {code}")),
        _ if code.carried().is_some_and(|carried| carried as u64 == chosen) => {
            Err("the counter would count its own carry; choose another".into())
        }
        _ => Err(format!("the counter is from 1 to 8, not {chosen}")),
    }
}

fn cause(term: &str, event: Option<String>, count: Option<u64>) -> Result<Option<Cause>, String> {
    match event {
        None if count.is_some() => Err(format!("{term}-count needs {term}=EVENT")),
        _ => Ok(event.map(|event| Cause { event, count })),
    }
}
