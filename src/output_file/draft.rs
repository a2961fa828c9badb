//! A new file that has yet to take its name.
//!
//! Every draft for one target passes through the same temporary name, and is locked while it has
//! that name. Its holder can therefore look at the target and then replace it, with no other
//! perfmon in between. The lock stays with the file when it is renamed.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, CWD, OFlags};

use super::entry::Entry;
use super::lock;

/// Nothing is left of it unless it is published.
pub struct Draft {
    pub file: File,
    pub target: Entry,
    /// The temporary name, while the file has it.
    temporary: Option<Entry>,
}

impl Draft {
    pub fn named(target: &Entry, mode: u32) -> io::Result<Self> {
        let create = |name: &Entry| name.open(OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode);
        let (temporary, file) = take_temporary_name(target, create)?;
        lock::take(&file)?;
        // Until it was locked, it could have been taken for an abandoned one.
        if !temporary.is(&file)? {
            return Err(lock::busy());
        }
        Ok(Self { file, target: target.clone(), temporary: Some(temporary) })
    }

    /// A file with no name is gone however we end, but not every system has such files.
    pub fn unnamed(target: &Entry, mode: u32) -> Option<Self> {
        let file = cfg_select! {
            target_os = "linux" => target.beside(".").open(OFlags::RDWR | OFlags::TMPFILE, mode),
            _ => Err::<File, _>(mode),
        };
        let file = file.ok().filter(|file| std::fs::metadata(path_of(file)).is_ok())?;
        lock::take(&file).ok()?;
        Some(Self { file, target: target.clone(), temporary: None })
    }

    pub fn has_name(&self) -> bool {
        self.temporary.is_some()
    }

    /// From now on no other perfmon changes the target.
    pub fn claim(&mut self) -> io::Result<()> {
        let link = |to: &Entry| {
            let from = path_of(&self.file);
            Ok(rustix::fs::linkat(CWD, from, &to.folder, &to.name, AtFlags::SYMLINK_FOLLOW)?)
        };
        if !self.has_name() {
            self.temporary = Some(take_temporary_name(&self.target, link)?.0);
        }
        Ok(())
    }

    pub fn publish(&mut self) -> io::Result<()> {
        self.claim()?;
        self.temporary.iter().try_for_each(|temporary| temporary.rename(&self.target))?;
        self.temporary = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = temporary.remove();
        }
    }
}

fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn take_temporary_name<T>(
    target: &Entry,
    create: impl Fn(&Entry) -> io::Result<T>,
) -> io::Result<(Entry, T)> {
    // A hash, since the target's own name may be as long as a name can be.
    let name = format!(".perfmon-{:08x}.new", crc32fast::hash(target.name.as_bytes()));
    let temporary = target.beside(&name);
    loop {
        match create(&temporary) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok((temporary, created?)),
        }
        match remove_abandoned(&temporary) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                let text =
                    format!("{name} is in the way ({error}); remove it, or give -o another name");
                // It may be another user's draft, which will soon be gone.
                return Err(io::Error::new(ErrorKind::WouldBlock, text));
            }
            _ => {}
        }
    }
}

/// A draft that is not locked was left by a perfmon that was killed.
fn remove_abandoned(temporary: &Entry) -> io::Result<()> {
    let file = temporary.open(OFlags::RDWR | OFlags::NONBLOCK, 0)?;
    lock::take(&file)?;
    if temporary.is(&file)? { temporary.remove() } else { Ok(()) }
}
