//! What would be programmed for each CPU.

use std::collections::BTreeMap;

use super::cpu::{hex, steps};
use crate::harness::needs::{self, perf_events};
use crate::harness::{Lab, Run};

/// The groups of a dry run: the name and the config of each member.
fn groups(lab: &Lab, options: &str) -> Vec<Vec<(String, u64)>> {
    let plan = lab.perfmon(&format!("stat --dry-run {options}")).run().succeeds().stdout;
    let mut groups: Vec<Vec<_>> = Vec::new();
    for (title, fields) in steps(&plan) {
        let fields = BTreeMap::from_iter(fields);
        let Some(config) = fields.get("config") else { continue };
        groups.extend((!fields.contains_key("group leader")).then(Vec::new));
        groups.last_mut().unwrap().push((title.to_owned(), hex(config)));
    }
    groups
}

#[test]
fn every_model_has_groups_that_leave_the_watchdog_a_counter() {
    need!(needs::that(cfg!(target_os = "linux"), "Linux"));
    let lab = Lab::new();
    let table = include_str!("../../../src/backend/perf_event/models.tsv");
    for model in table.lines().skip(1).flat_map(|line| line.split('\t').next().unwrap().split(','))
    {
        let groups = groups(&lab, &format!("--topdown --cpu-model {model}"));
        assert!(!groups.is_empty(), "{model}");
        for group in groups {
            let is_share = |(_, config): &(String, u64)| config & !0x700 == 0x8000;
            assert!(!group.iter().any(is_share) || group[0].1 == 0x400, "{model}: {group:?}");
            let is_fixed = |name: &str| {
                !model.starts_with("zen")
                    && ["cycles", "instructions", "slots"]
                        .contains(&name.split('/').nth(1).unwrap_or(name))
            };
            let general =
                group.iter().filter(|event| !is_share(event) && !is_fixed(&event.0)).count();
            let counters = match model {
                "skylake" | "kabylake" | "cometlake" | "cascadelake" => 4,
                _ if model.starts_with("zen") || model.starts_with("neoverse") => 6,
                _ => 8,
            };
            assert!(general < counters, "{model}: {group:?}");
        }
    }
}

#[test]
fn shares_of_slots_that_are_named_alone_get_one_leader() {
    need!(needs::that(cfg!(target_os = "linux"), "Linux"));
    let configs = |events: &str| -> Vec<Vec<u64>> {
        let groups = groups(&Lab::new(), &format!("--cpu-model icelake -e {events}")).into_iter();
        groups.map(|group| group.into_iter().map(|(_, config)| config).collect()).collect()
    };
    assert_eq!(
        configs("topdown-retiring,faults,topdown-be-bound"),
        [&[0x400, 0x8000, 0x8300][..], &[2]]
    );
    assert_eq!(configs("{cycles,topdown-retiring,slots}"), [[0x400, 0x8000, 0]]);
    assert_eq!(configs("cpu/event=0xa4,umask=2,cmask=1/"), [[0x0100_02a4]]);
}

#[test]
fn encodings_are_libpfm4s() {
    let lab = Lab::new();
    let built =
        lab.build("libpfm", "-ldl").command("./libpfm").env("LIBPFM_FORCE_PMU", "skl").run();
    need!(needs::that(built.code == Some(0) && cfg!(target_arch = "x86_64"), "libpfm4 on x86-64"));
    // It has names of its own for AMD's events, and for a few of Intel's.
    let renamed = [
        ("cpu_clk_unhalted.one_thread_active", "cpu_clk_thread_unhalted.one_thread_active"),
        ("cpu_clk_unhalted.ref_xclk", "cpu_clk_thread_unhalted.ref_xclk"),
        ("de_no_dispatch_per_slot.backend_stalls", "dispatch_stalls_1.be_stalls"),
        ("de_no_dispatch_per_slot.no_ops_from_frontend", "dispatch_stalls_1.fe_no_ops"),
        ("de_no_dispatch_per_slot.smt_contention", "dispatch_stalls_1.smt_contention"),
        ("ex_ret_ops", "retired_ops"),
        ("ex_ret_ucode_ops", "retired_ucode_ops"),
        ("ex_no_retire.not_complete", "cycles_no_retire.not_complete"),
    ];
    for (model, pmu, least) in [
        ("skylake", "skl", 12),
        ("icelake", "icl", 12),
        ("sapphirerapids", "spr", 1),
        ("zen4", "amd64_fam19h_zen4", 5),
    ] {
        let mut events = groups(&lab, &format!("--topdown --cpu-model {model}")).concat();
        events.retain(|(name, _)| name.contains('_') && !name.contains('/'));
        let names = events
            .iter()
            .map(|(name, _)| renamed.iter().find(|it| it.0 == name).map_or(&**name, |it| it.1));
        let theirs = lab
            .command("./libpfm")
            .args(names)
            .env("LIBPFM_FORCE_PMU", pmu)
            .run()
            .succeeds()
            .stdout;
        let known: BTreeMap<_, _> =
            events.iter().zip(theirs.lines()).filter(|(_, theirs)| *theirs != "-").collect();
        // libpfm4 also sets the bits that enable the counter, its interrupt and its modes.
        known.iter().for_each(|((name, ours), theirs)| {
            assert_eq!(*ours, hex(theirs) & !0x53_0000, "{name} on {model}")
        });
        assert!(known.len() >= least, "{model}: libpfm4 has only {known:?} of {events:?}");
    }
}

#[test]
fn a_model_is_for_dry_runs_and_lists() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("stat --cpu-model zen4 --topdown touch ran").run().exits(2).says("--dry-run");
    lab.perfmon("record --cpu-model zen4 touch ran").run().exits(2).says("--dry-run");
    assert!(!lab.path("ran").exists());
    lab.perfmon("stat --dry-run --cpu-model alderlak")
        .run()
        .exits(2)
        .says("did you mean alderlake?");
    lab.perfmon("list --cpu-model Zen5 metric").run().succeeds().says("smt-contention");
    lab.perfmon("record --dry-run --cpu-model zen4 -e ex_ret_ops").run().succeeds().says("00c1\n");
}

#[test]
fn a_device_offers_what_its_events_allow() {
    let lab = Lab::new();
    let offered = |model: &str| {
        lab.perfmon(&format!("list metric --cpu-model {model}")).run().succeeds().stdout
    };
    let (p6, quicc) = (offered("piii"), offered("mpc8540"));
    assert!(
        p6.contains("ipc")
            && p6.contains("iTLB-mpki")
            && !p6.contains("dTLB")
            && !p6.contains("retiring"),
        "{p6}"
    );
    assert!(quicc.contains("l2-data-miss-rate") && !quicc.contains("ipc"), "{quicc}");
    lab.perfmon("stat --dry-run --cpu-model mpc8540 -M ipc").run().exits(2).says("ipc");
    lab.perfmon("stat --dry-run --cpu-model piii -M ipc,branch-miss-rate").run().exits(2);
    lab.perfmon("stat --dry-run --cpu-model piii -M ipc,branch-miss-rate --no-multiplex")
        .run()
        .succeeds()
        .says("run 2 of 2");
    lab.perfmon("stat --dry-run --cpu-model k7 --topdown").run().exits(125).says("no formulas");
}
