//! Limits how many stacks the kernel copies at the switches of one CPU.
//!
//! The ring is closed once its size has gone through it in one round. If that goes on, it is opened
//! for only one round in several.

use std::time::{Duration, Instant};

use super::buffers::{Buffer, Stream};
use super::open_event::OpenEvent;
use super::syscall::{self, Kernel};

const ROUNDS: u32 = 6;
/// Switching an event visits every thread that has inherited it.
const LONGEST_SWITCHING: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct SwitchRate {
    /// Since the ring last had room to spare.
    busy_rounds: u32,
    /// In this round.
    taken_bytes: usize,
    is_closed: bool,
    is_disabled: bool,
    is_slow_to_disable: bool,
}

impl SwitchRate {
    /// Call at each pass.
    pub fn count(&mut self, buffer: &Buffer, taken_bytes: usize, ends_round: bool) {
        self.taken_bytes += taken_bytes;
        let was_full = self.taken_bytes + usize::from(u16::MAX) >= buffer.ring.size();
        let mut is_closed = self.is_closed || (was_full && taken_bytes > 0);
        if ends_round {
            let is_calm = self.busy_rounds <= 1 && !was_full;
            self.busy_rounds = if is_calm { 0 } else { self.busy_rounds % ROUNDS + 1 };
            (self.taken_bytes, is_closed) = (0, self.busy_rounds > 1);
        }
        if std::mem::replace(&mut self.is_closed, is_closed) != is_closed {
            // It fails on a kernel before 4.7, which then copies what there is room for.
            let _ = syscall::pause_ring(&buffer.owner, is_closed);
        }
    }

    /// The kernel walks its own stack even for a sample that a closed ring will drop.
    pub fn disable_while_closed(&mut self, kernel: &dyn Kernel, events: &[OpenEvent], cpu: u32) {
        let disables = self.is_closed && !self.is_slow_to_disable;
        if std::mem::replace(&mut self.is_disabled, disables) != disables {
            let start = Instant::now();
            let events = events.iter().filter(|event| event.stream == Stream::SwitchStacks);
            for (_, file) in events.flat_map(|it| &it.files).filter(|it| it.0.cpu == Some(cpu)) {
                let _ = kernel.switch(file, !disables);
            }
            self.is_slow_to_disable = start.elapsed() > LONGEST_SWITCHING;
        }
    }
}
