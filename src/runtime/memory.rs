//! Follows pointers through another process's memory, in few system calls.
//!
//! Nothing that is read can be trusted, so each read can fail and each length has a limit.

use std::ops::Range;

use foldhash::HashMap;

use crate::host::memory;
use crate::sample::Pid;

/// Copying this much costs less than finding its page does.
const BLOCK_BYTES: usize = 512;
/// A system call takes no more ranges.
const MAX_BLOCKS_AT_ONCE: usize = 1024;
const MAX_BLOCKS: usize = 1 << 16;
/// For one stack. The longest real ones take a tenth of this.
const MAX_READS: usize = 1 << 19;
/// Whoever keeps what they read must start afresh once it comes to this.
const MAX_KEPT_BYTES: usize = 160 << 20;
const MAX_C_STRING_BYTES: u64 = 256;

#[derive(Default)]
pub struct Memory {
    tid: Pid,
    /// By its number, where in `bytes` each block is and whether it has been used.
    blocks: HashMap<u64, (usize, bool)>,
    bytes: Vec<u8>,
    used: Vec<u64>,
    reads: usize,
    system_calls: usize,
    /// The total length that [`Self::bytes`] has been asked for.
    given_bytes: usize,
}

impl Memory {
    /// Forgets what has been read.
    pub fn begin(&mut self, tid: Pid) {
        (self.tid, self.reads, self.system_calls) = (tid, 0, 0);
        self.blocks.clear();
        self.bytes.clear();
        self.used.clear();
    }

    /// Whether [`Self::bytes`] has reached its limit. The caller must then drop its caches.
    pub fn is_spent(&self) -> bool {
        self.given_bytes > MAX_KEPT_BYTES
    }

    pub fn start_afresh(&mut self) {
        self.given_bytes = 0;
    }

    /// Whether everything since [`Self::begin`] was read by a single system call.
    pub fn is_from_one_read(&self) -> bool {
        self.system_calls <= 1
    }

    /// Addresses near which there have been reads.
    pub fn used(&self) -> &[u64] {
        &self.used
    }

    pub fn forget_use(&mut self) {
        self.used.clear();
    }

    /// Reads the blocks of all these addresses at once, for the reads that will follow.
    pub fn prefetch(&mut self, addresses: impl IntoIterator<Item = u64>) {
        let numbers = addresses.into_iter().map(|address| address / BLOCK_BYTES as u64);
        let mut numbers = Vec::from_iter(
            numbers.filter(|number| !self.blocks.contains_key(number)).take(MAX_BLOCKS_AT_ONCE),
        );
        if numbers.is_empty() || self.blocks.len() >= MAX_BLOCKS {
            return;
        }
        numbers.sort_unstable();
        numbers.dedup();
        let ranges: Vec<Range<u64>> = numbers
            .chunk_by(|one, next| one + 1 == *next)
            .map(|run| {
                let start = run[0] * BLOCK_BYTES as u64;
                start..start.saturating_add((run.len() * BLOCK_BYTES) as u64)
            })
            .collect();
        let start = self.bytes.len();
        self.system_calls += 1;
        self.bytes.resize(start + numbers.len() * BLOCK_BYTES, 0);
        let filled = memory::gather(self.tid, &ranges, &mut self.bytes[start..]) / BLOCK_BYTES;
        self.bytes.truncate(start + filled * BLOCK_BYTES);
        let places = (start..).step_by(BLOCK_BYTES).map(|offset| (offset, false));
        self.blocks.extend(numbers.into_iter().zip(places).take(filled));
    }

    fn fill(&mut self, mut address: u64, mut bytes: &mut [u8]) -> Option<()> {
        self.reads += 1;
        let end = address.checked_add(bytes.len() as u64).filter(|_| self.reads < MAX_READS)?;
        while !bytes.is_empty() {
            let (number, within) = (address / BLOCK_BYTES as u64, address as usize % BLOCK_BYTES);
            if !self.blocks.contains_key(&number) {
                self.prefetch((address - within as u64..end).step_by(BLOCK_BYTES));
            }
            let (offset, is_used) = self.blocks.get_mut(&number)?;
            if !std::mem::replace(is_used, true) {
                self.used.push(address);
            }
            let part = bytes.split_off_mut(..bytes.len().min(BLOCK_BYTES - within))?;
            part.copy_from_slice(&self.bytes[*offset + within..][..part.len()]);
            address += part.len() as u64;
        }
        Some(())
    }

    fn array<const N: usize>(&mut self, base: u64, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(base.checked_add(offset).filter(|_| base != 0)?, &mut bytes).map(|()| bytes)
    }

    pub fn u64(&mut self, base: u64, offset: u64) -> Option<u64> {
        self.array(base, offset).map(u64::from_le_bytes)
    }

    pub fn u32(&mut self, base: u64, offset: u64) -> Option<u32> {
        self.array(base, offset).map(u32::from_le_bytes)
    }

    pub fn u16(&mut self, base: u64, offset: u64) -> Option<u16> {
        self.array(base, offset).map(u16::from_le_bytes)
    }

    pub fn u8(&mut self, base: u64, offset: u64) -> Option<u8> {
        self.array(base, offset).map(u8::from_le_bytes)
    }

    /// Up to its NUL.
    pub fn c_string(&mut self, address: u64) -> Option<String> {
        let bytes = (0..MAX_C_STRING_BYTES).map(|offset| self.u8(address, offset));
        let bytes: Option<Vec<u8>> = bytes.take_while(|&byte| byte != Some(0)).collect();
        Some(String::from_utf8_lossy(&bytes?).into_owned())
    }

    /// `None` for a length above `limit`.
    pub fn bytes(&mut self, base: u64, offset: u64, length: u64, limit: u64) -> Option<Vec<u8>> {
        let (address, length) =
            (base.checked_add(offset)?, (length <= limit).then_some(length as usize)?);
        self.given_bytes = self.given_bytes.saturating_add(length);
        if self.is_spent() {
            return None;
        }
        if length > 8 * BLOCK_BYTES {
            return Some(memory::read(self.tid, address, length))
                .filter(|bytes| bytes.len() == length);
        }
        let mut bytes = vec![0; length];
        self.fill(address, &mut bytes).map(|()| bytes)
    }
}
