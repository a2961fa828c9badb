//! Delays, durations, pauses and intervals.

use super::{first_value, json, prepared};
use crate::harness::needs::perf_events;
use crate::harness::{Finished, Lab, Run, assert_near};

fn around(lab: &Lab, arguments: &str, script: &str) -> Finished {
    lab.perfmon(arguments).args(["sh", "-c", script]).run().succeeds()
}

#[test]
fn a_command_chooses_its_own_stretches() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let script = "ask() { echo $1 >ctl; read answer <ack; }
        ./toucher 7000; ask enable; ./toucher 3000; ask disable; ./toucher 9000; ask resume";
    let options = "-e faults -D -1 --control fifo:ctl,ack";
    let counts = around(&lab, &format!("stat -j {options}"), script).says("'resume' was ignored");
    assert_near("page faults", first_value(&json(&counts.stderr)), 3150.0, 150.0);

    around(&lab, &format!("record -c 1 --call-graph none {options}"), script);
    assert_eq!(lab.report("--no-inline")[0].row("touching").own, 3000);
}

#[test]
fn a_delay_that_outlasts_the_command_leaves_nothing_and_says_so() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let run = lab.perfmon("stat -j -e faults -D 1h ./toucher 10").run().succeeds();
    let counts = json(&run.says("nothing was measured").stderr);
    assert_eq!(counts["events"][0]["status"], "not-counted");
    lab.perfmon("record -D 1h ./toucher 10").run().succeeds().says("nothing was measured");
}

#[test]
fn what_follows_a_delay_is_counted() {
    need!(perf_events());
    // Once perfmon has answered, it has also looked at the clock.
    let script = "sleep 0.1; echo ping >ctl; read answer <ack; ./toucher 3000";
    let run =
        around(&prepared(Lab::new()), "stat -j -e faults -D 50 --control fifo:ctl,ack", script);
    assert_near("page faults", first_value(&json(&run.stderr)), 3200.0, 200.0);
}

#[test]
fn a_duration_ends_the_command_and_is_no_failure() {
    need!(perf_events());
    let lab = Lab::new();
    let run = lab.perfmon("stat -j --duration 0.2 sleep 1000").run().succeeds().says("SIGTERM");
    assert!(json(&run.stderr)["wall_time"].as_u64().unwrap() >= 200_000_000);
    lab.perfmon("record --duration 200ms sleep 1000").run().succeeds().says("SIGTERM");
    lab.perfmon("stat --duration 1h false").run().exits(1);
}

#[test]
fn intervals_add_up_to_the_whole() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let script =
        "./toucher 5000; until [ $(wc -l <lines) -ge 3 ]; do sleep 0.2; done; ./toucher 5000";
    around(&lab, "stat -I 20 --json -o lines -e faults --budget faults>10k", script);
    let text = std::fs::read_to_string(lab.path("lines")).unwrap();
    let lines: Vec<_> = text.lines().map(json).collect();
    let (last, earlier) = lines.split_last().unwrap();
    assert!(lines.is_sorted_by_key(|line| line["time"].as_u64().unwrap()));
    assert!(earlier.iter().all(|line| line["schema"] == 1 && line["exit_code"].is_null()));
    assert_eq!(last["exit_code"], 0);
    assert_eq!(last["budgets"][0]["value"], lines.iter().map(first_value).sum::<f64>());

    let separated = lab.perfmon("stat -I 1h -x, -e faults:u ./toucher 10").run().succeeds().stderr;
    assert_eq!(separated.split(',').nth(3), Some("faults:u"));
}
