//! Samples that stand for time in no code: off the CPU, or not sampled.
//!
//! Such a sample's own address is a small number in the hypervisor's context, where no code is. It
//! is also the innermost frame of its chain, and for a wait the stack that left the CPU follows. Its
//! period is the length of that time, which ends at the sample's own.

use super::chain::{self, CodeAddress};
use super::record::{Mode, Sample, Stamp};

/// The name of the clock that stands for waits as well.
pub const WALL_CLOCK: &str = "wall-clock";

/// The numbers are part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Blocked = 1,
    /// Off the CPU, though it could have gone on running.
    Preempted = 2,
    /// The kernel accounted for it, and no sample covers it.
    Unsampled = 3,
}

impl Marker {
    pub const ALL: [Self; 3] = [Self::Blocked, Self::Preempted, Self::Unsampled];

    pub fn frame_name(self) -> &'static str {
        match self {
            Self::Blocked => "[waiting]",
            Self::Preempted => "[preempted]",
            Self::Unsampled => "[unsampled]",
        }
    }

    pub fn is_wait(self) -> bool {
        self != Self::Unsampled
    }

    pub fn at(code: CodeAddress) -> Option<Self> {
        let marker = Self::ALL.into_iter().find(|&marker| marker as u64 == code.address);
        marker.filter(|_| code.mode == Mode::Foreign)
    }

    pub fn of(sample: &Sample) -> Option<Self> {
        Self::at(CodeAddress { mode: sample.mode, address: sample.ip })
    }

    /// `callers` is the user part of a chain, or empty.
    pub fn sample(self, stamp: Stamp, period: u64, callers: &[u64]) -> Sample {
        let chain = [&[chain::HYPERVISOR, self as u64], callers].concat();
        Sample { stamp, mode: Mode::Foreign, ip: self as u64, period, chain, ..Sample::default() }
    }

    /// Whether a marked sample's chain holds the mark and nothing else.
    pub fn lacks_stack(self, sample: &Sample) -> bool {
        sample.chain == [chain::HYPERVISOR, self as u64]
    }
}
