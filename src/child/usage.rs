//! The kernel's own accounting of a process and of the descendants that it waited for.
#![allow(unsafe_code)]

use std::io;
use std::time::Duration;

use crate::sample::Pid;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub user_time: Duration,
    pub system_time: Duration,
    /// Of the largest single process.
    pub peak_rss_bytes: u64,
    /// What the launcher had just before exec. The peak is never less, whatever the command needs.
    pub launcher_rss_bytes: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub context_switches: u64,
    /// Whether a descendant that has ended may be missing from these figures.
    pub is_partial: bool,
    /// The CPU time of the descendants that are missing, if a counter measured it.
    pub unaccounted_time: Option<Duration>,
}

/// What a launcher has used, in a form that can go through a pipe.
pub(super) type UsageWords = [u64; 6];

impl Usage {
    fn from_rusage(usage: &libc::rusage) -> Self {
        let time =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        Self {
            user_time: time(usage.ru_utime),
            system_time: time(usage.ru_stime),
            peak_rss_bytes: usage.ru_maxrss as u64 * 1024,
            minor_faults: usage.ru_minflt as u64,
            major_faults: usage.ru_majflt as u64,
            context_switches: usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64,
            ..Self::default()
        }
    }

    /// Safe between fork and exec.
    fn of(who: i32) -> Self {
        // SAFETY: `rusage` is plain integers, for which zero is valid, and outlives the call.
        unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(who, &raw mut usage);
            Self::from_rusage(&usage)
        }
    }

    /// Of all the children that we have reaped.
    pub(super) fn of_children() -> Self {
        Self::of(libc::RUSAGE_CHILDREN)
    }

    /// What this process has used so far. Safe between fork and exec.
    pub(super) fn own_words() -> UsageWords {
        let usage = Self::of(libc::RUSAGE_SELF);
        let [user, system] =
            [usage.user_time, usage.system_time].map(|time| time.as_nanos() as u64);
        let Self { minor_faults, major_faults, context_switches, peak_rss_bytes, .. } = usage;
        [user, system, minor_faults, major_faults, context_switches, peak_rss_bytes]
    }

    pub(super) fn since(self, [user, system, minor, major, switches, rss]: UsageWords) -> Self {
        Self {
            user_time: self.user_time.saturating_sub(Duration::from_nanos(user)),
            system_time: self.system_time.saturating_sub(Duration::from_nanos(system)),
            launcher_rss_bytes: rss,
            minor_faults: self.minor_faults.saturating_sub(minor),
            major_faults: self.major_faults.saturating_sub(major),
            context_switches: self.context_switches.saturating_sub(switches),
            ..self
        }
    }

    /// Of two runs, or of two processes.
    pub fn and(self, other: Self) -> Self {
        Self {
            user_time: self.user_time + other.user_time,
            system_time: self.system_time + other.system_time,
            peak_rss_bytes: self.peak_rss_bytes.max(other.peak_rss_bytes),
            launcher_rss_bytes: self.launcher_rss_bytes.max(other.launcher_rss_bytes),
            minor_faults: self.minor_faults + other.minor_faults,
            major_faults: self.major_faults + other.major_faults,
            context_switches: self.context_switches + other.context_switches,
            is_partial: self.is_partial || other.is_partial,
            unaccounted_time: None,
        }
    }

    /// Whether the peak may be the launcher's, since the kernel's high-water mark survives exec.
    pub fn peak_is_a_bound(&self) -> bool {
        /// What a launcher can still touch between noting its size and replacing itself: up to 1 MiB
        /// has been seen, as the kernel maps code in large pieces.
        const LAUNCHER_GROWTH_BYTES: u64 = 1536 << 10;
        self.peak_rss_bytes <= self.launcher_rss_bytes + LAUNCHER_GROWTH_BYTES
    }

    pub fn cpu_time(&self) -> Duration {
        self.user_time + self.system_time + self.unaccounted_time.unwrap_or_default()
    }
}

/// `wait4`: the process that changed state, its raw status and its usage. `None` if none has.
pub(super) fn wait(pid: Pid, options: i32) -> io::Result<Option<(Pid, i32, Usage)>> {
    loop {
        let mut status = 0;
        // SAFETY: `rusage` is plain integers, for which zero is valid; both outlive the call.
        let (changed, usage) = unsafe {
            let mut usage = std::mem::zeroed();
            (libc::wait4(pid, &raw mut status, options, &raw mut usage), usage)
        };
        match changed {
            0 => return Ok(None),
            1.. => return Ok(Some((changed, status, Usage::from_rusage(&usage)))),
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error => return Err(error),
            },
        }
    }
}
