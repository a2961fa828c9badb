//! Go's runtime moves between a goroutine's stack and its thread's, and its tables do not say so.
//! The copy holds only one of the two, but the frame pointers that the kernel follows join them.

use std::ops::Range;

use object::{Object, ObjectSymbol};

use super::code::{self, Code};
use super::state::WalkedFrame;
use crate::arch::Arch;
use crate::binary::{Binary, Elf, ElfAddress};
use crate::sample::Frame;

#[derive(Clone, Copy)]
pub enum Switch {
    /// No goroutine has begun, or it is set aside: what runs from here on is the scheduler's.
    ForGood,
    /// The goroutine waits, on its own stack, for the call to return.
    ForOneCall,
}

/// The functions of one binary that change stacks.
pub struct Switches(Vec<(Range<u64>, Switch)>);

impl Switches {
    pub fn of(binary: &Binary) -> Self {
        let of_file = |elf: &Elf| {
            let switch_of = |symbol: object::Symbol| {
                let name = symbol.name().ok()?.strip_prefix("runtime.")?;
                let switch = match name.trim_end_matches(".abi0") {
                    "rt0_go" | "mstart" | "mcall" | "morestack" => Switch::ForGood,
                    "systemstack" | "asmcgocall" | "cgocallback" | "nanotime1" | "walltime"
                    | "walltime1" | "vgetrandom1" => Switch::ForOneCall,
                    _ => return None,
                };
                Some((symbol.address()..symbol.address().saturating_add(symbol.size()), switch))
            };
            let found: Vec<_> = elf.object()?.symbols().filter_map(switch_of).collect();
            (!found.is_empty()).then_some(found)
        };
        let find = || of_file(&binary.elf).or_else(|| of_file(binary.debug_file()?));
        Self(binary.elf.is_go.then(find).flatten().unwrap_or_default())
    }

    pub fn at(&self, ElfAddress(address): ElfAddress) -> Option<Switch> {
        self.0.iter().find(|(extent, _)| extent.contains(&address)).map(|&(_, switch)| switch)
    }
}

/// The callers that `by_frame_pointers` has beyond `frames`, if it ends as a goroutine's stack does:
/// at a return address that the runtime planted.
pub fn outer_callers<'c>(
    arch: Arch,
    frames: &[WalkedFrame],
    by_frame_pointers: &'c [Frame],
    code: &Code,
) -> Option<&'c [Frame]> {
    // Frame pointers skip callers, but add none. They take a signal's trampoline for a call.
    let (mut walked, callers) = (frames.get(1..)?.iter(), by_frame_pointers.get(1..)?);
    let is_walked =
        |caller: &&Frame| walked.any(|frame| frame.address.wrapping_sub(caller.address()) <= 1);
    let outer = &callers[callers.iter().take_while(is_walked).count()..];
    let (binary, root) = code.at(outer.last()?.address().wrapping_add(1))?;
    let is_whole = binary.elf.is_go
        && !code::follows_call(arch, &binary.elf, root)
        && outer.iter().all(|caller| code.maps.find(caller.address()).is_some());
    is_whole.then_some(outer)
}
