//! `record --wall` finds the time that is spent off the CPU.

use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run, assert_near};

/// The milliseconds in the stacks that hold all of `frames`, in that order.
fn milliseconds(lab: &Lab, frames: &[&str]) -> f64 {
    let matching = lab.stacks("").into_iter().filter(|(stack, _)| {
        let mut rest = stack.iter();
        frames.iter().all(|wanted| rest.any(|frame| frame == wanted))
    });
    matching.map(|(_, weight)| weight as f64 / 1e6).sum()
}

#[test]
fn a_nap_is_charged_to_the_stack_that_took_it() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run =
            lab.build("waiter", "-pthread").perfmon("record --wall ./waiter").run().succeeds();
        let nap = run.stdout.trim().parse::<f64>().unwrap() / 1e6;
        assert_near("the nap", milliseconds(&lab, &["main", "nap", "[waiting]"]), nap, 30.0);
        let running = milliseconds(&lab, &["work"]) - milliseconds(&lab, &["work", "[preempted]"]);
        assert_near("the work", running, 200.0, 80.0);
        assert!(milliseconds(&lab, &["idle", "[waiting]"]) > 450.0);
    }
}

#[test]
fn short_waits_add_up_and_a_missing_stack_is_owned_up_to() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run = lab.build("naps", "").perfmon("record --wall ./naps").run().succeeds();
        assert!(milliseconds(&lab, &["[waiting]"]) > 80.0);
        if lab.is_privileged() {
            assert!(milliseconds(&lab, &["main", "[waiting]"]) > 80.0);
        } else {
            run.says("has no stack");
            let report =
                lab.perfmon("report --format folded").run().succeeds().says("has no stack");
            assert!(!report.stderr.contains("taken by the kernel"), "{}", report.stderr);
        }
    }
}

#[test]
fn a_process_that_is_already_asleep_waits_only_while_it_is_measured() {
    need!(perf_events());
    let lab = Lab::new();
    lab.sh(&format!(
        "sleep 30 & trap \"kill $!\" EXIT; sleep 0.2; {} record --wall -p $! -D 1000 --duration 0.5",
        lab.perfmon_path().display()
    ));
    assert_near("the wait", milliseconds(&lab, &["[waiting]"]), 650.0, 300.0);
}

#[test]
fn perf_finds_the_same_time() {
    need!(perf_events(), tool("perf"));
    for lab in Lab::for_each_user() {
        lab.build("waiter", "-pthread");
        for mode in ["dwarf", "fp", "none"] {
            lab.perfmon(&format!("record --wall --call-graph {mode} ./waiter")).run().succeeds();
            let periods = lab.sh("perf script -i perfmon.data -F period -G").stdout;
            let theirs: u64 = periods.lines().map(|line| line.trim().parse::<u64>().unwrap()).sum();
            assert_eq!(theirs, lab.report("")[0].period, "{mode}");
            assert!(milliseconds(&lab, &["[waiting]"]) > 950.0, "{mode}");
        }
    }
}

#[test]
fn what_cannot_measure_waits_is_refused() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("record --wall -e page-faults true").run().exits(2).says("leave out -e");
    lab.perfmon("record --wall --dry-run -a").run().exits(2).says("cannot watch CPUs");
}
