//! What the unwinder and the namer are given: registers, a copied stack and a binary.

use std::fs::{self, File};
use std::sync::LazyLock;

use object::{Object, ObjectSection};

use super::MemoryFile;
use crate::arch::Arch;
use crate::binary::Search;
use crate::bytes::{ByteOrder, Encoder};
use crate::profile::Filter;
use crate::profile::build::{self, Grain, Input, LoadOptions};
use crate::sample::attr::{Attr, field};

const ARCHITECTURES: [(&str, ByteOrder); 4] = [
    ("x86_64", ByteOrder::Little),
    ("i686", ByteOrder::Little),
    ("aarch64", ByteOrder::Little),
    ("ppc", ByteOrder::Big),
];
const CODE: u64 = 0x1000_0000;
const STACK: u64 = 0x7000_0000;
const PID: i32 = 7;
const REGISTERS: usize = 34;
const STACK_WORDS: usize = 64;
/// Later samples meet the rules and the callers that earlier ones have left behind.
const SAMPLES: usize = 4;
const SAMPLE_BYTES: usize = 2 * (REGISTERS + STACK_WORDS);

/// Records by their numbers in `perf.data`.
const MMAP: u32 = 1;
const SAMPLE: u32 = 9;
const ATTR: u32 = 64;
const FEATURE: u32 = 80;
const FEATURE_ARCH: u64 = 6;
const IN_USER_MODE: u16 = 2;

/// The input is a byte that chooses the architecture, the samples, and then the ELF file.
pub fn unwind(input: &[u8]) {
    let Some((&choice, input)) = input.split_first() else { return };
    let Some((samples, elf)) = input.split_at_checked(SAMPLES * SAMPLE_BYTES) else { return };
    let (name, order) = ARCHITECTURES[usize::from(choice) % ARCHITECTURES.len()];
    let (arch, elf) = (Arch::from_name(name).unwrap(), MemoryFile::new(elf));

    let mut out = Encoder::new(order);
    out.u64(u64::from_le_bytes(*b"PERFILE2")).u64(16);
    let attr = Attr {
        period: 1,
        sample_type: field::IP | field::TID | field::REGS_USER | field::STACK_USER,
        user_registers: arch.sampled_registers(),
        ..Attr::default()
    };
    out.record(ATTR, 0, |out| attr.encode(out));
    out.record(FEATURE, 0, |out| _ = out.u64(FEATURE_ARCH).u32(12).padded(name.as_bytes(), 12));
    out.record(MMAP, IN_USER_MODE, |out| {
        out.i32(PID).i32(PID).u64(CODE).u64(1 << 15).u64(0).c_string(elf.path().as_bytes());
    });
    for sample in samples.chunks(SAMPLE_BYTES) {
        out.record(SAMPLE, IN_USER_MODE, |out| encode_sample(out, arch, sample));
    }

    let recording = MemoryFile::new(&out.bytes);
    let input = Input::Recording { name: name.into(), file: File::open(recording.path()).unwrap() };
    let options = LoadOptions {
        search: Search::default(),
        keeps_inferred_frames: true,
        filter: Filter::default(),
        grain: Grain::Stacks,
        ..LoadOptions::default()
    };
    let profile = build::load(vec![input], &options).unwrap();
    let kept: u64 = profile.buckets.iter().map(|bucket| bucket.cost.samples).sum();
    assert_eq!(kept, SAMPLES as u64, "no stack and no binary may cost a sample");
}

/// The input is the samples, and then changes to the table of the Go program that `seed.py` builds.
pub fn go_table(input: &[u8]) {
    static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
        fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/corpus/go-program")).unwrap()
    });
    let Some((samples, changes)) = input.split_at_checked(SAMPLES * SAMPLE_BYTES) else { return };
    let file = object::File::parse(&**PROGRAM).unwrap();
    let (start, length) = file.section_by_name(".gopclntab").unwrap().file_range().unwrap();
    let mut changed = [&[0], samples, &PROGRAM].concat();
    for &[a, b, c, byte] in changes.as_chunks().0 {
        changed[1
            + samples.len()
            + (start + u64::from(u32::from_le_bytes([a, b, c, 0])) % length) as usize] = byte;
    }
    unwind(&changed);
}

fn encode_sample(out: &mut Encoder, arch: Arch, bytes: &[u8]) {
    let mut words = bytes.as_chunks().0.iter().map(|&pair| word(u16::from_le_bytes(pair)));
    let is_64_bit = arch.word_bytes() == 8;
    out.u64(CODE).i32(PID).i32(PID).u64(if is_64_bit { 2 } else { 1 });
    let registers: Vec<u64> = words.by_ref().take(REGISTERS).collect();
    for &value in &registers[..arch.sampled_registers().count_ones() as usize] {
        out.u64(value);
    }
    let size = STACK_WORDS as u64 * arch.word_bytes();
    out.u64(size);
    for value in words {
        _ = if is_64_bit { out.u64(value) } else { out.u32(value as u32) };
    }
    out.u64(size);
}

/// Random words would point nowhere. These point into the code or the stack, or are extreme.
fn word(choice: u16) -> u64 {
    match choice {
        0..0x8000 => CODE + u64::from(choice),
        0x8000..0xe000 => STACK + u64::from(choice % 256) * 4,
        0xe000..0xf000 => u64::from(choice % 16),
        0xf000.. => u64::MAX - u64::from(choice % 256),
    }
}
