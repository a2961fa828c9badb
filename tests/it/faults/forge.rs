//! Recordings that no recorder would write. They are built in pipe mode, which has no offsets.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::harness::Lab;

/// Where [`Forged::map`] puts a file.
pub const BASE: u64 = 0x1000_0000;
pub const PID: u64 = 7;

const IN_USER_MODE: u16 = 2;
pub const USER_CONTEXT: u64 = -512i64 as u64;

pub struct Forged(Vec<u8>);

impl Forged {
    /// Samples have an address, a thread and a call chain.
    pub fn new() -> Self {
        Self::sampling(0b10_0011, 0)
    }

    /// Samples have an address, a thread, x86-64's stack pointer and program counter, and a stack.
    pub fn with_raw_stacks() -> Self {
        let mut recording = Self::sampling(0b11_0000_0000_0011, 0b1_1000_0000);
        recording.feature(6, b"\x08\0\0\0x86_64\0\0");
        recording
    }

    /// Raw events with the ids 1 to `count`. A sample is its id, and then as for [`Self::new`].
    pub fn with_events(count: u64) -> Self {
        let mut recording = Self::empty();
        for id in 1..=count {
            recording.record(
                64,
                &[64 << 32 | 4, id, 1000, 1 << 16 | 0b10_0011, 0, 0, 0, 0, id],
                &[],
            );
        }
        recording
    }

    /// Samples have an address, a thread, a time and a period, and then `fields`.
    pub fn software(name: &str, config: u64, fields: u64) -> Self {
        let (mut recording, id) = (Self::empty(), 1);
        recording.record(
            64,
            &[64 << 32 | 1, config, 1, 0b1_0000_0111 | fields, 0, 0, 0, 0, id],
            &[],
        );
        recording.record(78, &[2, id], &[name.as_bytes(), b"\0"].concat());
        recording
    }

    /// As [`Self::software`], for cycles on x86-64, with a call chain and a branch stack.
    pub fn with_branches(branch_sample_type: u64) -> Self {
        let (mut recording, fields) = (Self::empty(), 0b1001_0010_0111);
        recording.record(64, &[80 << 32, 0, 1, fields, 0, 0, 0, 0, 0, branch_sample_type], &[]);
        recording.feature(6, b"\x08\0\0\0x86_64\0\0");
        recording
    }

    fn empty() -> Self {
        Self([*b"PERFILE2", 16u64.to_le_bytes()].concat())
    }

    fn sampling(fields: u64, registers: u64) -> Self {
        let mut recording = Self::empty();
        recording.record(64, &[96 << 32, 0, 1000, fields, 0, 0, 0, 0, 0, 0, registers, 0], &[]);
        recording
    }

    /// For records that are to be compressed.
    pub fn without_header() -> Self {
        Self(Vec::new())
    }

    pub fn record(&mut self, kind: u32, words: &[u64], tail: &[u8]) -> &mut Self {
        let size = u16::try_from(8 + 8 * words.len() + tail.len()).unwrap();
        self.0.extend(kind.to_le_bytes());
        self.0.extend([IN_USER_MODE, size].map(u16::to_le_bytes).as_flattened());
        self.0.extend(words.iter().flat_map(|word| word.to_le_bytes()).chain(tail.iter().copied()));
        self
    }

    pub fn feature(&mut self, number: u64, contents: &[u8]) -> &mut Self {
        self.record(80, &[number], contents)
    }

    pub fn round(&mut self) -> &mut Self {
        self.record(68, &[], &[])
    }

    pub fn map(&mut self, path: &Path) -> &mut Self {
        self.map_in(PID, BASE, 1 << 20, path)
    }

    pub fn map_in(&mut self, pid: u64, start: u64, length: u64, path: &Path) -> &mut Self {
        self.record(
            1,
            &[pid << 32 | pid, start, length, 0],
            &[path.as_os_str().as_bytes(), b"\0"].concat(),
        )
    }

    pub fn fork(&mut self, child: u64) -> &mut Self {
        self.record(7, &[PID << 32 | child, PID << 32 | child, 0], &[])
    }

    pub fn build_id(&mut self, path: &Path, id: [u8; 20]) -> &mut Self {
        let body = [&[0; 4], &id[..], &[0; 4], path.as_os_str().as_bytes(), b"\0"].concat();
        self.record(67, &[], &body)
    }

    /// The chain is of offsets from [`BASE`], innermost first.
    pub fn sample(&mut self, chain: &[u64]) -> &mut Self {
        let start = [BASE + chain[0], PID << 32 | PID, 1 + chain.len() as u64, USER_CONTEXT];
        let words: Vec<u64> =
            start.into_iter().chain(chain.iter().map(|offset| BASE + offset)).collect();
        self.record(9, &words, &[])
    }

    pub fn sample_with_stack(&mut self, offset: u64) -> &mut Self {
        let (address, abi, stack_pointer) = (BASE + offset, 2, 0x7000_0000);
        self.record(9, &[address, PID << 32 | PID, abi, stack_pointer, address, 8, address, 8], &[])
    }

    /// Saves an ordinary file, with names for offset 0 of `path`: `depth` frames of the function
    /// `f`, at line 1 of `source`.
    pub fn save_with_names(&mut self, lab: &Lab, path: &Path, source: &Path, depth: usize) {
        let run = (Vec::<String>::new(), 0u64, None::<u64>, 1u32, None::<u32>);
        let (unknown_identity, named, no_counter_times) = (0u32, 0u32, Vec::<u64>::new());
        let frames = vec![(0u32, Some(0u32), 1u32); depth];
        let table = (
            None::<u32>,
            vec![(named, "f")],
            vec![source],
            vec![0u64],
            vec![0u64],
            vec![depth],
            frames,
        );
        let binary = (path.as_os_str().as_bytes(), unknown_identity, table);
        let plain = postcard::to_stdvec(&(run, vec![binary], no_counter_times)).unwrap();
        let names = [&b"PERFMON\x01"[..], &compress(&plain)].concat();

        let bytes =
            |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let stream = self.take();
        let (attr, data) = stream[24..].split_at(96);
        let (entry, data_start, size) = (96 + 16, 104 + 96 + 16, data.len() as u64);
        let header =
            bytes(&[104, entry, 104, entry, data_start, size, 0, 0, 0, 0, 0, 1 << (200 - 192)]);
        let table = bytes(&[data_start + size + 16, names.len() as u64]);
        self.0 = [&stream[..8], &header, attr, &[0; 16], data, &table, &names].concat();
        self.save(lab);
    }

    /// `stream` is one or more zstd frames.
    pub fn compressed(&mut self, stream: &[u8]) -> &mut Self {
        stream.chunks(65_000).for_each(|piece| _ = self.record(81, &[], piece));
        self
    }

    /// What has been added since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0)
    }

    /// Under the name that `report` looks for.
    pub fn save(&mut self, lab: &Lab) {
        std::fs::write(lab.path("perfmon.data"), self.take()).unwrap();
    }
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 3).unwrap()
}
