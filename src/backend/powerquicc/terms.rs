//! The terms between an event's slashes, read but not yet judged.

use crate::event::Term;
use crate::event::generic::normalise;

const NAMES: &str = "chain, threshold, burst-size, burst-gap, burst-distance, start, start-count, \
    stop, stop-count, freeze, counter, ccb-hz, period, freq and name";

#[derive(Debug, Default)]
pub struct Terms {
    pub chain: bool,
    pub threshold: Option<u64>,
    pub burst_size: Option<u64>,
    pub burst_gap: Option<u64>,
    pub burst_distance: Option<u64>,
    pub start: Option<String>,
    pub start_count: Option<u64>,
    pub stop: Option<String>,
    pub stop_count: Option<u64>,
    pub freeze: bool,
    pub freeze_count: Option<u64>,
    pub counter: Option<u64>,
    pub ccb_hz: Option<u64>,
}

impl Terms {
    pub fn read(terms: &[Term]) -> Result<Self, String> {
        let mut read = Self::default();
        for term in terms {
            let text = || {
                let value = term.value.clone().filter(|value| !value.is_empty());
                value.ok_or_else(|| format!("the term '{}' needs a value after '='", term.name))
            };
            let number = || text().and_then(|_| term.number()).map(Some);
            // The other spellings are the names of the hardware's fields.
            match &*normalise(&term.name) {
                "chain" if term.number()? > 1 => {
                    return Err("`chain` takes no number: two counters hold any count".into());
                }
                "chain" => read.chain = term.number()? == 1,
                "threshold" => read.threshold = number()?,
                "burst-size" | "bsize" => read.burst_size = number()?,
                "burst-gap" | "bgran" => read.burst_gap = number()?,
                "burst-distance" | "bdist" => read.burst_distance = number()?,
                "start" => read.start = Some(text()?),
                "start-count" => read.start_count = number()?,
                "stop" => read.stop = Some(text()?),
                "stop-count" => read.stop_count = number()?,
                "freeze" if term.value.is_none() => read.freeze = true,
                "freeze" => (read.freeze, read.freeze_count) = (true, number()?),
                "counter" => read.counter = number()?,
                "ccb-hz" => read.ccb_hz = number()?,
                // Sampling reads these, and counting has no use for them.
                "period" | "freq" => _ = number()?,
                _ => {
                    return Err(format!("there is no term '{}'; the terms are {NAMES}", term.name));
                }
            }
        }
        Ok(read)
    }
}
