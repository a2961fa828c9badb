//! Shares are shares of the CPU time that the kernel accounted, however short the tasks.

use std::fs;

use serde_json::Value;

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Event, Lab, Run, assert_near};

fn unsampled_share(event: &Event) -> f64 {
    100.0 * event.unsampled as f64 / event.period as f64
}

/// The profile's total, as a percentage of the command's user and system time.
fn percent_of_accounted(lab: &Lab) -> f64 {
    let report = lab.perfmon("report --json").run().succeeds().stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let time = |name: &str| report["recordings"][0][name].as_f64().unwrap();
    100.0 * report["events"][0]["period"].as_f64().unwrap()
        / (time("user_time") + time("system_time"))
}

/// Whether perfmon samples the lab's commands through a cgroup of their own.
fn uses_a_cgroup(lab: &Lab) -> bool {
    lab.record("-q -o probe.data cat /proc/self/cgroup").stdout.contains("/perfmon-")
}

#[test]
fn a_thread_that_keeps_starting_others_keeps_its_samples() {
    need!(perf_events(), tool("taskset"));
    let one_cpu =
        "taskset -c $(awk -F'[^0-9]+' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)";
    for lab in Lab::for_each_user() {
        lab.build("spawner", "-pthread");
        // The shell stays, so that the spawner is not the task that the events were opened on.
        let mut record = lab.perfmon("record -e cpu-clock sh -c");
        let truth = record.arg(format!("{one_cpu} ./spawner; true")).run().succeeds().stdout;
        let event = lab.report("").remove(0);
        assert_near("dispatch", event.share("dispatch"), truth.trim().parse().unwrap(), 8.0);
    }
}

#[test]
fn threads_shorter_than_a_period_are_sampled_or_have_a_row_in_every_view() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let run = lab.build("short_threads", "-pthread").record("./short_threads");
        let (truth, event) = (run.stdout.trim().parse::<f64>().unwrap(), lab.report("").remove(0));
        assert_near("steady", event.share("steady"), truth, 6.0);
        assert_near("the total", percent_of_accounted(&lab), 100.0, 8.0);
        if uses_a_cgroup(&lab) {
            assert!(event.share("brief") > 0.7 * (100.0 - truth), "{}", event.share("brief"));
            continue;
        }
        let row = event.row("[unsampled]");
        assert_eq!((row.own, row.samples), (event.unsampled, 0));
        assert!(unsampled_share(&event) > 0.7 * (100.0 - truth));
        run.says("[unsampled] is");
        let folded = (vec!["short_threads".into(), "[unsampled]".into()], event.unsampled);
        assert!(lab.stacks("").contains(&folded));
        for view in ["report", "report -g", "report --format csv", "report --format svg", "script"]
        {
            assert!(lab.perfmon(view).run().succeeds().stdout.contains("[unsampled]"), "{view}");
        }
        assert_eq!(lab.report("--ignore [unsampled]")[0].period, event.period - event.unsampled);
        assert_eq!(lab.report("--hide .")[0].row("[unsampled]").own, event.unsampled);
        assert!(!lab.perfmon("annotate").run().succeeds().stdout.starts_with('['));
        let top = lab.perfmon("top -e cpu-clock -d 60 ./short_threads").run().succeeds();
        assert!(top.stdout.lines().any(|line| line.contains("%  [unsampled]")), "{}", top.stdout);
    }
}

#[test]
fn a_script_and_its_commands_have_their_own_shares() {
    need!(perf_events(), tool("bash"));
    let script = "for ((i = 0; i < 1500; i++)); do sleep 0; done; echo $$; times";
    for lab in Lab::for_each_user() {
        let run = lab.perfmon("record -e cpu-clock bash -c").arg(script).run().succeeds();
        let numbers = run.stdout.split(|it: char| !(it.is_ascii_digit() || it == '.'));
        let numbers: Vec<f64> = numbers.filter_map(|number| number.parse().ok()).collect();
        let seconds =
            |at: usize| 60.0 * (numbers[at] + numbers[at + 2]) + numbers[at + 1] + numbers[at + 3];
        let (shell, commands) = (seconds(1), seconds(5));
        let event = lab.report("--sort tid").remove(0);
        let own = event.rows.iter().find(|row| row.tid == numbers[0] as i64).unwrap().own;
        let share = 100.0 * own as f64 / event.period as f64;
        assert_near("the shell", share, 100.0 * shell / (shell + commands), 8.0);
        assert_near("the total", percent_of_accounted(&lab), 100.0, 8.0);
    }
}

