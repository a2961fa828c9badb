//! Tracing on FreeBSD, where a process stops as a whole and its threads go by their LWP ids.

mod inspector;
mod syscall;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

pub use inspector::Inspector;

use super::{DETACH_PATIENCE, News, Thread};
use crate::child::usage::{self, Usage};
use crate::sample::{Pid, Sideband};

#[derive(Default)]
struct Process {
    threads: BTreeSet<Pid>,
    /// The thread that has a SIGSTOP of ours still to take.
    halting: Option<Pid>,
    /// The kernel ignores job control in a traced process. We stand in for it, by leaving the
    /// process in its trace stop until it is sent SIGCONT.
    suspended: bool,
}

enum Stop {
    /// For our own SIGSTOP, which the process never sees.
    Halted,
    /// To be continued with this signal, or with 0 for none.
    Passing(i32),
    Suspended,
}

pub struct Tracees {
    command: Pid,
    processes: BTreeMap<Pid, Process>,
    held: Option<Pid>,
}

impl Tracees {
    pub fn attach(pid: Pid) -> io::Result<Self> {
        syscall::attach(pid)?;
        let is_stopped = |(_, status, _): (Pid, i32, Usage)| libc::WIFSTOPPED(status);
        if !usage::wait(pid, 0)?.is_some_and(is_stopped) {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        syscall::follow_all(pid)?;
        syscall::resume(pid, 0);
        Ok(Self {
            command: pid,
            processes: BTreeMap::from([(pid, Process::default())]),
            held: None,
        })
    }

    pub fn threads(&self) -> Vec<Thread> {
        let of_process = |(&pid, process): (&Pid, &Process)| {
            process.threads.clone().into_iter().map(move |tid| Thread { pid, tid })
        };
        self.processes.iter().flat_map(of_process).collect()
    }

    pub fn follows(&self, Thread { pid, tid }: Thread) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.threads.contains(&tid))
    }

    pub fn is_runnable(&self, Thread { pid, tid }: Thread) -> bool {
        syscall::threads(pid).iter().any(|info| info.ki_tid == tid && info.ki_stat == libc::SRUN)
    }

    pub fn interrupt(&mut self, Thread { pid, tid }: Thread) -> bool {
        let Some(process) = self.processes.get_mut(&pid) else { return false };
        if process.halting.is_none() && syscall::halt(pid, tid) {
            process.halting = Some(tid);
        }
        process.halting.is_some()
    }

    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    pub fn resume_held(&mut self) {
        if let Some(pid) = self.held.take() {
            syscall::resume(pid, 0);
        }
    }

    /// Returns false if no process had changed state. The process of `hold` is kept once it halts.
    pub(super) fn serve_one(&mut self, hold: Option<Thread>, news: &mut News) -> io::Result<bool> {
        let Some((pid, status, usage)) = next_change()? else {
            self.wake_continued();
            return Ok(false);
        };
        match self.take_note(pid, status, usage, news) {
            Some(Stop::Halted) if hold.is_some_and(|thread| thread.pid == pid) => {
                self.held = Some(pid);
            }
            Some(Stop::Halted) => syscall::resume(pid, 0),
            Some(Stop::Passing(signal)) => syscall::resume(pid, signal),
            Some(Stop::Suspended) | None => {}
        }
        Ok(true)
    }

    /// Why the process has stopped, or `None` if it has ended.
    fn take_note(&mut self, pid: Pid, status: i32, usage: Usage, news: &mut News) -> Option<Stop> {
        if !libc::WIFSTOPPED(status) {
            let threads = self.processes.remove(&pid).unwrap_or_default().threads;
            news.changes
                .extend(threads.into_iter().map(|tid| (Thread { pid, tid }, Sideband::Exit)));
            news.ended = Some((pid, usage));
            if pid == self.command {
                news.end = Some((status, usage));
            }
            return None;
        }
        let signal = libc::WSTOPSIG(status);
        let Some(info) = syscall::stop_info(pid) else { return Some(Stop::Passing(signal)) };
        if info.pl_flags & libc::PL_FLAG_FORKED != 0 {
            self.expect_child(info.pl_child_pid);
        }
        let process = self.processes.entry(pid).or_default();
        if process.note_event(pid, &info, news) {
            return Some(Stop::Passing(0));
        }
        if signal == libc::SIGSTOP && syscall::is_own_signal(&info) {
            process.halting = None;
            return Some(Stop::Halted);
        }
        // SIGCONT discards pending stops, ours included.
        process.halting.take_if(|_| signal == libc::SIGCONT);
        process.suspended = syscall::would_suspend(pid, signal);
        Some(if process.suspended { Stop::Suspended } else { Stop::Passing(signal) })
    }

    /// A child's own first stop can come before or after its parent's report of it.
    fn expect_child(&mut self, pid: Pid) {
        if syscall::is_traced(pid) {
            self.processes.entry(pid).or_default();
        }
    }

    fn wake_continued(&mut self) {
        for (&pid, process) in &mut self.processes {
            if process.suspended && syscall::is_pending(pid, libc::SIGCONT) {
                process.suspended = false;
                syscall::resume(pid, 0);
            }
        }
    }

    /// Detaches the processes that are stopped, and asks the others to halt.
    fn detach_or_halt(&mut self) {
        let held = self.held.take();
        self.processes.retain(|&pid, process| {
            let is_stopped = process.suspended || held == Some(pid);
            if is_stopped {
                syscall::detach(pid, if process.suspended { libc::SIGSTOP } else { 0 });
            } else if process.halting.is_none() {
                process.halting =
                    process.threads.iter().copied().find(|&tid| syscall::halt(pid, tid));
            }
            !is_stopped && syscall::is_traced(pid)
        });
    }
}

