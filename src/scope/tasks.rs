//! The processes and threads that Linux's `/proc` shows. Any of them may be gone a moment later.

use std::fs;

use crate::recording::record::Pid;

pub fn processes() -> Vec<Pid> {
    numbers_in("/proc")
}

pub fn threads_of(pid: Pid) -> Vec<Pid> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn process_of(tid: Pid) -> Option<Pid> {
    status(tid, "Tgid:")?.parse().ok()
}

pub fn name(tid: Pid) -> Option<Vec<u8>> {
    let mut name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    name.pop();
    Some(name)
}

pub fn thread_lives(tid: Pid) -> bool {
    status(tid, "State:").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// Its other threads may outlive the first.
pub fn process_lives(pid: Pid) -> bool {
    thread_lives(pid) || threads_of(pid).into_iter().any(thread_lives)
}

fn status(tid: Pid, field: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    Some(status.lines().find_map(|line| line.strip_prefix(field))?.trim().to_owned())
}

fn numbers_in(folder: &str) -> Vec<Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
