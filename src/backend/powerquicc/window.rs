//! The block, mapped into our address space.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::{Ordering, fence};

use memmap2::{MmapOptions, MmapRaw};

use super::registers::{BLOCK_BYTES, Register, Registers};

pub struct Window {
    map: MmapRaw,
    /// Whoever can reach the registers holds the lock on them.
    _lock: File,
}

impl Window {
    pub fn map(device: &File, offset: u64, lock: File) -> io::Result<Self> {
        let map = MmapOptions::new().offset(offset).len(BLOCK_BYTES).map_raw(device)?;
        match map.as_ptr().cast::<u32>().is_aligned() {
            true => Ok(Self { map, _lock: lock }),
            false => Err(io::Error::other("the address is not aligned")),
        }
    }

    /// On PowerPC this fence, and no weaker one, is `sync`, which orders accesses to devices.
    fn ordered<T>(&self, register: Register, access: impl FnOnce(*mut u32) -> T) -> T {
        assert!(register.offset() < BLOCK_BYTES);
        fence(Ordering::SeqCst);
        let result = access(self.map.as_mut_ptr().wrapping_add(register.offset()).cast());
        fence(Ordering::SeqCst);
        result
    }
}

impl Registers for Window {
    fn read(&self, register: Register) -> u32 {
        // SAFETY: the word is aligned and within the live mapping, to which no reference exists.
        u32::from_be(self.ordered(register, |word| unsafe { word.read_volatile() }))
    }

    fn write(&self, register: Register, value: u32) {
        // SAFETY: as for reading, and the mapping is writable.
        self.ordered(register, |word| unsafe { word.write_volatile(value.to_be()) });
    }
}
