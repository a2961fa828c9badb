//! Thresholds and bursts, which make a counter pass over some of its event's occurrences.

use super::registers::{BDIST, BGRAN, BSIZE, TBMULT, THRESHOLD};

/// Below this the hardware's behaviour is undefined.
pub const LEAST_THRESHOLD: u64 = 2;
const LONGEST_SPAN: u64 = THRESHOLD.max() << TBMULT.max();

/// A number of cycles as the hardware holds it: six bits, times a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub asked: u64,
    pub steps: u64,
    shift: u64,
}

impl Span {
    pub fn threshold(cycles: u64) -> Result<Self, String> {
        Self::at_most(cycles).filter(|_| cycles >= LEAST_THRESHOLD).ok_or_else(|| {
            format!("a threshold is from {LEAST_THRESHOLD} to {LONGEST_SPAN} cycles, not {cycles}")
        })
    }

    /// The smallest multiplier loses the least.
    fn at_most(asked: u64) -> Option<Self> {
        let shift = (0..=TBMULT.max()).find(|shift| asked >> shift <= THRESHOLD.max())?;
        (asked <= LONGEST_SPAN).then_some(Self { asked, steps: asked >> shift, shift })
    }

    pub fn cycles(self) -> u64 {
        self.steps << self.shift
    }

    pub fn multiplier(self) -> u64 {
        1 << self.shift
    }

    /// "496 cycles (62 x 8)"
    pub fn describe(self) -> String {
        format!("{} cycles ({} x {})", self.cycles(), self.steps, self.multiplier())
    }
}

/// At least `size` events, each within `gap` cycles of the last, and `distance` from the next burst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    pub size: u64,
    pub gap: u64,
    pub distance: Span,
}

impl Burst {
    pub fn new(size: u64, gap: u64, distance: u64) -> Result<Self, String> {
        if !(2..=BSIZE.max()).contains(&size) {
            return Err(format!("burst-size is from 2 to {} events, not {size}", BSIZE.max()));
        }
        if !(1..=BGRAN.max()).contains(&gap) {
            return Err(format!("burst-gap is from 1 to {} cycles, not {gap}", BGRAN.max()));
        }
        let Some(distance) = Span::at_most(distance) else {
            return Err(format!("burst-distance is at most {LONGEST_SPAN} cycles, not {distance}"));
        };
        if distance.steps <= size {
            return Err(format!("the hardware needs burst-distance above burst-size, {size}"));
        }
        if distance.cycles() <= gap {
            return Err(format!(
                "burst-distance must be above burst-gap, {gap}, or no pause would end a burst"
            ));
        }
        Ok(Self { size, gap, distance })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub threshold: Option<Span>,
    pub burst: Option<Burst>,
}

impl Filter {
    pub fn new(threshold: Option<Span>, burst: Option<Burst>) -> Result<Self, String> {
        match threshold.zip(burst) {
            Some((threshold, Burst { distance, .. })) if threshold.shift != distance.shift => {
                Err(format!(
                    "the threshold needs the multiplier {} and burst-distance needs {}, but a \
                     counter has only one; bring the two closer together",
                    threshold.multiplier(),
                    distance.multiplier()
                ))
            }
            _ => Ok(Self { threshold, burst }),
        }
    }

    pub fn control_a(self) -> u32 {
        self.burst.map_or(0, |Burst { size, gap, distance }| {
            BSIZE.holding(size) | BGRAN.holding(gap) | BDIST.holding(distance.steps)
        })
    }

    pub fn control_b(self) -> u32 {
        let scaled = self.threshold.or(self.burst.map(|burst| burst.distance));
        scaled.map_or(0, |span| TBMULT.holding(span.shift))
            | self.threshold.map_or(0, |span| THRESHOLD.holding(span.steps))
    }

    /// Each span that is in use, with its name.
    pub fn spans(self) -> impl Iterator<Item = (&'static str, Span)> {
        let distance = self.burst.map(|burst| ("burst distance", burst.distance));
        self.threshold.map(|span| ("threshold", span)).into_iter().chain(distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_the_longest_that_fits_and_is_not_above_the_request() {
        let possible = || (0..64).flat_map(|steps| (0..8).map(move |shift| steps << shift));
        for asked in 2..=8064 {
            let best = possible().filter(|&cycles| cycles <= asked).max();
            assert_eq!(Span::threshold(asked).map(Span::cycles).ok(), best);
        }
        assert!([0, 1, 8065, u64::MAX].map(Span::threshold).iter().all(Result::is_err));
    }
}
