//! Call chains: addresses from the innermost frame outwards, with markers between them.
//!
//! The first address after a context marker is an interrupted instruction. Every other is a return
//! address, and the byte before it lies in the call. Where a caller made no call (it was
//! interrupted by a signal, say) the unwinder adds one, so that readers need only this rule.
//!
//! `perf.data` has no field for how a walk ended. We close the chain with one hypervisor marker and
//! a run of user markers whose length is the [`StackEnd`]. Linux never writes that sequence, and
//! other readers take it for empty contexts.

use super::record::Mode;

pub(super) const HYPERVISOR: u64 = -32i64 as u64;
pub const KERNEL: u64 = -128i64 as u64;
pub const USER: u64 = -512i64 as u64;
const LOWEST_MARKER: u64 = -4095i64 as u64;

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
    /// In code with neither unwind tables nor a usable frame pointer.
    NoUnwindInfo = 5,
    /// The unwind tables led outside any code, in a circle, or to another stack.
    BadFrame = 6,
    /// After [`MAX_FRAMES`] frames.
    TooDeep = 7,
    /// The kernel could copy none of the stack, as during exec and exit.
    NoStack = 8,
    /// The copy had room for more, but the kernel met a page that was never touched or is swapped out.
    AbsentPage = 9,
}

impl StackEnd {
    pub const ALL: [Self; 9] = [
        Self::Root,
        Self::RootByFramePointers,
        Self::Completed,
        Self::BeyondCopy,
        Self::NoUnwindInfo,
        Self::BadFrame,
        Self::TooDeep,
        Self::NoStack,
        Self::AbsentPage,
    ];

    pub fn is_truncated(self) -> bool {
        !matches!(self, Self::Root | Self::RootByFramePointers | Self::Completed)
    }

    pub fn append_to(self, chain: &mut Vec<u64>) {
        chain.push(HYPERVISOR);
        chain.extend(std::iter::repeat_n(USER, self as usize));
    }

    /// `None` for a chain that no unwinder of ours made.
    pub fn of(chain: &[u64]) -> Option<Self> {
        let run = chain.iter().rev().take_while(|&&entry| entry == USER).count();
        let before = chain.iter().rev().nth(run)?;
        Self::ALL.into_iter().find(|&end| *before == HYPERVISOR && end as usize == run)
    }
}

/// Takes the inferred frames off a completed chain, where they have a context of their own.
pub fn undo_completion(chain: &mut Vec<u64>) {
    let second_context = || (0..chain.len()).filter(|&index| chain[index] == USER).nth(1);
    if StackEnd::of(chain) == Some(StackEnd::Completed)
        && let Some(inferred) = second_context()
    {
        chain.truncate(inferred);
        StackEnd::BeyondCopy.append_to(chain);
    }
}

/// The frames after which Linux stops following frame pointers, unless it is told otherwise.
pub const USUAL_KERNEL_LIMIT: usize = 127;

/// Marks a chain that the kernel made, and cut at its `limit`.
pub fn mark_if_cut(chain: &mut Vec<u64>, limit: usize) {
    let frames = || chain.iter().filter(|&&entry| entry < LOWEST_MARKER).count();
    if chain.len() >= limit && frames() == limit && StackEnd::of(chain).is_none() {
        StackEnd::TooDeep.append_to(chain);
    }
}

/// An address inside the instruction that a frame is executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeAddress {
    pub mode: Mode,
    pub address: u64,
}

/// The frames of a sample, innermost first. Without a chain, that is the sampled instruction alone.
pub fn frames(chain: &[u64], mode: Mode, ip: u64, out: &mut Vec<CodeAddress>) {
    out.clear();
    let (mut context, mut interrupted, mut rest) = (mode, true, chain);
    while let Some((&entry, after)) = rest.split_first() {
        rest = after;
        if entry >= LOWEST_MARKER {
            context = match entry {
                KERNEL => Mode::Kernel,
                USER => Mode::User,
                _ => Mode::Foreign,
            };
            interrupted = true;
            continue;
        }
        if entry != 0 || interrupted {
            out.push(CodeAddress { mode: context, address: entry - u64::from(!interrupted) });
            interrupted = false;
        }
        // Nearly all of a chain is one run of return addresses, which can go in at once.
        let run = rest.iter().take_while(|entry| (1..LOWEST_MARKER).contains(*entry)).count();
        out.extend(
            rest[..run].iter().map(|entry| CodeAddress { mode: context, address: entry - 1 }),
        );
        rest = &rest[run..];
    }
    // With precise sampling the sample's own address is the exact one, and the chain's has skid.
    let sampled = CodeAddress { mode, address: ip };
    match out.first_mut() {
        Some(first) if first.mode == mode => {
            first.address = if ip == 0 { first.address } else { ip }
        }
        _ => out.insert(0, sampled),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_are_looked_up_inside_their_call() {
        let mut chain = vec![KERNEL, 0xf100, 0xf200, USER, 0x100, 0x200];
        StackEnd::BeyondCopy.append_to(&mut chain);
        let mut out = Vec::new();
        frames(&chain, Mode::Kernel, 0xf100, &mut out);
        let found: Vec<_> = out.iter().map(|frame| (frame.mode, frame.address)).collect();
        assert_eq!(
            found,
            [
                (Mode::Kernel, 0xf100),
                (Mode::Kernel, 0xf1ff),
                (Mode::User, 0x100),
                (Mode::User, 0x1ff)
            ]
        );
    }

    #[test]
    fn every_ending_survives_and_kernel_chains_have_none() {
        for end in StackEnd::ALL {
            let mut chain = vec![USER, 0x100];
            end.append_to(&mut chain);
            assert_eq!(StackEnd::of(&chain), Some(end));
        }
        assert_eq!(StackEnd::of(&[KERNEL, 0xf100, USER]), None);
        assert_eq!(StackEnd::of(&[]), None);
    }
}
