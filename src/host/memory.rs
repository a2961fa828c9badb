//! The memory of a process that is running now.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::sample::Pid;

/// Up to `length` bytes: fewer at the end of a mapping, and none if the thread is gone or closed to us.
pub fn read(tid: Pid, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let file = File::open(format!("/proc/{tid}/mem"));
    let filled = file.and_then(|file| file.read_at(&mut bytes, address)).unwrap_or(0);
    bytes.truncate(filled);
    bytes
}
