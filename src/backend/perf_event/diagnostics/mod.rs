//! What perf events can do here, and the smallest change that would let them do more.

mod facts;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;

use self::facts::Facts;
use super::sizing;
use super::sysfs::way_to_tracefs;
use crate::backend::rights::{Capability, PERFMON, Rights, SYS_ADMIN};
use crate::backend::{Availability, Rate, Refusal};
use crate::finding::Finding;
use crate::host;

const SYSLOG: Capability = Capability("SYSLOG", 1 << 34);

pub fn findings() -> Vec<Finding> {
    judge(&Facts::gather())
}

fn judge(facts: &Facts) -> Vec<Finding> {
    [
        perf_events,
        pmu,
        hypervisor,
        direct_reads,
        paranoid,
        system_wide,
        seccomp,
        locked_memory,
        kernel_symbols,
        tracepoints,
        probes,
        process_memory,
    ]
    .map(|check| check(facts))
    .into()
}

/// A refusal reads "cause; remedy" where it has a remedy.
fn refused(name: &'static str, why: &Refusal) -> Finding {
    let text = why.to_string();
    let (cause, remedy) = match why {
        Refusal::NoKernelSupport => (&*text, "run on a kernel that has them, outside the sandbox"),
        _ => text.split_once("; ").unwrap_or((&text, "look for the reason in `dmesg`")),
    };
    Finding::missing(name, cause, remedy)
}

fn perf_events(facts: &Facts) -> Finding {
    const NAME: &str = "perf-events";
    let works = || Finding::ok(NAME, "software events open, so stat and record work");
    facts.obstacle().map_or_else(works, |why| refused(NAME, why))
}

fn pmu(facts: &Facts) -> Finding {
    const NAME: &str = "pmu";
    let names = facts.core_pmus.join(", ");
    match &facts.hardware {
        Availability::Refused(_) if facts.core_pmus.is_empty() => Finding::missing(
            NAME,
            "the kernel offers no hardware counters, so there are no cycles, instructions or cache \
             events, and record samples cpu-clock",
            match facts.hypervisor {
                Some(_) => "enable the hypervisor's virtual PMU",
                None => {
                    "see whether `dmesg | grep -i pmu` blames the firmware or an unknown CPU; in \
                     a virtual machine, turn its PMU on"
                }
            },
        ),
        Availability::Refused(why) => refused(NAME, why),
        _ if facts.has_watchdog => Finding::limited(
            NAME,
            format!("hardware events open ({names}), but the NMI watchdog may hold one counter"),
            "if events are multiplexed, set `sysctl kernel.nmi_watchdog=0`",
        ),
        _ => Finding::ok(NAME, format!("hardware events open ({names})")),
    }
}

fn hypervisor(facts: &Facts) -> Finding {
    const NAME: &str = "hypervisor";
    let Some(name) = facts.hypervisor.as_deref() else {
        return Finding::ok(NAME, "none was detected");
    };
    if !facts.core_pmus.is_empty() {
        return Finding::ok(NAME, format!("this is a guest of {name}, which gives it a PMU"));
    }
    let remedy = match name {
        "KVM" | "QEMU" => {
            "start the guest under KVM with `-cpu host,pmu=on`, or in a cloud choose a machine \
             type that has a PMU"
        }
        "Hyper-V" => {
            "on the host, run `Set-VMProcessor NAME -Perfmon pmu`; for WSL, set \
             `hardwarePerformanceCounters=true` in .wslconfig"
        }
        "VMware" => "turn on virtualized CPU performance counters in the machine's settings",
        "Xen" => "boot Xen with `vpmu=on`",
        _ => "turn its virtual PMU on if it has one, or measure on real hardware",
    };
    Finding::limited(NAME, format!("this is a guest of {name}, which gives it no PMU"), remedy)
}

