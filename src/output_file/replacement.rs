//! An output that takes the place of the previous file only when it is whole.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::Duration;

use nix::unistd::geteuid;
use rustix::fs::{MemfdFlags, OFlags};

use super::draft::Draft;
use super::entry::Entry;
use super::{Access, holds_recording, lock};

/// Another perfmon holds a name only for a moment, unless its output is one that grows.
const RETRIES: u32 = 300;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Opens a device, a FIFO or a descriptor, which is written directly. For a regular file it only
/// checks that a [`Replacement`] would succeed, and leaves nothing in the folder.
pub fn prepare(path: &Path, access: Access) -> io::Result<Option<File>> {
    let target = Entry::find(path)?;
    match target.metadata()? {
        Some(fifo) if fifo.file_type().is_fifo() && target.is_foreign(&fifo) => Err(
            io::Error::other("it is another user's FIFO in a shared folder; give -o another name"),
        ),
        // Others may be writing to the file behind a descriptor as well.
        Some(stream) if target.is_descriptor || !stream.is_file() => {
            target.reopen(&stream, OFlags::WRONLY | OFlags::APPEND).map(Some)
        }
        _ => Replacement::of(&target, access)?.claim().map(|()| None),
    }
}

pub struct Replacement(Method);

enum Method {
    Rename(Draft),
    /// For a file that can be written but not renamed over. The contents wait in memory.
    Overwrite {
        contents: File,
        target: File,
        mode: Option<u32>,
    },
}

impl Replacement {
    pub fn begin(path: &Path, access: Access) -> io::Result<Self> {
        Self::of(&Entry::find(path)?, access)
    }

    fn of(target: &Entry, access: Access) -> io::Result<Self> {
        let method = || {
            let existing = target.metadata()?;
            if let Some(existing) = &existing {
                // A rename would get around a file's being read-only.
                target.check_writable()?;
                if let Some(obstacle) = target.rename_obstacle(existing) {
                    return overwrite(target, existing, access, obstacle);
                }
            }
            let mode = access.mode() & existing.as_ref().map_or(u32::MAX, Metadata::mode);
            let draft =
                Draft::unnamed(target, mode).map_or_else(|| Draft::named(target, mode), Ok)?;
            if let Some(existing) = existing.filter(|_| access == Access::Usual) {
                inherit_permissions(&draft.file, &existing);
            }
            Ok(Method::Rename(draft))
        };
        patiently(method).map(Self)
    }

    pub fn file(&self) -> &File {
        match &self.0 {
            Method::Rename(draft) => &draft.file,
            Method::Overwrite { contents, .. } => contents,
        }
    }

    /// Returns the file that now has the name, to which more can be added.
    pub fn finish(mut self) -> io::Result<File> {
        // NFS has no unnamed files, and tells of a full disk only when it is asked.
        if let Method::Rename(draft) = &self.0
            && draft.has_name()
        {
            draft.file.sync_data()?;
        }
        self.claim()?;
        match self.0 {
            Method::Rename(mut draft) => {
                let file = draft.file.try_clone()?;
                draft.publish().map(|()| file)
            }
            Method::Overwrite { contents, target, mode } => {
                mode.map_or(Ok(()), |mode| target.set_permissions(Permissions::from_mode(mode)))?;
                copy_over(&contents, &target).map(|()| target)
            }
        }
    }

    fn claim(&mut self) -> io::Result<()> {
        let Method::Rename(draft) = &mut self.0 else { return Ok(()) };
        patiently(|| draft.claim().and_then(|()| check_target(&draft.target)))
    }
}

fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..RETRIES {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(RETRY_PAUSE),
            result => return result,
        }
    }
    attempt()
}

/// The name may have gone to a recording since the command line was checked.
fn check_target(target: &Entry) -> io::Result<()> {
    let Some(existing) = target.metadata()? else { return Ok(()) };
    let obstacle = match existing.is_file().then(|| lock::open_finished(target, &existing)) {
        None => "it is no longer a regular file",
        Some(file) => match file? {
            Some(file) if !holds_recording(&file)? => return Ok(()),
            Some(_) => "it has become a recording",
            None => return target.check_writable(),
        },
    };
    Err(io::Error::other(format!("{obstacle}; give -o another name")))
}

/// As far as we may. What one group was allowed is not passed on to another.
fn inherit_permissions(file: &File, previous: &Metadata) {
    let has_group = fchown(file, None, Some(previous.gid())).is_ok();
    let mode = previous.mode() & if has_group { 0o666 } else { 0o606 | (previous.mode() & 6) << 3 };
    let _ = file.set_permissions(Permissions::from_mode(mode));
    let _ = fchown(file, Some(previous.uid()), None);
}

fn overwrite(
    entry: &Entry,
    existing: &Metadata,
    access: Access,
    obstacle: &str,
) -> io::Result<Method> {
    let refusal = |danger: &str| {
        let text =
            format!("it cannot be replaced, as {obstacle}, and {danger}; give -o another name");
        Err(io::Error::other(text))
    };
    let is_private = access == Access::Private;
    if existing.nlink() > 1 {
        return refusal("writing to it would change its hard links too");
    }
    if is_private && ![0, existing.uid()].contains(&geteuid().as_raw()) {
        return refusal("its owner would see the command's arguments");
    }
    check_target(entry)?;
    let target = entry.reopen(existing, OFlags::WRONLY | OFlags::NONBLOCK)?;
    lock::take(&target)?;
    let contents = rustix::fs::memfd_create("perfmon-output", MemfdFlags::CLOEXEC)?.into();
    let mode = is_private.then(|| existing.mode() & access.mode());
    Ok(Method::Overwrite { contents, target, mode })
}

/// The part that needs more space goes first, so that a full disk leaves the old contents.
fn copy_over(mut contents: &File, mut target: &File) -> io::Result<()> {
    let (old_length, length) = (target.metadata()?.len(), contents.metadata()?.len());
    let mut copy = |start: u64, end: u64| {
        contents.seek(SeekFrom::Start(start))?;
        target.seek(SeekFrom::Start(start))?;
        io::copy(&mut contents.take(end.saturating_sub(start)), &mut target)
    };
    if let Err(error) = copy(old_length, length) {
        return target.set_len(old_length).and(Err(error));
    }
    copy(0, old_length.min(length))?;
    target.set_len(length)?;
    target.seek(SeekFrom::End(0)).map(drop)
}
