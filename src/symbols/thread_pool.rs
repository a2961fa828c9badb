//! Shares out work among the cores.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Builder};

/// For a thread that names addresses. Parsing DWARF and demangling both recurse, so it gets as much
/// as a main thread has.
pub const STACK_BYTES: usize = 8 << 20;

pub fn cores() -> usize {
    // Finding out means reading the cgroup's files.
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

/// Hands out the numbers below a limit, each to one thread.
pub struct WorkQueue {
    next: AtomicUsize,
    limit: usize,
}

impl WorkQueue {
    pub fn below(limit: usize) -> Self {
        Self { next: AtomicUsize::new(0), limit }
    }

    pub fn claim(&self) -> impl Iterator<Item = usize> {
        std::iter::repeat_with(|| self.next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&index| index < self.limit)
    }
}

/// Runs each of `helpers` on a thread of its own, and `own` on this one. A helper for which no
/// thread can be had is not run, so `own` must be able to do it all.
pub fn work(helpers: impl Iterator<Item = impl FnOnce() + Send>, own: impl FnOnce()) {
    thread::scope(|scope| {
        for helper in helpers {
            let builder = Builder::new().name("perfmon-name".into()).stack_size(STACK_BYTES);
            let _ = builder.spawn_scoped(scope, helper);
        }
        own();
    });
}
