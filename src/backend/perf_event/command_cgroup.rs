//! A cgroup for the command alone, in which each CPU can be sampled as a whole.
//!
//! An inherited event starts a new period in each thread, so a thread that lives for less than one
//! is never sampled. A cgroup's event carries its period over from task to task.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};

use super::sysfs::Sysfs;
use crate::host::tasks::{self, CGROUP_PREFIX};
use crate::sample::Pid;

/// Runtimes size themselves by these files of their own cgroup, which one beneath it would lack.
const LIMITS: [&str; 3] = ["cpu.max", "memory.max", "memory.high"];

/// Beneath our own, so that every limit still holds. It is removed when this is dropped.
pub struct CommandCgroup {
    /// As in `/proc/PID/cgroup`.
    name: PathBuf,
    path: PathBuf,
    folder: File,
}

impl CommandCgroup {
    /// `None` if we may not make one, or the command could notice it.
    pub fn create(sysfs: &Sysfs) -> Option<Self> {
        let (pid, root) = (std::process::id() as Pid, sysfs.cgroup_root()?);
        let ours = cgroup_of(pid)?;
        let parent = root.join(ours.strip_prefix("/").ok()?);
        let is_set = |limit: &&str| {
            fs::read_to_string(parent.join(limit)).is_ok_and(|value| !value.starts_with("max"))
        };
        if LIMITS.iter().any(is_set) {
            return None;
        }
        remove_abandoned(&parent);
        let name = format!("{CGROUP_PREFIX}{pid}");
        let path = parent.join(&name);
        fs::create_dir(&path).ok()?;
        let folder = File::open(&path).inspect_err(|_| _ = fs::remove_dir(&path)).ok()?;
        Some(Self { name: ours.join(name), path, folder })
    }

    pub fn descriptor(&self) -> RawFd {
        self.folder.as_raw_fd()
    }

    pub fn adopt(&self, pid: Pid) -> bool {
        move_to(&self.path, pid)
    }

    /// Container runtimes and `systemd-run` move a process to a cgroup of their own.
    pub fn was_left_by(&self, pid: Pid) -> bool {
        cgroup_of(pid).is_some_and(|cgroup| !cgroup.starts_with(&self.name))
            && tasks::thread_lives(pid)
    }
}

impl Drop for CommandCgroup {
    fn drop(&mut self) {
        /// What the command has left running can start more while it is being moved back.
        const ATTEMPTS: usize = 16;
        for _ in 0..ATTEMPTS {
            if fs::remove_dir(&self.path).is_ok() {
                return;
            }
            let members = fs::read_to_string(self.path.join("cgroup.procs")).unwrap_or_default();
            for pid in members.lines().filter_map(|line| line.parse().ok()) {
                move_to(&self.path.join(".."), pid);
            }
        }
    }
}

fn move_to(cgroup: &Path, pid: Pid) -> bool {
    fs::write(cgroup.join("cgroup.procs"), pid.to_string()).is_ok()
}

/// In the hierarchy of perf events: one of their own, or else the unified one.
fn cgroup_of(pid: Pid) -> Option<PathBuf> {
    let lines = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
    let entries = || lines.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let own = entries().find(|(controllers, _)| controllers.contains("perf_event"));
    Some(own.or_else(|| entries().find(|(controllers, _)| controllers.is_empty()))?.1.into())
}

/// Those of recorders that were killed. The kernel refuses to remove one that is in use.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(CGROUP_PREFIX)?.parse().ok());
        if owner.is_some_and(|pid| !tasks::thread_lives(pid)) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
