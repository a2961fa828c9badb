//! What needs no chip: lists, register values and refusals.

use crate::harness::{Lab, Run};

#[track_caller]
fn assert_programs(arguments: &str, registers: &[(&str, &str)]) {
    let arguments = format!("{arguments} --cpu-model MPC8555 --dry-run");
    let plan = Lab::new().perfmon(&arguments).run().succeeds().stdout;
    for (register, value) in registers {
        let last = plan.lines().rev().find_map(|line| line.trim_start().strip_prefix(register));
        assert_eq!(last.and_then(|rest| rest.split_whitespace().next()), Some(*value), "{plan}");
    }
}

#[test]
fn a_dry_run_gives_the_values_of_the_worked_examples() {
    assert_programs("stat -e C1:57", &[("PMLCA1", "0x00790000"), ("PMLCA2", "0x80000000")]);
    assert_programs(
        "stat -e TSEC1.RxBD-Read-Latency/Threshold=500/",
        &[("PMLCA1", "0x00290000"), ("PMLCB1", "0x0000033e"), ("PMGC0", "0x00000000")],
    );
    assert_programs(
        "stat -e c1.57,ecm.dispatch/chain/",
        &[("PMLCA2", "0x000f0000"), ("PMLCA3", "0x00030000")],
    );
    assert_programs(
        "record -e ref15/counter=4,freeze/ -c 1000",
        &[("PMLCA4", "0x040f0000"), ("PMC4", "0x7ffffc18"), ("PMGC0", "0x20000000")],
    );
    assert_programs("record -c 1000", &[("PMC0 low", "0xfffffc18"), ("PMC0 high", "0x7fffffff")]);
    assert_programs("record -e ref15 -c 2147483648", &[("PMC1", "0x00000000")]);
}

#[test]
fn each_chip_lists_its_own_events() {
    let lab = Lab::new();
    let list = |arguments: &str| lab.perfmon(&format!("list --cpu-model {arguments}")).run();
    list("mpc8540 rio").succeeds().says("rio.tx_retries").says("c2.62");
    list("mpc8555 rio.tx").exits(1);
    list("mpc8555 l2.inst_hits").succeeds().says("[unconfirmed]");
    assert!(!list("mpc8555 ecm.dispatch").succeeds().stdout.contains("unconfirmed"));
    let plan = lab.perfmon("stat --cpu-model mpc8555 --dry-run -e ecm.dispatch,l2.inst_hits").run();
    plan.succeeds().says("taken over from the mpc8540: l2.inst_hits");
}

#[test]
fn impossible_requests_are_refused_with_the_reason() {
    let lab = Lab::new();
    for (arguments, reason) in [
        ("stat -e c1.57/counter=2/", "the counter must be 1"),
        ("stat -e c1.57,l2.io_read_misses", "only on PMC1"),
        ("stat -e cycles,cycles", "only on PMC0"),
        ("stat -e ref10,ref11,ref12,ref13,ref14,ref15,ref16,ref17/chain/", "the upper link of"),
        ("stat -e ref10,ref11,ref12,ref13,ref14,ref15,ref16,ref17/stop=ref18/", "trigger source"),
        ("stat -e cycles/threshold=9/", "no threshold and no bursts"),
        ("stat -e cycles/chain/", "64 bits already"),
        ("stat -e c0.5", "c1 to c8"),
        ("stat -e c9.5", "c1 to c8"),
        ("stat -e c1.121", "perfmon adds the 64"),
        ("stat -e ref64", "ref0 to ref63"),
        ("stat -e ref99999999999999999999", "ref0 to ref63"),
        ("stat -e ref15/counter=9/", "from 1 to 8"),
        ("stat -e rio.tx_retries", "the mpc8555 has no event"),
        ("stat -e ecm.dispach", "did you mean ecm.dispatch?"),
        ("stat -e instructions", "needs --backend perf-event"),
        ("stat -e sched:sched_switch", "need --backend perf-event"),
        ("stat -e ref15/umask=1/", "no term 'umask'"),
        ("stat -e ref41", "a threshold is missing"),
        ("stat -e ref41/threshold/", "needs a value"),
        ("stat -e ref41/threshold=1/", "from 2 to 8064"),
        ("stat -e ref41/threshold=8065/", "from 2 to 8064"),
        ("stat -e ecm.dispatch/threshold=8/", "would ignore the threshold"),
        ("stat -e ref15/burst-size=4/", "needs all of"),
        ("stat -e ref15/bsize=8,bgran=2,bdist=8/", "above burst-size"),
        ("stat -e ref15/bsize=1,bgran=2,bdist=8/", "burst-size is from 2 to 31"),
        ("stat -e ref15/bsize=32,bgran=2,bdist=60/", "burst-size is from 2 to 31"),
        ("stat -e ref15/bsize=2,bgran=0,bdist=8/", "burst-gap is from 1 to 31"),
        ("stat -e ref15/bsize=2,bgran=8,bdist=8/", "above burst-gap"),
        ("stat -e ref15/bsize=2,bgran=8,bdist=8065/", "at most 8064"),
        ("stat -e ref41/threshold=500,bsize=2,bgran=8,bdist=9/", "has only one"),
        ("stat -e ref15/name=a,start=a/", "cannot start itself"),
        ("stat -e ref15/start=nobody/", "unknown event 'nobody'"),
        ("stat -e ref15/name=a,start=b/,ref16/name=b,start=a/", "in a cycle"),
        ("stat -e ref15/name=a,freeze=5/,ref16/start=a/", "cannot also have `freeze`"),
        ("stat -e ref15/start-count=5/", "needs start=EVENT"),
        ("stat -e ref15/start=ref16,start-count=3G/", "at most 2^31"),
        ("stat -e ref15/freeze=0/", "at least 1"),
        ("stat -e chain.pmc3_carry/counter=3/", "its own carry"),
        ("stat -e chain.pmc1_carry,chain.pmc2_carry", "its own carry"),
        ("stat -e chain.pmc5_carry", "nothing is counted on PMC5"),
        ("stat -e c1.57/freeze/,chain.pmc1_carry", "before it can carry"),
        ("stat -e pic.select0/threshold=9/", "interrupt controller"),
        ("stat -e c1.56", "interrupt controller"),
        ("stat -e ref15:u", "sees the whole chip"),
        ("stat -e cycles:k", "sees the whole chip"),
        ("record -e ref15:pp", "cannot be precise"),
        ("record -e ref15 -c 2147483649", "the longest is 2147483648"),
        ("record -e ref15/period=0/", "at least 1"),
        ("record -e ref15/start=ref16/", "triggers cannot be sampled"),
        ("record -e {ref15,ref16/freeze/}:S", "the group's leader"),
        ("stat --latency ecm.dispatch", "has no latency"),
        ("stat --latency ref41,ref42", "takes one event"),
        ("stat --latency ref41/threshold=9/", "--thresholds chooses"),
        ("stat --latency ref41 --thresholds 9000", "from 2 to 8064"),
        ("stat --latency ref41 --thresholds 90..10:5", "must rise"),
    ] {
        let arguments = format!("{arguments} --cpu-model mpc8555 --device absent true");
        lab.perfmon(&arguments).run().says(reason).exits(2);
    }
    lab.perfmon("stat --latency cycles true").run().exits(2).says("only --backend powerquicc");
}
