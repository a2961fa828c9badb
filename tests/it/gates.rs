//! A limit passes only if it surely holds, and breaks only if it surely does not.

use crate::harness::needs::perf_events;
use crate::harness::{Lab, Run, assert_near};
use crate::scope::{json, prepared};

#[test]
fn budgets_cover_descendants_that_nobody_waits_for() {
    for lab in Lab::for_each_user() {
        lab.build("offspring", "").build("sandbox", "");
        for how in ["unwaited", "orphaned"] {
            let stat = |budget: &str| {
                let mut without_perf_events = lab.command("./sandbox");
                without_perf_events.arg(lab.perfmon_path());
                without_perf_events.args(["stat", "--budget", budget, "./offspring", how]).run()
            };
            stat("cpu-time<150ms").exits(3);
            stat("cpu-time<390ms").succeeds();
            stat("peak-rss<60M").exits(3).says("peak-rss of the largest process");
        }
    }
}

#[test]
fn children_that_the_kernel_reaps_are_counted_or_leave_the_limit_open() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("offspring", "").build("sandbox", "");
        for how in ["ignored", "nocldwait"] {
            let stat = |budget: &str| {
                lab.perfmon(&format!("stat -e faults --budget {budget} ./offspring {how}")).run()
            };
            stat("cpu-time<150ms").exits(3);
            stat("cpu-time<1min").succeeds();
            for budget in ["peak-rss<60M", "user-time<150ms", "system_time<1min"] {
                stat(budget).exits(125).says("never waited for");
            }
            lab.perfmon(&format!("stat ./offspring {how}")).run().says("user time, at least");
        }
        let mut sandboxed = lab.command("./sandbox");
        sandboxed.arg(lab.perfmon_path()).args(["stat", "--budget", "task-clock<150ms"]);
        sandboxed.args(["./offspring", "ignored"]).run().exits(125);
    }
}

#[test]
fn work_that_is_left_running_can_break_a_limit_but_not_keep_it() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("offspring", "");
    let stat =
        |budget: &str| lab.perfmon(&format!("stat --budget {budget} ./offspring left")).run();
    for budget in ["cpu-time<1min", "peak-rss<1G", "faults<1G"] {
        stat(budget).exits(125).says("left 1 process running");
    }
    stat("cpu-time<150ms").exits(3).says("is at least");
    stat("wall-time<1h").succeeds();
}

#[test]
fn what_one_run_leaves_is_not_charged_to_the_next() {
    let lab = Lab::new();
    lab.build("offspring", "");
    // The second run ends the process that the first left, and sees it go.
    let script = "if [ -e running ]; then rm running; while kill -0 $(cat pid); do sleep 0.1; done
                  else ./offspring left; grep -l \"^PPid:.$PPID$\" /proc/[0-9]*/status |
                      cut -d/ -f3 | grep -vx $$ >pid; fi 2>/dev/null";
    let run = lab.perfmon("stat -j --warmup 1 sh -c").arg(script).run().succeeds();
    let counts = json(&run.stderr);
    assert!(counts["peak_rss"].as_u64().unwrap() < 60 << 20, "{counts}");
    assert_eq!(
        (&counts["left_running"], &counts["cpu_times_status"]),
        (&0.into(), &"counted".into())
    );

    let script = "while [ -e waiting ]; do sleep 0.1; done >&- 2>&- & exec $0 stat --budget 'cpu-time<1min' true";
    lab.sh("touch waiting");
    lab.command("sh").args(["-c", script]).arg(lab.perfmon_path()).run().succeeds();
}

#[test]
fn compare_covers_every_descendant_or_marks_the_figure() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("offspring", "");
    let commands = ["./offspring unwaited", "./offspring ignored"];
    let document = json(&lab.perfmon("compare -j -r 2 -w 0").args(commands).run().stdout);
    let [unwaited, ignored] = [0, 1].map(|index| &document["commands"][index]["metrics"]);
    assert_near("CPU time", unwaited[1]["mean"].as_f64().unwrap(), 250e6, 55e6);
    assert!(ignored[1]["mean"].as_f64().unwrap() > 150e6, "{ignored}");
    assert_eq!(unwaited[2]["status"], "counted");
    assert!(ignored[2]["status"] != "counted" && ignored[2]["change"].is_null(), "{ignored}");
}

