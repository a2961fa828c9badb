//! The kernel's tracepoints. Root reaches them whether or not anything has mounted tracefs.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags};

use super::sysfs_text::names_in;
use crate::perf_data::tracepoint_format::Format;
use crate::perf_data::tracing_data::Formats;

const MOUNT_POINTS: [&str; 2] = ["sys/kernel/tracing", "sys/kernel/debug/tracing"];

pub struct Tracefs {
    pub root: PathBuf,
    /// A mount that is in no folder, and ends with us.
    _mount: Option<OwnedFd>,
}

impl Tracefs {
    /// The error is that of the usual mount point.
    pub fn open(file_system_root: &Path) -> io::Result<Self> {
        let at = |place| {
            let root = file_system_root.join(place);
            fs::read_dir(root.join("events")).map(|_| Self { root, _mount: None })
        };
        let [usual, legacy] = MOUNT_POINTS;
        at(usual).or_else(|error| at(legacy).or_else(|_| Self::mount()).map_err(|_| error))
    }

    fn mount() -> io::Result<Self> {
        let context = mount::fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        mount::fsconfig_create(&context)?;
        let mount =
            mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
        Ok(Self {
            root: format!("/proc/self/fd/{}", mount.as_raw_fd()).into(),
            _mount: Some(mount),
        })
    }

    /// The names are tried as they are given, and then in lower case.
    fn file(&self, subsystem: &str, name: &str, file: &str) -> io::Result<String> {
        let read =
            |event: String| fs::read_to_string(self.root.join("events").join(event).join(file));
        let event = format!("{subsystem}/{name}");
        read(event.clone()).or_else(|_| read(event.to_lowercase()))
    }

    pub fn id(&self, subsystem: &str, name: &str) -> io::Result<Option<u64>> {
        match self.file(subsystem, name, "id") {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            other => Ok(other.ok().and_then(|id| id.trim().parse().ok())),
        }
    }

    pub fn format(&self, subsystem: &str, name: &str) -> Option<Format> {
        let text = self.file(subsystem, name, "format").ok()?;
        Format::parse(size_of::<usize>(), subsystem, text.as_bytes())
    }

    /// Of tracepoints given by subsystem and name, for a recording.
    pub fn formats(&self, tracepoints: &[(&str, &str)]) -> Option<Formats> {
        let format = |&(subsystem, name): &(&str, &str)| {
            Some((subsystem.to_lowercase(), self.file(subsystem, name, "format").ok()?.into()))
        };
        Some(Formats {
            header_page: fs::read(self.root.join("events/header_page")).ok()?,
            header_event: fs::read(self.root.join("events/header_event")).ok()?,
            events: tracepoints.iter().filter_map(format).collect(),
            page_size: crate::host::page_size() as u32,
        })
    }

    /// Each as `subsystem:name`.
    pub fn tracepoints(&self) -> Vec<String> {
        let (folder, mut all) = (self.root.join("events"), Vec::new());
        for subsystem in names_in(&folder) {
            let events = folder.join(&subsystem);
            let names =
                names_in(&events).into_iter().filter(|name| events.join(name).join("id").exists());
            all.extend(names.map(|name| format!("{subsystem}:{name}")));
        }
        all
    }
}
