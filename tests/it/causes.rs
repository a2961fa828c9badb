//! What waits were for, who ended them, and what holds up elapsed time.

use std::collections::HashMap;
use std::fs;

use crate::harness::needs::{self, perf_events, tool, x86_64};
use crate::harness::{Lab, Run, assert_near};

const ROUNDS: u64 = 5;

fn wall(lab: &Lab, command: &str) -> String {
    lab.perfmon(&format!("record --wall {command}")).run().succeeds().stdout
}

/// What the program printed: the port of its server, and each function's milliseconds off the CPU.
fn record(lab: &Lab, rounds: u64, microseconds: u64) -> HashMap<String, f64> {
    lab.build("causes", "-pthread");
    let printed = wall(lab, &format!("./causes {rounds} {microseconds}"));
    let pairs = printed.lines().map(|line| line.split_once(' ').unwrap());
    pairs.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

/// The milliseconds of each cause.
fn causes(lab: &Lab, filters: &str) -> HashMap<String, f64> {
    let rows = lab.report(&format!("--sort wait {filters}")).remove(0).rows;
    rows.into_iter().filter_map(|row| Some((row.wait?, row.own as f64 / 1e6))).collect()
}

#[test]
fn each_cause_has_the_time_that_the_program_measured() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let truth = record(&lab, ROUNDS, 60_000);
        let main = lab.report("--focus ^main$ --sort tid").remove(0).rows.remove(0).tid;
        let all = causes(&lab, &format!("--tid {main}"));
        // On a busy machine, this part of what the program measured may be any function's.
        let doubtful: f64 = ["CPU queue", "[unknown]"].iter().filter_map(|it| all.get(*it)).sum();
        for (function, start, end) in [
            ("read_order", "read orders.fifo", ""),
            ("query", &format!("recv tcp 127.0.0.1:{}", truth["port"]), ""),
            ("post_entry", "lock ledger_lock", ""),
            ("update_cache", "lock 0x", " in update_cache"),
            ("back_off", "sleep", ""),
            ("run_child", "child sleep", ""),
        ] {
            let own = causes(&lab, &format!("--tid {main} --focus ^{function}$"));
            let named = own.iter().find(|(it, _)| it.starts_with(start) && it.ends_with(end));
            let (shown, truth) = (*named.unwrap_or_else(|| panic!("{own:?}")).1, truth[function]);
            assert_near(function, shown + doubtful / 2.0, truth, doubtful / 2.0 + truth / 5.0);
        }
    }
}

#[test]
fn root_has_the_causes_of_waits_too_short_to_look_at() {
    let lab = Lab::new();
    need!(perf_events(), needs::that(lab.is_root(), "root"));
    let port = record(&lab, 300, 400)["port"];
    let all = causes(&lab, "--focus ^main$");
    for cause in ["read orders.fifo", &format!("recv tcp 127.0.0.1:{port}"), "sleep"] {
        assert!(all.contains_key(cause), "no {cause} in {all:?}");
    }
}

#[test]
fn the_holder_of_a_lock_is_its_waker_and_a_user_is_told_what_needs_root() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        record(&lab, ROUNDS, 60_000);
        if !lab.is_root() {
            lab.perfmon("report --sort waker").run().succeeds().says("only root");
            continue;
        }
        for (cause, function) in
            [("ledger_lock", "audit"), ("fifo", "place_orders"), ("tcp", "answer_queries")]
        {
            let rows = lab.report(&format!("--sort waker --wait {cause}")).remove(0).rows;
            let wakers = Vec::from_iter(rows.into_iter().filter_map(|row| row.waker));
            let is_right = |waker: &String| waker.starts_with(&format!("{function} in causes ("));
            assert!(wakers.iter().any(is_right), "{cause}: {wakers:?}");
        }
    }
}

#[test]
fn idle_threads_are_one_line_of_the_table_and_whole_in_machine_formats() {
    need!(perf_events());
    let lab = Lab::new();
    let truth = record(&lab, ROUNDS, 60_000);
    let table = lab.perfmon("report").run().succeeds().says("4 idle threads").stdout;
    assert!(!table.contains("pool_worker") && table.contains("  lock ledger_lock"), "{table}");
    lab.perfmon("report --idle").run().succeeds().says("condition work_queued").says("pool_worker");
    assert!(causes(&lab, "")["condition work_queued"] > 4.0 * truth["run_child"]);
}

