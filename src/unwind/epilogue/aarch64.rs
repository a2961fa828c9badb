//! What an AArch64 instruction does to the stack and the registers.

use super::machine::{Flow, Machine};

/// As an operand of most instructions, this number is the zero register instead.
const SP: usize = 31;

#[derive(Clone, Copy)]
struct Instruction(u32);

impl Instruction {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn field(self, lowest: u32, bits: u32) -> usize {
        (self.0 >> lowest & ((1 << bits) - 1)) as usize
    }

    fn signed(self, lowest: u32, bits: u32) -> i32 {
        (self.0 << (32 - lowest - bits)).cast_signed() >> (32 - bits)
    }
}

/// As [`super::x86::exits`]: `mov x8, #exit; svc #0`.
pub fn exits(code: &[u8]) -> bool {
    code.starts_with(&[0xa8, 0x0b, 0x80, 0xd2, 0x01, 0, 0, 0xd4])
}

pub fn execute(machine: &mut Machine, code: &[u8], address: u64) -> Flow {
    let Some(it) = code.first_chunk().map(|&bytes| Instruction(u32::from_le_bytes(bytes))) else {
        return Flow::Stop;
    };
    let target = |lowest, bits| address.wrapping_add_signed(4 * i64::from(it.signed(lowest, bits)));
    match it.0 {
        // ret, plain or authenticating
        0xd65f_03c0 | 0xd65f_0bff | 0xd65f_0fff => Flow::Return,
        // br x16 or x17, the linker's registers
        0xd61f_0200 | 0xd61f_0220 => Flow::TailCall,
        _ if it.is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(0, 26)),
        _ if it.is(0xfc00_0000, 0x9400_0000) => Flow::Call(Some(target(0, 26))),
        // b.cond, cbz, and then tbz
        _ if it.is(0xff00_0000, 0x5400_0000) || it.is(0x7e00_0000, 0x3400_0000) => {
            Flow::Branch(target(5, 19))
        }
        _ if it.is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        _ if it.is(0xfeff_f000, 0xd63f_0000) => Flow::Call(None),
        _ if it.is(0xfeff_f000, 0xd61f_0000) => Flow::IndirectJump,
        // udf, brk, or a return by another register
        _ if it.0 >> 16 == 0
            || it.is(0xffe0_001f, 0xd420_0000)
            || it.is(0xfe00_0000, 0xd600_0000) =>
        {
            Flow::Stop
        }
        _ => {
            if it.is(0x0a00_0000, 0x0800_0000) {
                transfer(machine, it)
            } else {
                compute(machine, it)
            }
            Flow::Next
        }
    }
}

fn compute(machine: &mut Machine, it: Instruction) {
    let (to, from) = (it.field(0, 5), it.field(5, 5));
    if it.is(0xbf80_0000, 0x9100_0000) {
        // add or sub, of a constant
        let amount = (it.field(10, 12) << (12 * it.field(22, 1))) as i32;
        machine.registers[to] =
            machine.registers[from].plus(if it.field(30, 1) == 1 { -amount } else { amount });
    } else if it.is(0xffe0_ffe0, 0xaa00_03e0) && to != SP && it.field(16, 5) != SP {
        // mov
        machine.registers[to] = machine.registers[it.field(16, 5)];
    } else if it.is(0xffa0_f800, 0x0420_5000)
        || it.is(0x3fe0_0000, 0x0b20_0000)
        || (it.is(0x1f80_0000, 0x1200_0000) && it.field(29, 2) != 3)
    {
        // addvl, add or sub of an extended register, and logic with a constant can set the stack pointer.
        machine.clobber(to);
    } else if (it.is(0x1c00_0000, 0x1000_0000) || it.is(0x0e00_0000, 0x0a00_0000)) && to != SP {
        machine.clobber(to);
    }
}

/// Loads and stores.
fn transfer(machine: &mut Machine, it: Instruction) {
    const AFTER: usize = 1;
    const BEFORE: usize = 3;
    let (base, is_vector, size) = (it.field(5, 5), it.field(26, 1) == 1, it.field(30, 2));
    // The registers, whether they are whole words, the offset, and when the base register moves by it.
    let (count, are_words, offset, moves) = if it.is(0x3a00_0000, 0x2800_0000) {
        let scale = 4 << if is_vector { size } else { size >> 1 };
        (2, size == 2, it.signed(15, 7) * scale, it.field(23, 2))
    } else if it.is(0x3b20_0000, 0x3800_0000) {
        (1, size == 3, it.signed(12, 9), it.field(10, 2))
    } else if it.is(0x3b00_0000, 0x3900_0000) {
        (1, size == 3, (it.field(10, 12) << size) as i32, 0)
    } else if it.is(0xbfbf_0000, 0x0c9f_0000) {
        // ld1 and its kin, of one to four vectors
        let vectors = [4, 4, 3, 3 - 2 * it.field(12, 1), 2, 2, 0, 0][it.field(13, 3)];
        (0, false, (vectors << (3 + it.field(30, 1))) as i32, AFTER)
    } else {
        return;
    };
    let is_load = it.field(22, if count == 2 { 1 } else { 2 }) != 0;
    let moved = machine.registers[base].plus(offset);
    let first = if moves == AFTER { machine.registers[base] } else { moved };
    for (register, address) in
        [(it.field(0, 5), first), (it.field(10, 5), first.plus(8))].into_iter().take(count)
    {
        match is_load {
            _ if is_vector || register == SP => {}
            true if are_words => machine.registers[register] = machine.load(address),
            true => machine.clobber(register),
            false if are_words => machine.store(address, machine.registers[register]),
            false => {}
        }
    }
    if let AFTER | BEFORE = moves {
        machine.registers[base] = moved;
    }
}
