//! When measuring starts and stops.

use std::time::Duration;

use super::Control;

/// By default, from the start of a run to its end.
#[derive(Default)]
pub struct Schedule {
    pub start: Start,
    /// Counted from the end of any delay.
    pub duration: Option<Duration>,
    pub control: Option<Control>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    AtOnce,
    After(Duration),
    /// When the control FIFO says so.
    OnRequest,
}

impl Start {
    pub fn delay(self) -> Option<Duration> {
        match self {
            Self::After(delay) => Some(delay),
            Self::AtOnce | Self::OnRequest => None,
        }
    }
}
