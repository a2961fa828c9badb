//! What a region cost.

use std::fmt;
use std::sync::Arc;

use crate::backend::MeteredEvent;
use crate::event::generic::normalise;

/// A value for each event, in the order in which the events were named.
///
/// Clocks are in nanoseconds. Values are fractional because [`Passes::steady`] is a mean; those of
/// a single span are whole, unless the kernel gives the event a scale. None is ever an estimate.
/// Displaying the counts gives a line for each event, in a layout that may change.
#[derive(Clone)]
pub struct Counts {
    pub(super) events: Arc<[MeteredEvent]>,
    pub(super) ticks: Vec<Option<f64>>,
}

impl Counts {
    /// The value of an event, by the name under which it was opened. `None` if it was not measured,
    /// for which [`Counters::notes`](crate::Counters::notes) has the reason, or was never opened.
    pub fn get(&self, event: &str) -> Option<f64> {
        let wanted = normalise(event.trim());
        let is_it = |known: &MeteredEvent| {
            normalise(&known.name) == wanted || normalise(&known.label) == wanted
        };
        self.iter().nth(self.events.iter().position(is_it)?)?.1
    }

    /// Each event's name and value. A name ends in `:u` if only user mode could be counted.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<f64>)> {
        let values = self.events.iter().zip(&self.ticks);
        values.map(|(event, ticks)| (&*event.label, ticks.map(|ticks| ticks * event.scale)))
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = |((label, value), event): ((&str, Option<f64>), &MeteredEvent)| match value {
            Some(value) => format!("{value:>16.2} {:<2} {label}", event.unit),
            None => format!("{:>16}    {label}", "not measured"),
        };
        let lines: Vec<_> = self.iter().zip(&*self.events).map(line).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// The cost of code that ran many times, from [`Counters::repeat`](crate::Counters::repeat).
///
/// The mean over n passes is (A + (n − 1) B) / n, or about A / n + B, so it says as much about n
/// as about the code. These are A and B themselves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Passes {
    /// A: the first pass, with its page faults, cache misses and lazy initialisation.
    pub cold: Counts,
    /// B: the mean of the later passes.
    pub steady: Counts,
}
