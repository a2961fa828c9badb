//! Reads a thread of a halted process.

use super::syscall;
use crate::arch::Arch;
use crate::child::trace::{Registers, Thread};
use crate::sample::{Identity, Mapping};

/// The word of `struct reg` that holds each register, in perf's order: ax, bx, cx, dx, si, di, bp,
/// sp and ip.
const I386_WORDS: [usize; 9] = [10, 7, 9, 8, 4, 3, 5, 16, 13];
const PAGE_BYTES: usize = 4096;

pub struct Inspector(Thread);

impl Inspector {
    pub fn new(thread: Thread) -> Self {
        Self(thread)
    }

    pub fn name(&self) -> Option<Vec<u8>> {
        syscall::stop_info(self.0.tid).as_ref().map(name)
    }

    pub fn registers(&self) -> Option<Registers> {
        let words = syscall::i386_registers(self.0.tid)?;
        let values = I386_WORDS.map(|word| words[word].into()).into();
        Some(Registers { arch: Arch::I386, values })
    }

    /// Returns how many bytes were read before the memory ended. A read that meets the end fails as
    /// a whole, so it goes a page at a time.
    pub fn read_memory(&self, address: u64, bytes: &mut [u8]) -> usize {
        let mut length = 0;
        while length < bytes.len() {
            let Some(from) = (address as usize).checked_add(length) else { break };
            let end = bytes.len().min(length + PAGE_BYTES - from % PAGE_BYTES);
            if !syscall::read_memory(self.0.pid, from, &mut bytes[length..end]) {
                break;
            }
            length = end;
        }
        length
    }

    /// Changes when the mappings do.
    pub fn mappings_version(&self) -> Option<u64> {
        syscall::map_timestamp(self.0.pid).map(u64::from)
    }

    pub fn executable_mappings(&self) -> Vec<Mapping> {
        let mut cursor = 0;
        let entries = std::iter::from_fn(|| syscall::next_map_entry(self.0.pid, &mut cursor));
        let executable = entries.filter(|(entry, _)| entry.pve_prot & libc::PROT_EXEC as u32 != 0);
        executable.map(|(entry, path)| mapping(&entry, path)).collect()
    }
}

pub fn name(info: &libc::ptrace_lwpinfo) -> Vec<u8> {
    info.pl_tdname.iter().map(|&letter| letter as u8).take_while(|&byte| byte != 0).collect()
}

fn mapping(entry: &libc::ptrace_vm_entry, path: Vec<u8>) -> Mapping {
    let identity = match u64::try_from(entry.pve_fileid) {
        Ok(number @ 1..) => Identity::Inode { major: 0, minor: 0, number, generation: 0 },
        _ => Identity::Unknown,
    };
    Mapping {
        start: entry.pve_start.into(),
        // The end is inclusive.
        length: u64::from(entry.pve_end - entry.pve_start) + 1,
        file_offset: entry.pve_offset.into(),
        executable: true,
        kernel: false,
        path: if path.is_empty() { b"//anon".into() } else { path },
        identity,
    }
}
