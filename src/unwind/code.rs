//! The few instructions that the unwinder recognises where tables are silent.

use std::sync::Arc;

use super::jit::JitFrames;
use crate::address_space::{Generation, Maps, Spaces};
use crate::arch::Arch;
use crate::binary::{Binaries, Binary, Elf, ElfAddress};
use crate::host::memory;
use crate::sample::Pid;

const X86_CALL: u8 = 0xe8;
const X86_PUSH_FRAME_POINTER: u8 = 0x55;
const X86_STUB_BYTES: u64 = 16;

/// The code of one process.
pub struct Code<'a> {
    pub maps: &'a Maps,
    pub generation: Generation,
    pub spaces: &'a Spaces,
    pub binaries: &'a Binaries,
    /// One of its threads, if it is running now and its memory may be read.
    pub running: Option<Pid>,
    pub jit: Option<&'a dyn JitFrames>,
}

impl Code<'_> {
    pub fn at(&self, address: u64) -> Option<(Arc<Binary>, ElfAddress)> {
        let place = self.maps.find(address)?;
        let binary = self.binaries.get(place.module, self.spaces.module(place.module)).ok()?;
        let address = binary.elf.address_of(place.offset)?;
        Some((binary, address))
    }

    /// Whether the JIT code at this return address only drops one word and returns. CPython puts such
    /// a frame, with no frame pointer, around each function so that profilers can name it.
    pub fn only_returns(&self, arch: Arch, return_address: u64) -> bool {
        // add $8, %rsp; ret
        const EPILOGUE: [u8; 5] = [0x48, 0x83, 0xc4, 0x08, 0xc3];
        let running = self.running.filter(|_| arch == Arch::X86_64);
        running.is_some_and(|tid| memory::read(tid, return_address, EPILOGUE.len()) == EPILOGUE)
    }
}

fn before(elf: &Elf, address: ElfAddress, length: u64) -> &[u8] {
    elf.loaded_from(ElfAddress(address.0.wrapping_sub(length)))
        .get(..length as usize)
        .unwrap_or_default()
}

fn instruction_before(elf: &Elf, address: ElfAddress, decode: fn([u8; 4]) -> u32) -> u32 {
    before(elf, address, 4).try_into().map_or(0, decode)
}

/// Whether the instruction that ends at `address` could be a call.
pub fn follows_call(arch: Arch, elf: &Elf, address: ElfAddress) -> bool {
    match arch {
        Arch::X86_64 | Arch::I386 => {
            let is_indirect = |length| matches!(before(elf, address, length), [0xff, modrm, ..] if modrm >> 3 & 7 == 2);
            direct_call_distance(arch, elf, address).is_some()
                || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
        }
        // bl, or blr with or without authentication.
        Arch::Aarch64 => {
            let instruction = instruction_before(elf, address, u32::from_le_bytes);
            instruction >> 26 == 0x25 || instruction & 0xfeff_f000 == 0xd63f_0000
        }
        // Any branch with its link bit set.
        Arch::PowerPc => {
            let instruction = instruction_before(elf, address, u32::from_be_bytes);
            matches!(instruction >> 26, 16 | 18 | 19) && instruction & 1 == 1
        }
    }
}

/// How far from `return_address` the direct call before it goes.
pub fn direct_call_distance(arch: Arch, elf: &Elf, return_address: ElfAddress) -> Option<i64> {
    match arch {
        Arch::X86_64 | Arch::I386 => match *before(elf, return_address, 5) {
            [X86_CALL, a, b, c, d] => Some(i32::from_le_bytes([a, b, c, d]).into()),
            _ => None,
        },
        Arch::Aarch64 => {
            let instruction = instruction_before(elf, return_address, u32::from_le_bytes);
            (instruction >> 26 == 0x25)
                .then(|| i64::from((instruction << 6).cast_signed() >> 4) - 4)
        }
        Arch::PowerPc => {
            let instruction = instruction_before(elf, return_address, u32::from_be_bytes);
            (instruction >> 26 == 18 && instruction & 3 == 1)
                .then(|| i64::from(((instruction & !3) << 6).cast_signed() >> 6) - 4)
        }
    }
}

/// Whether code that starts with these bytes sets up a frame at once.
pub fn opens_frame(arch: Arch, code: &[u8]) -> bool {
    match arch {
        Arch::X86_64 | Arch::I386 => {
            matches!(
                code,
                [X86_PUSH_FRAME_POINTER, ..] | [0xf3, 0x0f, 0x1e, _, X86_PUSH_FRAME_POINTER, ..]
            )
        }
        Arch::Aarch64 | Arch::PowerPc => false,
    }
}

/// How many words an x86 PLT stub has pushed when it reaches `address`.
pub fn words_pushed_in_stub(elf: &Elf, section: ElfAddress, address: ElfAddress) -> i64 {
    let within = (address.0 - section.0) % X86_STUB_BYTES;
    match elf.loaded_from(ElfAddress(address.0 - within)) {
        // The shared first stub is entered with one word pushed, and pushes another.
        [0xff, 0x35 | 0xb3, ..] => 1 + i64::from(within >= 6),
        // jmp *slot; push index; jmp first
        [0xff, 0x25 | 0xa3, _, _, _, _, 0x68, ..] => i64::from(within >= 11),
        // endbr; push index; jmp first
        [0xf3, 0x0f, 0x1e, _, 0x68, ..] => i64::from(within >= 9),
        _ => 0,
    }
}
