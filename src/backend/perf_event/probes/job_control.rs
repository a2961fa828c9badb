//! Puts off our own suspension. A traced thread waits for us at each signal, so a command could not
//! run its handler for Ctrl-Z, and a process that we have attached to would freeze.

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use crate::host::tasks::{self, Status};
use crate::sample::Pid;

const SUSPENDING: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

/// Make it before any further thread. A request that is still pending takes effect when it is dropped.
pub struct JobControl {
    mask: Option<SigSet>,
    was_stopped: bool,
}

impl JobControl {
    pub fn begin() -> Self {
        let mask = SigSet::from_iter(SUSPENDING).thread_swap_mask(SigmaskHow::SIG_BLOCK).ok();
        Self { mask, was_stopped: false }
    }

    pub fn is_asked_to_suspend(&self) -> bool {
        let pending = Status::of(std::process::id().cast_signed())
            .and_then(|it| it.field::<String>("ShdPnd:"));
        let pending = pending.and_then(|mask| u128::from_str_radix(&mask, 16).ok()).unwrap_or(0);
        SUSPENDING.iter().any(|&signal| pending >> (signal as u32 - 1) & 1 == 1)
    }

    /// Call from time to time. A command that is stopped twice running is not just waiting for us.
    pub fn follow(&mut self, command: Pid) {
        let is_stopped =
            self.is_asked_to_suspend() && matches!(tasks::state(command), Some(b't' | b'T'));
        if std::mem::replace(&mut self.was_stopped, is_stopped) && is_stopped {
            let signals = SigSet::from_iter(SUSPENDING);
            let _ = signals.thread_unblock().and_then(|()| signals.thread_block());
        }
    }
}

impl Drop for JobControl {
    fn drop(&mut self) {
        self.mask.inspect(|mask| _ = mask.thread_set_mask());
    }
}
