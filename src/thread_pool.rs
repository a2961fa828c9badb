//! Shares out work among the cores.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Builder};

/// Demangling recurses, so a thread that may name addresses gets as much as a main thread has.
pub const STACK_BYTES: usize = 8 << 20;

pub fn cores() -> usize {
    // Finding out means reading the cgroup's files.
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

/// The result of `work` on each item, in order. This thread is one of at most `threads`, and does
/// it all if no other can be started.
pub fn map<T, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = items.into_iter().enumerate();
    let threads =
        Some(threads.min(items.len())).filter(|&it| it > 1).map_or(1, |it| it.min(cores()));
    let queue = Mutex::new(items);
    let claim = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let run = || Vec::from_iter(std::iter::from_fn(claim).map(|(index, it)| (index, work(it))));
    let mut results = thread::scope(|scope| {
        let builder = || Builder::new().name("perfmon-worker".into()).stack_size(STACK_BYTES);
        let helpers = Vec::from_iter((1..threads).flat_map(|_| builder().spawn_scoped(scope, run)));
        let mut results = run();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
