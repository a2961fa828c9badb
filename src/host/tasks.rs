//! The processes and threads that Linux's `/proc` shows. Any of them may be gone a moment later.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::str::FromStr;

use foldhash::HashMap;
use procfs_core::FromRead;
pub use procfs_core::process::Stat;

use crate::sample::Pid;

/// `USER_HZ`, in which [`Stat`] has its times.
pub const TICKS_PER_SECOND: u64 = 100;

pub fn processes() -> Vec<Pid> {
    numbers_in("/proc")
}

pub fn threads_of(pid: Pid) -> Vec<Pid> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn process_of(tid: Pid) -> Option<Pid> {
    Status::of(tid)?.field("Tgid:")
}

/// The processes that descend from `roots`, except through those that `is_skipped`.
pub fn descendants(roots: &[Pid], is_skipped: impl Fn(Pid) -> bool) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::default();
    for pid in processes().into_iter().filter(|&pid| !roots.contains(&pid) && !is_skipped(pid)) {
        if let Some(stat) = stat(pid) {
            children.entry(stat.ppid).or_default().push(pid);
        }
    }
    let (mut found, mut parents) = (Vec::new(), roots.to_vec());
    while let Some(parent) = parents.pop() {
        let children = children.remove(&parent).unwrap_or_default();
        found.extend(&children);
        parents.extend(children);
    }
    found
}

/// Whether the kernel keeps us from looking into the process, as it does for another user's.
pub fn is_closed_to_us(pid: Pid) -> bool {
    fs::read_link(program(pid)).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// With a process id, the name of the cgroup in which root samples a command.
pub const CGROUP_PREFIX: &str = "perfmon-";

/// As a path from the root of the hierarchy. Under version 1 it is that of the CPU controller.
pub fn cgroup(pid: Pid) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
    let lines = || text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    // Version 1 puts every task that is ending at its root.
    let of_cpu = |(controllers, path): &(&str, &str)| {
        controllers.split(',').any(|it| it == "cpu") && *path != "/"
    };
    let (_, path) = lines().find(of_cpu).or_else(|| lines().find(|line| line.0.is_empty()))?;
    let path = path.trim_end_matches(" (deleted)");
    // Ours only serves the sampling.
    let parent = path.rsplit_once(&format!("/{CGROUP_PREFIX}"));
    let is_ours = |(_, pid): &(&str, &str)| pid.parse::<Pid>().is_ok();
    Some(
        parent
            .filter(is_ours)
            .map_or(path, |(parent, _)| if parent.is_empty() { "/" } else { parent })
            .into(),
    )
}

pub fn name(tid: Pid) -> Option<Vec<u8>> {
    let mut name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    name.pop();
    Some(name)
}

/// As many as fit a limit. The first is left out if it only repeats `name`, which is the process's.
/// `None` if the process has gone, or has taken another name, as by an exec.
pub fn arguments(pid: Pid, name: &str) -> Option<String> {
    const MAX_BYTES: u64 = 2048;
    let mut bytes = Vec::new();
    let file = fs::File::open(format!("/proc/{pid}/cmdline")).ok()?;
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok().filter(|&length| length > 0)?;
    self::name(pid).filter(|now| String::from_utf8_lossy(now) == name)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut words = text.trim_end_matches('\0').split('\0').peekable();
    // A server may have written its state there, as in "postgres: checkpointer".
    let is_name = |word: &str| word.starts_with(name) && !word.contains(' ');
    words.next_if(|first| first.rsplit('/').next().is_some_and(is_name));
    Some(words.collect::<Vec<_>>().join(" "))
}

pub fn program(tid: Pid) -> PathBuf {
    format!("/proc/{tid}/exe").into()
}

pub fn thread_lives(tid: Pid) -> bool {
    state(tid).is_some_and(|state| !b"ZX".contains(&state))
}

/// Whether the thread is alive, and neither on a CPU nor in the queue for one.
pub fn is_blocked(tid: Pid) -> bool {
    state(tid).is_some_and(|state| !b"RZX".contains(&state))
}

/// The letter that `ps` shows.
pub fn state(tid: Pid) -> Option<u8> {
    Stat::from_file(format!("/proc/{tid}/task/{tid}/stat")).ok()?.state.try_into().ok()
}

/// Its other threads may outlive the first.
pub fn process_lives(pid: Pid) -> bool {
    thread_lives(pid) || threads_of(pid).into_iter().any(thread_lives)
}

/// A `status` file. procfs refuses a whole one for a name that is not UTF-8.
pub struct Status(String);

impl Status {
    pub fn of(tid: Pid) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&fs::read(format!("/proc/{tid}/status")).ok()?).into()))
    }

    /// The last word of the line, which for an id is that in the task's own namespace.
    pub fn field<T: FromStr>(&self, name: &str) -> Option<T> {
        let line = self.0.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next_back()?.parse().ok()
    }
}

/// With the counts of the thread's whole process.
pub fn stat(tid: Pid) -> Option<Stat> {
    Stat::from_file(format!("/proc/{tid}/stat")).ok()
}

fn numbers_in(folder: &str) -> Vec<Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
