//! Machines that the tests cannot turn their own into.

use super::*;
use crate::finding::Health;

fn workstation() -> Facts {
    Facts {
        software: Availability::Opens,
        hardware: Availability::Opens,
        core_pmus: vec!["cpu".into()],
        hypervisor: None,
        paranoid: Some(0),
        rights: Rights::default(),
        under_seccomp: false,
        cpus: 4,
        lockable_bytes: Some(64 << 20),
        tracefs: Ok(()),
        shows_kernel_symbols: true,
        kptr_restrict: Some(0),
        ptrace_scope: None,
        has_uprobes: true,
        has_breakpoints: true,
        has_watchdog: false,
        direct_reads: Some((true, "allow")),
    }
}

fn root(capabilities: u64) -> Rights {
    Rights { is_root: true, in_user_namespace: false, capabilities }
}

/// Exactly these checks have a remedy, and each holds these words.
#[track_caller]
fn assert_remedies(facts: Facts, expected: &[(&str, &str)]) {
    let found: Vec<_> =
        judge(&facts).into_iter().filter_map(|it| Some((it.name, it.remedy?))).collect();
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for ((name, remedy), (expected_name, words)) in found.iter().zip(expected) {
        assert!(name == expected_name && remedy.contains(words), "{found:#?}");
    }
}

#[test]
fn a_healthy_machine_needs_nothing() {
    assert!(judge(&workstation()).iter().all(|finding| finding.status == Health::Ok));
    assert_remedies(Facts { paranoid: Some(4), rights: root(u64::MAX), ..workstation() }, &[]);
}

#[test]
fn each_lack_gets_the_least_setting_that_mends_it() {
    assert_remedies(
        Facts { ptrace_scope: Some(1), ..workstation() },
        &[("process-memory", "ptrace_scope=0")],
    );
    assert_remedies(Facts { ptrace_scope: Some(2), rights: root(u64::MAX), ..workstation() }, &[]);
    let forbidden = || Availability::Refused(Refusal::AllForbidden(4));
    assert_remedies(
        Facts { paranoid: Some(4), software: forbidden(), hardware: forbidden(), ..workstation() },
        &[
            ("perf-events", "paranoid=2"),
            ("pmu", "paranoid=2"),
            ("paranoid", "paranoid=2"),
            ("system-wide", "paranoid=0"),
        ],
    );
    assert_remedies(
        Facts { paranoid: Some(2), shows_kernel_symbols: false, ..workstation() },
        &[
            ("paranoid", "paranoid=1"),
            ("system-wide", "paranoid=0"),
            ("kernel-symbols", "sysctl kernel.perf_event_paranoid=1"),
        ],
    );
    assert_remedies(
        Facts { shows_kernel_symbols: false, kptr_restrict: Some(1), ..workstation() },
        &[("kernel-symbols", "kptr_restrict=0`")],
    );
    assert_remedies(
        Facts { has_watchdog: true, direct_reads: Some((false, "allow")), ..workstation() },
        &[("pmu", "nmi_watchdog=0"), ("rdpmc", "`allow`")],
    );
}

#[test]
fn root_is_told_what_it_still_lacks() {
    let hidden = |rights| Facts {
        rights,
        paranoid: Some(2),
        shows_kernel_symbols: false,
        tracefs: Err(ErrorKind::NotFound),
        ..workstation()
    };
    assert_remedies(
        hidden(root(0)),
        &[
            ("paranoid", "--cap-add PERFMON"),
            ("system-wide", "--cap-add PERFMON"),
            ("kernel-symbols", "--cap-add SYSLOG"),
            ("tracepoints", "have the host share it"),
        ],
    );
    assert_remedies(
        hidden(Rights { in_user_namespace: true, ..root(u64::MAX) }),
        &[
            ("paranoid", "outside this user namespace"),
            ("system-wide", "outside this user namespace"),
            ("kernel-symbols", "outside this user namespace"),
            ("tracepoints", "have the host share it"),
        ],
    );
    assert_remedies(
        Facts { tracefs: Err(ErrorKind::PermissionDenied), ..hidden(root(u64::MAX)) },
        &[("kernel-symbols", "CONFIG_KALLSYMS"), ("tracepoints", "lockdown")],
    );
}

#[test]
fn a_guest_without_counters_is_sent_to_its_hypervisor() {
    let guest = Facts {
        hardware: Availability::Refused(Refusal::NoPmu),
        core_pmus: Vec::new(),
        hypervisor: Some("Xen".into()),
        ..workstation()
    };
    assert_remedies(guest, &[("pmu", "hypervisor"), ("hypervisor", "vpmu=on")]);
}
