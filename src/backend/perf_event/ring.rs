//! The ring buffer that the kernel writes records to.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{MmapOptions, MmapRaw};

use crate::bytes::ByteOrder;
use crate::host;
use crate::perf_data::record_header::RecordHeader;

/// Of `data_head` and `data_tail` in `perf_event_mmap_page`.
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;
/// The kernel's positions are `unsigned long`s kept in 64-bit fields. 32-bit targets may lack 64-bit
/// atomics, so they use the low half.
const LOW_HALF: usize = if cfg!(target_endian = "big") { 8 - size_of::<usize>() } else { 0 };

/// A sample's fields before its stack fit in this, with the longest call chain of a usual kernel.
const PEEKED_BYTES: usize = 2048;

pub struct Ring {
    /// One page of control fields, then `size` bytes of data.
    map: Arc<MmapRaw>,
    size: usize,
    /// Holds a record that wraps around the end.
    joined: Vec<u8>,
}

impl Ring {
    /// `size` is a power of two and at least a page. The mapping is writable, which is what tells the
    /// kernel not to overwrite unread records.
    pub fn map(event: &File, size: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(host::page_size() + size).map_raw(event)?;
        Ok(Self { map: map.into(), size, joined: Vec::new() })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn observer(&self) -> Observer {
        let ring = Self { map: self.map.clone(), size: self.size, joined: Vec::new() };
        Observer { seen: ring.position(HEAD_OFFSET).load(Ordering::Relaxed), ring }
    }

    fn position(&self, offset: usize) -> &AtomicUsize {
        // SAFETY: the field is aligned, lies in the first page, and is only ever accessed atomically.
        unsafe { AtomicUsize::from_ptr(self.map.as_mut_ptr().add(offset + LOW_HALF).cast()) }
    }

    /// The published bytes from `position` on, in two parts if they wrap.
    ///
    /// # Safety
    /// They must lie between the tail and the head, and not be used once the tail has passed them.
    unsafe fn bytes<'a>(&self, position: usize, length: usize) -> (&'a [u8], &'a [u8]) {
        let start = position & (self.size - 1);
        let first = length.min(self.size - start);
        // SAFETY: both parts lie in the data area, and the kernel leaves unconsumed bytes alone.
        unsafe {
            let data = self.map.as_ptr().add(self.map.len() - self.size);
            (
                std::slice::from_raw_parts(data.add(start), first),
                std::slice::from_raw_parts(data, length - first),
            )
        }
    }

    /// Whether a record of at most `largest` bytes could have failed to fit.
    pub fn is_nearly_full(&self, largest: usize) -> bool {
        let [head, tail] =
            [HEAD_OFFSET, TAIL_OFFSET].map(|at| self.position(at).load(Ordering::Relaxed));
        head.wrapping_sub(tail) > self.size.saturating_sub(largest).max(self.size / 2)
    }

    /// Hands over each record that is in the ring now, and frees its room.
    pub fn drain(&mut self, mut consume: impl FnMut(&[u8])) {
        self.drain_while(|record| {
            consume(record);
            true
        });
    }

    /// The record for which `consume` returns false stays in the ring, with those after it.
    pub fn drain_while(&mut self, mut consume: impl FnMut(&[u8]) -> bool) {
        let head = self.position(HEAD_OFFSET).load(Ordering::Acquire);
        let mut tail = self.position(TAIL_OFFSET).load(Ordering::Relaxed);
        while tail != head {
            let available = head.wrapping_sub(tail).min(self.size);
            // SAFETY: the range ends at the head, and the tail moves only after its last use below.
            let (first, second) = unsafe { self.bytes(tail, available) };
            // Records are multiples of eight bytes, so a header never wraps.
            let size =
                RecordHeader::decode(first, ByteOrder::NATIVE).map_or(0, |header| header.size);
            if !(RecordHeader::SIZE..=available).contains(&size) {
                tail = head;
            } else {
                let record = if size <= first.len() {
                    &first[..size]
                } else {
                    first.clone_into(&mut self.joined);
                    self.joined.extend_from_slice(&second[..size - first.len()]);
                    &self.joined
                };
                if !consume(record) {
                    return;
                }
                tail = tail.wrapping_add(size);
            }
            self.position(TAIL_OFFSET).store(tail, Ordering::Release);
        }
    }
}

/// Looks at new records from another thread, and leaves them in the ring.
pub struct Observer {
    ring: Ring,
    seen: usize,
}

impl Observer {
    /// Hands over the start of each record since the last call, unless it has fallen far behind.
    pub fn peek(&mut self, mut look: impl FnMut(&[u8])) {
        let Self { ring, seen } = self;
        let head = || ring.position(HEAD_OFFSET).load(Ordering::Acquire);
        let (end, mut copy) = (head(), [[0; 8]; PEEKED_BYTES / 8]);
        let mut position = std::mem::replace(seen, end);
        while position != end {
            let words = &mut copy[..end.wrapping_sub(position).min(PEEKED_BYTES) / 8];
            for (index, word) in words.iter_mut().enumerate() {
                let offset = ring.map.len() - ring.size
                    + (position.wrapping_add(8 * index) & (ring.size - 1));
                // SAFETY: the word is aligned and lies in the data area. The kernel may be writing
                // over it, which the head then shows.
                *word = unsafe { ring.map.as_ptr().add(offset).cast::<u64>().read_volatile() }
                    .to_ne_bytes();
            }
            let bytes = words.as_flattened();
            let size = RecordHeader::decode(bytes, ByteOrder::NATIVE).map_or(0, |it| it.size);
            let is_intact = head().wrapping_sub(position) <= ring.size / 2;
            if !is_intact || !(RecordHeader::SIZE..=end.wrapping_sub(position)).contains(&size) {
                return;
            }
            look(&bytes[..size.min(bytes.len())]);
            position = position.wrapping_add(size.next_multiple_of(8));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn records_of_any_size_come_out_whole_across_the_wrap() {
        let (page, size) = (host::page_size(), host::page_size());
        let file = tempfile::tempfile().unwrap();
        file.set_len((page + size) as u64).unwrap();
        let mut ring = Ring::map(&file, size).unwrap();
        // Start just below the point at which the positions themselves wrap.
        let mut head = 0usize.wrapping_sub(20 * size);
        ring.position(TAIL_OFFSET).store(head, Ordering::Relaxed);

        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut written = Vec::new();
            for _ in 0..random.usize(0..4) {
                let mut record: Vec<u8> =
                    (0..8 * random.usize(1..size / 32)).map(|_| random.u8(..)).collect();
                let length = record.len() as u16;
                record[6..8].copy_from_slice(&length.to_ne_bytes());
                for word in record.chunks(8) {
                    file.write_all_at(word, (page + head % size) as u64).unwrap();
                    head = head.wrapping_add(8);
                }
                written.push(record);
            }
            ring.position(HEAD_OFFSET).store(head, Ordering::Release);
            let mut read = Vec::new();
            ring.drain(|record| read.push(record.to_vec()));
            assert_eq!(read, written);
            assert_eq!(ring.position(TAIL_OFFSET).load(Ordering::Relaxed), head);
        }
    }
}
