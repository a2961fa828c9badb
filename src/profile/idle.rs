//! Sets aside the time in which idle threads waited for work, so that the rest can be seen.
//!
//! What little else such a thread did stays, since that may be the one slow request.

use foldhash::HashMap;

use super::{Cost, Labels, Profile};
use crate::sample::wait::{ANY_CLIENT, CPU_QUEUE};

/// A thread is idle if it spent less than this on anything else.
const BUSY_PERCENT: u64 = 10;

#[derive(Clone, Copy, Default)]
pub struct Idle {
    pub threads: usize,
    pub cost: Cost,
}

/// A wait for a lock, a file, a timer or a named peer may be just what the user is looking for.
fn is_for_work(cause: &str) -> bool {
    let (verb, object) = cause.split_once(' ').unwrap_or((cause, ""));
    match verb {
        "condition" | "semaphore" | "join" | "signal" | "accept" => true,
        "epoll" | "poll" | "read" if ["eventfd", "signalfd", "inotify"].contains(&object) => true,
        "epoll" | "poll" => object.is_empty() || object.contains(ANY_CLIENT),
        "recv" => object.contains(ANY_CLIENT),
        _ => false,
    }
}

pub(super) fn set_aside(profile: &mut Profile) {
    if profile.events.len() != 1 {
        return;
    }
    // By thread, its time in waits for work and the rest. Time in the queue for a CPU is neither.
    let mut times = HashMap::<_, [u64; 2]>::default();
    for bucket in &profile.buckets {
        let labels = &profile.labels[bucket.key.labels as usize];
        if labels.wait.as_deref() != Some(CPU_QUEUE) {
            let is_other = !labels.wait.as_deref().is_some_and(is_for_work);
            let time = &mut times.entry(labels.thread()).or_default()[usize::from(is_other)];
            *time = time.saturating_add(bucket.cost.period);
        }
    }
    let busiest = times.iter().map(|(&thread, &[_, other])| (other, thread)).max();
    let all = times.len();
    times.retain(|_, &mut [waiting, other]| {
        other < waiting.saturating_add(other) / 100 * BUSY_PERCENT
    });
    // If all are idle, one is the program's event loop, and its waits are what there is to show.
    if let Some((_, thread)) = busiest.filter(|_| times.len() == all) {
        times.remove(&thread);
    }
    let is_idle = |labels: &Labels| {
        times.contains_key(&labels.thread()) && labels.wait.as_deref().is_some_and(is_for_work)
    };
    let idle = profile
        .buckets
        .extract_if(.., |bucket| is_idle(&profile.labels[bucket.key.labels as usize]));
    idle.for_each(|bucket| profile.idle.cost += bucket.cost);
    profile.idle.threads = times.len();
}
