//! What the kernel says, and what it does when asked to open an event that is never enabled.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::backend::perf_event::{PerfEvent, catalog};
use crate::backend::rights::{Capability, Rights};
use crate::backend::{Availability, Refusal};
use crate::host;

const IPC_LOCK: Capability = Capability("IPC_LOCK", 1 << 14);

#[derive(Clone, Debug)]
pub struct Facts {
    pub software: Availability,
    pub hardware: Availability,
    pub core_pmus: Vec<String>,
    pub hypervisor: Option<String>,
    pub paranoid: Option<i32>,
    pub rights: Rights,
    pub under_seccomp: bool,
    pub cpus: u64,
    /// What rings may take in all, if there is a limit.
    pub lockable_bytes: Option<u64>,
    pub tracefs: Result<(), ErrorKind>,
    pub shows_kernel_symbols: bool,
    pub kptr_restrict: Option<u64>,
    pub ptrace_scope: Option<u64>,
    pub has_uprobes: bool,
    pub has_breakpoints: bool,
    pub has_watchdog: bool,
    /// Whether counters may be read from user mode, and the command that allows it.
    pub direct_reads: Option<(bool, &'static str)>,
}

impl Facts {
    pub fn gather() -> Self {
        let backend = PerfEvent::new();
        let (sysfs, rights) = (&backend.sysfs, backend.sysfs.rights());
        let cpus = sysfs.online_cpus().map_or(1, |cpus| cpus.len() as u64);
        let may_lock_freely = rights.has(IPC_LOCK) || sysfs.paranoid_setting() == Some(-1);
        let mut shows_kernel_symbols = false;
        host::kernel::SymbolList::default().visit(|symbol| {
            shows_kernel_symbols = symbol.is_code;
            match shows_kernel_symbols {
                true => std::ops::ControlFlow::Break(()),
                false => std::ops::ControlFlow::Continue(()),
            }
        });
        let has_pmu = |name| Path::new("/sys/bus/event_source/devices").join(name).exists();
        let on_x86 = number("/sys/bus/event_source/devices/cpu/rdpmc")
            .map(|level| (level > 0, "echo 1 > /sys/bus/event_source/devices/cpu/rdpmc"));
        let on_arm = setting("perf_user_access")
            .filter(|_| cfg!(target_arch = "aarch64"))
            .map(|level| (level > 0, "sysctl kernel.perf_user_access=1"));
        Self {
            software: catalog::try_to_open(&backend, "page-faults"),
            hardware: catalog::try_to_open(&backend, "cycles"),
            core_pmus: sysfs.core_pmus().into_iter().map(|pmu| pmu.name).collect(),
            hypervisor: host::hypervisor::name(),
            paranoid: sysfs.paranoid_setting(),
            rights,
            under_seccomp: sysfs.under_seccomp(),
            cpus,
            lockable_bytes: lockable_bytes(cpus).filter(|_| !may_lock_freely),
            tracefs: sysfs.tracefs().map(drop),
            shows_kernel_symbols,
            kptr_restrict: setting("kptr_restrict"),
            ptrace_scope: setting("yama/ptrace_scope"),
            has_uprobes: has_pmu("uprobe"),
            has_breakpoints: has_pmu("breakpoint"),
            has_watchdog: setting("nmi_watchdog").is_some_and(|level| level > 0),
            direct_reads: on_x86.or(on_arm),
        }
    }

    /// What keeps even software events from opening.
    pub fn obstacle(&self) -> Option<&Refusal> {
        match &self.software {
            Availability::Refused(why) => Some(why),
            _ => None,
        }
    }
}

fn number(path: impl AsRef<Path>) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn setting(name: &str) -> Option<u64> {
    number(Path::new("/proc/sys/kernel").join(name))
}

/// Each user has an allowance for each CPU, and beyond that the process's own limit.
fn lockable_bytes(cpus: u64) -> Option<u64> {
    let (limit, _) = getrlimit(Resource::RLIMIT_MEMLOCK).ok()?;
    let allowance = setting("perf_event_mlock_kb").unwrap_or(0).saturating_mul(1024 * cpus);
    #[allow(clippy::useless_conversion, reason = "the limit has 32 bits on some targets")]
    (limit != RLIM_INFINITY).then(|| allowance.saturating_add(limit.into()))
}