fn direct_reads(facts: &Facts) -> Finding {
    const NAME: &str = "rdpmc";
    const SLOWER: &str = "the library reads counters by system call";
    match (facts.core_pmus.len(), facts.direct_reads) {
        (0, _) => Finding::not_applicable(NAME, "there are no hardware counters to read"),
        (1, Some((true, _))) => Finding::ok(NAME, "the library may read counters directly"),
        (1, Some((false, command))) => {
            Finding::limited(NAME, SLOWER, format!("as root, run `{command}`"))
        }
        _ => Finding::not_applicable(NAME, format!("on this CPU and kernel {SLOWER}")),
    }
}

fn paranoid(facts: &Facts) -> Finding {
    const NAME: &str = "paranoid";
    let Some(level) = facts.paranoid else {
        return Finding::not_applicable(NAME, "there is no kernel.perf_event_paranoid");
    };
    let setting = format!("kernel.perf_event_paranoid is {level}");
    match facts.obstacle() {
        Some(why @ Refusal::AllForbidden(_)) => refused(NAME, why),
        _ if facts.rights.has(PERFMON) => {
            Finding::ok(NAME, format!("{setting}, and you are exempt"))
        }
        _ if level >= 2 => Finding::limited(
            NAME,
            format!("{setting}, so only user mode (:u) is measured"),
            format!(
                "{}, or set `sysctl kernel.perf_event_paranoid=1`",
                facts.rights.way_to(PERFMON)
            ),
        ),
        _ => Finding::ok(NAME, format!("{setting}, so kernel mode is measured too")),
    }
}

fn system_wide(facts: &Facts) -> Finding {
    const NAME: &str = "system-wide";
    match (facts.obstacle(), facts.paranoid) {
        (None | Some(Refusal::AllForbidden(_)), Some(1..)) if !facts.rights.has(PERFMON) => {
            Finding::missing(
                NAME,
                "you may measure only your own processes, and not whole CPUs (-a, -C) or cgroups",
                format!(
                    "{}, or set `sysctl kernel.perf_event_paranoid=0`",
                    facts.rights.way_to(PERFMON)
                ),
            )
        }
        (Some(_), _) => Finding::not_applicable(NAME, "no perf event opens"),
        (None, _) => Finding::ok(NAME, "you may measure whole CPUs (-a, -C) and cgroups"),
    }
}

fn seccomp(facts: &Facts) -> Finding {
    const NAME: &str = "seccomp";
    match facts.obstacle() {
        _ if !facts.under_seccomp => Finding::ok(NAME, "no filter is in force"),
        Some(Refusal::Seccomp) => refused(NAME, &Refusal::Seccomp),
        Some(_) => Finding::limited(
            NAME,
            "a filter is in force, and may be why no perf event opens",
            "let it allow perf_event_open",
        ),
        None => Finding::ok(NAME, "a filter is in force, and allows perf_event_open"),
    }
}

fn locked_memory(facts: &Facts) -> Finding {
    const NAME: &str = "locked-memory";
    let Some(lockable) = facts.lockable_bytes else {
        return Finding::ok(NAME, "sample buffers may be of any size");
    };
    let ring = sizing::ring_bytes(Rate::DEFAULT_HZ, sizing::MAX_STACK_BYTES, facts.cpus as usize);
    let wanted = (ring + host::page_size() as u64) * facts.cpus;
    let [lockable_kib, wanted_kib] = [lockable / 1024, wanted / 1024];
    let sizes =
        format!("you may lock {lockable_kib} KiB, and record's ring buffers need {wanted_kib}");
    match lockable >= wanted {
        true => Finding::ok(NAME, sizes),
        false => Finding::limited(
            NAME,
            format!("{sizes}, so it will use smaller ones and may copy less of each stack"),
            format!(
                "set `sysctl kernel.perf_event_mlock_kb={}`, or `ulimit -l {wanted_kib}`",
                wanted_kib / facts.cpus
            ),
        ),
    }
}

