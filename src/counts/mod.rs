//! Counts, each with how well it was measured.

pub mod latency;

use std::time::Duration;

use crate::event::Privilege;
use crate::sample::Pid;

pub const NANOSECONDS: &str = "ns";
/// The unit of a fraction of a whole.
pub const SHARE: &str = "share";
pub const BYTES: &str = "bytes";

/// The names of two figures that are no events.
pub const WALL_TIME: &str = "wall-time";
pub const CPU_TIME: &str = "cpu-time";

#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    pub label: String,
    /// Which of the generic events this is, by its main name. Metrics are built on these.
    pub generic: Option<String>,
    pub privilege: Privilege,
    /// Empty for plain occurrences.
    pub unit: String,
    /// What one tick of the counter is in `unit`.
    pub scale: f64,
    pub reading: Reading,
}

/// A part of what was measured.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Thread { tid: Pid, name: String },
    Cpu(u32),
    Core { socket: u32, die: u32, core: u32, cpus: Vec<u32> },
    Socket { socket: u32, cpus: Vec<u32> },
}

/// As many counts as the whole has, in the same order.
pub type PartCounts = (Part, Vec<Count>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The counter ran for `running` of the `enabled` nanoseconds. If for less than all, it was
    /// sharing the hardware and the value is an estimate.
    Ticks { raw: u64, enabled: u64, running: u64 },
    /// The machine or our privileges do not allow this event.
    NotSupported(Reason),
}

/// Why an event has no value. Scripts depend on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NoPmu,
    NotPermitted,
    NoSuchEvent,
    NoKernelSupport,
    WrongScope,
    Invalid,
    NoFreeCounter,
    NeverEnabled,
    /// These three are for metrics.
    CountedApart,
    NoEvents,
    Inconsistent,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CountStatus {
    Counted,
    Scaled,
    NotCounted,
    NotSupported,
}

impl CountStatus {
    /// Whether the event would have fared better with fewer others.
    pub fn was_crowded_out(self) -> bool {
        matches!(self, Self::Scaled | Self::NotCounted)
    }
}

impl Reading {
    pub const NOT_COUNTED: Self = Self::Ticks { raw: 0, enabled: 0, running: 0 };

    /// A count that covers the whole of a run.
    pub fn exact(raw: u64, time: Duration) -> Self {
        let time = (time.as_nanos() as u64).max(1);
        Self::Ticks { raw, enabled: time, running: time }
    }

    /// What the counter did after it read `earlier`, given that it was switched on meanwhile.
    pub fn since(self, earlier: Self) -> Self {
        let (Self::Ticks { raw, enabled, running }, Self::Ticks { raw: r, enabled: e, running: n }) =
            (self, earlier)
        else {
            return self;
        };
        match [(raw, r), (enabled, e), (running, n)].map(|(now, then)| now.saturating_sub(then)) {
            // The task slept throughout.
            [raw, 0, _] if enabled > 0 => Self::exact(raw, Duration::ZERO),
            [raw, enabled, running] => Self::Ticks { raw, enabled, running },
        }
    }

    pub fn status(self) -> CountStatus {
        match self {
            Self::NotSupported(_) => CountStatus::NotSupported,
            Self::Ticks { running: 0, .. } => CountStatus::NotCounted,
            Self::Ticks { enabled, running, .. } if running < enabled => CountStatus::Scaled,
            Self::Ticks { .. } => CountStatus::Counted,
        }
    }

    /// The ticks over the whole run, measured or estimated.
    pub fn ticks(self) -> Option<u64> {
        let Self::Ticks { raw, enabled, running } = self else { return None };
        let scaled =
            (u128::from(raw) * u128::from(enabled.max(running))).checked_div(running.into())?;
        Some(scaled.try_into().unwrap_or(u64::MAX))
    }

    /// The share of the run, from 0 to 1, during which the counter was on the hardware.
    pub fn coverage(self) -> Option<f64> {
        let Self::Ticks { enabled, running, .. } = self else { return None };
        Some(if running == 0 { 0.0 } else { running as f64 / enabled.max(running) as f64 })
    }
}

impl Count {
    pub fn value(&self) -> Option<f64> {
        self.reading.ticks().map(|ticks| ticks as f64 * self.scale)
    }

    /// Whether it is an estimate, scaled up from the part of the run in which it had a counter.
    pub fn is_scaled(&self) -> bool {
        self.reading.status() == CountStatus::Scaled
    }
}

/// The advance of the time-stamp counter, which runs whoever has the CPU.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Timestamp {
    pub cycles: u64,
    pub hz: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_counter_is_scaled_and_an_idle_one_has_no_value() {
        let shared =
            Reading::Ticks { raw: u64::MAX / 8, enabled: 4_000_000_000, running: 1_000_000_000 };
        assert_eq!(shared.status(), CountStatus::Scaled);
        assert_eq!((shared.ticks(), shared.coverage()), (Some(u64::MAX / 8 * 4), Some(0.25)));

        let idle = Reading::Ticks { raw: 0, enabled: 10, running: 0 };
        assert_eq!((idle.status(), idle.ticks()), (CountStatus::NotCounted, None));
    }
}
