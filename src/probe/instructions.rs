//! Decodes a function as far as probes need: where each instruction leads, and what probing it takes.

use std::ops::Range;

use iced_x86::{
    Code, Decoder, DecoderOptions, EncodingKind, FlowControl, Mnemonic, OpKind, Register,
};

use crate::arch::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    Return,
    Jump {
        target: u64,
        is_conditional: bool,
    },
    /// A jump to the address that is stored there.
    ThroughSlot(u64),
    /// A jump that may be a tail call, or may be a `switch`.
    Indirect,
    Switch,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub address: u64,
    pub flow: Flow,
    /// Whether a uprobe emulates it. Any other takes a second trap, which costs more than the first.
    pub is_emulated: bool,
    /// Whether it touches neither memory nor the stack pointer, so that a probe may as well follow it.
    pub is_trivial: bool,
    /// Older kernels take AVX-512 instructions for branches, and a uprobe on one derails the program.
    pub can_be_probed: bool,
}

/// `None` unless all of `code` is instructions that agree on where each begins. A probe in data, or
/// in the middle of an instruction, would change what the program does.
pub fn decode(arch: Arch, code: &[u8], extent: Range<u64>) -> Option<Vec<Instruction>> {
    const X86_LOCK: u8 = 0xf0;
    let code = code.get(..usize::try_from(extent.end.checked_sub(extent.start)?).ok()?)?;
    let all = match arch {
        Arch::X86_64 => x86(code, extent.start)?,
        Arch::Aarch64 => aarch64(code, extent.start),
        Arch::I386 | Arch::PowerPc => return None,
    };
    let begins_one = |address| all.binary_search_by_key(&address, |it| it.address).is_ok();
    // glibc jumps over the prefix while there is only one thread.
    let skips_lock = |address: u64| {
        begins_one(address - 1) && code[(address - 1 - extent.start) as usize] == X86_LOCK
    };
    let agrees = |instruction: &Instruction| match instruction.flow {
        Flow::Jump { target, .. } if extent.contains(&target) => {
            begins_one(target) || skips_lock(target)
        }
        _ => true,
    };
    (begins_one(extent.start) && all.iter().all(agrees)).then_some(all)
}

fn x86(code: &[u8], start: u64) -> Option<Vec<Instruction>> {
    let mut previous = iced_x86::Instruction::default();
    let decoded = Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().map(|it| {
        let target = it.near_branch_target();
        // A table of offsets is added to its base just before the jump.
        let follows_sum = previous.mnemonic() == Mnemonic::Add
            && previous.op1_kind() == OpKind::Register
            && previous.op0_register() == it.op0_register();
        let flow = match it.flow_control() {
            FlowControl::Return => Flow::Return,
            FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
            FlowControl::UnconditionalBranch => Flow::Jump { target, is_conditional: false },
            FlowControl::ConditionalBranch => Flow::Jump { target, is_conditional: true },
            FlowControl::IndirectBranch if it.is_ip_rel_memory_operand() => {
                Flow::ThroughSlot(it.ip_rel_memory_address())
            }
            // That prefix is `notrack`.
            FlowControl::IndirectBranch if follows_sum || it.segment_prefix() == Register::DS => {
                Flow::Switch
            }
            FlowControl::IndirectBranch => Flow::Indirect,
            _ => Flow::Next,
        };
        let reads_memory = it.op_kinds().any(|kind| kind == OpKind::Memory);
        let is_evex = it.encoding() == EncodingKind::EVEX;
        let is_trivial = match it.mnemonic() {
            _ if it.op0_register() == Register::RSP => false,
            Mnemonic::Endbr64 | Mnemonic::Nop | Mnemonic::Lea => true,
            Mnemonic::Mov | Mnemonic::Movsx | Mnemonic::Movsxd | Mnemonic::Movzx => !reads_memory,
            Mnemonic::Add | Mnemonic::Sub | Mnemonic::And | Mnemonic::Xor => !reads_memory,
            Mnemonic::Cmp | Mnemonic::Test => !reads_memory,
            _ => is_evex && !reads_memory,
        };
        let is_emulated = it.is_jcc_short_or_near()
            || it.is_jmp_short_or_near()
            || it.is_call_near()
            || it.code() == Code::Push_r64
            || (it.mnemonic() == Mnemonic::Nop && it.len() == 1);
        previous = it;
        let (address, can_be_probed) = (it.ip(), !is_evex);
        (!it.is_invalid()).then_some(Instruction {
            address,
            flow,
            is_emulated,
            is_trivial,
            can_be_probed,
        })
    });
    decoded.collect()
}