fn kernel_symbols(facts: &Facts) -> Finding {
    const NAME: &str = "kernel-symbols";
    if facts.shows_kernel_symbols {
        return Finding::ok(NAME, "/proc/kallsyms shows their addresses");
    }
    let (may_see, way) = (facts.rights.has(SYSLOG), facts.rights.way_to(SYSLOG));
    let remedy = match (facts.kptr_restrict, facts.paranoid) {
        (Some(2..), _) if may_see => "set `sysctl kernel.kptr_restrict=1`".into(),
        (Some(2..), _) => format!("set `sysctl kernel.kptr_restrict=1`, and {way}"),
        (Some(1), Some(2..)) if !may_see => {
            format!("{way}, or set `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`")
        }
        (Some(1), _) if !may_see => format!("{way}, or set `sysctl kernel.kptr_restrict=0`"),
        (_, Some(2..)) if !may_see => {
            format!("{way}, or set `sysctl kernel.perf_event_paranoid=1`")
        }
        _ => "use a kernel with CONFIG_KALLSYMS, where nothing masks /proc/kallsyms".into(),
    };
    let detail = "/proc/kallsyms gives no addresses, so kernel symbols cannot be resolved";
    Finding::missing(NAME, detail, remedy)
}

fn probes(facts: &Facts) -> Finding {
    const NAME: &str = "probes";
    match (
        facts.has_uprobes,
        facts.rights.is_root && facts.rights.has(SYS_ADMIN),
        facts.has_breakpoints,
    ) {
        (true, true, _) => Finding::ok(NAME, "calls uses uprobes"),
        (_, _, true) => Finding::ok(
            NAME,
            "calls uses hardware breakpoints, which are enough for a function or two",
        ),
        (true, ..) => Finding::missing(
            NAME,
            "there are no hardware breakpoints for calls",
            "run as root, who can use uprobes",
        ),
        _ => Finding::missing(
            NAME,
            "this kernel has neither uprobes nor hardware breakpoints, which calls needs",
            "run on one that was built with CONFIG_UPROBE_EVENTS",
        ),
    }
}

fn process_memory(facts: &Facts) -> Finding {
    const NAME: &str = "process-memory";
    const PTRACE: Capability = Capability("SYS_PTRACE", 1 << 19);
    const NEEDED: &str = "the frames of Python, Java and JavaScript are";
    let remedy = |level| {
        format!("{}, or set `sysctl kernel.yama.ptrace_scope={level}`", facts.rights.way_to(PTRACE))
    };
    match (facts.ptrace_scope.unwrap_or(0), facts.rights.has(PTRACE)) {
        (0, _) | (1 | 2, true) => {
            Finding::ok(NAME, format!("Yama does not forbid it, so {NEEDED} read"))
        }
        (1, _) => Finding::limited(
            NAME,
            format!(
                "kernel.yama.ptrace_scope is 1, so {NEEDED} read only from a command, and not with -p"
            ),
            remedy(0),
        ),
        (2, _) => Finding::missing(
            NAME,
            format!("kernel.yama.ptrace_scope is 2, so {NEEDED} unknown"),
            remedy(1),
        ),
        _ => Finding::missing(
            NAME,
            format!("kernel.yama.ptrace_scope is 3, so {NEEDED} unknown"),
            "boot with a lower kernel.yama.ptrace_scope",
        ),
    }
}

fn tracepoints(facts: &Facts) -> Finding {
    const NAME: &str = "tracepoints";
    match facts.tracefs {
        Ok(()) => Finding::ok(NAME, "tracefs lists them"),
        Err(ErrorKind::PermissionDenied) => {
            let remedy = match facts.rights {
                Rights { is_root: true, in_user_namespace: false, .. } => {
                    "lift the kernel's lockdown, or the security module's rule".into()
                }
                rights => rights.way_to(SYS_ADMIN),
            };
            Finding::missing(NAME, "tracefs, which lists them, is not readable by you", remedy)
        }
        Err(_) => Finding::missing(
            NAME,
            "tracefs, which lists them, is not mounted",
            format!("{}; the kernel needs CONFIG_EVENT_TRACING", way_to_tracefs(facts.rights)),
        ),
    }
}
