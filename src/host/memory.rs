//! The memory of a process that is running now.

use std::fs;
use std::ops::Range;

use procfs_core::FromRead;
use procfs_core::process::{MemoryMap, MemoryMaps};

use crate::sample::Pid;

/// None if the thread is gone or closed to us.
pub fn maps(tid: Pid) -> Vec<MemoryMap> {
    let text = fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
    MemoryMaps::from_read(String::from_utf8_lossy(&text).as_bytes())
        .map_or(Vec::new(), |maps| maps.0)
}

/// Fills `bytes` from each range in turn, with one system call. Returns how many it filled, as it
/// stops at the first page that cannot be read.
pub fn gather(tid: Pid, ranges: &[Range<u64>], bytes: &mut [u8]) -> usize {
    std::cfg_select! {
        target_os = "linux" => {
            use nix::sys::uio::{RemoteIoVec, process_vm_readv};
            let remote = ranges.iter().map_while(|range| {
                Some(RemoteIoVec { base: range.start.try_into().ok()?, len: (range.end - range.start) as usize })
            });
            let (thread, local) = (nix::unistd::Pid::from_raw(tid), std::io::IoSliceMut::new(bytes));
            process_vm_readv(thread, &mut [local], &Vec::from_iter(remote)).unwrap_or(0)
        }
        _ => {
            let _ = (tid, ranges, bytes);
            0
        }
    }
}

/// Up to `length` bytes: fewer at the end of a mapping, and none if the thread is gone or closed to us.
pub fn read(tid: Pid, address: u64, length: usize) -> Vec<u8> {
    let (mut bytes, range) = (vec![0; length], address..address.saturating_add(length as u64));
    let filled = gather(tid, &[range], &mut bytes);
    bytes.truncate(filled);
    bytes
}

pub fn open_for_writing(pid: Pid) -> Option<fs::File> {
    fs::File::options().write(true).open(format!("/proc/{pid}/mem")).ok()
}
