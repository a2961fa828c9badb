//! Asks the scheduler to run a thread soon after it wakes, even with every core busy.
#![allow(unsafe_code)]

const HIGHEST_PRIORITY: i32 = -20;
/// Since Linux 6.12 a thread that asks for short turns gets them sooner. It takes no privilege.
const SHORT_TURN_NANOSECONDS: u64 = 100_000;

/// The first version of `struct sched_attr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Scheduling {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

impl Scheduling {
    fn of_this_thread() -> Option<Self> {
        let (mut found, size) = (Self::default(), size_of::<Self>());
        // SAFETY: the kernel writes no more than `size` bytes.
        (unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut found, size, 0) } == 0)
            .then_some(found)
    }

    fn apply(&self) -> bool {
        // SAFETY: the kernel reads `self.size` bytes, which it set to no more than there are.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const *self, 0) == 0 }
    }
}

/// Makes this thread run before any ordinary one, if we are allowed to. Otherwise it is likely to.
pub fn preempt_others() -> bool {
    let size = size_of::<Scheduling>() as u32;
    let real_time =
        Scheduling { size, policy: libc::SCHED_FIFO as u32, priority: 1, ..Scheduling::default() };
    let prompt = Scheduling::of_this_thread()
        .map(|usual| Scheduling { runtime: SHORT_TURN_NANOSECONDS, ..usual });
    prompt.inspect(|prompt| _ = prompt.apply());
    real_time.apply()
}

/// Lasts until it is dropped, which must be before the next command is forked.
pub struct RaisedPriority(Scheduling);

impl RaisedPriority {
    /// `None` if the user has chosen another policy or a low priority for us, or the kernel refuses.
    pub fn begin() -> Option<Self> {
        let usual = Scheduling::of_this_thread()
            .filter(|it| it.policy == libc::SCHED_OTHER as u32 && it.nice <= 0)?;
        let prompt = Scheduling { runtime: SHORT_TURN_NANOSECONDS, ..usual };
        let is_granted = Scheduling { nice: HIGHEST_PRIORITY, ..prompt }.apply() || prompt.apply();
        is_granted.then(|| Self(Scheduling { runtime: 0, ..usual }))
    }
}

impl Drop for RaisedPriority {
    fn drop(&mut self) {
        self.0.apply();
    }
}
