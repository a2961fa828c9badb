//! Requests that wait on disk for one server, oldest first. Several recorders can share them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::output_file::{Access, Replacement};

const EXTENSION: &str = "push";
/// Its presence says that the server has answered before, and so that its URL is right.
const REACHED: &str = "reached";

pub struct Spool {
    pub folder: PathBuf,
    max_bytes: u64,
}

impl Spool {
    /// `destination` tells this server and tenant from others, whose profiles it must never get.
    pub fn open(parent: &Path, destination: &str, max_bytes: u64) -> io::Result<Self> {
        let folder = parent.join(format!("spool-{:08x}", crc32fast::hash(destination.as_bytes())));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let metadata = folder.symlink_metadata()?;
        if !metadata.is_dir()
            || metadata.uid() != nix::unistd::geteuid().as_raw()
            || metadata.mode() & 0o022 != 0
        {
            return Err(io::Error::other(format!(
                "another user could write to {}",
                folder.display()
            )));
        }
        Ok(Self { folder, max_bytes })
    }

    pub fn has_reached_server(&self) -> bool {
        self.folder.join(REACHED).exists()
    }

    pub fn note_server_reached(&self) -> io::Result<()> {
        File::create(self.folder.join(REACHED)).map(drop)
    }

    pub fn waiting(&self) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|it| it == EXTENSION));
        paths.sort();
        Ok(paths)
    }

    /// Returns how many older ones had to make room.
    pub fn add(&self, request: &[u8]) -> io::Result<u64> {
        let (mut room, mut dropped) = (self.max_bytes.checked_sub(request.len() as u64), 0);
        if room.is_none() {
            return Err(io::Error::other("it is larger than --spool-size"));
        }
        for path in self.waiting()?.iter().rev() {
            room = room.and_then(|room| room.checked_sub(path.metadata().map_or(0, |it| it.len())));
            dropped += u64::from(room.is_none() && fs::remove_file(path).is_ok());
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let file = Replacement::begin(
            &self.folder.join(format!("{now:020}.{EXTENSION}")),
            Access::Private,
        )?;
        file.file().write_all(request)?;
        file.finish().map(|_| dropped)
    }

    /// While the file is open, no other recorder sends. `None` if one is doing so.
    pub fn try_lock(&self) -> Option<File> {
        File::open(&self.folder).ok().filter(|folder| folder.try_lock().is_ok())
    }
}
