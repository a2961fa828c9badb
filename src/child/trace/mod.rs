//! Follows the command's threads and descendants with ptrace, and halts one at a time for a look.
//!
//! Each system supplies `Tracees`, which serves ptrace's stops so that the command does not notice
//! them and detaches when dropped, and `Inspector`, which reads a halted thread.

#[cfg(target_os = "freebsd")]
mod freebsd;
#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

#[cfg(target_os = "freebsd")]
use freebsd as system;
#[cfg(target_os = "linux")]
use linux as system;
use nix::sys::signal::{Signal, raise};
pub use system::Inspector;
pub(super) use system::pass_on_early_signal;
#[cfg(target_os = "linux")]
pub use system::{STOP_SIGNAL, Stop};

use super::{Outcome, RunningChild, Usage};
use crate::arch::Arch;
use crate::sample::{Pid, Sideband};

/// A thread that takes longer to halt is starved of a CPU, or in an uninterruptible sleep.
const HALT_PATIENCE: Duration = Duration::from_millis(250);
/// How long to wait for the last threads to halt so that they can be detached.
const DETACH_PATIENCE: Duration = Duration::from_secs(1);
/// A command that stops without pause must not keep us from the counters.
const STOPS_SERVED_AT_ONCE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    pub pid: Pid,
    pub tid: Pid,
}

pub enum Halt {
    Held(Thread),
    NoneRunnable,
    /// The chosen thread ended, or did not halt in time.
    Missed,
}

pub struct Registers {
    pub arch: Arch,
    /// By perf's numbering. Those that unwinding cannot need may be missing or zero.
    pub values: Vec<u64>,
}

/// What came to light while stops were served.
#[derive(Default)]
struct News {
    changes: Vec<(Thread, Sideband)>,
    /// The command's raw exit status.
    end: Option<(i32, Usage)>,
    /// The process or thread that has just ended.
    ended: Option<(Pid, Usage)>,
}

/// Must stay on the thread that made it, which is the one that Linux takes for the tracer.
pub struct Tracer {
    tracees: system::Tracees,
    news: News,
    /// As in [`Usage::of_children`], when a tracee last ended.
    reaped: Usage,
    random: fastrand::Rng,
}

impl Tracer {
    /// `pid` is a child of ours that has not yet run its command.
    pub fn attach(pid: Pid) -> io::Result<Self> {
        system::Tracees::attach(pid).map(Self::of)
    }

    fn of(tracees: system::Tracees) -> Self {
        let reaped = Usage::of_children();
        Self { tracees, news: News::default(), reaped, random: fastrand::Rng::new() }
    }

    /// Takes the place of [`RunningChild::wait`], which would swallow the command's stops.
    pub fn wait(
        &mut self,
        child: &mut RunningChild,
        sources: &mut Vec<BorrowedFd>,
        timeout: Duration,
    ) -> io::Result<Option<Outcome>> {
        if self.news.end.is_none() {
            child.sleep(sources, Some(timeout))?;
            self.serve(None, Some(child))?;
        }
        Ok(match self.news.end {
            Some((status, usage)) => Some(child.ended(status, usage, child.started().elapsed())),
            None => child.follow_stop_plan(),
        })
    }

    /// The forks, execs and exits since the last call, in order.
    pub fn take_changes(&mut self) -> Vec<(Thread, Sideband)> {
        std::mem::take(&mut self.news.changes)
    }

    /// Halts one of the runnable threads, each as likely as another, until [`Self::resume`].
    /// Sleeping threads are left alone.
    pub fn halt_runnable(&mut self, child: &mut RunningChild) -> io::Result<Halt> {
        let mut candidates = self.tracees.threads();
        while !candidates.is_empty() && self.news.end.is_none() {
            let thread = candidates.swap_remove(self.random.usize(..candidates.len()));
            if self.tracees.is_runnable(thread) && self.tracees.interrupt(thread) {
                return self.await_halt(thread, child);
            }
        }
        Ok(Halt::NoneRunnable)
    }

    pub fn resume(&mut self) {
        self.tracees.resume_held();
    }

    fn await_halt(&mut self, thread: Thread, child: &mut RunningChild) -> io::Result<Halt> {
        let deadline = Instant::now() + HALT_PATIENCE;
        loop {
            self.serve(Some(thread), Some(child))?;
            if self.tracees.is_holding() {
                return Ok(Halt::Held(thread));
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || !self.tracees.follows(thread) {
                return Ok(Halt::Missed);
            }
            child.sleep(&mut Vec::new(), Some(left))?;
        }
    }

    /// Lets stopped threads go on, except for `hold`.
    fn serve(
        &mut self,
        hold: Option<Thread>,
        mut child: Option<&mut RunningChild>,
    ) -> io::Result<()> {
        for _ in 0..STOPS_SERVED_AT_ONCE {
            if !self.tracees.serve_one(hold, &mut self.news)? {
                return Ok(());
            }
            // A tracer hears of every end. Only that of an orphan adds to what we have reaped.
            if let Some((pid, usage)) = self.news.ended.take()
                && std::mem::replace(&mut self.reaped, Usage::of_children()) != self.reaped
                && let Some(child) = child.as_mut().filter(|child| pid != child.pid)
            {
                child.descendants.add_orphan(pid, usage);
            }
            if hold.is_none() && self.tracees.is_holding() {
                break;
            }
        }
        // The signals for the remaining stops are spent, and the next sleep must not outlast them.
        Ok(raise(Signal::SIGCHLD)?)
    }
}

/// For those who must prepare each thread before it runs. Waiting then ends at each [`Stop`], which
/// lasts until [`Self::resume`].
#[cfg(target_os = "linux")]
impl Tracer {
    /// `command` is the held child, if there is one.
    pub fn supervising(command: Option<Pid>) -> Self {
        Self::of(system::Tracees::supervising(command))
    }

    pub fn seize(&mut self, thread: Thread) -> io::Result<()> {
        self.tracees.seize(thread)
    }

    /// Takes the place of [`Self::wait`] where there is no command, and never sleeps.
    pub fn serve_stops(&mut self) -> io::Result<()> {
        self.serve(None, None)
    }

    /// For the thread that is held. Returns whether it did block [`STOP_SIGNAL`].
    pub fn block_stop_signal(&self, thread: Thread, blocks: bool) -> bool {
        system::block_signal(thread.tid, STOP_SIGNAL, blocks).unwrap_or(false)
    }

    pub fn held(&self) -> Option<(Thread, Stop)> {
        self.tracees.held()
    }
}
