//! A name in an open folder, found without following another user's symbolic links.
//!
//! Every later step is relative to that folder and follows no link, so a path that changes after
//! it was checked cannot redirect a write.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use nix::unistd::geteuid;
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use super::is_same_file;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
/// Opens a link as a link, and a device or a FIFO with no effect.
const ITSELF: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW);
const STICKY: u32 = 0o1000;

#[derive(Clone)]
pub struct Entry {
    pub folder: Rc<File>,
    pub name: OsString,
    /// A link such as /proc/self/fd/3, which stands for an open file and not for a path.
    pub is_descriptor: bool,
}

impl Entry {
    /// The file need not exist, but its folder must.
    pub fn find(path: &Path) -> io::Result<Self> {
        let mut folder = open(CWD, if path.has_root() { "/" } else { "." }.as_ref(), FOLDER, 0)?;
        let (mut rest, mut links) = (reversed_components(path.as_os_str().as_bytes()), 0);
        let (name, is_descriptor) = loop {
            let name = rest.pop().expect("the last component ends the loop or adds more");
            let is_last = rest.is_empty();
            if !is_last && let Ok(next) = open(&folder, &name, FOLDER | OFlags::NOFOLLOW, 0) {
                folder = next;
                continue;
            }
            let found = match open(&folder, &name, ITSELF, 0) {
                Err(error) if is_last && error.kind() == ErrorKind::NotFound => {
                    break (name, false);
                }
                found => found?,
            };
            let metadata = found.metadata()?;
            match metadata.is_symlink() {
                true if links == MAX_LINKS => return Err(Errno::LOOP.into()),
                true => links += 1,
                false if !is_last => return Err(Errno::NOTDIR.into()),
                false if metadata.is_dir() => {
                    return Err(io::Error::other("it is a directory; name a file in it"));
                }
                false => break (name, false),
            }
            if could_be_planted(&metadata, &folder.metadata()?) {
                return Err(io::Error::other(format!(
                    "{} is a symbolic link that another user could have made; if you trust it, \
                     name its target instead",
                    name.display()
                )));
            }
            match is_procfs(&folder) {
                true if is_last => break (name, true),
                true => folder = open(&folder, &name, FOLDER, 0)?,
                false => {
                    let text = rustix::fs::readlinkat(&found, "", Vec::new())?;
                    rest.extend(reversed_components(text.as_bytes()));
                }
            }
        };
        Ok(Self { folder: folder.into(), name, is_descriptor })
    }

    pub fn beside(&self, name: impl Into<OsString>) -> Self {
        Self { folder: self.folder.clone(), name: name.into(), is_descriptor: false }
    }

    /// `mode` is for a file that this creates.
    pub fn open(&self, flags: OFlags, mode: u32) -> io::Result<File> {
        let links = if self.is_descriptor { OFlags::empty() } else { OFlags::NOFOLLOW };
        open(&self.folder, &self.name, flags | links, mode)
    }

    /// Opens the file that was `seen` here, and no other that has taken its name since.
    pub fn reopen(&self, seen: &Metadata, flags: OFlags) -> io::Result<File> {
        let file = self.open(flags, 0)?;
        match is_same_file(seen, &file.metadata()?) {
            true => Ok(file),
            false => Err(super::lock::busy()),
        }
    }

    /// `None` if nothing has this name.
    pub fn metadata(&self) -> io::Result<Option<Metadata>> {
        match self.open(OFlags::PATH, 0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found?.metadata().map(Some),
        }
    }

    pub fn is(&self, file: &File) -> io::Result<bool> {
        let file = file.metadata()?;
        Ok(self.metadata()?.is_some_and(|named| is_same_file(&named, &file)))
    }

    pub fn rename(&self, to: &Self) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.folder, &self.name, &to.folder, &to.name)?)
    }

    pub fn remove(&self) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.folder, &self.name, AtFlags::empty())?)
    }

    pub fn check_writable(&self) -> io::Result<()> {
        Ok(rustix::fs::accessat(&self.folder, &self.name, Access::WRITE_OK, AtFlags::empty())?)
    }

    /// Whether the `existing` file is another user's in a folder such as /tmp.
    pub fn is_foreign(&self, existing: &Metadata) -> bool {
        self.folder.metadata().is_ok_and(|folder| {
            folder.mode() & STICKY != 0
                && ![existing.uid(), folder.uid()].contains(&geteuid().as_raw())
        })
    }

    /// Why the `existing` file can be neither renamed nor renamed over.
    pub fn rename_obstacle(&self, existing: &Metadata) -> Option<&'static str> {
        if existing.is_dir() {
            Some("it is a directory")
        } else if self.beside(".").check_writable().is_err() {
            Some("its folder cannot be written")
        } else if self.is_foreign(existing) && !geteuid().is_root() {
            Some("it belongs to another user")
        } else {
            is_mount_point(self).then_some("it is a mount point")
        }
    }
}

fn open(folder: impl AsFd, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
    Ok(rustix::fs::openat(folder, name, flags, Mode::from_raw_mode(mode as _))?.into())
}

/// Unlike `Path::components`, this keeps a final slash, which asks for a directory.
fn reversed_components(path: &[u8]) -> Vec<OsString> {
    let components =
        path.split(|&byte| byte == b'/').enumerate().map(|component| match component {
            (0, b"") => "/".into(),
            (_, b"") => ".".into(),
            (_, name) => OsStr::from_bytes(name).to_owned(),
        });
    let mut components: Vec<_> = components.collect();
    components.reverse();
    components
}

fn could_be_planted(link: &Metadata, folder: &Metadata) -> bool {
    // In a user namespace, root's files have another id, which is that of the root folder too.
    let is_trusted = |owner: u32| {
        [0, geteuid().as_raw()].contains(&owner)
            || fs::metadata("/").is_ok_and(|root| root.uid() == owner)
    };
    // A hard link to one of our links has our name on it, whoever made it.
    let is_shared = !is_trusted(folder.uid()) || folder.mode() & 0o022 != 0;
    !is_trusted(link.uid()) || (link.nlink() > 1 && is_shared)
}

#[cfg(target_os = "linux")]
fn is_procfs(folder: &File) -> bool {
    rustix::fs::fstatfs(folder).is_ok_and(|it| it.f_type == rustix::fs::PROC_SUPER_MAGIC)
}

#[cfg(target_os = "linux")]
fn is_mount_point(entry: &Entry) -> bool {
    use rustix::fs::{StatxAttributes, StatxFlags, statx};
    statx(&entry.folder, &entry.name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|it| it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
fn is_procfs(_: &File) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn is_mount_point(_: &Entry) -> bool {
    false
}
