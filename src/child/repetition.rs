//! Decides whether a command is worth running again.

use super::{Signals, Status};

/// A series goes on while every run exits as the first did, since for some commands, such as `grep`
/// and `diff`, a status other than 0 is no failure.
pub struct Repetition<'s> {
    signals: &'s Signals,
    first: Option<Status>,
    last: Status,
    is_broken: bool,
}

impl<'s> Repetition<'s> {
    pub fn new(signals: &'s Signals) -> Self {
        Self { signals, first: None, last: Status::Exited(0), is_broken: false }
    }

    pub fn note(&mut self, status: Status) {
        let is_usual =
            matches!(status, Status::Exited(_)) && *self.first.get_or_insert(status) == status;
        self.is_broken |= !is_usual || self.signals.stop_request().is_some();
        self.last = status;
    }

    /// Whether the last run was unlike the others, or we were asked to stop during it.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    /// For the series as a whole. One that was cut short never passes for a success.
    pub fn status(&self, was_cut_short: bool) -> Status {
        match (self.last, self.signals.stop_request()) {
            (Status::Exited(0), Some(signal)) if was_cut_short => Status::Killed(signal),
            (Status::Exited(0), _) => self.first.unwrap_or(self.last),
            (failure, _) => failure,
        }
    }
}
