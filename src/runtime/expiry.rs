//! Says when something that was read at an address must be checked again.
//!
//! Code is freed, and other code gets its address. Checking it all at each sample would cost more
//! than the sample does, so the longer it has lasted, the less often it is checked.

use std::time::{Duration, Instant};

/// An entry is checked again after 1/FRACTION of its age, which bounds how long it can be stale.
const FRACTION: u32 = 200;

pub struct Expiry {
    first_seen: Instant,
    next_check: Instant,
}

impl Expiry {
    pub fn new(now: Instant) -> Self {
        Self { first_seen: now, next_check: now }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.next_check < now
    }

    /// For what is costly to check, and harmless to be wrong about for a while.
    pub fn postpone(&mut self, now: Instant) {
        self.next_check = now + (now - self.first_seen).max(Duration::from_millis(100));
    }

    pub fn renew(&mut self, now: Instant) {
        self.next_check = now + (now - self.first_seen) / FRACTION;
    }
}
