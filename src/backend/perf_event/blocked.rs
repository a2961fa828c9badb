//! Has the threads that stay blocked examined, while they still are.
//!
//! Records are sorted and resolved some tens of milliseconds after they were made, and by then most
//! waits are over. So this sees each as it leaves its ring.

use std::time::Duration;

use foldhash::HashMap;

use crate::backend::Inspect;
use crate::host;
use crate::sample::{Pid, Record, Sample, Sideband, Stamp};

/// With the next, this has a wait of 5 ms examined in time.
pub const PASS_INTERVAL: Duration = Duration::from_micros(1500);
/// Most of the waits that are younger would end before they had been examined.
const LEAST_AGE_NANOSECONDS: u64 = 1_500_000;
/// Of each pass, so that a crowd of threads does not keep us from the rings.
const BUDGET_NANOSECONDS: u64 = 750_000;

#[derive(Default)]
struct Thread {
    /// The times of its latest switch, and of the latest sample of one.
    switched: u64,
    sampled: u64,
}

pub struct BlockedThreads<'i> {
    inspector: Box<dyn Inspect + 'i>,
    stack_bytes: usize,
    threads: HashMap<Pid, Thread>,
    /// The switches at which threads blocked, roughly in order. Many are no longer the latest.
    blocked: Vec<Stamp>,
}

impl<'i> BlockedThreads<'i> {
    pub fn new(inspector: Box<dyn Inspect + 'i>, stack_bytes: usize) -> Self {
        Self { inspector, stack_bytes, threads: HashMap::default(), blocked: Vec::new() }
    }

    pub fn notice(&mut self, record: &Record) {
        match record {
            Record::Sideband(
                stamp,
                sideband @ (Sideband::SwitchIn | Sideband::SwitchOut { .. }),
            ) => {
                let thread = self.threads.entry(stamp.tid).or_default();
                thread.switched = thread.switched.max(stamp.time);
                self.blocked.extend(
                    (*sideband == Sideband::SwitchOut { preempted: false }).then_some(*stamp),
                );
            }
            Record::Sideband(stamp, Sideband::Exit) => _ = self.threads.remove(&stamp.tid),
            Record::Sample(sample) if sample.stamp.event > 0 && sample.raw.is_empty() => {
                if let Some(thread) = self.threads.get_mut(&sample.stamp.tid) {
                    thread.sampled = thread.sampled.max(sample.stamp.time);
                }
                self.inspector.notice_switch(sample);
            }
            _ => {}
        }
    }

    pub fn examine(&mut self) -> Vec<Sample> {
        /// A switch is sampled just before its record is made.
        const SAME_SWITCH_NANOSECONDS: u64 = 100_000;
        let (start, mut found) = (host::monotonic_time(), Vec::new());
        let Self { inspector, threads, blocked, stack_bytes } = self;
        blocked.retain(|stamp| {
            let Some(thread) = threads.get(&stamp.tid).filter(|it| it.switched == stamp.time)
            else {
                return false;
            };
            if start < stamp.time + LEAST_AGE_NANOSECONDS
                || host::monotonic_time() > start + BUDGET_NANOSECONDS
            {
                return true;
            }
            let has_stack = thread.sampled + SAME_SWITCH_NANOSECONDS > stamp.time;
            found.extend(inspector.examine(*stamp, if has_stack { 0 } else { *stack_bytes }));
            false
        });
        found
    }
}
