//! Follows one run: waits for its end, and says when to switch the events on and off.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;

use super::control::Request;
use super::{Control, Schedule, Scope, Start};
use crate::child::{Outcome, RunningChild, Signals, Status};

/// Tasks that are not our children end without a signal to us, so we look this often.
const LIFE_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// What the run lasts as long as.
enum Life<'w, 's> {
    Command(&'w mut RunningChild<'s>),
    /// The subject, or until a signal asks us to stop.
    Subject,
}

pub struct Watch<'w, 's> {
    life: Life<'w, 's>,
    signals: &'w Signals,
    scope: &'w Scope,
    control: Option<&'w Control>,
    started: Instant,
    resume_at: Option<Instant>,
    stop_at: Option<Instant>,
    /// `None` while paused.
    on_since: Option<Instant>,
    /// Up to the last pause.
    measured: Duration,
    was_paused: bool,
    is_stopping: bool,
    unknown_request: Option<String>,
}

impl<'w, 's> Watch<'w, 's> {
    pub fn new(
        command: Option<&'w mut RunningChild<'s>>,
        signals: &'w Signals,
        scope: &'w Scope,
        schedule: &'w Schedule,
    ) -> Self {
        let (started, life) = match command {
            Some(child) => (child.started(), Life::Command(child)),
            None => (Instant::now(), Life::Subject),
        };
        let resume_at = schedule.start.delay().map(|delay| started + delay);
        let starts_paused = schedule.start != Start::AtOnce;
        Self {
            life,
            signals,
            scope,
            control: schedule.control.as_ref(),
            started,
            resume_at,
            stop_at: schedule.duration.map(|duration| resume_at.unwrap_or(started) + duration),
            on_since: (!starts_paused).then_some(started),
            measured: Duration::ZERO,
            was_paused: starts_paused,
            is_stopping: false,
            unknown_request: None,
        }
    }

    pub fn command(&mut self) -> Option<&mut RunningChild<'s>> {
        match &mut self.life {
            Life::Command(child) => Some(child),
            Life::Subject => None,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// For how long the events have been on.
    pub fn measured(&self) -> Duration {
        self.measured + self.on_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn is_paused(&self) -> bool {
        self.on_since.is_none()
    }

    /// Whether all that is left is to wait for the command to obey.
    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// The first request on the control FIFO that meant nothing to us.
    pub fn unknown_request(&self) -> Option<String> {
        self.unknown_request.clone()
    }

    /// As [`RunningChild::wait`], but it also wakes when there is something for [`Self::steer`] to do.
    pub fn wait<'f>(
        &mut self,
        sources: &mut Vec<BorrowedFd<'f>>,
        timeout: Option<Duration>,
    ) -> io::Result<Option<Outcome>>
    where
        'w: 'f,
    {
        let timeout = timeout.into_iter().chain(self.until_next_switch()).min();
        // It never hangs up, so it is still the last of the sources afterwards.
        sources.extend(self.control.map(Control::readable));
        let outcome = match &mut self.life {
            Life::Command(child) => child.wait(sources, timeout),
            Life::Subject => self.wait_for_subject(sources, timeout),
        };
        sources.truncate(sources.len() - usize::from(self.control.is_some()));
        outcome
    }

    fn wait_for_subject(
        &self,
        sources: &mut Vec<BorrowedFd>,
        timeout: Option<Duration>,
    ) -> io::Result<Option<Outcome>> {
        if !self.is_stopping {
            let timeout = timeout.map_or(LIFE_CHECK_INTERVAL, |own| own.min(LIFE_CHECK_INTERVAL));
            self.signals.sleep(sources, Some(timeout))?;
        }
        let is_over = self.is_stopping
            || self.signals.stop_request().is_some()
            || self.scope.subject.has_ended();
        let status = Status::Exited(0);
        Ok(is_over.then(|| Outcome {
            status,
            wall_time: self.elapsed(),
            usage: None,
            left_running: 0,
        }))
    }

    pub fn until_next_switch(&self) -> Option<Duration> {
        let next = self.resume_at.into_iter().chain(self.stop_at).min()?;
        Some(next.saturating_duration_since(Instant::now()))
    }

    /// Does what the clock and the control FIFO ask for. `switch` turns the events on or off.
    pub fn steer(&mut self, switch: &mut dyn FnMut(bool) -> Result<()>) -> Result<()> {
        let now = Instant::now();
        if self.resume_at.take_if(|due| *due <= now).is_some() {
            self.turn(true, switch)?;
        }
        if self.stop_at.take_if(|due| *due <= now).is_some() {
            self.turn(false, switch)?;
            self.request_stop();
        }
        let Some(control) = self.control else { return Ok(()) };
        for request in control.take_requests() {
            match request {
                Request::Enable => self.turn(true, switch)?,
                Request::Disable => self.turn(false, switch)?,
                Request::Stop => self.turn(false, switch).map(|()| self.request_stop())?,
                Request::Snapshot => self.signals.request_snapshot(),
                Request::Ping => {}
                Request::Unknown(text) => _ = self.unknown_request.get_or_insert(text),
            }
            control.acknowledge();
        }
        Ok(())
    }

    fn turn(&mut self, on: bool, switch: &mut dyn FnMut(bool) -> Result<()>) -> Result<()> {
        if on == self.is_paused() && !(on && self.is_stopping) {
            switch(on)?;
            self.measured = self.measured();
            (self.on_since, self.was_paused) = (on.then(Instant::now), true);
        }
        Ok(())
    }

    /// Brings the run to an end. A command is asked to stop; any other subject is left running.
    pub fn request_stop(&mut self) {
        self.is_stopping = true;
        if let Some(child) = self.command() {
            child.request_stop();
        }
    }

    /// Narrows the outcome of the run to what was measured of it.
    pub fn conclude(&self, mut outcome: Outcome) -> Outcome {
        if self.was_paused {
            outcome.wall_time = self.measured();
        }
        if !self.scope.is_whole_command() {
            (outcome.usage, outcome.left_running) = (None, 0);
        }
        outcome.usage.take_if(|_| self.was_paused);
        // A command that ends because we told it to has not failed.
        let terminated = Status::Killed(Signal::SIGTERM as i32);
        if self.is_stopping
            && [terminated, Status::Exited(terminated.exit_code())].contains(&outcome.status)
        {
            outcome.status = Status::Exited(0);
        }
        outcome
    }
}
