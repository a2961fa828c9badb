//! Opens an event with as much as the kernel will grant, and explains a refusal.

use std::fs::File;

use nix::errno::Errno;

use super::PerfEvent;
use super::resolve::Event;
use super::syscall::Target;
use crate::backend::Refusal;
use crate::recording::attr::{Attr, flag, read};

/// A call chain needs the third as well, or the kernel still refuses.
pub const USER_ONLY: u64 = flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::EXCLUDE_CALLCHAIN_KERNEL;

pub struct Opened {
    pub file: File,
    /// As the kernel accepted it.
    pub attr: Attr,
    /// Whether it had to be restricted to user mode.
    pub user_only: bool,
}

impl PerfEvent {
    /// `attr` is the event's own, with whatever counting or sampling adds to it.
    pub(super) fn open(
        &self,
        event: &Event,
        mut attr: Attr,
        target: Target,
        leader: Option<&File>,
    ) -> Result<Opened, Refusal> {
        if event.uncore && target.is_task() {
            return Err(Refusal::WholeMachineOnly);
        }
        let modifiers = event.spec.modifiers;
        let may_restrict =
            modifiers.privilege.is_unspecified() && !event.is_kernel_only() && !event.uncore;
        // As in perf. Some PMUs insist on it, and others reject it.
        let mut guest_is_optional = event.needs_core_pmu() && !modifiers.guest && !modifiers.host;
        attr.flags |= if guest_is_optional { flag::EXCLUDE_GUEST } else { 0 };
        let mut user_only = false;
        loop {
            let errno = match self.kernel.open(&attr, target, leader) {
                Ok(file) => return Ok(Opened { file, attr, user_only }),
                Err(errno) => errno,
            };
            match errno {
                Errno::EACCES if may_restrict && !user_only => {
                    attr.flags |= USER_ONLY;
                    user_only = true;
                }
                Errno::EINVAL | Errno::EOPNOTSUPP | Errno::ENXIO
                    if modifiers.most_precise && attr.has(flag::PRECISE) =>
                {
                    attr.flags -= 1 << flag::PRECISE_SHIFT;
                }
                // Newest first: Linux 6.0, then 5.12.
                Errno::EINVAL if attr.read_format & read::LOST != 0 => {
                    attr.read_format &= !read::LOST
                }
                Errno::EINVAL if attr.has(flag::BUILD_ID) => attr.flags &= !flag::BUILD_ID,
                Errno::EINVAL if guest_is_optional => {
                    attr.flags &= !flag::EXCLUDE_GUEST;
                    guest_is_optional = false;
                }
                _ => return Err(self.explain(errno, event, &attr, target, user_only)),
            }
        }
    }

    fn explain(
        &self,
        errno: Errno,
        event: &Event,
        attr: &Attr,
        target: Target,
        restricted: bool,
    ) -> Refusal {
        let paranoid = self.sysfs.paranoid().unwrap_or(0);
        let no_pmu = || event.needs_core_pmu() && self.sysfs.core_pmus().is_empty();
        match errno {
            Errno::EPERM if self.sysfs.under_seccomp() => Refusal::Seccomp,
            // Levels above 2 come from Debian's and Ubuntu's patch; other kernels treat them as 2.
            Errno::EACCES | Errno::EPERM
                if paranoid > 2 && !self.allows_user_mode(Target::OURSELVES) =>
            {
                Refusal::AllForbidden(paranoid)
            }
            Errno::EACCES if paranoid > 0 && !target.is_task() => {
                Refusal::MachineForbidden(paranoid)
            }
            Errno::EACCES
                if target.pid > 0
                    && !self.allows_user_mode(target)
                    && self.allows_user_mode(Target::OURSELVES) =>
            {
                Refusal::NotOurs
            }
            Errno::ESRCH => Refusal::Gone,
            Errno::EACCES if paranoid >= 2 && !attr.has(flag::EXCLUDE_KERNEL) => {
                Refusal::KernelForbidden(paranoid)
            }
            Errno::EACCES | Errno::EPERM => Refusal::Denied,
            Errno::ENOSYS => Refusal::NoKernelSupport,
            Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENODEV | Errno::EINVAL if no_pmu() => {
                Refusal::NoPmu
            }
            Errno::EOPNOTSUPP if attr.period != 0 => Refusal::CannotSample,
            Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENODEV | Errno::ENXIO => {
                Refusal::NoSuchEvent
            }
            // A PMU that cannot tell the modes apart, such as msr, rejects the restriction itself.
            Errno::EINVAL if restricted && event.generic.is_none() && !event.needs_core_pmu() => {
                Refusal::KernelForbidden(paranoid)
            }
            Errno::EINVAL if event.generic.is_some() && attr.period == 0 => Refusal::NoSuchEvent,
            Errno::EINVAL | Errno::E2BIG => Refusal::Invalid,
            Errno::EMFILE | Errno::ENFILE => Refusal::TooManyFiles,
            Errno::EBUSY | Errno::ENOSPC => Refusal::Busy,
            other => Refusal::Other(other),
        }
    }

    fn allows_user_mode(&self, target: Target) -> bool {
        let clock = Attr {
            flags: flag::DISABLED | USER_ONLY,
            ..Attr::new(crate::recording::attr::kind::SOFTWARE, 0)
        };
        self.kernel.open(&clock, target, None).is_ok()
    }
}