fn aarch64(code: &[u8], start: u64) -> Vec<Instruction> {
    let (mut all, mut literals, mut previous) = (Vec::new(), Vec::<Range<u64>>::new(), 0);
    for (address, &bytes) in (start..).step_by(4).zip(code.as_chunks().0) {
        let word = u32::from_le_bytes(bytes);
        let is = |mask: u32, pattern: u32| word & mask == pattern;
        let target = |lowest: u32, bits: u32| {
            let words = (word << (32 - lowest - bits)).cast_signed() >> (32 - bits);
            address.wrapping_add_signed(4 * i64::from(words))
        };
        literals.retain(|literal| literal.end > address);
        if literals.iter().any(|literal| literal.contains(&address)) {
            continue;
        }
        // Go keeps constants among the code, and loads them by their distance.
        let loads_literal = is(0x3b00_0000, 0x1800_0000);
        if loads_literal {
            let bytes = if is(1 << 26, 0) { 4 << (word >> 30 & 1) } else { 4 << (word >> 30) };
            literals.push(target(5, 19)..target(5, 19).saturating_add(bytes));
        }
        // add xN, xM, wK, sxtb #2, as a table of offsets needs
        let follows_sum = previous & 0xff00_001f == 0x8b00_0000 | word >> 5 & 0x1f;
        let jump = |target, is_conditional| Flow::Jump { target, is_conditional };
        let flow = match word {
            // ret by any register, and the two that authenticate
            _ if is(0xffff_fc1f, 0xd65f_0000) || is(0xffff_fbff, 0xd65f_0bff) => Flow::Return,
            _ if is(0xfc00_0000, 0x1400_0000) => jump(target(0, 26), false),
            // b.cond, cbz, and then tbz
            _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
                jump(target(5, 19), true)
            }
            _ if is(0x7e00_0000, 0x3600_0000) => jump(target(5, 14), true),
            _ if is(0xfc00_0000, 0x9400_0000) || is(0xfeff_f000, 0xd63f_0000) => Flow::Call,
            _ if is(0xfeff_f000, 0xd61f_0000) && follows_sum => Flow::Switch,
            _ if is(0xfeff_f000, 0xd61f_0000) => Flow::Indirect,
            _ => Flow::Next,
        };
        // adr and adrp are the others.
        let is_emulated = flow != Flow::Next || loads_literal || is(0x1f00_0000, 0x1000_0000);
        // bti, paciasp and the other hints, which older kernels refuse to probe
        let is_hint = is(0xffff_f01f, 0xd503_201f);
        all.push(Instruction {
            address,
            flow,
            is_emulated,
            is_trivial: is_hint,
            can_be_probed: !is_hint,
        });
        previous = word;
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flows(arch: Arch, code: &[u8]) -> Option<Vec<Flow>> {
        let all = decode(arch, code, 0x100..0x100 + code.len() as u64)?;
        Some(all.iter().map(|it| it.flow).collect())
    }

    #[test]
    fn code_that_does_not_agree_with_itself_is_refused() {
        // je +1; mov $0xc3, %al; ret
        assert_eq!(flows(Arch::X86_64, &[0x74, 0x01, 0xb0, 0xc3, 0xc3]), None);
        // ret, and the start of another instruction
        assert_eq!(flows(Arch::X86_64, &[0xc3, 0x48, 0x8b]), None);
        // je +1; lock incl (%rdi); ret
        let skip = Flow::Jump { target: 0x103, is_conditional: true };
        let found = flows(Arch::X86_64, &[0x74, 0x01, 0xf0, 0xff, 0x07, 0xc3]);
        assert_eq!(found.unwrap(), [skip, Flow::Next, Flow::Return]);
    }

    #[test]
    fn a_constant_among_arm_instructions_is_none_of_them() {
        // ldr w0, +8; ret; a constant that reads as ret
        let code = [0x1800_0040u32, 0xd65f_03c0, 0xd65f_03c0].map(u32::to_le_bytes);
        assert_eq!(flows(Arch::Aarch64, code.as_flattened()).unwrap(), [Flow::Next, Flow::Return]);
    }
}
