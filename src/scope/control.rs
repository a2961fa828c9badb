//! perf's `--control` protocol: requests come as lines on one FIFO, and are acknowledged on another.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::usage::bad_usage;

/// perf sends the string's terminator too, and its clients read five bytes.
const ACKNOWLEDGEMENT: &[u8] = b"ack\n\0";
/// All that a pipe holds by default, so that a read never ends within a request.
const MAX_PENDING_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct ControlPaths {
    pub requests: PathBuf,
    pub acknowledgements: Option<PathBuf>,
}

pub(super) enum Request {
    Enable,
    Disable,
    Stop,
    Snapshot,
    Ping,
    Unknown(String),
}

pub struct Control {
    requests: File,
    acknowledgements: Option<File>,
}

impl Control {
    pub fn open(paths: &ControlPaths) -> Result<Self> {
        if paths.acknowledgements.as_ref() == Some(&paths.requests) {
            bad_usage!("--control needs two different FIFOs, or perfmon would answer itself");
        }
        Ok(Self {
            requests: open_fifo(&paths.requests)?,
            acknowledgements: paths.acknowledgements.as_deref().map(open_fifo).transpose()?,
        })
    }

    pub(super) fn readable(&self) -> BorrowedFd<'_> {
        self.requests.as_fd()
    }

    pub(super) fn take_requests(&self) -> Vec<Request> {
        let mut bytes = Vec::new();
        // This ends in WouldBlock, with whatever was there appended.
        let _ = (&self.requests).take(MAX_PENDING_BYTES).read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        let lines = text.split(['\n', '\0']).map(str::trim).filter(|line| !line.is_empty());
        let request = |line| match line {
            "enable" => Request::Enable,
            "disable" => Request::Disable,
            "stop" => Request::Stop,
            "snapshot" => Request::Snapshot,
            "ping" => Request::Ping,
            _ => Request::Unknown(str::to_owned(line)),
        };
        lines.map(request).collect()
    }

    pub(super) fn acknowledge(&self) {
        if let Some(mut fifo) = self.acknowledgements.as_ref() {
            // It fails only when full, and then nobody is waiting for it.
            let _ = fifo.write(ACKNOWLEDGEMENT);
        }
    }
}

/// Holding both ends, we neither wait for a client to come nor notice one going.
fn open_fifo(path: &Path) -> Result<File> {
    let name = path.display();
    if !path.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
        bad_usage!("--control needs a FIFO, and {name} is not one; `mkfifo {name}` makes one");
    }
    let fifo = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
    fifo.with_context(|| format!("cannot open {name}"))
}
