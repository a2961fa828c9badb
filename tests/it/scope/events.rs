//! Vendors' names, and the events of `-d`.

use crate::harness::needs::{self, perf_events};
use crate::harness::{Lab, Run};

#[test]
fn a_vendors_name_is_encoded_by_libpfm4() {
    let lab = Lab::new();
    let libraries = lab.command("sh").args(["-c", "PATH=$PATH:/sbin ldconfig -p"]).run().stdout;
    need!(needs::that(
        cfg!(target_arch = "x86_64") && libraries.contains("libpfm.so.4"),
        "libpfm4 on x86-64"
    ));
    let on_skylake = |name: &str| {
        lab.perfmon(&format!("stat --dry-run -e {name}")).env("LIBPFM_FORCE_PMU", "skl").run()
    };
    // Event 0xd1 with unit mask 0x08, in Intel's manual.
    for name in ["mem_load_retired.l1_miss", "MEM_LOAD_RETIRED:L1_MISS:u"] {
        on_skylake(name).succeeds().says("0x00000004").says("08d1\n");
    }
    on_skylake("mem_load_retired.l9_miss").exits(2).says("unknown event");
}

#[test]
fn each_d_adds_events_but_none_twice() {
    need!(perf_events());
    let names = |options: &str| -> Vec<String> {
        let run = Lab::new().perfmon(&format!("stat -x, {options} true")).run().succeeds();
        run.stderr.lines().map(|line| line.split(',').nth(2).unwrap().replace(":u", "")).collect()
    };
    let (once, twice) = (names("-d"), names("-dd -e LLC-loads"));
    for name in ["task-clock", "L1-dcache-load-misses", "LLC-loads", "dTLB-load-misses"] {
        assert!(once.contains(&name.into()), "{once:?}");
    }
    assert!(twice.len() == 10 && twice.contains(&"iTLB-loads".into()), "{twice:?}");
}
