//! Call chains and their frames.

use super::inspection::ScriptSite;

/// A frame with an address holds one inside the instruction that it is executing: the interrupted
/// one, or in a caller the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Compiled ahead of time or by a JIT compiler, as the mapping at that address tells.
    User(u64),
    /// Of Python, Java or JavaScript. It stands as the caller of the native frame that runs it.
    Script(ScriptSite),
    Kernel(u64),
    /// In a hypervisor or a guest, of which we know no mappings.
    Foreign(u64),
    /// Outside the command, where a machine-wide counter overflowed.
    Other,
    /// Always innermost. For a wait, the stack that left the CPU follows.
    Marker(Marker),
}

impl Frame {
    /// 0 where there is no code.
    pub fn address(self) -> u64 {
        match self {
            Self::User(address) | Self::Kernel(address) | Self::Foreign(address) => address,
            Self::Script(site) => site.number.into(),
            Self::Other | Self::Marker(_) => 0,
        }
    }

    /// With the address, this tells it from every other frame.
    pub fn kind(self) -> u8 {
        match self {
            Self::User(_) => 0,
            Self::Kernel(_) => 1,
            Self::Foreign(_) => 2,
            Self::Other => 3,
            Self::Marker(marker) => 3 + marker as u8,
            Self::Script(site) => 7 + site.language as u8,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallChain {
    /// Innermost first. A sample has at least one.
    pub frames: Vec<Frame>,
    /// Whether callers were looked for. If not, the one frame is where the sample fell.
    pub has_callers: bool,
    /// `None` for a chain that no unwinder of ours made.
    pub end: Option<StackEnd>,
}

impl CallChain {
    pub fn of_leaf(leaf: Frame) -> Self {
        Self { frames: vec![leaf], ..Self::default() }
    }

    pub fn leaf(&self) -> Frame {
        self.frames.first().copied().unwrap_or(Frame::Other)
    }

    /// The frames from the first of user mode outwards.
    pub fn user_part(&self) -> &[Frame] {
        let start = self.frames.iter().position(|frame| matches!(frame, Frame::User(_)));
        &self.frames[start.unwrap_or(self.frames.len())..]
    }

    /// Whether the kernel made it, and it has as many frames as the kernel would take.
    pub fn is_at_limit(&self, limit: usize) -> bool {
        // Where only user frames were asked for, a leaf in the kernel is not one of the chain's.
        let length = self.frames.len();
        let is_full = length == limit || (length == limit + 1 && self.user_part().len() == limit);
        is_full && self.has_callers && self.end.is_none()
    }
}

/// The most user frames kept for one sample. With the kernel's frames it must fit a 64 KiB record.
pub const MAX_FRAMES: usize = 4096;

/// How the walk of a user stack ended. The numbers are part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackEnd {
    /// At the thread's first function.
    Root = 1,
    /// At the root, but partly by frame pointers, which can skip a caller.
    RootByFramePointers = 2,
    /// At the end of the copy, with the rest inferred from other samples. Only in format version 1.
    Completed = 3,
    /// The stack is larger than the copy that was taken of it.
    BeyondCopy = 4,
    /// In code without unwind tables, whose caller neither its instructions nor a frame pointer gave.
    NoUnwindInfo = 5,
    /// The unwind tables led outside any code, or in a circle.
    BadFrame = 6,
    /// After [`MAX_FRAMES`] frames.
    TooDeep = 7,
    /// The kernel could copy none of the stack, as during exec and exit.
    NoStack = 8,
    /// The copy had room for more, but the kernel met a page that was never touched or is swapped out.
    AbsentPage = 9,
    /// The caller is found through memory that no copy has: another stack, or below the stack pointer.
    NotCopied = 10,
    /// The CPU's branch records did not hold the outer calls.
    BeyondBranchRecords = 11,
}

impl StackEnd {
    pub const ALL: [Self; 11] = [
        Self::Root,
        Self::RootByFramePointers,
        Self::Completed,
        Self::BeyondCopy,
        Self::NoUnwindInfo,
        Self::BadFrame,
        Self::TooDeep,
        Self::NoStack,
        Self::AbsentPage,
        Self::NotCopied,
        Self::BeyondBranchRecords,
    ];

    pub fn is_truncated(self) -> bool {
        !matches!(self, Self::Root | Self::RootByFramePointers | Self::Completed)
    }
}

/// The name of the clock that stands for waits as well.
pub const WALL_CLOCK: &str = "wall-clock";

/// Time in no code. Its sample's period is the length of that time, which ends at the sample's own.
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
}
