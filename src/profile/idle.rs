//! Sets aside the time in which idle threads waited for work, so that the rest can be seen.
//!
//! What little else such a thread did stays, since that may be the one slow request.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Cost, Labels, Profile};
use crate::sample::wait::{ANY_CLIENT, CPU_QUEUE};

/// A thread is idle if it spent less than this on anything else.
const BUSY_PERCENT: u64 = 10;

#[derive(Clone, Default)]
pub struct Idle {
    pub threads: usize,
    pub cost: Cost,
    /// That of most of the time.
    pub cause: Arc<str>,
}

/// Time in the queue for a CPU is none of these.
#[derive(Clone, Copy, Default)]
struct Times {
    for_work: u64,
    /// Asleep, or waiting for a child. That does not show the program to be getting on with anything.
    passive: u64,
    active: u64,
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

/// A main thread is in no pool, so such a wait of its own may be what holds the program up.
fn may_be_for_result(cause: &str) -> bool {
    ["poll", "epoll"].contains(&cause)
        || cause.starts_with("condition")
        || cause.starts_with("semaphore")
}

impl Idle {
    /// What a table would set aside.
    pub fn of(profile: &Profile) -> Self {
        find(profile).0
    }
}

pub(super) fn set_aside(profile: &mut Profile) {
    let (idle, is_idle) = find(profile);
    profile.buckets.retain(|bucket| !is_idle[bucket.key.labels as usize]);
    profile.idle = idle;
}

/// With whether each of the profile's labels is that of such a wait.
fn find(profile: &Profile) -> (Idle, Vec<bool>) {
    if profile.events.len() != 1 || profile.labels.iter().all(|labels| labels.wait.is_none()) {
        return (Idle::default(), vec![false; profile.labels.len()]);
    }
    let mut times = HashMap::<_, Times>::default();
    for bucket in &profile.buckets {
        let labels = &profile.labels[bucket.key.labels as usize];
        let times = times.entry(labels.thread()).or_default();
        let time = match labels.wait.as_deref() {
            Some(CPU_QUEUE) => continue,
            Some(cause) if is_for_work(cause) => &mut times.for_work,
            Some(cause) if cause == "sleep" || cause.starts_with("child") => &mut times.passive,
            _ => &mut times.active,
        };
        *time = time.saturating_add(bucket.cost.period);
    }
    let whole = |it: &Times| it.for_work.saturating_add(it.passive).saturating_add(it.active);
    let is_small = |part: u64, whole: u64| part < whole / 100 * BUSY_PERCENT;
    let longest = times.values().map(whole).max().unwrap_or(0);
    let active = times.values().fold(0u64, |sum, it| sum.saturating_add(it.active));
    times.retain(|_, it| is_small(it.passive.saturating_add(it.active), whole(it)));
    // If little else went on, one is the program's event loop, and its waits are what there is to show.
    let busiest = times.iter().map(|(&thread, times)| (times.active, thread)).max();
    if let Some((_, thread)) = busiest.filter(|_| is_small(active, longest)) {
        times.remove(&thread);
    }
    let with_threads =
        profile.labels.iter().filter(|it| it.pid != it.tid).map(|it| (it.run, it.pid));
    let with_threads: HashSet<_> = with_threads.collect();
    let is_idle = |labels: &Labels| {
        let is_main = labels.pid == labels.tid && with_threads.contains(&(labels.run, labels.pid));
        let is_hidden = |cause: &str| is_for_work(cause) && !(is_main && may_be_for_result(cause));
        times.contains_key(&labels.thread()) && labels.wait.as_deref().is_some_and(is_hidden)
    };
    let (is_idle, mut cost) = (Vec::from_iter(profile.labels.iter().map(is_idle)), Cost::default());
    let (mut threads, mut causes) = (HashSet::default(), HashMap::<_, Cost>::default());
    for bucket in profile.buckets.iter().filter(|it| is_idle[it.key.labels as usize]) {
        let labels = &profile.labels[bucket.key.labels as usize];
        threads.insert(labels.thread());
        *causes.entry(labels.wait.clone()).or_default() += bucket.cost;
        cost += bucket.cost;
    }
    let usual = causes.into_iter().map(|(cause, cost)| (cost.period, cause)).max();
    let cause = usual.and_then(|(_, cause)| cause).unwrap_or_default();
    (Idle { threads: threads.len(), cost, cause }, is_idle)
}
