//! The pieces of a recording, which lie beside it with the time in their names, as perf's do.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use jiff::{SignedDuration, ZonedDateTime};
use rustix::fs::{Dir, OFlags};

use super::entry::Entry;
use super::holds_recording;

/// Ends the name of a piece that has all its samples, and not yet its names.
const UNNAMED: &str = ".part";
/// From the year to the hundredth of a second.
const TIME_DIGITS: usize = 16;

/// One that is free, for a piece of `current` that ended at `time`.
pub(super) fn name_at(current: &Entry, time: SystemTime) -> io::Result<OsString> {
    let mut time = ZonedDateTime::try_from(time).map_err(io::Error::other)?;
    loop {
        let mut name = current.name.clone();
        name.push(time.strftime(".%Y%m%d%H%M%S%2f").to_string());
        if current.beside(&name).metadata()?.is_none()
            && current.beside(with_suffix(&name)).metadata()?.is_none()
        {
            return Ok(name);
        }
        time += SignedDuration::from_millis(10);
    }
}

/// Makes way for the next piece. Returns what to give [`publish`].
pub fn set_aside(path: &Path) -> io::Result<OsString> {
    let current = Entry::find(path)?;
    let name = name_at(&current, SystemTime::now())?;
    rename_if_there(&current, &current.beside(with_suffix(&name))).map(|()| name)
}

pub fn publish(path: &Path, name: &OsStr) -> io::Result<()> {
    let current = Entry::find(path)?;
    rename_if_there(&current.beside(with_suffix(name)), &current.beside(name))
}

/// Whatever clears the folder need not end the recording.
fn rename_if_there(from: &Entry, to: &Entry) -> io::Result<()> {
    match from.rename(to) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// What a piece that is waiting for its names will be called.
pub fn published_name(path: &Path) -> Option<&Path> {
    let name = path.as_os_str().as_bytes().strip_suffix(UNNAMED.as_bytes())?;
    Some(OsStr::from_bytes(name).as_ref())
}

/// The name of the recording that a file of this name would be a piece of.
pub fn recording_of(name: &OsStr) -> Option<&OsStr> {
    let name = Path::new(name);
    let name = published_name(name).unwrap_or(name);
    let time = name.extension()?.as_bytes();
    name.file_stem().filter(|_| time.len() == TIME_DIGITS && time.iter().all(u8::is_ascii_digit))
}

fn with_suffix(name: &OsStr) -> OsString {
    [name, UNNAMED.as_ref()].into_iter().collect()
}

/// Removes all but the `kept` newest, those of earlier runs too, so that restarts fill no disk.
pub fn prune(path: &Path, kept: usize) -> io::Result<()> {
    let current = Entry::find(path)?;
    let mut pieces = Vec::new();
    for file in Dir::new(current.beside(".").open(OFlags::RDONLY | OFlags::DIRECTORY, 0)?)? {
        let name = file?.file_name().to_bytes().to_vec();
        let piece = current.beside(OsStr::from_bytes(&name));
        if recording_of(OsStr::from_bytes(&name)) == Some(&current.name)
            && let Some(metadata) = piece.metadata()?.filter(|it| it.is_file())
        {
            // The time in the name is local, and so can go back.
            pieces.push((metadata.modified()?, name, piece));
        }
    }
    pieces.sort_by(|one, other| (other.0, &other.1).cmp(&(one.0, &one.1)));
    for (.., piece) in pieces.iter().skip(kept) {
        let file = piece.open(OFlags::RDONLY | OFlags::NONBLOCK, 0);
        if file.and_then(|file| holds_recording(&file)).unwrap_or(false) {
            piece.remove()?;
        }
    }
    Ok(())
}