impl Process {
    /// Returns false if the stop is for a signal instead.
    fn note_event(&mut self, pid: Pid, info: &libc::ptrace_lwpinfo, news: &mut News) -> bool {
        let (tid, has) = (info.pl_lwpid, |flag| info.pl_flags & flag != 0);
        let thread = Thread { pid, tid };
        let born_to = |parent| Sideband::Fork { parent_pid: parent, parent_tid: parent };
        if has(libc::PL_FLAG_CHILD) {
            // A child starts with the default events, not with its parent's.
            let _ = syscall::follow_all(pid);
            let parent = syscall::threads(pid).first().map_or(0, |info| info.ki_ppid);
            news.changes.push((thread, born_to(parent)));
        } else if has(libc::PL_FLAG_BORN) {
            news.changes.push((thread, born_to(pid)));
        } else if has(libc::PL_FLAG_EXEC) {
            let others = std::mem::take(&mut self.threads).into_iter().filter(|&old| old != tid);
            news.changes.extend(others.map(|tid| (Thread { pid, tid }, Sideband::Exit)));
            news.changes.push((thread, Sideband::Comm { name: inspector::name(info), exec: true }));
            self.halting.take_if(|halting| *halting != tid);
        } else if has(libc::PL_FLAG_EXITED) {
            self.threads.remove(&tid);
            self.halting.take_if(|halting| *halting == tid);
            news.changes.push((thread, Sideband::Exit));
            return true;
        } else if !has(libc::PL_FLAG_FORKED) {
            return false;
        }
        self.threads.insert(tid);
        true
    }
}

/// Only a stopped process can be detached, and the kernel kills any that is left when we exit.
impl Drop for Tracees {
    fn drop(&mut self) {
        let deadline = Instant::now() + DETACH_PATIENCE;
        loop {
            self.detach_or_halt();
            if self.processes.is_empty() || Instant::now() >= deadline {
                return;
            }
            match next_change() {
                Ok(Some((pid, status, usage))) => {
                    match self.take_note(pid, status, usage, &mut News::default()) {
                        Some(Stop::Halted) => self.held = Some(pid),
                        Some(Stop::Passing(signal)) => syscall::resume(pid, signal),
                        Some(Stop::Suspended) | None => {}
                    }
                }
                Ok(None) => std::thread::sleep(Duration::from_millis(1)),
                Err(_) => return,
            }
        }
    }
}

fn next_change() -> io::Result<Option<(Pid, i32, Usage)>> {
    match usage::wait(-1, libc::WNOHANG) {
        Err(error) if error.raw_os_error() == Some(libc::ECHILD) => Ok(None),
        result => result,
    }
}

/// Lets a traced launcher go on if a signal has stopped it. The stop at its exec is left in place.
pub fn pass_on_early_signal(pid: Pid) {
    if let Ok(Some((_, status, _))) = usage::wait(pid, libc::WNOHANG | libc::WNOWAIT)
        && libc::WIFSTOPPED(status)
        && libc::WSTOPSIG(status) != libc::SIGTRAP
    {
        syscall::resume(pid, libc::WSTOPSIG(status));
    }
}
