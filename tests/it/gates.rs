//! A limit passes only if it surely holds, and breaks only if it surely does not.

use crate::harness::needs::perf_events;
use crate::harness::{Lab, Run, assert_near};
use crate::scope::json;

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
                stat(budget).exits(125).says("nothing waited for");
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
