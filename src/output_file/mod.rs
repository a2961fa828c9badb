//! The one way in which perfmon writes a file.
//!
//! The path is resolved once, to an open folder and a name in it (`entry`). The new file is written
//! apart from the old one, and takes its name in one step (`draft`). A recording does that as it
//! starts (`destination`), and any other output when it is whole (`replacement`).

mod destination;
mod draft;
mod entry;
mod lock;
pub mod pieces;
mod replacement;

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

pub use destination::Destination;
pub use replacement::{Replacement, prepare};

/// Who may read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Its owner alone, as it holds a command's arguments.
    Private,
    /// Whoever the umask, or the file that it replaces, allows.
    Usual,
}

impl Access {
    fn mode(self) -> u32 {
        match self {
            Self::Private => 0o600,
            Self::Usual => 0o666,
        }
    }
}

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// In either byte order, or in the format's first version.
pub fn is_recording(start: &[u8]) -> bool {
    [b"PERFILE2", b"2ELIFREP", b"PERFFILE"].iter().any(|magic| start.starts_with(*magic))
}

pub fn holds_recording(file: &File) -> io::Result<bool> {
    let mut magic = Vec::new();
    file.take(8).read_to_end(&mut magic)?;
    Ok(is_recording(&magic))
}
