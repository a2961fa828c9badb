//! What only some versions and options of perf write.

use std::fs;

use crate::faults::forge::{BASE, Forged, PID};
use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run};

/// Says whether the recording had those bytes.
fn alter_in_recording(lab: &Lab, old: &[u8]) -> bool {
    let mut bytes = fs::read(lab.path("perf.data")).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old)).collect();
    places.iter().for_each(|&at| bytes[at] ^= 1);
    fs::write(lab.path("perf.data"), bytes).unwrap();
    !places.is_empty()
}

#[test]
fn a_vdso_without_a_build_id_is_named_only_on_the_kernel_that_recorded_it() {
    need!(perf_events(), tool("perf"));
    for lab in Lab::for_each_user() {
        let program =
            "#include <time.h>\nint main() { for (int i = 0; i < 30000000; i++) time(0); }";
        fs::write(lab.path("clock.c"), program).unwrap();
        lab.sh("cc -o clock clock.c; perf record -q -N --buildid-mmap -e cpu-clock -o perf.data ./clock");
        let is_named = || {
            let mut rows = lab.report("").remove(0).rows;
            rows.retain(|row| row.dso == "[vdso]");
            assert!(!rows.is_empty());
            rows.iter().any(|row| row.symbol.contains("time"))
        };
        assert!(is_named());

        let id = lab.sh("perf buildid-list -k").stdout;
        let byte = |at: usize| u8::from_str_radix(&id[2 * at..][..2], 16).unwrap();
        if !alter_in_recording(&lab, &(0..8).map(byte).collect::<Vec<_>>()) {
            assert!(alter_in_recording(&lab, lab.sh("uname -r").stdout.trim().as_bytes()));
        }
        assert!(!is_named());
    }
}

#[test]
fn a_clock_without_periods_has_those_of_its_frequency() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("split", "")
        .sh("perf record -q -N --no-period -e cpu-clock -F 500 -o perf.data ./split 100");
    let event = lab.report("").remove(0);
    assert!(event.samples > 10);
    assert_eq!(event.period, event.samples * 2_000_000);
}

#[test]
fn a_clock_whose_periods_are_all_1_is_not_shown_as_time() {
    let lab = Lab::new();
    let mut recording = Forged::software("cpu-clock", 0, 0);
    (1..=3).for_each(|time| _ = recording.record(9, &[BASE, PID << 32 | PID, time, 1], &[]));
    recording.save(&lab);
    lab.perfmon("report").run().succeeds().says("cpu-clock: 3 samples, 3 events");
}

#[test]
fn perfs_off_cpu_time_is_time_and_its_totals_are_of_no_moment() {
    const SECOND: u64 = 1_000_000_000;
    let (lab, (bpf_output, raw)) = (Lab::new(), (10, 1 << 10));
    let mut recording = Forged::software("offcpu-time", bpf_output, raw);
    recording.map(&lab.path("gone"));
    for (time, length, offset) in [(9 * SECOND, 3 * SECOND, 0x10), (u64::MAX << 32, SECOND, 0x20)] {
        let words = [PID << 32 | PID, length, 2, -512i64 as u64, BASE + offset, 0];
        let raw =
            [&52u32.to_le_bytes(), words.map(u64::to_le_bytes).as_flattened(), &[0; 4]].concat();
        recording.record(9, &[0, 0, time, 1], &raw);
    }
    recording.save(&lab);
    let event = lab.report("").remove(0);
    assert_eq!((event.period, event.off_cpu), (4 * SECOND, Some(4 * SECOND)));
    assert_eq!(
        [0x10, 0x20].map(|at| event.row(&format!("gone+{at:#x}")).total),
        [3 * SECOND, SECOND]
    );
    lab.perfmon("report").run().succeeds().says("offcpu-time: 2 samples, 4.00 s");

    assert_eq!(lab.report("--time ..2s")[0].period, 2 * SECOND);
    lab.perfmon("report -v --time ..2s").run().succeeds().says("% of offcpu-time is left out");
}

/// `perf inject --jit` writes a binary for each function, long after the recording's clocks were read.
#[test]
fn code_that_perf_inject_adds_is_named() {
    need!(perf_events(), tool("perf"), tool("node"));
    let lab = Lab::new();
    lab.source("hot.js");
    // It adds nothing to a compressed recording, even one of perf's own.
    let ours = format!("{} record --no-compress", lab.perfmon_path().display());
    for recorder in ["perf record -N -k mono --buildid-mmap", &ours] {
        lab.sh(&format!(
            "rm -f *.data; {recorder} -q -e cpu-clock -o plain.data node --perf-prof hot.js
             perf --buildid-dir $PWD/cache inject --jit -i plain.data -o perf.data; rm jit-*.dump"
        ));
        let rows = lab.report("").remove(0).rows;
        let mut injected = rows.iter().filter(|row| row.dso.starts_with("jitted-"));
        assert!(injected.any(|row| row.symbol.contains("grind")), "{recorder}");
    }
}

#[test]
fn of_an_event_on_each_kind_of_core_the_largest_is_shown() {
    let (lab, mut recording) = (Lab::new(), Forged::with_events(3));
    for (id, name, samples) in
        [(1, "cpu_atom/cycles/P", 1), (2, "cpu_core/cycles/P", 3), (3, "faults", 9)]
    {
        recording.record(78, &[2, id], &[name.as_bytes(), b"\0"].concat());
        (0..samples).for_each(|_| _ = recording.record(9, &[id, id, 7 << 32 | 7, 0], &[]));
    }
    recording.save(&lab);
    lab.perfmon("report --format folded")
        .run()
        .succeeds()
        .says(" 3000\n")
        .says("one event, cpu_core/cycles/P");
    lab.perfmon("report --format html").run().succeeds().says("\"mainEvent\":1");
}
