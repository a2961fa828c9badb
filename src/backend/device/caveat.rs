//! What is particular to counters that are driven from user space.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceCaveat {
    /// Samples are taken some time after an overflow, so the rate is not the one asked for.
    RateAchieved {
        event: String,
        mean_period: u64,
        hertz: u64,
        asked: Goal,
    },
    /// The `cycles` are those of the platform clock, which has this rate if it is known.
    PlatformClock {
        hertz: Option<u64>,
    },
    /// A start or stop trigger's source did not reach its count.
    NeverTriggered {
        event: String,
        is_start: bool,
        source: String,
        seen: u64,
        needed: u64,
    },
    FrozenForSamples,
    /// Whether the block was found frozen, and the event whose overflow should have frozen it.
    Freeze {
        is_frozen: bool,
        cause: Option<String>,
    },
    /// The counters went unread for so long that one of 32 bits may have wrapped.
    Unread {
        seconds: u64,
    },
    NoInterrupt,
    SilentInterrupt,
    /// No chip was named or detected, so this one's event names apply.
    ChipAssumed(&'static str),
    OtherChip {
        named: String,
        detected: String,
    },
    /// These events' codes are known only from another chip's manual.
    UnconfirmedCodes {
        chip: String,
        events: Vec<&'static str>,
    },
    /// A threshold was given for a code that the chip's table lacks.
    ThresholdOnUnknownCode {
        chip: String,
        code: String,
    },
    /// The hardware cannot hold the cycles that were asked for a term.
    Rounded {
        event: String,
        term: &'static str,
        asked: u64,
        steps: u64,
        multiplier: u64,
        hertz: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Period(u64),
    Frequency(u64),
}
