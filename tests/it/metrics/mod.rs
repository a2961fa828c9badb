//! `stat -M` and `--topdown`, and metrics in budgets and comparisons.

mod cpu;
mod models;
pub mod published;

use cpu::{Cpu, metric};
use published::{skylake_with_smt, zen_counts};
use serde_json::json;

use crate::harness::needs::{self, perf_events};
use crate::harness::{Lab, Run, assert_near};
use crate::scope::{json, prepared};

/// Half of 6,000 slots wait for the back end, and a third retire.
const HALF_STALLED: [u64; 5] = [1000, 2400, 2000, 600, 3000];

#[test]
fn a_metric_is_its_formula_of_the_counts_in_every_format() {
    need!(perf_events());
    for lab in Lab::for_each_user().into_iter().map(prepared) {
        let stat = |options: &str| {
            lab.perfmon(&format!("stat -M Page_Fault_Rate {options} ./toucher 500")).run()
        };
        let document = json(&stat("-j").succeeds().stderr);
        let [faults, clock] =
            [0, 1].map(|index| document["events"][index]["value"].as_f64().unwrap());
        let rate = &document["metrics"][0];
        assert_eq!(
            rate["name"],
            if lab.is_privileged() { "page-fault-rate" } else { "page-fault-rate:u" }
        );
        assert_near("the rate", rate["value"].as_f64().unwrap(), 1e9 * faults / clock, 1e-3);

        let lines = stat("-x,").succeeds().stderr;
        assert!(lines.lines().all(|line| line.split(',').count() == 7), "{lines}");
        assert!(lines.lines().nth(2).unwrap().starts_with(",,,,,"), "{lines}");
        assert_eq!(stat("-x, --metric-only").succeeds().stderr.lines().count(), 1);
        stat("-I 1000").succeeds().says("page-fault-rate");
        stat("--budget page-fault-rate<1").exits(3).says("budget broken: page-fault-rate");
    }
    Lab::new().perfmon("stat -M icp true").run().exits(2).says("did you mean ipc?");
}

#[test]
fn the_advice_names_the_largest_share_and_what_to_record() {
    need!(perf_events());
    let cpu = skylake_with_smt();
    let table = cpu
        .perfmon("stat --topdown true")
        .run()
        .succeeds()
        .says("largest: backend-bound, most of it memory-bound");
    let table = table.says("`perfmon record -e cache-misses true`").stderr;
    assert!(table.contains("48.6%    memory-bound") && !table.contains("uops"), "{table}");
    let advice = &cpu.stat("--topdown")["advice"];
    assert_eq!(
        (&advice["part"], &advice["record"]),
        (&json!("memory-bound"), &json!("cache-misses"))
    );
    // One share alone may not be the largest.
    assert!(cpu.stat("-M retiring")["advice"].is_null());
    cpu.perfmon("stat --budget backend-bound<50% true").run().exits(3).says("must be below 50%");
    cpu.perfmon("stat --budget retiring>30% true").run().succeeds();
}

#[test]
fn a_share_from_part_of_the_run_is_marked_and_decides_no_budget() {
    need!(perf_events());
    let cpu = Cpu::amd(0x19, 0x11).counting_for(500_000_000, &zen_counts(HALF_STALLED));
    let share = metric(&cpu.stat("-M TopdownL1"), "backend-bound").clone();
    assert_eq!((&share["value"], &share["status"]), (&json!(0.5), &json!("scaled")));
    cpu.perfmon("stat -M TopdownL1 true").run().succeeds().says("~50.0%");
    cpu.perfmon("stat -M TopdownL1 -x, true").run().says(",,,,50.00,50.00,%  backend-bound");
    cpu.perfmon("stat -M TopdownL1 -j -o t.json true").run().succeeds();
    cpu.perfmon("stat --baseline t.json --max-regression 2% true").run().exits(2).says("metrics");
    cpu.perfmon("stat --budget backend-bound<90% true").run().exits(125).says("--no-multiplex");

    let apart = cpu.stat("-e cycles,ex_ret_ops -M retiring");
    assert_eq!(metric(&apart, "retiring")["reason_code"], "counted-apart");
    assert_eq!(
        metric(&cpu.stat("-e {cycles,ex_ret_ops} -M retiring"), "retiring")["status"],
        "scaled"
    );
}

#[test]
fn shares_that_do_not_fill_the_pipeline_are_unknown() {
    need!(perf_events());
    // As when a hypervisor lets an event open, and counts nothing.
    let cpu = Cpu::amd(0x19, 0x11).counting(&zen_counts([1000, 2400, 2000, 0, 0]));
    let document = cpu.stat("-M TopdownL1");
    assert_eq!(metric(&document, "retiring")["reason_code"], "inconsistent");
    assert!(document["advice"].is_null() && document["notes"].to_string().contains("contradict"));
    cpu.perfmon("stat --budget backend-bound<10% true").run().exits(125);
    assert!(metric(&cpu.stat("-M backend-bound"), "backend-bound")["value"].is_null());
    cpu.perfmon("compare -r 3 -M backend-bound --max-regression 5% true true").run().exits(1);

    // Skylake's back end is what the others leave, so its shares always add up.
    let events = ["uops_retired.retire_slots", "uops_issued.any", "int_misc.recovery_cycles"];
    let cpu = skylake_with_smt().counting(&events.map(|event| (event, 0)));
    let document = cpu.stat("--topdown");
    let shares = document["metrics"].as_array().unwrap();
    assert!(shares.len() == 12 && shares.iter().all(|it| it["value"].is_null()), "{document}");
}

