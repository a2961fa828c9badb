//! Several runs of a command, and limits on what they cost.

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Finished, Lab, Run, assert_near};
use crate::scope::{first_value, json, prepared};

/// `script` has the number of its run, from 1, in `$n`.
fn numbered(lab: &Lab, arguments: &str, script: &str) -> Finished {
    lab.sh("echo 0 >runs");
    let script = format!("read n <runs; n=$((n + 1)); echo $n >runs; {script}");
    lab.perfmon(arguments).args(["sh", "-c", &script]).run()
}

fn runs(lab: &Lab) -> u32 {
    std::fs::read_to_string(lab.path("runs")).unwrap().trim().parse().unwrap()
}

#[test]
fn the_mean_spread_and_range_leave_out_the_warm_up() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let growing = "exec ./toucher ${n}0000";
    let counts = numbered(&lab, "stat -j -e faults -r 3 --warmup 2", growing).succeeds().stderr;
    let counts = json(&counts);
    assert_eq!((runs(&lab), &counts["runs"]), (5, &3.into()));
    for (field, expected) in
        [("value", 40_150.0), ("min", 30_150.0), ("max", 50_150.0), ("stddev", 10_000.0)]
    {
        assert_near(field, counts["events"][0][field].as_f64().unwrap(), expected, 150.0);
    }

    // As in perf, the fourth field is the standard error: 10,000 / sqrt(3) of 20,000.
    let line = numbered(&lab, "stat -x, -e faults -r 3", growing).succeeds().stderr;
    let error = line.split(',').nth(3).unwrap().trim_end_matches('%').parse().unwrap();
    assert_near("the standard error", error, 28.7, 0.4);

    let table = lab.perfmon("stat -r 3 true").env("COLUMNS", "80").run().says("Std dev").stderr;
    assert!(table.lines().all(|line| line.len() <= 80), "{table}");
}

#[test]
fn a_range_is_in_the_unit_of_its_row_and_rates_stay_beside_it() {
    need!(perf_events());
    let table = Lab::new().perfmon("stat -r 2 sleep 1").run().succeeds().stderr;
    let row = |name| table.lines().find(|line| line.contains(name)).unwrap();
    let (_, longest) = row("wall time").split_once("..").unwrap();
    assert!(longest.replace(',', "").parse::<u32>().is_ok_and(|ms| ms >= 1000), "{table}");
    assert!(row("context-switches").ends_with(" per CPU s"), "{table}");
}

#[test]
fn a_cold_first_run_and_an_outlier_are_pointed_out() {
    need!(perf_events());
    let lab = Lab::new();
    numbered(&lab, "stat -j -r 9", "[ $n != 1 ] || sleep 2").says("first run was cold");
    numbered(&lab, "stat -j -r 9", "[ $n != 4 ] || sleep 2").says("outlier");
}

#[test]
fn the_runs_end_at_one_that_exits_unlike_the_first() {
    need!(perf_events());
    let lab = Lab::new();
    let counts = numbered(&lab, "stat -j -r 5", "[ $n != 3 ] || exit 9").exits(9).says("2 of 5");
    assert_eq!((runs(&lab), &json(&counts.stderr)["runs"]), (3, &2.into()));
    numbered(&lab, "record --repeat 5", "[ $n != 3 ] || exit 9").exits(9).says("3 of 5");
    numbered(&lab, "stat -r 4", "exit 1").exits(1);
    assert_eq!(runs(&lab), 4);
    numbered(&lab, "stat -r 9", "trap '' TERM; [ $n != 2 ] || kill $PPID").exits(143);
    assert!(runs(&lab) <= 3);
}

#[test]
fn a_recording_gathers_every_run() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    lab.perfmon("record --repeat 30 -e faults -c 1 ./toucher 20").run().succeeds().says("30 runs");
    let event = lab.report("--no-inline").remove(0);
    assert_eq!((event.row("touching").own, event.lost), (600, 0));
    assert!(event.row("main").total >= 600);
}

#[test]
fn six_breakpoints_are_counted_exactly_with_four_debug_registers() {
    need!(perf_events(), tool("nm"), needs::x86_64());
    let lab = prepared(Lab::new());
    let address = lab.sh("nm toucher | awk '$3 == \"cells\" { printf \"%s\", $1 }'").stdout;
    let address = u64::from_str_radix(&address, 16).unwrap();
    let cells: Vec<_> = (0..6).map(|cell| format!("mem:{:#x}/8:w:u", address + 8 * cell)).collect();
    let arguments = format!("stat -j --no-multiplex -r 2 -e {} -e faults", cells.join(","));
    let counts = json(&numbered(&lab, &arguments, "exec ./toucher 5000").succeeds().stderr);
    let values: Vec<_> =
        (0..7).map(|event| counts["events"][event]["value"].as_f64().unwrap()).collect();
    assert_eq!(values[..6], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_near("page faults", values[6], 5150.0, 150.0);
    assert_eq!((runs(&lab), &counts["passes"]), (4, &2.into()));
}

#[test]
fn a_budget_holds_breaks_or_cannot_be_judged() {
    need!(perf_events());
    for lab in Lab::for_each_user().into_iter().map(prepared) {
        let stat = |options: &str| lab.perfmon(&format!("stat {options} ./toucher 5000")).run();
        stat("--budget faults<=5.5k --budget wall-time<1h --budget peak-rss>10M").succeeds();
        stat("-e task-clock --budget page-faults<=5k").exits(3).says("budget broken: page-faults");
        stat("-x, -o counts --budget cpu-time<1ns").exits(3).says("budget broken: cpu-time");
        let counts = json(&stat("-j -e faults --budget faults<5k").exits(3).stderr);
        assert_eq!(counts["budgets"][0]["holds"], false);
        assert_eq!(counts["budgets"][0]["value"], first_value(&counts));

        stat("--budget software/config=999/<1G").exits(125).says("could not be measured");
        stat("-D 1h --budget wall-time<1h").exits(125).says("could not be measured");
        stat("--budget fautls<1").exits(2).says("did you mean faults?");
        lab.perfmon("stat --budget faults<1 false").run().exits(1);
    }
}

#[test]
fn a_regression_is_named_and_a_missing_baseline_is_no_pass() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    lab.perfmon("stat -j -o old.json -e faults,cs ./toucher 10000").run().succeeds();
    let stat = |rest: &str| {
        lab.perfmon(&format!("stat --baseline old.json --max-regression 2% {rest}")).run()
    };
    stat("./toucher 10100").succeeds();
    stat("./toucher 5000").succeeds();
    stat("-e page-faults ./toucher 10300").exits(3).says("regression: page-faults");
    stat("-e task-clock ./toucher 10").exits(125).says("no count of task-clock");
    lab.sh("echo '[]' >old.json");
    stat("true").exits(2).says("is not a baseline");
}
