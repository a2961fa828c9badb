//! The contents of a file, held without a descriptor.
#![allow(unsafe_code)]

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use memmap2::{Mmap, UncheckedAdvice};

use super::guard::Guard;

/// A copy costs no more than a mapping at this size, and survives the file being overwritten.
const COPY_LIMIT: u64 = 512 << 10;

pub enum Bytes {
    Copied(Vec<u8>),
    /// The guard comes first so that it is dropped first.
    Mapped(Guard, Mmap),
}

/// Opens a path that came from a recording, and so may name a FIFO or a device.
pub fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let regular = |metadata: Metadata| {
        metadata.is_file().then_some(metadata).ok_or(io::ErrorKind::InvalidInput)
    };
    // Merely opening some devices has effects, so look first; then look again at what was opened.
    regular(fs::metadata(path)?)?;
    #[cfg(target_os = "linux")]
    if is_the_kernels(path)? {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = regular(file.metadata()?)?;
    Ok((file, metadata))
}

/// Such a file passes for a regular one, but may be a device's registers or a queue of messages.
#[cfg(target_os = "linux")]
fn is_the_kernels(path: &Path) -> io::Result<bool> {
    use nix::sys::statfs::{DEBUGFS_MAGIC, PROC_SUPER_MAGIC, SYSFS_MAGIC, TRACEFS_MAGIC, statfs};
    let kind = statfs(path)?.filesystem_type();
    Ok([PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC].contains(&kind))
}

impl Bytes {
    pub fn of(file: &File, metadata: &Metadata) -> io::Result<Self> {
        if metadata.len() <= COPY_LIMIT {
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            file.take(metadata.len()).read_to_end(&mut bytes)?;
            return Ok(Self::Copied(bytes));
        }
        // SAFETY: another process can change the file. Every parser of these bytes checks its bounds,
        // truncation is guarded, and callers discard what they learnt from a file that changed.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr() as usize;
        let guard = Guard::new(start..start + map.len()).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(Self::Mapped(guard, map))
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        let (file, metadata) = open_regular(path)?;
        Self::of(&file, &metadata)
    }

    pub fn release_pages(&self) {
        if let Self::Mapped(_, map) = self {
            // SAFETY: the mapping is never written to, so its pages come back as they were.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped(_, map) => map,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_file_reads_as_zeros_and_says_so() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), vec![7; 2 * COPY_LIMIT as usize]).unwrap();
        let bytes = Bytes::read(file.path()).unwrap();
        let Bytes::Mapped(guard, _) = &bytes else { panic!("a large file is mapped") };
        assert!(!guard.tripped());
        file.as_file().set_len(10).unwrap();
        assert_eq!((bytes[0], std::hint::black_box(&bytes)[COPY_LIMIT as usize]), (7, 0));
        assert!(guard.tripped());
    }

    #[test]
    fn a_fifo_is_refused_without_blocking() {
        let folder = tempfile::tempdir().unwrap();
        nix::unistd::mkfifo(&folder.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(Bytes::read(&folder.path().join("fifo")).is_err());
    }
}
