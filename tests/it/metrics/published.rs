//! Counts that users of perf have published, with the shares that perf printed beside them.

use super::cpu::{Cpu, metric};
use crate::harness::assert_near;
use crate::harness::needs::perf_events;

/// perf rounds to a tenth, and counts `cycles` anew in each of its groups.
const ROUNDING: f64 = 0.11;

#[track_caller]
fn assert_shares(cpu: &Cpu, options: &str, tolerance: f64, published: &[(&str, f64)]) {
    let document = cpu.stat(options);
    for &(name, percent) in published {
        let share =
            metric(&document, name)["value"].as_f64().unwrap_or_else(|| panic!("{document}"));
        assert_near(name, 100.0 * share, percent, tolerance);
    }
}

fn level_1(shares: [f64; 4]) -> Vec<(&'static str, f64)> {
    ["retiring", "bad-speculation", "frontend-bound", "backend-bound"]
        .into_iter()
        .zip(shares)
        .collect()
}

/// From a public project's notes on a hash join.
pub fn skylake_with_smt() -> Cpu {
    Cpu::intel(0x9e, 0).file("sys/devices/system/cpu/smt/active", "1").counting(&[
        ("cycles", 30_958_604_463),
        ("instructions", 49_512_005_695),
        ("branch-misses", 24_107_861),
        ("cpu_clk_unhalted.ref_xclk", 222_978_644),
        ("cpu_clk_unhalted.one_thread_active", 220_331_304),
        ("idq_uops_not_delivered.core", 3_381_641_335),
        ("idq_uops_not_delivered.cycles_0_uops_deliv.core", 372_767_819),
        ("exe_activity.bound_on_stores", 406_136_936),
        ("exe_activity.1_ports_util", 1_994_383_700),
        ("exe_activity.2_ports_util", 2_772_832_240),
        ("cycle_activity.stalls_mem_any", 16_521_345_428),
        ("cycle_activity.stalls_total", 17_463_753_247),
        ("uops_retired.retire_slots", 45_333_783_693),
        ("uops_retired.macro_fused", 7_670_902_688),
        ("uops_issued.any", 45_256_790_039),
        ("machine_clears.count", 1_120_541),
        // Of both threads, of which the other was idle.
        ("int_misc.recovery_cycles", 156_868_609),
    ])
}

#[test]
fn skylake() {
    need!(perf_events());
    let cpu = skylake_with_smt();
    let exact = [
        ("heavy-operations", 2.8),
        ("light-operations", 34.0),
        ("fetch-latency", 1.2),
        ("fetch-bandwidth", 1.5),
    ];
    assert_shares(&cpu, "--topdown", ROUNDING, &exact);
    // perf gives the idle thread half of the recovery cycles, which is a quarter of a point here.
    let with_recovery = [
        ("branch-mispredicts", 0.2),
        ("machine-clears", 0.0),
        ("memory-bound", 48.8),
        ("core-bound", 11.4),
    ];
    assert_shares(&cpu, "--topdown", 0.3, &with_recovery);
}

/// From the linux-perf-users list.
#[test]
fn sunny_cove() {
    need!(perf_events());
    let cpu = Cpu::intel(0x8c, 4).counting(&[
        ("slots", 7_977_430),
        ("topdown-retiring", 1_188_793),
        ("topdown-bad-spec", 688_248),
        ("topdown-fe-bound", 3_159_687),
        ("topdown-be-bound", 2_940_699),
        ("int_misc.clears_count", 9_749),
        ("int_misc.uop_dropping", 6_188),
    ]);
    assert_shares(&cpu, "-M TopdownL1", ROUNDING, &level_1([14.9, 8.1, 39.5, 37.5]));
}

/// From a series of patches to KVM's PMU.
#[test]
fn golden_cove() {
    need!(perf_events());
    let cpu = Cpu::intel(0x8f, 8).counting(&[
        ("slots", 751_979_445_222),
        ("topdown-retiring", 286_047_083_084),
        ("topdown-bad-spec", 5_897_878_000),
        ("topdown-fe-bound", 14_744_695_003),
        ("topdown-be-bound", 445_289_789_131),
        ("int_misc.uop_dropping", 138_674_397),
    ]);
    assert_shares(&cpu, "--topdown --td-level 1", ROUNDING, &level_1([38.0, 0.8, 1.9, 59.2]));
}

pub fn zen_counts(
    [cycles, dispatched, retired, frontend, backend]: [u64; 5],
) -> [(&'static str, u64); 6] {
    [
        ("cycles", cycles),
        ("de_src_op_disp.all", dispatched),
        ("ex_ret_ops", retired),
        ("de_no_dispatch_per_slot.no_ops_from_frontend", frontend),
        ("de_no_dispatch_per_slot.backend_stalls", backend),
        ("de_no_dispatch_per_slot.smt_contention", 0),
    ]
}

/// From the notes of two public projects.
#[test]
fn zen() {
    need!(perf_events());
    let counts = zen_counts([
        44_116_386_583,
        219_730_483_625,
        214_351_198_437,
        5_543_991_665,
        39_403_115_284,
    ]);
    assert_shares(
        &Cpu::amd(0x19, 0x61).counting(&counts),
        "-M PipelineL1",
        ROUNDING,
        &level_1([81.0, 2.0, 2.1, 14.9]),
    );
    let counts =
        zen_counts([16_835_340_004, 152_510_727, 145_556_518, 299_934_689, 134_229_711_115]);
    assert_shares(
        &Cpu::amd(0x1a, 0x44).counting(&counts),
        "-M PipelineL1",
        ROUNDING,
        &level_1([0.1, 0.0, 0.2, 99.6]),
    );
}

/// From Jing Zhang's patches for perf, whose formulas did not yet allow for mispredictions.
#[test]
fn neoverse_n2_and_its_erratum() {
    need!(perf_events());
    // The other counts were not published, and only make level 1 add up.
    let cpu = |midr, cycles, frontend: u64, backend: u64| {
        Cpu::arm(midr).counting(&[
            ("cycles", cycles),
            ("stall_slot_frontend", frontend),
            ("stall_slot_backend", backend),
            ("stall_slot", frontend + backend),
            ("br_mis_pred", 0),
            ("op_retired", 1),
            ("op_spec", 1),
        ])
    };
    let frontend = |midr| cpu(midr, 4_330_308_058, 10_207_186_460, 0);
    assert_shares(
        &frontend("0x00000000410fd490"),
        "-M frontend_bound",
        ROUNDING,
        &[("frontend-bound", 27.1)],
    );
    // From r0p3 on, the event has no extra count in each cycle of five slots.
    assert_shares(
        &frontend("0x00000000410fd493"),
        "-M frontend_bound",
        ROUNDING,
        &[("frontend-bound", 47.1)],
    );
    assert_shares(
        &cpu("0x00000000410fd490", 4_316_583_673, 4_316_583_673, 14_979_136_808),
        "-M backend_bound",
        ROUNDING,
        &[("backend-bound", 69.4)],
    );
}