#[test]
fn time_in_the_kernel_is_in_the_total_for_those_who_cannot_sample_it() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.record("dd if=/dev/zero of=/dev/null bs=1M count=20000");
        assert_near("the total", percent_of_accounted(&lab), 100.0, 8.0);
        assert_eq!(unsampled_share(&lab.report("")[0]) > 50.0, !lab.is_privileged());
        // Whoever asks for user mode gets that alone.
        lab.perfmon("record -e cpu-clock:u dd if=/dev/zero of=/dev/null bs=1M count=5000")
            .run()
            .succeeds();
        assert_eq!(lab.report("")[0].unsampled, 0);
    }
}

#[test]
fn rounding_makes_no_row() {
    need!(perf_events());
    let lab = Lab::new();
    // At this rate all that can be missing, stolen time included, is well under the five periods allowed.
    lab.build("split", "").record("-F 20 ./split 100");
    let event = lab.report("").remove(0);
    assert!(event.samples > 0 && event.rows.iter().all(|row| row.symbol != "[unsampled]"));
}

#[test]
fn events_that_no_sample_covers_have_the_row_too() {
    need!(perf_events());
    let lab = Lab::new();
    let script = "for i in $(seq 100); do sleep 0; done";
    lab.perfmon("record -e page-faults -c 200 -e minor-faults/period=1/ sh -c")
        .arg(script)
        .run()
        .succeeds();
    let [sparse, exact] = &lab.report("")[..] else { panic!("two events were sampled") };
    assert!(unsampled_share(sparse) > 50.0);
    assert_near(
        "the faults",
        sparse.period as f64,
        exact.period as f64,
        exact.period as f64 / 20.0,
    );
    // The row was found at the end, and may be of any time.
    let range = &lab.report("--time 0..1h")[0];
    assert_eq!(range.period, sparse.period - sparse.unsampled);
    lab.perfmon("report --time 0..1h").run().succeeds().says("its thread and time are unknown");
}

#[test]
fn a_counter_that_is_only_read_is_called_approximate() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "")
        .perfmon("record -e {cpu-clock,page-faults}:S ./split 50")
        .run()
        .succeeds();
    lab.perfmon("report").run().succeeds().says("~Self").says("page-faults are approximate");
    lab.perfmon("report -e page-faults --format csv").run().succeeds().says("without :S");
    lab.perfmon("report --json").run().succeeds().says("\"read_at\": \"cpu-clock");
}

#[test]
fn the_commands_cgroup_is_removed_and_what_leaves_it_is_still_sampled() {
    let lab = Lab::new();
    need!(perf_events(), needs::that(uses_a_cgroup(&lab), "root, and a cgroup file system"));
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    let mount = |kind: &str| mounts.lines().find(|line| line.contains(kind))?.split(' ').nth(1);
    let root = mount("perf_event").or(mount(" cgroup2 ")).unwrap();
    let own = format!("{root}$(sed -n '/perfmon-/s/.*://p' /proc/self/cgroup)");

    let script = format!("echo {own}; sleep 60 >/dev/null 2>&1 & echo $!");
    let run = lab.perfmon("record -e cpu-clock sh -c").arg(script).run().succeeds();
    let (cgroup, sleeper) = run.stdout.trim().split_once('\n').unwrap();
    let is_left = fs::exists(cgroup).unwrap();
    lab.sh(&format!("kill {sleeper}"));
    assert!(!is_left, "{cgroup}");

    let script = format!("echo $$ >{own}/../cgroup.procs; exec ./split 400");
    lab.build("split", "").perfmon("record -e cpu-clock sh -c").arg(script).run().succeeds();
    assert!(lab.report("")[0].share("main") > 50.0);
    assert_near("the total", percent_of_accounted(&lab), 100.0, 8.0);
}

#[test]
fn work_that_is_left_running_is_stated_in_the_report() {
    need!(perf_events());
    let lab = Lab::new();
    let mut record = lab.perfmon("record -e cpu-clock sh -c");
    let run = record.arg("sleep 60 >/dev/null 2>&1 & echo $!").run().succeeds();
    lab.sh(&format!("kill {}", run.stdout));
    run.says("left a process running");
    lab.perfmon("report").run().succeeds().says("processes left running");
    lab.perfmon("report --json").run().succeeds().says("\"left_running\": 1");
}

#[test]
fn a_focused_gate_allows_for_all_that_is_unsampled() {
    need!(perf_events());
    let lab = Lab::new();
    // This clock counts by thread for every user.
    lab.build("short_threads", "-pthread").record("-e task-clock ./short_threads");
    let gate = "diff perfmon.data perfmon.data --focus steady --max-regression 30%";
    lab.perfmon(gate).run().exits(1).says("could change the verdict");
}
