//! What the targets in `fuzz/` call. Each function takes any bytes, and panics only at a fault of ours.

mod device_tree;
mod events;
mod jit;
mod names;
mod recording;
mod unwind;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use nix::sys::memfd::{MFdFlags, memfd_create};

pub use device_tree::device_tree;
pub use events::events;
pub use jit::jit;
pub use names::{script_tables, symbols};
pub use recording::recording;
pub use unwind::{go_table, unwind};

/// A regular file that never reaches the disk.
struct MemoryFile(File);

impl MemoryFile {
    fn new(contents: &[u8]) -> Self {
        let file = Self(memfd_create("input", MFdFlags::MFD_CLOEXEC).unwrap().into());
        file.replace(contents);
        file
    }

    fn replace(&self, contents: &[u8]) {
        self.0.set_len(0).and_then(|()| self.0.write_all_at(contents, 0)).unwrap();
    }

    fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }
}
