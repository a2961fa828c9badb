//! Puts a new recording in place without risking the previous one, or one that is being made.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::fs::OFlags;

use super::draft::Draft;
use super::entry::Entry;
use super::{Access, holds_recording, lock, pieces};
use crate::usage::bad_usage;

/// A file under a temporary name, which is removed unless it is committed.
pub struct Destination {
    /// `None` for a device, which is written directly.
    draft: Option<Draft>,
    /// Where the previous recording goes, if there is one.
    old: Option<Entry>,
}

impl Destination {
    /// Finds whatever would stop [`Self::commit`]. Until the file is closed, no other perfmon can
    /// have its name.
    pub fn create(path: &Path) -> Result<(Self, File)> {
        let target = Entry::find(path)?;
        match target.metadata()? {
            Some(device) if device.file_type().is_char_device() => {
                let file = target.reopen(&device, OFlags::WRONLY)?;
                return Ok((Self { draft: None, old: None }, file));
            }
            Some(existing) if !existing.is_file() => {
                bail!("a recording needs a regular file, because its header is updated as it grows")
            }
            Some(_) if target.is_descriptor => return Self::create(&path.canonicalize()?),
            _ => {}
        }
        let draft = Draft::named(&target, Access::Private.mode())?;
        let old = plan_rotation(&target)?;
        let file = draft.file.try_clone()?;
        Ok((Self { draft: Some(draft), old }, file))
    }

    /// Has the previous recording become a piece, as it may be what a crash or a kill has left.
    pub fn keep_previous_as_piece(&mut self) -> io::Result<()> {
        if let (Some(Draft { target, .. }), Some(old)) = (&self.draft, &mut self.old)
            && let Some(previous) = target.metadata()?
        {
            *old = target.beside(pieces::name_at(target, previous.modified()?)?);
        }
        Ok(())
    }

    /// Gives the file its name. A recording that had that name becomes `.old`.
    pub fn commit(self) -> io::Result<()> {
        let Some(mut draft) = self.draft else { return Ok(()) };
        match self.old.map(|old| draft.target.rename(&old)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => draft.publish(),
        }
    }
}

fn plan_rotation(target: &Entry) -> Result<Option<Entry>> {
    let Some(existing) = target.metadata()? else { return Ok(None) };
    if let Some(obstacle) = target.rename_obstacle(&existing) {
        bail!("the file cannot be replaced, as {obstacle}; give -o another name");
    }
    if !is_replaceable(target, &existing)? {
        bad_usage!("it is not known to be a recording; give -o another name, or remove it first");
    }
    // An empty file, as from mktemp, is not worth the place of an older recording.
    if existing.len() == 0 {
        return Ok(None);
    }
    let old = target.beside(Path::new(&target.name).with_added_extension("old"));
    let refusal = |obstacle: &str| {
        let name = old.name.display();
        format!(
            "the previous recording cannot be renamed to {name}, as {obstacle}; give -o another name"
        )
    };
    let older = match old.metadata() {
        Ok(Some(older)) => older,
        Ok(None) => return Ok(Some(old)),
        Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
            bail!(refusal("that name is too long"))
        }
        Err(error) => return Err(error.into()),
    };
    if let Some(obstacle) = old.rename_obstacle(&older) {
        bail!(refusal(obstacle));
    }
    // A link is replaced, and what it leads to is not touched.
    match if older.is_symlink() { Ok(true) } else { is_replaceable(&old, &older) } {
        Ok(true) => Ok(Some(old)),
        Ok(false) => bad_usage!("{}", refusal("that file is not known to be a recording")),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            bail!(refusal("another process is still writing that file"))
        }
        Err(error) => Err(error.into()),
    }
}

/// Whether the file is empty or a recording. One that is being written is an error.
fn is_replaceable(entry: &Entry, existing: &Metadata) -> io::Result<bool> {
    if !existing.is_file() {
        return Ok(false);
    }
    match lock::open_finished(entry, existing)? {
        _ if existing.len() == 0 => Ok(true),
        Some(file) => holds_recording(&file),
        // What `sudo perfmon record` has left can only be told by its name.
        None => Ok(entry.name.to_string_lossy().trim_end_matches(".old").ends_with(".data")),
    }
}