#[test]
fn the_parts_of_a_share_are_unknown_if_one_is_impossible() {
    need!(perf_events());
    let document = skylake_with_smt().counting(&[("instructions", 1 << 50)]).stat("--topdown");
    assert_eq!(metric(&document, "light-operations")["reason_code"], "inconsistent");
    assert_eq!(metric(&document, "memory-bound")["status"], "counted");
}

#[test]
fn each_kind_of_core_has_its_own_shares() {
    need!(
        perf_events(),
        needs::that(std::thread::available_parallelism().unwrap().get() > 1, "two CPUs")
    );
    let cpu = Cpu::alder_lake().counting(&[
        ("cpu_core/slots/", 1000),
        ("cpu_core/topdown-retiring/", 100),
        ("cpu_core/topdown-bad-spec/", 200),
        ("cpu_core/topdown-fe-bound/", 300),
        ("cpu_core/topdown-be-bound/", 400),
        ("cpu_core/int_misc.uop_dropping/", 0),
    ]);
    let cpu = cpu.counting_for(
        500_000_000,
        &[
            ("cpu_atom/cycles/", 100),
            ("cpu_atom/topdown_retiring.all/", 400),
            ("cpu_atom/topdown_fe_bound.all/", 50),
            ("cpu_atom/topdown_be_bound.all/", 25),
        ],
    );
    let document = cpu.stat("-M TopdownL1");
    let share = |name| metric(&document, name)["value"].as_f64().unwrap();
    assert_eq!([share("cpu_core/retiring/"), share("cpu_atom/retiring/")], [0.1, 0.8]);
    assert_eq!(document["advice"]["largest"], "cpu_core/backend-bound/");
    cpu.perfmon("stat -M TopdownL1 true").run().succeeds().says("cpu_core, 66.7% of the time");
    cpu.perfmon("stat --budget retiring>50% true")
        .run()
        .exits(3)
        .says("broken: cpu_core/retiring/")
        .says("ok: cpu_atom/retiring/");
    // Named alone, a share gets the leader without which the kernel refuses it.
    assert_eq!(cpu.stat("-e cpu_core/topdown-be-bound/")["events"][0]["value"], 400);

    // A moment on the small cores decides nothing.
    let cpu = cpu.counting_for(
        1000,
        &[
            ("cpu_atom/cycles/", 100),
            ("cpu_atom/topdown_retiring.all/", 400),
            ("cpu_atom/topdown_fe_bound.all/", 50),
            ("cpu_atom/topdown_be_bound.all/", 25),
        ],
    );
    cpu.perfmon("stat --budget retiring<50% true").run().succeeds();
    let run = cpu.perfmon("compare -r 3 -M retiring --max-regression 5% true true").run();
    assert!(!run.succeeds().stdout.contains("cpu_atom"));
}

#[test]
fn what_stands_in_the_way_of_topdown_is_named_before_the_run() {
    need!(perf_events());
    let without_pmu = Cpu::amd(0x19, 0x11);
    without_pmu.lab.sh("rm -r overlay/sys/bus/event_source/devices/cpu");
    for (cpu, cause) in [
        (without_pmu, "no PMU"),
        (Cpu::amd(0x19, 0x01), "from Zen 4 on"),
        (Cpu::intel(0x8f, 0), "virtual machine"),
    ] {
        cpu.perfmon("stat --topdown touch ran").run().exits(125).says(cause);
        assert!(!cpu.lab.path("ran").exists());
    }
}

#[test]
fn compare_takes_a_fall_in_ipc_for_the_regression() {
    need!(perf_events());
    let cpu = Cpu::amd(0x19, 0x11).counting(&[("cycles", 1000), ("instructions", 1000)]);
    // Each command sets what its own run will read.
    for (name, instructions) in [("fast", 2000u64), ("slow", 1500)] {
        std::fs::write(cpu.lab.path(name), [instructions, 1, 1].map(u64::to_ne_bytes).concat())
            .unwrap();
    }
    let compare = |options: &str, order: [&str; 2]| {
        let commands = order.map(|name| format!("cp {name} overlay/counts/0-1"));
        cpu.perfmon(&format!("compare -r 3 -M ipc,cpi {options}")).args(commands).run()
    };
    compare("--max-regression ipc=5%", ["fast", "slow"])
        .exits(3)
        .says("-25.0%")
        .says("a fall of 5%");
    compare("--max-regression 5%", ["slow", "fast"]).succeeds();
    let document = json(&compare("-j", ["fast", "slow"]).succeeds().stdout);
    let names: Vec<_> = document["commands"][1]["metrics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["name"])
        .collect();
    assert_eq!(names, ["wall-time", "cpu-time", "peak-rss", "ipc", "cpi"]);
}

#[test]
fn the_self_test_passes_here_and_fails_a_counter_that_is_wrong() {
    need!(perf_events());
    let status = |document: &str, name: &str| {
        let mut trials = json(document)["self_test"].as_array().unwrap().clone().into_iter();
        trials.find(|trial| trial["name"] == name).unwrap()["status"].clone()
    };
    for lab in Lab::for_each_user() {
        let document = lab.perfmon("doctor --self-test -j").run().stdout;
        assert_eq!(status(&document, "page-faults"), "ok", "{document}");
    }
    let cpu =
        Cpu::amd(0x19, 0x01).counting(&[("instructions", 20_000_100), ("branches", 20_000_000)]);
    let document = cpu.perfmon("doctor --self-test -j").run().exits(1).says("branches:u").stdout;
    let statuses =
        ["instructions:u", "branches:u", "branch-misses:u"].map(|name| status(&document, name));
    assert_eq!(statuses, ["ok", "wrong", "not-applicable"]);
}
