//! Reaches tracefs as root, whether or not anything has mounted it.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags};

use super::sysfs::Sysfs;

pub struct Tracefs {
    pub root: PathBuf,
    /// A mount that is in no folder, and ends with us.
    _mount: Option<OwnedFd>,
}

impl Tracefs {
    pub fn open(sysfs: &Sysfs) -> io::Result<Self> {
        if let Ok(events) = sysfs.tracefs() {
            return Ok(Self { root: events.join(".."), _mount: None });
        }
        let context = mount::fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        mount::fsconfig_create(&context)?;
        let mount =
            mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
        Ok(Self {
            root: format!("/proc/self/fd/{}", mount.as_raw_fd()).into(),
            _mount: Some(mount),
        })
    }

    /// `event` is as in `sched/sched_waking`.
    pub fn id(&self, event: &str) -> Option<u64> {
        self.read(event, "id")?.trim().parse().ok()
    }

    pub fn offset_of_field(&self, event: &str, field: &str) -> Option<usize> {
        let format = self.read(event, "format")?;
        let (_, rest) = format.split_once(&format!(" {field};\toffset:"))?;
        rest.split(';').next()?.parse().ok()
    }

    fn read(&self, event: &str, file: &str) -> Option<String> {
        std::fs::read_to_string(self.root.join("events").join(event).join(file)).ok()
    }
}
