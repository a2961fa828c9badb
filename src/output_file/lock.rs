//! A file is locked for as long as perfmon writes it, so that no other perfmon takes its name.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use rustix::fs::OFlags;

use super::entry::Entry;

pub fn busy() -> io::Error {
    io::Error::new(
        ErrorKind::WouldBlock,
        "another process is still writing it; wait for that to end, or give -o another name",
    )
}

/// Until the file is closed.
pub fn take(file: &File) -> io::Result<()> {
    unless_held(file.try_lock())
}

/// Opens the `existing` file for reading, unless it is being written. `None` if we may not read it.
pub fn open_finished(entry: &Entry, existing: &Metadata) -> io::Result<Option<File>> {
    match entry.reopen(existing, OFlags::RDONLY | OFlags::NONBLOCK) {
        Ok(file) => unless_held(file.try_lock_shared()).map(|()| Some(file)),
        Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error),
        Err(_) if is_listed(existing) => Err(busy()),
        Err(_) => Ok(None),
    }
}

/// A file system that has no locks is written without them.
fn unless_held(attempt: Result<(), TryLockError>) -> io::Result<()> {
    match attempt {
        Err(TryLockError::WouldBlock) => Err(busy()),
        _ => Ok(()),
    }
}

/// For a recording that root is making. The list's device numbers are not always those of `stat`.
fn is_listed(file: &Metadata) -> bool {
    let (locks, inode) = (fs::read_to_string("/proc/locks"), format!(":{} ", file.ino()));
    let is_of_file = |line: &str| ["FLOCK", "WRITE", &inode].iter().all(|it| line.contains(it));
    locks.is_ok_and(|locks| locks.lines().any(is_of_file))
}
