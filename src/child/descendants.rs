//! Accounts for the descendants that the command does not wait for.
//!
//! The kernel adds a process's usage to that of whoever reaps it. We are a subreaper, so the
//! command's orphans become our children, and what they used is not lost to `init`.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

use nix::time::clock_getcpuclockid;
use procfs_core::process::StatFlags;

use super::usage::{self, Usage};
use crate::host::tasks::{self, Status};
use crate::sample::Pid;

/// A process that closed its pipe or was killed just before the command ended has often not had
/// its turn on a CPU yet. It gets this long to finish,
const FINISH_PATIENCE: Duration = Duration::from_millis(250);
/// unless it uses this much CPU time for anything but exiting.
const FINISH_CPU_TIME: Duration = Duration::from_millis(2);

/// Other threads wait for helpers of their own, such as `debuginfod-find`.
#[cfg(target_os = "linux")]
const THIS_THREAD: i32 = libc::__WNOTHREAD;
#[cfg(not(target_os = "linux"))]
const THIS_THREAD: i32 = 0;

/// Those of one run. It must stay on the main thread, to which the kernel gives orphans.
pub(super) struct Descendants {
    /// The processes below us before the run, if there were any: what an earlier run left behind,
    /// or the children of a shell that replaced itself with us.
    earlier: Option<BTreeSet<Pid>>,
    orphans: Usage,
}

enum Children {
    None,
    Running,
    Ended(Pid),
}

impl Descendants {
    /// Call before the command is forked.
    pub fn adopt() -> io::Result<Self> {
        let mut descendants = Self { earlier: None, orphans: Usage::default() };
        descendants.reap(None)?;
        descendants.earlier = has_children().then(|| below_us(&BTreeSet::new()));
        descendants.orphans = Usage { is_partial: !become_subreaper(), ..Usage::default() };
        Ok(descendants)
    }

    /// Reaps our children that have ended, until `command` is one. Returns its raw status and usage.
    pub fn reap(&mut self, command: Option<Pid>) -> io::Result<Option<(i32, Usage)>> {
        while let Children::Ended(pid) = children()? {
            let is_partial = ignores_sigchld(pid);
            let Some((_, status, usage)) = usage::wait(pid, libc::WNOHANG)? else { break };
            let usage = Usage { is_partial, ..usage };
            if Some(pid) == command {
                return Ok(Some((status, usage)));
            }
            self.add_orphan(pid, usage);
        }
        Ok(None)
    }

    pub fn add_orphan(&mut self, pid: Pid, usage: Usage) {
        match &self.earlier {
            None => self.orphans = self.orphans.and(usage),
            // One that is new may be the command's, or may descend from an earlier process.
            Some(earlier) => self.orphans.is_partial |= !earlier.contains(&pid),
        }
    }

    /// Once the command has ended, reaps the orphans that have ended too or are about to.
    pub fn reap_the_rest(&mut self) -> io::Result<()> {
        let (started, mut first_seen) = (Instant::now(), BTreeMap::new());
        loop {
            self.reap(None)?;
            let is_finishing = |pid: Pid| {
                let used = cpu_time(pid).unwrap_or_default();
                let used = used.saturating_sub(*first_seen.entry(pid).or_insert(used));
                is_exiting(pid) || (!tasks::is_blocked(pid) && used < FINISH_CPU_TIME)
            };
            if started.elapsed() > FINISH_PATIENCE || !self.living().into_iter().any(is_finishing) {
                return self.reap(None).map(drop);
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    pub fn orphans(&self) -> Usage {
        self.orphans
    }

    pub fn count_running(&self) -> u32 {
        // Where `/proc` is missing or hides them, all we know is whether there are any.
        let are_ours = self.earlier.as_ref().is_none_or(BTreeSet::is_empty);
        let least = u32::from(are_ours && matches!(children(), Ok(Children::Running)));
        least.max(self.living().len() as u32)
    }

    fn living(&self) -> Vec<Pid> {
        if !has_children() {
            return Vec::new();
        }
        let all = below_us(self.earlier.as_ref().unwrap_or(&BTreeSet::new()));
        all.into_iter().filter(|&pid| tasks::process_lives(pid)).collect()
    }
}

/// The processes that descend from us, except through those that are `left_out`.
fn below_us(left_out: &BTreeSet<Pid>) -> BTreeSet<Pid> {
    let ourselves = [std::process::id() as Pid];
    tasks::descendants(&ourselves, |pid| left_out.contains(&pid)).into_iter().collect()
}

fn has_children() -> bool {
    !matches!(children(), Ok(Children::None))
}

/// This reaps nothing.
fn children() -> io::Result<Children> {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | THIS_THREAD;
    // SAFETY: zero is a valid `siginfo_t`, and its pid stays zero unless a child has changed state.
    let (result, pid) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (libc::waitid(libc::P_ALL, 0, &raw mut info, options), info.si_pid())
    };
    match (result, io::Error::last_os_error()) {
        (0, _) if pid == 0 => Ok(Children::Running),
        (0, _) => Ok(Children::Ended(pid)),
        (_, error) if error.raw_os_error() == Some(libc::ECHILD) => Ok(Children::None),
        (_, error) => Err(error),
    }
}

/// The kernel discards the usage of such a process's children.
fn ignores_sigchld(pid: Pid) -> bool {
    let mask = Status::of(pid).and_then(|status| status.field::<String>("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(&mask, 16).ok());
    mask.is_some_and(|mask| mask >> (libc::SIGCHLD - 1) & 1 == 1)
}

fn is_exiting(pid: Pid) -> bool {
    tasks::stat(pid).is_some_and(|stat| stat.flags & StatFlags::PF_EXITING.bits() != 0)
}

fn cpu_time(pid: Pid) -> Option<Duration> {
    Some(clock_getcpuclockid(nix::unistd::Pid::from_raw(pid)).ok()?.now().ok()?.into())
}

/// The command does not inherit this.
#[cfg(target_os = "linux")]
fn become_subreaper() -> bool {
    nix::sys::prctl::set_child_subreaper(true).is_ok()
}

#[cfg(target_os = "freebsd")]
fn become_subreaper() -> bool {
    let ourselves = std::process::id().into();
    // SAFETY: this request takes no data.
    let result = unsafe {
        libc::procctl(libc::P_PID, ourselves, libc::PROC_REAP_ACQUIRE, std::ptr::null_mut())
    };
    result == 0 || io::Error::last_os_error().raw_os_error() == Some(libc::EBUSY)
}
