//! Opens an event with as much as the kernel will grant, and explains a refusal.

use std::ffi::CString;
use std::fs::File;

use nix::errno::Errno;

use super::resolve::Event;
use super::syscall::{self, Target};
use super::{PerfEvent, arm};
use crate::backend::Refusal;
use crate::backend::rights::PERFMON;
use crate::event::Selector;
use crate::sample::attr::{Attr, field, flag, kind, read};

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
        let mut user_only = false;
        loop {
            let errno = match self.open_as_is(&mut attr, target, leader) {
                Ok(file) => {
                    self.set_filter(event, &file)?;
                    return Ok(Opened { file, attr, user_only });
                }
                Err(errno) => errno,
            };
            match errno {
                Errno::EACCES if may_restrict && !user_only => {
                    attr.flags |= USER_ONLY;
                    user_only = true;
                }
                // Linux 6.0, then 5.12. An event that is refused for another reason must keep these.
                Errno::EINVAL
                    if attr.read_format & read::LOST != 0 && self.is_too_new(0, read::LOST) =>
                {
                    attr.read_format &= !read::LOST
                }
                Errno::EINVAL if attr.has(flag::BUILD_ID) && self.is_too_new(flag::BUILD_ID, 0) => {
                    attr.flags &= !flag::BUILD_ID
                }
                Errno::EINVAL | Errno::EOPNOTSUPP | Errno::ENXIO
                    if modifiers.most_precise && attr.has(flag::PRECISE) =>
                {
                    attr.flags -= 1 << flag::PRECISE_SHIFT;
                }
                Errno::EINVAL | Errno::ENOENT
                    if let Some(native) = arm::native_form(&self.sysfs, event, &attr) =>
                {
                    attr = native
                }
                _ => return Err(self.explain(errno, event, &attr, target, user_only)),
            }
        }
    }

    /// As in perf, guests are left out only where the PMU cannot count them: on Apple's cores, and
    /// while a guest has the counters for itself.
    fn open_as_is(
        &self,
        attr: &mut Attr,
        target: Target,
        leader: Option<&File>,
    ) -> Result<File, Errno> {
        match self.kernel.open(attr, target, leader) {
            Err(Errno::EOPNOTSUPP) if !attr.has(flag::EXCLUDE_GUEST | flag::EXCLUDE_HOST) => {
                let of_host = Attr { flags: attr.flags | flag::EXCLUDE_GUEST, ..attr.clone() };
                let file = self.kernel.open(&of_host, target, leader);
                file.inspect(|_| *attr = of_host).map_err(|_| Errno::EOPNOTSUPP)
            }
            opened => opened,
        }
    }

    fn set_filter(&self, event: &Event, file: &File) -> Result<(), Refusal> {
        let (Some(filter), Selector::Tracepoint { subsystem, name }) =
            (&event.spec.filter, &event.spec.selector)
        else {
            return Ok(());
        };
        if CString::new(&**filter).is_ok_and(|filter| syscall::filter(file, &filter).is_ok()) {
            return Ok(());
        }
        let format = self.sysfs.tracefs().ok().and_then(|it| it.format(subsystem, name));
        let fields = format.iter().flat_map(|format| &format.fields).map(|field| &*field.name);
        let fields: Vec<_> = fields
            .filter(|name| {
                *name == "common_pid" || !(name.starts_with("common_") || name.starts_with("__"))
            })
            .collect();
        Err(Refusal::BadFilter { filter: filter.clone(), fields: fields.join(", ") })
    }

    fn explain(
        &self,
        errno: Errno,
        event: &Event,
        attr: &Attr,
        target: Target,
        restricted: bool,
    ) -> Refusal {
        let paranoid = || self.sysfs.paranoid().unwrap_or(0);
        let nothing_opens = || !self.allows_user_mode(Target::OURSELVES);
        let no_pmu = || event.needs_core_pmu() && self.sysfs.core_pmus().is_empty();
        match errno {
            Errno::EPERM if self.sysfs.under_seccomp() && nothing_opens() => Refusal::Seccomp,
            // A kernel that has the setting has the call.
            Errno::ENOSYS if self.sysfs.under_seccomp() && self.sysfs.paranoid().is_some() => {
                Refusal::Seccomp
            }
            // Levels above 2 come from Debian's and Ubuntu's patch; other kernels treat them as 2.
            Errno::EACCES | Errno::EPERM if paranoid() > 2 && nothing_opens() => {
                Refusal::AllForbidden(paranoid())
            }
            // No lower level of paranoia would help.
            Errno::EACCES if nothing_opens() => Refusal::Denied,
            Errno::EACCES if paranoid() > 0 && !target.is_task() => {
                Refusal::MachineForbidden(paranoid())
            }
            Errno::EACCES
                if target.pid > 0
                    && !self.allows_user_mode(target)
                    && !self.sysfs.rights().has(PERFMON) =>
            {
                Refusal::NotOurs
            }
            Errno::ESRCH => Refusal::Gone,
            Errno::EINVAL
                if attr.has(flag::INHERIT_THREAD)
                    && self.is_too_new(flag::INHERIT | flag::INHERIT_THREAD, 0) =>
            {
                Refusal::CannotLeaveOutChildren
            }
            Errno::EACCES if paranoid() >= 2 && !attr.has(flag::EXCLUDE_KERNEL) => {
                Refusal::KernelForbidden(paranoid())
            }
            Errno::EACCES | Errno::EPERM => Refusal::Denied,
            Errno::ENOSYS => Refusal::NoKernelSupport,
            Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENODEV | Errno::EINVAL if no_pmu() => {
                Refusal::NoPmu
            }
            Errno::EOPNOTSUPP if attr.period != 0 => Refusal::CannotSample,
            Errno::ENOENT | Errno::EINVAL
                if let Some(refusal) = self.on_other_cores_only(event, attr) =>
            {
                refusal
            }
            Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENODEV | Errno::ENXIO => {
                Refusal::NoSuchEvent
            }
            // A PMU that cannot tell the modes apart, such as msr, rejects the restriction itself.
            Errno::EINVAL if restricted && event.generic.is_none() && !event.needs_core_pmu() => {
                Refusal::KernelForbidden(paranoid())
            }
            Errno::EINVAL if event.generic.is_some() && attr.period == 0 => Refusal::NoSuchEvent,
            Errno::EINVAL | Errno::E2BIG => Refusal::Invalid,
            Errno::EMFILE => Refusal::TooManyFiles,
            Errno::EBUSY | Errno::ENOSPC => Refusal::Busy,
            other => Refusal::Other(other),
        }
    }

    /// A sum over some kinds of core would pass for the whole, so the user must ask for it.
    fn on_other_cores_only(&self, event: &Event, refused: &Attr) -> Option<Refusal> {
        let name = event.generic.as_ref().filter(|_| refused.config >> 32 != 0)?;
        let counts = |pmu_kind: u64| {
            let config = pmu_kind << 32 | refused.config & u64::from(u32::MAX);
            self.try_out(Attr::new(refused.kind, config), Target::OURSELVES).is_ok()
        };
        let mut pmus = self.sysfs.core_pmus().into_iter();
        let other = pmus.find(|pmu| counts(pmu.kind.into()))?;
        (!counts(refused.config >> 32))
            .then(|| Refusal::OnlyOnSomeCores { instead: format!("{}/{name}/", other.name) })
    }

    fn allows_user_mode(&self, target: Target) -> bool {
        self.try_out(Attr::new(kind::SOFTWARE, 0), target).is_ok()
    }

    pub(super) fn samples_registers(&self, user_registers: u64) -> bool {
        let clock =
            Attr { sample_type: field::REGS_USER, user_registers, ..Attr::new(kind::SOFTWARE, 0) };
        self.try_out(clock, Target::OURSELVES).is_ok()
    }

    fn is_too_new(&self, flags: u64, read_format: u64) -> bool {
        let clock = Attr { flags, read_format, ..Attr::new(kind::SOFTWARE, 0) };
        self.try_out(clock, Target::OURSELVES) == Err(Errno::EINVAL)
    }

    fn try_out(&self, mut attr: Attr, target: Target) -> Result<(), Errno> {
        attr.flags |= flag::DISABLED | USER_ONLY;
        self.open_as_is(&mut attr, target, None).map(drop)
    }
}
