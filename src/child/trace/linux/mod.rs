//! Tracing on Linux, where every thread is a tracee of its own.

mod procfs;
mod ptrace;
mod registers;

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

pub use procfs::Inspector;
pub use ptrace::block_signal;

use super::{DETACH_PATIENCE, News, Thread};
use crate::child::usage::{self, Usage};
use crate::host::tasks;
use crate::sample::{Pid, Sideband};
use ptrace::Resumption;

/// A descriptor that raises this in a supervised thread stops it. Should we be gone, the signal does
/// nothing by default, and programs that handle it expect spurious ones.
pub const STOP_SIGNAL: i32 = libc::SIGURG;

/// Why a supervised thread is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// No thread runs a new program, or runs at all, before the changes that say so have been taken.
    AfterChanges,
    /// By [`STOP_SIGNAL`].
    Requested,
    BeforeExit,
    /// A signal has come between a hit and its instruction.
    AtBreakpoint {
        pc: u64,
        stack_pointer: u64,
    },
}

pub struct Tracees {
    command: Option<Pid>,
    /// The process of each thread.
    threads: BTreeMap<Pid, Pid>,
    held: Option<(Pid, Resumption)>,
    /// Whether each [`Stop`] is held.
    supervises: bool,
    stop: Option<Stop>,
}

impl Tracees {
    pub fn attach(pid: Pid) -> io::Result<Self> {
        ptrace::seize(pid, false)?;
        let threads = BTreeMap::from([(pid, pid)]);
        Ok(Self { command: Some(pid), threads, held: None, supervises: false, stop: None })
    }

    /// Holds each thread at each [`Stop`]. `command` is a child of ours, which need not be traced.
    pub fn supervising(command: Option<Pid>) -> Self {
        Self { command, threads: BTreeMap::new(), held: None, supervises: true, stop: None }
    }

    /// Adds a thread, which may be traced already for having been started by one that is.
    pub fn seize(&mut self, Thread { pid, tid }: Thread) -> io::Result<()> {
        // A launcher whose exec fails must be able to exit before anything serves its stops.
        let seized = ptrace::seize(tid, self.command != Some(tid));
        seized.or_else(|error| if procfs::is_our_tracee(tid) { Ok(()) } else { Err(error) })?;
        self.threads.insert(tid, pid);
        Ok(())
    }

    pub fn held(&self) -> Option<(Thread, Stop)> {
        let (tid, _) = self.held?;
        Some((Thread { pid: *self.threads.get(&tid)?, tid }, self.stop?))
    }

    pub fn threads(&self) -> Vec<Thread> {
        self.threads.iter().map(|(&tid, &pid)| Thread { pid, tid }).collect()
    }

    pub fn follows(&self, thread: Thread) -> bool {
        self.threads.contains_key(&thread.tid)
    }

    pub fn is_runnable(&self, thread: Thread) -> bool {
        tasks::state(thread.tid) == Some(b'R')
    }

    pub fn interrupt(&mut self, thread: Thread) -> bool {
        ptrace::interrupt(thread.tid).is_ok()
    }

    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    pub fn resume_held(&mut self) {
        if let Some((tid, resumption)) = self.held.take() {
            ptrace::resume(tid, resumption);
        }
    }

    /// Returns false if no thread had changed state. Any stop of `hold` is kept, since whichever
    /// comes first cancels the one that [`Self::interrupt`] asked for.
    pub(super) fn serve_one(&mut self, hold: Option<Thread>, news: &mut News) -> io::Result<bool> {
        let Some((tid, status, usage)) = next_change()? else { return Ok(false) };
        match self.take_note(tid, status, usage, news) {
            Some(resumption)
                if hold.is_some_and(|thread| thread.tid == tid)
                    || (self.supervises && self.stop.is_some()) =>
            {
                self.held = Some((tid, resumption));
            }
            Some(resumption) => ptrace::resume(tid, resumption),
            None => {}
        }
        Ok(true)
    }

