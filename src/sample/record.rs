//! The records that a sampler or a recording gives.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::frame::{CallChain, Frame, Marker};
use super::inspection::Inspection;
use super::wait::{Blockage, Wait};
use crate::arch::Arch;

pub type Pid = i32;

/// The process id under which kernel mappings are recorded.
pub const KERNEL_PID: Pid = -1;

/// The id of a thread or process that is not known. The kernel gives it to one that has been reaped.
pub const UNKNOWN_PID: Pid = -1;

/// The process id of [`Sample::outside_the_command`].
pub const OTHER_PID: Pid = -2;

/// Where and when a record was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// Index among the recording's events.
    pub event: usize,
    pub pid: Pid,
    pub tid: Pid,
    /// Nanoseconds on the recording's clock.
    pub time: u64,
    pub cpu: Option<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record {
    /// Boxed so that its buffers can be handed back and used again.
    Sample(Box<Sample>),
    Sideband(Stamp, Sideband),
}

impl Record {
    pub fn time(&self) -> u64 {
        match self {
            Self::Sample(sample) => sample.stamp.time,
            Self::Sideband(stamp, _) => stamp.time,
        }
    }

    /// Roughly the memory that holding this record takes.
    pub fn footprint(&self) -> usize {
        match self {
            Self::Sample(sample) => {
                let counts =
                    2 * sample.counters.len() + 3 * (sample.readings.len() + sample.branches.len());
                let words = 2 * sample.chain.frames.len() + sample.registers.len() + counts;
                let inspected = sample.inspection.as_ref().map_or(0, |it| it.stack.capacity());
                size_of::<Sample>() + sample.stack.len() + inspected + sample.raw.len() + 8 * words
            }
            Self::Sideband(
                _,
                Sideband::Mapping(Mapping { path: text, .. }) | Sideband::Comm { name: text, .. },
            ) => 2 * size_of::<Self>() + text.len(),
            Self::Sideband(..) => 2 * size_of::<Self>(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    pub stamp: Stamp,
    /// The events that this sample stands for.
    pub period: u64,
    /// The counters read at this overflow, the overflowing one among them. Empty without `:S`.
    pub counters: Vec<Growth>,
    /// What the decoder has yet to turn into `counters`.
    pub readings: Vec<Reading>,
    pub chain: CallChain,
    /// Set until the reader has joined the two parts of a deferred chain.
    pub cookie: Option<Cookie>,
    /// A tracepoint's fields, with the kernel's padding.
    pub raw: Vec<u8>,
    /// Of the data that the event was about, or 0.
    pub address: u64,
    /// The last that were taken, newest first.
    pub branches: Vec<Branch>,
    /// Whether the user part of the chain is what the branch records had of it.
    pub has_chain_of_branches: bool,
    pub abi: RegisterAbi,
    /// Which registers were asked for, as long as the stack has yet to be unwound.
    pub register_mask: Option<u64>,
    /// The user registers that the mask names, lowest bit first.
    pub registers: Vec<u64>,
    /// A copy of the user stack from the stack pointer up.
    pub stack: Vec<u8>,
    /// How large the copy could have been.
    pub stack_room: usize,
    pub inspection: Option<Inspection>,
    /// Set if the copy did not reach the root: how high the stack goes, as far as is known.
    pub wants_stack_to: Option<u64>,
    pub wait: Option<Box<Wait>>,
    /// Set if it is no sample of the kernel's but a look at a blocked thread, which took `period`.
    pub blockage: Option<Box<Blockage>>,
}

impl Sample {
    pub fn of_marker(marker: Marker, stamp: Stamp, period: u64) -> Self {
        let chain = CallChain { has_callers: true, ..CallChain::of_leaf(Frame::Marker(marker)) };
        Self { stamp, period, chain, ..Self::default() }
    }

    pub fn marker(&self) -> Option<Marker> {
        if let Frame::Marker(marker) = self.chain.leaf() { Some(marker) } else { None }
    }

    /// When the wait that it stands for began. Any other sample is of one instant.
    pub fn start_time(&self) -> u64 {
        let is_wait = self.marker().is_some_and(Marker::is_wait) && self.counters.is_empty();
        self.stamp.time.checked_sub(self.period).filter(|_| is_wait).unwrap_or(self.stamp.time)
    }

    /// Whether it is a sum of waits, which may be of any time in the recording.
    pub fn is_timeless_wait(&self) -> bool {
        self.stamp.time == 0 && self.marker().is_some_and(Marker::is_wait)
    }

    /// What it stands for, of each event that it stands for any of.
    pub fn weights(&self) -> impl Iterator<Item = Growth> {
        let own = Growth { event: self.stamp.event, amount: self.period };
        let read = self.counters.iter().copied().filter(|growth| growth.amount > 0);
        read.chain(self.counters.is_empty().then_some(own))
    }

    /// A machine-wide counter's overflow while no thread of the command could run.
    pub fn outside_the_command(event: usize, time: u64, period: u64) -> Self {
        let stamp = Stamp { event, pid: OTHER_PID, tid: OTHER_PID, time, cpu: None };
        Self { stamp, chain: CallChain::of_leaf(Frame::Other), period, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    /// `None` if the hardware does not say.
    pub was_mispredicted: Option<bool>,
    pub in_transaction: bool,
    pub aborted_transaction: bool,
    /// Since the branch before it, or 0.
    pub cycles: u16,
}

/// What ties a sample to the user part of its chain, if the kernel writes that later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cookie {
    Awaits(u64),
    /// This is no sample, only the user part.
    Supplies(u64),
}

/// A counter's running total, under the id of the kernel event that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub id: Option<u64>,
    pub total: u64,
}

/// How far an event's counter moved since the previous sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Growth {
    pub event: usize,
    pub amount: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RegisterAbi {
    #[default]
    None,
    Bits32,
    Bits64,
}

impl RegisterAbi {
    /// The architecture of a thread that has this ABI on a `machine`.
    pub fn arch_on(self, machine: Arch) -> Option<Arch> {
        if self == Self::Bits32 { machine.as_32_bit() } else { Some(machine) }
    }
}

/// Everything other than samples that is needed to make sense of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sideband {
    Mapping(Mapping),
    /// The thread was renamed, or with `exec` replaced its program.
    Comm {
        name: Vec<u8>,
        exec: bool,
    },
    Fork {
        parent_pid: Pid,
        parent_tid: Pid,
    },
    Exit,
    /// Samples of the stamp's event were dropped.
    LostSamples(u64),
    /// A buffer was full. So many records of any kind were dropped, perhaps mappings, beyond those
    /// that are counted as lost samples.
    LostRecords(u64),
    /// The kernel paused sampling because it took too much time.
    Throttle,
    /// The thread left its CPU.
    SwitchOut {
        preempted: bool,
    },
    SwitchIn,
    /// From a running sampler, and never in a file.
    Progress(Progress),
}

/// What a sampler says of its own work, in time order among the kernel's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The stamp's thread was running before the sampler, which follows its switches from now on.
    Attached,
    /// The events were switched on, or off.
    Enabled(bool),
    /// All the records up to this time have been passed on.
    Drained,
    /// Switches are missing from this time on, or no longer.
    LosingSwitches(bool),
    /// The kernel's own total for the stamp's event, over the whole run.
    Counted(u64),
    RunEnded,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub length: u64,
    pub file_offset: u64,
    pub executable: bool,
    pub kernel: bool,
    pub path: Vec<u8>,
    pub identity: Identity,
}

impl Mapping {
    pub fn addresses(&self) -> Range<u64> {
        self.start..self.start.saturating_add(self.length)
    }
}

/// What tells a mapped file from another of the same name. The appendix stores it as it is declared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Identity {
    #[default]
    Unknown,
    BuildId(BuildId),
    Inode {
        major: u32,
        minor: u32,
        number: u64,
        generation: u64,
    },
}

/// A GNU build id, cut to the 20 bytes that `perf.data` has room for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BuildId(Vec<u8>);

impl BuildId {
    pub const MAX_LENGTH: usize = 20;

    /// `None` for an empty or all-zero id, which tools write when they have none.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let bytes = &bytes[..bytes.len().min(Self::MAX_LENGTH)];
        bytes.iter().any(|&byte| byte != 0).then(|| Self(bytes.to_vec()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Equality up to trailing zeros, with which old versions of perf pad short ids.
    pub fn matches(&self, other: &Self) -> bool {
        let byte = |id: &Self, index: usize| id.0.get(index).copied().unwrap_or(0);
        (0..Self::MAX_LENGTH).all(|index| byte(self, index) == byte(other, index))
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
