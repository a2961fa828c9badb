//! Go's frames, by the table that its own runtime uses.
//!
//! The runtime moves between a goroutine's stack and its thread's, and the table does not say so.
//! The copy holds only one of the two, but the frame pointers that the kernel follows join them.

use super::code::Code;
use super::rule::{Cfa, Rule, Saved, SavedRegisters};
use super::state::WalkedFrame;
use crate::arch::Arch;
use crate::binary::{ElfAddress, GoFunction};
use crate::sample::Frame;

#[derive(Clone, Copy)]
pub enum Switch {
    /// No goroutine has begun, or it is set aside: what runs from here on is the scheduler's.
    ToScheduler,
    /// The goroutine waits, on its own stack, for the call to return.
    ForOneCall,
}

pub fn switch(arch: Arch, function: &GoFunction) -> Option<Switch> {
    match function.name().strip_prefix(b"runtime.")? {
        b"goexit" | b"rt0_go" | b"mstart" | b"mcall" | b"morestack" | b"sigtramp" => {
            Some(Switch::ToScheduler)
        }
        b"systemstack" | b"asmcgocall" | b"cgocallback" | b"nanotime1" | b"walltime"
        | b"walltime1" | b"vgetrandom1" => Some(Switch::ForOneCall),
        // The signal handler has put the link register where the table does not tell.
        b"asyncPreempt" if arch.link_register_slot().is_some() => Some(Switch::ForOneCall),
        _ => None,
    }
}

pub fn rule(arch: Arch, function: &GoFunction, address: ElfAddress) -> Option<Rule> {
    let bytes = function.frame_bytes(address)?.into();
    let rule = match arch.link_register_slot() {
        // The link register is saved at the bottom of the frame.
        Some(_) if bytes > 0 => {
            let cfa = Cfa::Offset { slot: arch.stack_pointer_slot(), offset: bytes };
            Rule::new(cfa, Saved::AtCfa(-bytes), SavedRegisters::default())
        }
        _ => Rule::of_bare_frame(arch, bytes),
    };
    // A signal handler makes it look as if the interrupted instruction had called this function.
    let is_signal_frame = function.name() == b"runtime.asyncPreempt";
    Some(Rule { is_signal_frame, has_frame_record: bytes > 0, ..rule })
}

/// The callers that `by_frame_pointers` has beyond `frames`, if it reaches a root of Go's. The chain
/// may go on from there, into a goroutine that was set aside or the thread that started this one.
pub fn outer_callers<'c>(
    frames: &[WalkedFrame],
    by_frame_pointers: &'c [Frame],
    code: &Code,
    mut is_root: impl FnMut(u64) -> bool,
) -> Option<&'c [Frame]> {
    // Frame pointers skip callers, but add none. They take a signal's trampoline for a call.
    let (mut walked, callers) = (frames.get(1..)?.iter(), by_frame_pointers.get(1..)?);
    let is_walked =
        |caller: &&Frame| walked.any(|frame| frame.address.wrapping_sub(caller.address()) <= 1);
    let outer = &callers[callers.iter().take_while(is_walked).count()..];
    let is_in_go = |address| code.at(address).is_some_and(|(binary, _)| binary.elf.is_go);
    let root = (outer.iter().map(|caller| caller.address()))
        .take_while(|&address| code.maps.find(address).is_some())
        .position(|address| is_in_go(address) && is_root(address))?;
    Some(&outer[..=root])
}
