//! Completes the causes and wakers of waits with what the names of their frames tell.

use std::sync::Arc;

use foldhash::HashMap;

use super::interpreter_frames::language_of;
use super::runtime::OwnFrames;
use super::{Caller, Labels, LocationId, Profile, Stack, StackId, StringId, UNKNOWN_CAUSE};
use crate::sample::Marker;
use crate::sample::wait::LOCK;
use crate::symbols::name_parts::bare;
use crate::symbols::plain_name;

/// A primitive is no further from the system call, in calls that were not inlined.
const NEAREST_FRAMES: usize = 24;

/// A Java thread waits on a futex of its own, whose address says nothing of the lock.
const JAVA_LOCK: &str = "lock of Java";

/// The kernel sees only a futex, or an `epoll` set. These ends of functions' names say what it is for,
/// and the first that is on the stack counts. The number is how many frames of a script may lie within.
const PRIMITIVES: [(&str, &str, usize); 27] = [
    ("take_gil", "GIL", 0),
    ("ProcSleep", "lock of a table or a row", 0),
    ("LWLockAcquire", "lock LWLock", 0),
    ("LWLockAcquireOrWait", "lock LWLock", 0),
    ("AbstractQueuedSynchronizer.acquire", JAVA_LOCK, 4),
    ("AbstractQueuedSynchronizer.acquireQueued", JAVA_LOCK, 4),
    ("ObjectMonitor::enter", JAVA_LOCK, 0),
    ("Thread.join", "join", 3),
    ("Thread.sleep", "sleep", 3),
    ("Condition.wait", "condition", 0),
    ("_worker", "condition", 0),
    ("PyThread_acquire_lock_timed", LOCK, 0),
    ("pthread_join", "join", 0),
    ("pthread_clockjoin_ex", "join", 0),
    ("pthread_cond_wait", "condition", 0),
    ("pthread_cond_timedwait", "condition", 0),
    ("pthread_cond_timedwait64", "condition", 0),
    ("pthread_cond_clockwait", "condition", 0),
    ("pthread_cond_clockwait64", "condition", 0),
    ("Condvar::wait", "condition", 0),
    ("Condvar::wait_optional_timeout", "condition", 0),
    ("::park", "condition", 0),
    ("runtime.notesleep", "condition", 0),
    ("runtime.notetsleep_internal", "condition", 0),
    ("_PyMutex_LockTimed", LOCK, 0),
    ("sem_wait", "semaphore", 0),
    ("sem_wait_slow64", "semaphore", 0),
];

/// Call once the locations have their names.
pub(super) fn complete(profile: &mut Profile) {
    if profile.labels.iter().all(|labels| labels.wait.is_none()) {
        return;
    }
    let mut own_frames = OwnFrames::new(profile, true);
    let mut own_function = |locations: &mut dyn Iterator<Item = LocationId>| {
        Some(profile.string(own_frames.preferring_scripts(locations)?.1.function))
    };
    let (mut primitives, mut places) =
        (HashMap::default(), HashMap::<_, HashMap<_, u64>>::default());
    let causes = Vec::from_iter(profile.buckets.iter().map(|bucket| {
        let (labels, stack) = (&profile.labels[bucket.key.labels as usize], bucket.key.stack);
        let cause = refined(profile, labels.wait.as_ref()?, stack, &mut primitives);
        let mut function = || own_function(&mut profile.locations_of(stack));
        if *cause == *JAVA_LOCK {
            return Some(function().map_or(LOCK.into(), |it| format!("{LOCK} in {it}").into()));
        }
        if is_nameless_lock(&cause)
            && let Some(function) = function()
        {
            let waits =
                places.entry((labels.pid, cause.clone())).or_default().entry(function).or_default();
            *waits = waits.saturating_add(bucket.waits.count);
        }
        Some(cause)
    }));
    let with_usual_place = |(lock, waits): ((_, Arc<str>), HashMap<_, _>)| {
        let (function, _) = waits.into_iter().max_by_key(|&(function, waits)| (waits, function))?;
        let named = Arc::<str>::from(format!("{} in {function}", lock.1));
        Some((lock, named))
    };
    let named: HashMap<_, _> = places.into_iter().filter_map(with_usual_place).collect();
    let wakers = Vec::from_iter(profile.labels.iter().map(|labels| {
        let thread = labels.waker.as_ref()?;
        let function = own_function(&mut labels.waker_frames.iter().copied());
        Some(function.map_or(thread.clone(), |it| format!("{it} in {thread}").into()))
    }));

    let old = std::mem::take(&mut profile.labels);
    for (bucket, cause) in profile.buckets.iter_mut().zip(causes) {
        let number = bucket.key.labels as usize;
        let lock = cause.map(|cause| (old[number].pid, cause));
        bucket.key.labels = profile.labels.intern(Labels {
            wait: lock.map(|lock| named.get(&lock).cloned().unwrap_or(lock.1)),
            waker: wakers[number].clone(),
            waker_frames: Vec::new(),
            ..old[number].clone()
        });
    }
}

fn is_nameless_lock(cause: &str) -> bool {
    cause.strip_prefix(LOCK).is_some_and(|object| object.starts_with(" 0x"))
}

/// `primitives` has the row of each function that has been looked for.
fn refined(
    profile: &Profile,
    cause: &Arc<str>,
    stack: StackId,
    primitives: &mut HashMap<StringId, Option<usize>>,
) -> Arc<str> {
    let (verb, object) = cause.split_once(' ').unwrap_or((cause, ""));
    if ![LOCK, "epoll"].contains(&verb) {
        return cause.clone();
    }
    let (mut script_frames, mut first) = (0, None::<usize>);
    for location in profile.locations_of(stack).take(NEAREST_FRAMES) {
        let is_script = language_of(profile, &profile.locations[location as usize]).is_some();
        for frame in profile.frames(location) {
            let row = *primitives.entry(frame.function).or_insert_with(|| {
                let name = bare(plain_name(profile.string(frame.function)));
                PRIMITIVES
                    .iter()
                    .position(|&(end, ..)| name.ends_with(end) && (end != "_worker" || name == end))
            });
            first = first
                .into_iter()
                .chain(row.filter(|&row| script_frames <= PRIMITIVES[row].2))
                .min();
            script_frames += usize::from(is_script);
        }
    }
    match first.map(|row| PRIMITIVES[row].1) {
        None | Some(LOCK) => cause.clone(),
        Some(new) if verb != LOCK && !new.starts_with(LOCK) => cause.clone(),
        Some(new @ ("condition" | "semaphore"))
            if !object.is_empty() && !object.starts_with("0x") =>
        {
            format!("{new} {object}").into()
        }
        Some(new) => new.into(),
    }
}

/// For the formats that have only stacks: each cause becomes a frame, just above the last.
pub fn add_as_frames(profile: &mut Profile) {
    let (waiting, mut frames) = (Marker::Blocked.frame_name(), HashMap::default());
    for index in 0..profile.buckets.len() {
        let key = profile.buckets[index].key;
        let Stack { caller, location } = profile.stacks[key.stack as usize];
        let is_blocked = profile.string(profile.locations[location as usize].binary) == waiting;
        let cause = profile.labels[key.labels as usize].wait.clone();
        if let Some(cause) = cause.filter(|cause| is_blocked && **cause != *UNKNOWN_CAUSE) {
            let frame = *frames
                .entry(cause.clone())
                .or_insert_with(|| profile.add_location(&cause, waiting));
            let caller = Caller::Stack(profile.stacks.intern(Stack { caller, location: frame }));
            profile.buckets[index].key.stack = profile.stacks.intern(Stack { caller, location });
        }
    }
}
