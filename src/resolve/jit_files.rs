//! Finds the files in which a process describes its JIT code, and keeps hold of them: they are read
//! at the end, when the process's namespaces may be gone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use nix::unistd::geteuid;

use crate::address_space::Spaces;
use crate::binary::Search;
use crate::host::FILE_TIME_SLACK;
use crate::host::tasks::{self, Status};
use crate::sample::Pid;
use crate::symbols::jit::JitCode;

/// A file in a process's own view of the file system.
struct HeldPath {
    path: PathBuf,
    /// Keeps `path` valid, where it leads through another mount namespace.
    _folder: Option<File>,
}

impl HeldPath {
    fn new(pid: Pid, path: &Path) -> Self {
        let identity = |folder: &Path| {
            fs::metadata(folder).ok().map(|metadata| (metadata.dev(), metadata.ino()))
        };
        let held = || {
            let ours = path.parent()?;
            let theirs = Path::new(&format!("/proc/{pid}/root")).join(ours.strip_prefix("/").ok()?);
            let folder = (theirs.is_dir() && identity(&theirs) != identity(ours))
                .then(|| File::open(theirs).ok())??;
            let path =
                Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(path.file_name()?);
            Some(Self { path, _folder: Some(folder) })
        };
        held().unwrap_or_else(|| Self { path: path.to_owned(), _folder: None })
    }
}

/// What a process's own perf map is like. Anyone can put a file of that name in `/tmp`, and an
/// earlier process with the same id may have left one.
#[derive(Clone)]
pub struct Provenance {
    pub written_since: SystemTime,
    /// Besides ourselves.
    pub owners: Vec<u32>,
}

impl Provenance {
    fn admits(&self, map: &Path) -> bool {
        map.symlink_metadata().is_ok_and(|file| {
            (file.uid() == geteuid().as_raw() || self.owners.contains(&file.uid()))
                && file.modified().is_ok_and(|written| written >= self.written_since)
        })
    }
}

struct Held {
    map: HeldPath,
    dump: Option<HeldPath>,
    provenance: Provenance,
}

pub enum JitFiles {
    Live(LiveFiles),
    Recorded {
        /// `None` if no perf map on this machine can be a recorded process's.
        provenance: Option<Provenance>,
        /// A process that has a recorded id now is the recorded one if it is older than this.
        ended: Option<SystemTime>,
        /// Whether the samples' times can be compared with those in a dump.
        has_monotonic_clock: bool,
    },
}

pub struct LiveFiles {
    held: HashMap<Pid, Held>,
    /// Stands for the start of a process that was gone before we could ask.
    started: SystemTime,
}

impl JitFiles {
    pub(super) fn live() -> Self {
        let started = SystemTime::now() - FILE_TIME_SLACK;
        Self::Live(LiveFiles { held: HashMap::default(), started })
    }

    /// Call on meeting JIT code of the process, while it is likely to live.
    pub fn hold(&mut self, pid: Pid, spaces: &Spaces) {
        let Self::Live(LiveFiles { held, started }) = self else { return };
        let held = held.entry(pid).or_insert_with(|| {
            let status = Status::of(pid);
            // The map is named after the process's id in its own namespace.
            let own_pid = status.as_ref().and_then(|status| status.field("NSpid:")).unwrap_or(pid);
            let owners = Vec::from_iter(status.and_then(|status| status.field("Uid:")));
            let written_since = start_time(pid).unwrap_or(*started);
            let map = HeldPath::new(pid, &map_path(own_pid));
            Held { map, dump: None, provenance: Provenance { written_since, owners } }
        });
        if held.dump.is_none() {
            held.dump = dump_path(pid, spaces).map(|path| HeldPath::new(pid, path));
        }
    }

    pub(super) fn retain(&mut self, is_used: impl Fn(Pid) -> bool) {
        if let Self::Live(files) = self {
            files.held.retain(|&pid, _| is_used(pid));
        }
    }

    pub fn read(&mut self, pid: Pid, spaces: &Spaces, search: &Search) -> JitCode {
        self.hold(pid, spaces);
        match self {
            Self::Live(files) => {
                let Held { map, dump, provenance } = &files.held[&pid];
                let map = Some(&*map.path).filter(|map| provenance.admits(map));
                JitCode::read(map, dump.as_ref().map(|dump| &*dump.path), true)
            }
            Self::Recorded { provenance, ended, has_monotonic_clock } => {
                let map = search.rooted(&map_path(pid));
                let still_runs = start_time(pid).is_some_and(|start| Some(start) <= *ended);
                let owner = Status::of(pid).filter(|_| still_runs).and_then(|it| it.field("Uid:"));
                let is_its_own = search.root.is_some()
                    || provenance.clone().is_some_and(|mut provenance| {
                        provenance.owners.extend::<Option<u32>>(owner);
                        provenance.admits(&map)
                    });
                let dump = dump_path(pid, spaces).map(|path| search.rooted(path));
                JitCode::read(is_its_own.then_some(&map), dump.as_deref(), *has_monotonic_clock)
            }
        }
    }
}

fn map_path(pid: Pid) -> PathBuf {
    format!("/tmp/perf-{pid}.map").into()
}

fn dump_path(pid: Pid, spaces: &Spaces) -> Option<&Path> {
    spaces.jit_dump(pid).map(|path| Path::new(OsStr::from_bytes(path)))
}

/// No later than the process started.
fn start_time(pid: Pid) -> Option<SystemTime> {
    let ticks = tasks::stat(pid)?.starttime;
    let uptime: u64 = fs::read_to_string("/proc/uptime").ok()?.split('.').next()?.parse().ok()?;
    SystemTime::now().checked_sub(Duration::from_secs(
        (uptime + 2).checked_sub(ticks / tasks::TICKS_PER_SECOND)?,
    ))
}
