//! Waits for the command, and passes on requests to stop.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};

use super::descendants::Descendants;
use super::signals::{Received, Signals, signal_name};
use super::usage::{Usage, UsageWords};
use crate::sample::{Ending, Pid};

/// A signal to the whole process group looks like one to us alone. The command gets this long to
/// act on its own copy before we send it another.
const GROUP_SIGNAL_GRACE: Duration = Duration::from_millis(250);
/// How long the command gets to obey each request to stop.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Killed(i32),
    /// We were told to stop by this signal, and the command would not.
    LeftRunning(i32),
}

impl Status {
    pub fn ending(self) -> Option<Ending> {
        match self {
            Self::Exited(code) => Some(Ending::Exited(code)),
            Self::Killed(signal) => Some(Ending::Killed(signal_name(signal))),
            Self::LeftRunning(_) => None,
        }
    }

    /// As a shell would report it.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Killed(signal) | Self::LeftRunning(signal) => 128 + signal as u8,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub status: Status,
    pub wall_time: Duration,
    /// Of the command and its descendants that have ended. Unknown while the command is running.
    pub usage: Option<Usage>,
    /// How many of its descendant processes were still running when the command ended.
    pub left_running: u32,
}

impl Outcome {
    /// For a run of which nothing is known but its length.
    pub fn lasting(wall_time: Duration) -> Self {
        Self { status: Status::Exited(0), wall_time, usage: None, left_running: 0 }
    }

    /// Whether the usage leaves out some of the command's descendants.
    pub fn usage_is_partial(&self) -> bool {
        self.left_running > 0 || self.usage.is_some_and(|usage| usage.is_partial)
    }

    /// The same for its CPU time, which a counter can make up.
    pub fn cpu_time_is_partial(&self) -> bool {
        self.left_running > 0
            || self.usage.is_some_and(|usage| usage.is_partial && usage.unaccounted_time.is_none())
    }
}

enum StopStep {
    Send(Signal),
    GiveUp(Signal),
}

pub struct RunningChild<'s> {
    pub(super) pid: Pid,
    started: Instant,
    launcher_usage: UsageWords,
    pub(super) descendants: Descendants,
    signals: &'s Signals,
    stop_plan: VecDeque<(Instant, StopStep)>,
}

impl<'s> RunningChild<'s> {
    pub(super) fn new(
        pid: Pid,
        started: Instant,
        launcher_usage: UsageWords,
        descendants: Descendants,
        signals: &'s Signals,
    ) -> Self {
        Self { pid, started, launcher_usage, descendants, signals, stop_plan: VecDeque::new() }
    }

    pub fn started(&self) -> Instant {
        self.started
    }

    /// Sleeps until the run is over, one of `sources` is readable or `timeout` has passed.
    /// Sources that have hung up are removed, since they would never let us sleep again.
    pub fn wait(
        &mut self,
        sources: &mut Vec<BorrowedFd>,
        timeout: Option<Duration>,
    ) -> io::Result<Option<Outcome>> {
        self.sleep(sources, timeout)?;
        let wall_time = self.started.elapsed();
        if let Some((status, usage)) = self.descendants.reap(Some(self.pid))? {
            self.descendants.reap_the_rest()?;
            return Ok(Some(self.ended(status, usage, wall_time)));
        }
        Ok(self.follow_stop_plan())
    }

    /// Asks the command to stop, as SIGTERM to us would.
    pub fn request_stop(&mut self) {
        self.plan_stop(Received { signal: Signal::SIGTERM, sent_by_process: true });
    }

    /// Whether job control has suspended and continued us since the last call.
    pub fn take_suspension(&self) -> bool {
        self.signals.take_continued()
    }

    pub(super) fn sleep(
        &mut self,
        sources: &mut Vec<BorrowedFd>,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        let next_step =
            self.stop_plan.front().map(|(due, _)| due.saturating_duration_since(Instant::now()));
        for received in self.signals.sleep(sources, timeout.into_iter().chain(next_step).min())? {
            self.plan_stop(received);
        }
        Ok(())
    }

    pub(super) fn ended(&self, raw_status: i32, usage: Usage, wall_time: Duration) -> Outcome {
        let status = match libc::WIFSIGNALED(raw_status) {
            true => Status::Killed(libc::WTERMSIG(raw_status)),
            false => Status::Exited(libc::WEXITSTATUS(raw_status) as u8),
        };
        Outcome {
            status,
            wall_time,
            usage: Some(usage.since(self.launcher_usage).and(self.descendants.orphans())),
            left_running: self.descendants.count_running(),
        }
    }

    fn plan_stop(&mut self, Received { signal, sent_by_process }: Received) {
        let steps = match signal {
            _ if !self.stop_plan.is_empty() => return,
            // The keyboard reached the command too, and what Ctrl-C means is the command's business.
            Signal::SIGINT | Signal::SIGQUIT if !sent_by_process => return,
            Signal::SIGINT | Signal::SIGQUIT if !self.signals.child_ignores(signal) => {
                vec![(GROUP_SIGNAL_GRACE, signal), (PATIENCE, Signal::SIGTERM)]
            }
            Signal::SIGINT | Signal::SIGQUIT => vec![(Duration::ZERO, Signal::SIGTERM)],
            Signal::SIGTERM | Signal::SIGHUP => vec![(Duration::ZERO, signal)],
            _ => return,
        };
        let mut due = Instant::now();
        for (delay, to_send) in steps {
            due += delay;
            self.stop_plan.push_back((due, StopStep::Send(to_send)));
        }
        self.stop_plan.push_back((due + PATIENCE, StopStep::GiveUp(signal)));
    }

    pub(super) fn follow_stop_plan(&mut self) -> Option<Outcome> {
        if self.stop_plan.front()?.0 > Instant::now() {
            return None;
        }
        match self.stop_plan.pop_front()?.1 {
            StopStep::Send(signal) => {
                // It fails only for a command that has become another user; the next step covers that.
                let _ = kill(nix::unistd::Pid::from_raw(self.pid), signal);
                None
            }
            StopStep::GiveUp(signal) => Some(Outcome {
                status: Status::LeftRunning(signal as i32),
                ..Outcome::lasting(self.started.elapsed())
            }),
        }
    }
}
