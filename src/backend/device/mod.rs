//! What the backends share that drive a machine's counters from user space.
//!
//! Such a backend only turns events into a [`Setup`], and operates the hardware as a [`Bank`].
//! Counting, and sampling by stopping the command, are built on those two.

pub mod allocator;
pub mod caveat;
pub mod counting;
pub mod meter;
pub mod sampling;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::Result;

use super::{Caveat, Programming};
use crate::counts::Timestamp;
use crate::event::Privilege;
use crate::scope::Scope;
use crate::usage::bad_usage;

/// Well within the second in which a [`Bank`] must be read.
const READ_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct DeviceEvent {
    pub label: String,
    /// Which of the generic events this is, by its main name.
    pub generic: Option<String>,
    pub privilege: Privilege,
    /// What selects the event in the hardware, for the recording.
    pub code: u64,
}

/// Events placed on counters, with every register value worked out and nothing yet written.
pub trait Setup {
    /// As the user named them, without helpers such as the upper links of a chain.
    fn events(&self) -> Vec<DeviceEvent>;

    /// `periods` has one entry for each event: its period if it is to overflow.
    fn describe(&self, periods: &[Option<u64>]) -> Vec<Programming>;

    /// The longest period that an event can be armed with.
    fn max_period(&self, event: usize) -> u64;

    /// Claims the hardware and programs it, stopped. `periods` is as for [`Self::describe`].
    fn open(&self, periods: &[Option<u64>]) -> Result<Box<dyn Bank + '_>>;
}

/// Programmed counters. Dropping them leaves the hardware as it was found.
pub trait Bank {
    fn start(&mut self) -> Result<()>;

    /// Stops counting. What was counted is kept, and [`Self::start`] carries on from it.
    fn stop(&mut self) -> Result<()>;

    /// Each event's count since the first start. Wraps are made up for as long as this is called at
    /// least once a second.
    fn totals(&mut self) -> Result<Vec<u64>>;

    /// Whether any armed event has overflowed, for each event. It is cheap enough to poll.
    fn overflows(&mut self) -> Result<Vec<bool>>;

    /// Sets an event's counter to MAX - `period` again, without disturbing its total.
    fn rearm(&mut self, event: usize, period: u64) -> Result<()>;

    /// Becomes readable at an overflow, where the hardware can interrupt.
    fn interrupt(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// How far the time-stamp counter, or the chip's own clock, moved from the first start to the last stop.
    fn timestamp(&self) -> Option<Timestamp> {
        None
    }

    fn caveats(&self) -> Vec<Caveat> {
        Vec::new()
    }
}

fn refuse_no_inherit(scope: &Scope) -> Result<()> {
    if scope.leaves_out_children {
        bad_usage!("this device counts the whole machine, so --no-inherit cannot narrow it");
    }
    Ok(())
}