#[test]
fn every_format_has_the_causes() {
    need!(perf_events());
    let lab = Lab::new();
    record(&lab, ROUNDS, 60_000);
    let sleeps =
        lab.report("--sort wait --focus ^back_off$ --wait ^sleep$").remove(0).rows.remove(0);
    assert!((1..=ROUNDS).contains(&sleeps.waits.unwrap()), "{sleeps:?}");
    assert!((sleeps.own / ROUNDS..=sleeps.own + 1_000_000).contains(&sleeps.longest_wait.unwrap()));

    lab.perfmon("report --sort wait --format csv").run().succeeds().says(",read orders.fifo,");
    let ends = ["read orders.fifo", "[waiting]"].map(String::from);
    assert!(lab.stacks("").iter().any(|(stack, _)| stack.ends_with(&ends)));
    for name in ["flame.svg", "flame.html"] {
        lab.perfmon(&format!("report -o {name}")).run().succeeds();
        assert!(fs::read_to_string(lab.path(name)).unwrap().contains("read orders.fifo"), "{name}");
    }
    lab.perfmon("report -o profile.pb.gz").run().succeeds();
    lab.sh("gunzip <profile.pb.gz | grep -qa 'read orders.fifo'");
}

#[test]
fn a_recording_with_causes_and_wakers_opens_whole() {
    let lab = Lab::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-3-waits.data");
    fs::copy(fixture, lab.path("perfmon.data")).unwrap();
    let row = lab.report("--sort wait,waker --wait ledger").remove(0).rows.remove(0);
    assert_eq!((row.wait.as_deref(), row.waits), (Some("lock ledger_lock"), Some(3)));
    assert_eq!((row.waker.as_deref(), row.own), (Some("audit in causes (15810)"), 60_285_343));
}

#[test]
fn python_threads_wait_for_the_gil_in_their_own_functions() {
    need!(perf_events(), x86_64(), tool("python3"));
    let program = "import threading, time\n\
                   def crunch():\n while time.thread_time() < 0.5: sum(i for i in range(99999))\n\
                   for _ in 'ab': threading.Thread(target=crunch).start()\n";
    for lab in Lab::for_each_user() {
        fs::write(lab.path("gil.py"), program).unwrap();
        wall(&lab, "python3 gil.py");
        let all = causes(&lab, "--focus ^crunch");
        assert!(all.contains_key("GIL") && !all.keys().any(|it| it.starts_with("lock")), "{all:?}");
    }
}

#[test]
fn a_java_lock_is_named_by_the_method_that_waits_for_it() {
    need!(perf_events(), x86_64(), tool("javac"));
    let lab = Lab::new();
    lab.source("Tellers.java");
    lab.sh("javac --release 11 Tellers.java");
    wall(&lab, "java Tellers");
    let all = causes(&lab, "");
    for cause in ["lock in Tellers.book", "lock in Tellers.audit"] {
        assert!(all.contains_key(cause), "no {cause} in {all:?}");
    }
}

#[test]
fn latency_adds_up_to_no_more_than_the_elapsed_time() {
    need!(perf_events());
    let lab = Lab::new();
    let elapsed: f64 =
        lab.build("phases", "-pthread").record("./phases 400").stdout.trim().parse().unwrap();
    let [cpu, latency] = ["", "--latency"].map(|option| lab.report(option).remove(0));
    let kept = |name| latency.row(name).total as f64 / cpu.row(name).total as f64;
    assert_near("the serial part", kept("serial"), 1.0, 0.1);
    // It is a half where the two threads had a CPU each.
    assert!((0.4..=1.0).contains(&kept("parallel")), "{}", kept("parallel"));
    assert!((latency.period as f64) < 1.1 * elapsed, "{} in {elapsed}", latency.period);
}

#[test]
fn latency_goes_by_the_clock_whichever_event_that_is() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("phases", "-pthread");
    let run = lab.perfmon("record -e page-faults,cpu-clock ./phases 400").run().succeeds();
    let weighed = lab.report("--latency").remove(1).period as f64;
    assert!(weighed < 1.1 * run.stdout.trim().parse::<f64>().unwrap(), "{weighed} {}", run.stdout);
    lab.perfmon("record -e page-faults true").run().succeeds();
    lab.perfmon("report --latency").run().says("record with -e cpu-clock");
}

/// Each is a mode of `misleading.c`.
#[test]
fn what_only_looks_like_a_cause_is_not_given_as_one() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("misleading", "-pthread");
        for (mode, right, wrong) in [
            ("signal", "signal", "child"),
            ("stopped", "stopped", "page fault"),
            ("reused", "read", "read first"),
        ] {
            wall(&lab, &format!("./misleading {mode}"));
            let all = causes(&lab, &format!("--focus ^wait_{mode}$"));
            let time = |start| all.iter().filter(|it| it.0.starts_with(start)).map(|it| it.1).sum();
            let (right, wrong): (f64, f64) = (time(right), time(wrong));
            assert!(right > 0.0 && wrong <= right / 5.0, "{mode}: {all:?}");
        }
    }
}

#[test]
fn a_heartbeat_does_not_make_the_event_loop_idle() {
    need!(perf_events());
    let lab = Lab::new();
    wall(lab.build("misleading", "-pthread"), "./misleading heartbeat");
    lab.perfmon("report").run().succeeds().says("in event_loop");
}