#[test]
fn diff_passes_only_what_it_can_rule_out_and_says_how_much_more_to_record() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "");
    let gate =
        |limit: &str| lab.perfmon(&format!("diff a.data b.data --max-regression {limit}")).run();
    lab.record("-c 20000000 -o a.data ./split 100");
    lab.record("-c 20000000 -o b.data ./split 130");
    gate("25%").exits(1).says("in doubt: ");
    lab.record("--repeat 5 -o a.data ./split 20");
    lab.record("--repeat 5 -o b.data ./split 100");
    gate("10%").exits(3).says("regression: ");
    gate("2000%").succeeds().says("ok: ");

    // One run each cannot show how much runs differ, however many samples it has.
    lab.record("-F 5000 -o a.data ./split 200");
    lab.sh("cp a.data b.data");
    gate("10%").exits(1).says("record both with --repeat ");
    gate("0%").exits(1).says("no number of runs");
    gate("40%").succeeds();
}

#[test]
fn diff_holds_exact_counts_to_a_tight_limit() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    for pages in [5000, 5020, 5100] {
        let record =
            format!("record -e faults -c 1 --call-graph fp -o {pages}.data ./toucher {pages}");
        lab.perfmon(&record).run().succeeds().says(" 0 lost");
    }
    lab.perfmon("diff 5000.data 5020.data --max-regression 1%").run().succeeds();
    lab.perfmon("diff 5000.data 5100.data --max-regression 1%").run().exits(3);
}

#[test]
fn a_baseline_of_times_allows_for_what_one_run_cannot_show() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("offspring", "");
    lab.sh(r#"echo '{"events": [{"name": "task-clock", "value": 2e8}]}' >old.json"#);
    let stat = |rest: &str| {
        lab.perfmon(&format!("stat -j -o new.json --baseline old.json --max-regression {rest}"))
            .run()
    };
    let tight = stat("2% ./offspring unwaited");
    let counts = json(&std::fs::read_to_string(lab.path("new.json")).unwrap());
    // Only a hypervisor can make the clock run far ahead of the program's own 200 ms.
    match counts["events"][0]["value"].as_f64().unwrap() < 2.5e8 {
        true => _ = tight.exits(125).says("where +2% is allowed"),
        false => assert_ne!(tight.code, Some(0)),
    }
    stat("2% true").succeeds();
    lab.sh("sed -i s/2e8/1e8/ old.json");
    stat("2% ./offspring unwaited").exits(3);
}

#[test]
fn compare_keeps_breaks_or_doubts_a_limit() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let compare = |options: &str, later: &str| {
        lab.perfmon(&format!("compare -r 4 {options}")).args(["./toucher 5000", later]).run()
    };
    compare("-e faults --max-regression 5%", "./toucher 5100").succeeds().says("ok: faults");
    let broken = compare("-j -e faults --max-regression 5%", "./toucher 6000").exits(3);
    let metrics = &json(&broken.stdout)["commands"][1]["metrics"];
    assert_eq!((&metrics[3]["limit"], &metrics[3]["holds"]), (&0.05.into(), &false.into()));
    assert!(metrics[0]["limit"].is_null());
    compare("--markdown --max-regression peak_rss=10%", "./toucher 9000")
        .exits(3)
        .says("**regression:**");
    compare("--ignore-failure --max-regression 5%", "false").exits(1).says("did not fail equally");
    compare("--max-regression cycles=5%", "true").exits(2).says("is not compared");
    lab.perfmon("compare -r 2 --max-regression peak-rss=5% true true")
        .run()
        .exits(1)
        .says("only an upper or lower bound");

    // Every second run has twice the faults of the baseline, and the others next to none.
    let erratic = "sh -c 'rm flag 2>/dev/null && exec ./toucher 10000; : >flag'";
    compare("-e faults --max-regression 50%", erratic).exits(1).says("should settle it");
}

#[test]
fn a_limit_without_its_unit_is_bad_usage() {
    let lab = Lab::new();
    for (arguments, spelling) in [
        ("stat --budget wall-time<2 true", "2s"),
        ("stat --budget cpu-time<2M true", "2min"),
        ("stat --budget cpu-time<2m true", "2ms"),
        ("stat --budget peak-rss<64 true", "64M"),
        ("stat --budget branch-miss-rate<2 true", "2%"),
        ("stat --baseline old.json --max-regression 5 true", "5%"),
        ("diff --max-regression 0.05", "0.05% or 5%"),
        ("compare --max-regression 0.05 true true", "0.05% or 5%"),
    ] {
        lab.perfmon(arguments).run().exits(2).says(spelling);
    }
}
