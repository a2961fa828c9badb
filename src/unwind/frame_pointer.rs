//! Steps a frame that has no unwind table, by the chain of saved frame pointers.

use super::code::{self, Code};
use super::rule::Step;
use super::state::{Registers, Stack};
use crate::arch::Arch;

/// A register further than this above the stack pointer is taken to hold something else.
pub const MAX_FRAME_BYTES: u64 = 1 << 20;
/// A call that lands this far before the sampled instruction is not believed to be its function's.
const MAX_LEAF_BYTES: u64 = 2048;

/// `chained` says that the frame pointer was itself read from such a chain.
pub fn step(
    registers: &mut Registers,
    stack: &Stack,
    interrupted: bool,
    chained: bool,
    code: &Code,
) -> Step {
    let (arch, word) = (registers.arch, registers.arch.word_bytes());
    if interrupted
        && let Some((return_address, stack_pointer)) =
            before_or_without_frame(registers, stack, code)
    {
        registers.set(arch.stack_pointer_slot(), Some(stack_pointer));
        (registers.pc, registers.position) = (return_address, stack_pointer);
        return Step::Caller;
    }

    let Some(frame) = registers.get(arch.frame_pointer_slot()) else { return Step::Unknown };
    if frame == 0 && chained {
        return Step::Root;
    }
    if frame % word != 0 || frame.wrapping_sub(registers.position) > MAX_FRAME_BYTES {
        return Step::Unknown;
    }
    let Some(callers_frame) = stack.word(frame) else { return Step::OutsideCopy };
    let (return_address_at, position) = match arch {
        Arch::PowerPc if callers_frame == 0 => return Step::Root,
        // The callee saves the link register in its caller's frame.
        Arch::PowerPc => (callers_frame.wrapping_add(word), callers_frame),
        _ => (frame.wrapping_add(word), frame.wrapping_add(2 * word)),
    };
    let Some(return_address) = stack.word(return_address_at) else { return Step::OutsideCopy };

    // Zeros are no proof of a root, as the register may hold any pointer.
    if return_address == 0 {
        return if chained { Step::Root } else { Step::Unknown };
    }

    // Where the frame saved any other register is unknown. On AArch64 the record can be anywhere
    // within the frame, so even the stack pointer is.
    registers.forget_all();
    registers.set(arch.stack_pointer_slot(), (arch != Arch::Aarch64).then_some(position));
    registers.set(arch.frame_pointer_slot(), Some(callers_frame));
    (registers.pc, registers.position) = (return_address, position);
    Step::Caller
}

/// The return address and the caller's stack pointer, if the interrupted function has no frame of
/// its own just now. Following the frame pointer from there would skip its caller.
fn before_or_without_frame(
    registers: &Registers,
    stack: &Stack,
    code: &Code,
) -> Option<(u64, u64)> {
    let (arch, word) = (registers.arch, registers.arch.word_bytes());
    if code.maps.find(registers.pc).is_none() {
        // A call through a bad pointer has left its return address and done nothing else.
        let (return_address, popped) = match arch.link_register_slot() {
            Some(slot) => (registers.get(slot)?, 0),
            None => (stack.word(registers.position)?, word),
        };
        let (caller, resumes_at) = code.at(return_address)?;
        return code::follows_call(arch, &caller.elf, resumes_at)
            .then(|| (return_address, registers.position.wrapping_add(popped)));
    }
    let (binary, _) = code.at(registers.pc)?;
    let (return_address, stack_pointer) = match arch.link_register_slot() {
        Some(slot) => (registers.get(slot)?, registers.position),
        None => (stack.word(registers.position)?, registers.position.wrapping_add(word)),
    };
    // A leaf may never make a frame. Believe that if the address follows a call to just before here.
    let (caller, resumes_at) = code.at(return_address)?;
    let callee = return_address.wrapping_add_signed(code::direct_call_distance(
        arch,
        &caller.elf,
        resumes_at,
    )?);
    let (_, start) =
        code.at(callee).filter(|_| registers.pc.wrapping_sub(callee) < MAX_LEAF_BYTES)?;
    let is_own_stale_call = (callee..=registers.pc).contains(&return_address);
    let is_in_frame_record = arch.link_register_slot().is_some() && {
        let frame = registers.get(arch.frame_pointer_slot())?;
        let record = if arch == Arch::PowerPc { stack.word(frame)? } else { frame };
        stack.word(record.wrapping_add(word)) == Some(return_address)
    };
    let has_frame = is_in_frame_record || code::opens_frame(arch, binary.elf.loaded_from(start));
    (!is_own_stale_call && !has_frame).then_some((return_address, stack_pointer))
}