    /// How the thread is to go on, or `None` if it has ended.
    fn take_note(
        &mut self,
        tid: Pid,
        status: i32,
        usage: Usage,
        news: &mut News,
    ) -> Option<Resumption> {
        if !libc::WIFSTOPPED(status) {
            self.forget(tid, news);
            news.ended = Some((tid, usage));
            if Some(tid) == self.command {
                news.end = Some((status, usage));
            }
            return None;
        }
        // A new thread's first stop can arrive before its parent's report of it.
        self.adopt(tid, news);
        let signal = libc::WSTOPSIG(status);
        // Among the news may be this thread's start, whichever of the two told of it.
        self.stop = (!news.changes.is_empty()).then_some(Stop::AfterChanges);
        match status >> 16 {
            0 => {
                if !(self.supervises && registers::is_in_timed_epoll(tid)) {
                    registers::restart_interrupted_call(tid);
                }
                if self.supervises
                    && signal == STOP_SIGNAL
                    && ptrace::signal_is_from_descriptor(tid)
                {
                    self.stop = Some(Stop::Requested);
                    return Some(Resumption::Continue);
                }
                if self.supervises
                    && let Some((pc, stack_pointer)) = registers::at_reported_breakpoint(tid)
                {
                    self.stop = Some(Stop::AtBreakpoint { pc, stack_pointer });
                }
                return Some(Resumption::Deliver(signal));
            }
            ptrace::EVENT_STOP if signal != libc::SIGTRAP => return Some(Resumption::StayStopped),
            ptrace::EVENT_STOP => registers::restart_interrupted_call(tid),
            libc::PTRACE_EVENT_EXEC => {
                // The thread that called exec has taken over its leader's id.
                if let Some(former) = ptrace::event_thread(tid).filter(|&former| former != tid) {
                    self.forget(former, news);
                }
                let name = tasks::name(tid).unwrap_or_default();
                news.changes.push((Thread { pid: tid, tid }, Sideband::Comm { name, exec: true }));
                self.stop = Some(Stop::AfterChanges);
                if self.supervises {
                    ptrace::stop_at_exit(tid);
                }
            }
            libc::PTRACE_EVENT_EXIT => self.stop = Some(Stop::BeforeExit),
            _ => self.adopt(ptrace::event_thread(tid).unwrap_or(tid), news),
        }
        Some(Resumption::Continue)
    }

    fn adopt(&mut self, tid: Pid, news: &mut News) {
        if !self.threads.contains_key(&tid)
            && let Some((pid, parent)) = procfs::origin_of_tracee(tid)
        {
            self.threads.insert(tid, pid);
            let fork = Sideband::Fork { parent_pid: parent, parent_tid: parent };
            news.changes.push((Thread { pid, tid }, fork));
        }
    }

    fn forget(&mut self, tid: Pid, news: &mut News) {
        if let Some(pid) = self.threads.remove(&tid) {
            news.changes.push((Thread { pid, tid }, Sideband::Exit));
        }
    }

    fn detach(&mut self, tid: Pid, resumption: Resumption) {
        ptrace::detach(tid, resumption);
        self.threads.remove(&tid);
    }
}

/// Only a halted thread can be detached. The kernel lets go of any that is left when we exit.
impl Drop for Tracees {
    fn drop(&mut self) {
        if let Some((tid, resumption)) = self.held.take() {
            self.detach(tid, resumption);
        }
        self.threads
            .retain(|&tid, _| tasks::state(tid) != Some(b'Z') && ptrace::interrupt(tid).is_ok());
        let deadline = Instant::now() + DETACH_PATIENCE;
        while !self.threads.is_empty() && Instant::now() < deadline {
            match next_change() {
                Ok(Some((tid, status, usage))) => {
                    if let Some(how) = self.take_note(tid, status, usage, &mut News::default()) {
                        self.detach(tid, how);
                    }
                }
                Ok(None) => std::thread::sleep(Duration::from_millis(1)),
                Err(_) => return,
            }
        }
    }
}

fn next_change() -> io::Result<Option<(Pid, i32, Usage)>> {
    match usage::wait(-1, libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD) {
        Err(error) if error.raw_os_error() == Some(libc::ECHILD) => Ok(None),
        result => result,
    }
}

/// Lets a traced launcher go on if a signal has stopped it. The stop at its exec is left in place.
pub fn pass_on_early_signal(pid: Pid) {
    match ptrace::stop_code(pid).map(|code| (code >> 8, code & 0xff)) {
        Some((0, signal)) => ptrace::resume(pid, Resumption::Deliver(signal)),
        Some((ptrace::EVENT_STOP, libc::SIGTRAP)) => ptrace::resume(pid, Resumption::Continue),
        Some((ptrace::EVENT_STOP, _)) => ptrace::resume(pid, Resumption::StayStopped),
        _ => {}
    }
}
