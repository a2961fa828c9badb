//! The memory of a process that is running now.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use procfs_core::FromRead;
use procfs_core::process::{MemoryMap, MemoryMaps};

use crate::sample::Pid;

/// Up to `length` bytes: fewer at the end of a mapping, and none if the thread is gone or closed to us.
pub fn read(tid: Pid, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let file = File::open(format!("/proc/{tid}/mem"));
    let filled = file.and_then(|file| file.read_at(&mut bytes, address)).unwrap_or(0);
    bytes.truncate(filled);
    bytes
}

/// None if the thread is gone or closed to us.
pub fn maps(tid: Pid) -> Vec<MemoryMap> {
    let text = fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
    MemoryMaps::from_read(String::from_utf8_lossy(&text).as_bytes())
        .map_or(Vec::new(), |maps| maps.0)
}
