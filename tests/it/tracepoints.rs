//! Tracepoints and their fields, and the addresses of data.

use std::process::Command;

use crate::harness::needs::{self, Need, perf_events, tool};
use crate::harness::{Lab, Run};
use crate::scope::{first_value, json, prepared};

/// With perfmon as `$0`.
fn shell(lab: &Lab, script: &str) -> Command {
    let mut command = lab.command("sh");
    command.args(["-ec", script]).arg(lab.perfmon_path());
    command
}

fn tracepoints(lab: &Lab) -> Need {
    let mount = "[ -d /sys/kernel/tracing/events ] || mount -t tracefs nodev /sys/kernel/tracing";
    let probe = format!("{mount}; ls /sys/kernel/tracing/events/syscalls");
    let probe = lab.command("unshare").args(["-m", "sh", "-ec", &probe]).run();
    needs::that(probe.code == Some(0), "root, and a kernel with tracepoints")
}

/// The value of `key` and the samples of each row of the first event, as JSON has them.
fn rows(lab: &Lab, options: &str, key: &str) -> Vec<(String, u64)> {
    let report =
        json(&lab.perfmon(&format!("report -j --sort {key} {options}")).run().succeeds().stdout);
    let rows = report["events"][0]["rows"].as_array().unwrap().iter();
    rows.map(|row| (row[key].to_string(), row["samples"].as_u64().unwrap())).collect()
}

#[test]
fn a_tracepoint_is_counted_and_recorded_at_each_hit_for_perf_too() {
    let lab = prepared(Lab::new());
    need!(perf_events(), tool("perf"), tracepoints(&lab));
    let rest =
        "-e sched:sched_process_fork sh -c 'for i in 1 2 3 4 5 6 7; do ./toucher 1 & done; wait'";
    let counts = shell(&lab, &format!("$0 stat -j {rest}")).run().succeeds().stderr;
    assert_eq!(first_value(&json(&counts)), 7.0);

    shell(&lab, &format!("$0 record {rest}")).run().succeeds();
    assert_eq!(lab.report("")[0].samples, 7);
    let script = lab.sh("perf script -i perfmon.data -G").stdout;
    assert_eq!(script.matches("child_pid=").count(), 7, "{script}");
    lab.sh("perf report -i perfmon.data --stdio").says("sched:sched_process_fork");
}

#[test]
fn a_wildcard_stands_for_each_tracepoint_that_matches() {
    let lab = Lab::new();
    need!(perf_events(), tracepoints(&lab));
    let rest = "-e 'sched:sched_process_f*' sh -c 'true & true & true & wait'";
    // The budget's event comes after all the matches.
    let stat = format!("$0 stat -j --budget 'faults>10' {rest}");
    let counts = json(&shell(&lab, &stat).run().succeeds().stderr);
    let names: Vec<_> = counts["events"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["sched:sched_process_fork", "sched:sched_process_free", "faults"]);
    assert_eq!(first_value(&counts), 3.0);

    shell(&lab, &format!("$0 record {rest}")).run().succeeds();
    assert_eq!(lab.report("")[0].samples, 3);
    shell(&lab, "$0 stat -e 'shced:*' true").run().exits(2).says("unknown tracepoint");
}

#[test]
fn a_filter_is_for_the_tracepoints_before_it() {
    let lab = Lab::new();
    need!(perf_events(), tracepoints(&lab));
    lab.build("writer", "-static");
    let write = "-e syscalls:sys_enter_write";
    let events = format!(
        "{write} --filter 'count > 1' {write},faults --filter 'fd == 3' --filter 'count == 1' {write}"
    );
    let counts = json(
        &shell(&lab, &format!("$0 stat -j {events} sh -c './writer; ./writer'"))
            .run()
            .succeeds()
            .stderr,
    );
    assert_eq!([0, 1, 3].map(|index| counts["events"][index]["value"].clone()), [6, 20, 26]);
    assert_eq!(counts["events"][0]["filter"], "count > 1");
    shell(&lab, &format!("$0 stat {events} ./writer")).run().says("sys_enter_write if count > 1");
    // A baseline counts what it counted before.
    shell(&lab, &format!("$0 stat -j -o b.json {write} --filter 'count > 1' ./writer"))
        .run()
        .succeeds();
    let again = "stat --baseline b.json --max-regression 0%";
    lab.perfmon(&format!("{again} ./writer")).run().succeeds();
    lab.perfmon(&format!("{again} {write} ./writer")).run().exits(125).says("filters");

    shell(&lab, &format!("$0 record {write} --filter 'count > 1' ./writer")).run().succeeds();
    assert_eq!(rows(&lab, "", "count"), [("4096".into(), 3)]);
    for command in ["stat", "record"] {
        let refused =
            shell(&lab, &format!("$0 {command} {write} --filter 'size > 1' touch ran")).run();
        refused.exits(2).says("fd, buf, count");
        lab.perfmon(&format!("{command} {write} -e faults --filter fd==1 touch ran"))
            .run()
            .exits(2)
            .says("for tracepoints");
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn fields_are_printed_and_sorted_by_in_our_recordings_and_in_perfs() {
    let lab = Lab::new();
    need!(perf_events(), tool("perf"), tracepoints(&lab));
    lab.build("writer", "-static").sh("cp writer 'odd\u{1b}[m'");
    let rest = "-o perfmon.data -e syscalls:sys_enter_write,syscalls:sys_enter_openat,syscalls:sys_exit_openat,sched:sched_process_exec ./odd*";
    let with_perf = "unshare -m sh -c '[ -d /sys/kernel/tracing/events ] || mount -t tracefs nodev /sys/kernel/tracing; exec perf \"$@\"' perf";
    for recorder in ["$0", with_perf] {
        shell(&lab, &format!("{recorder} record {rest}")).run().succeeds();
        assert_eq!(rows(&lab, "", "count"), [("1".into(), 10), ("4096".into(), 3)]);
        assert_eq!(
            rows(&lab, "-e syscalls:sys_exit_openat", "sys_exit_openat.ret"),
            [("-2".into(), 2), ("3".into(), 1)]
        );
        assert_eq!(rows(&lab, "-e syscalls:sys_enter_openat", "trace.dfd"), [("-100".into(), 3)]);
        assert_eq!(rows(&lab, "-e sched:sched_process_exec", "count"), [("null".into(), 1)]);
        let script = lab.perfmon("script -G -F event,trace").run().succeeds();
        let script = script.says("sys_enter_write: fd=3 buf=0x").says("filename=./odd").stdout;
        assert!(
            script.matches(" count=4096").count() == 3 && !script.contains('\u{1b}'),
            "{script}"
        );
        let table =
            lab.perfmon("report --sort trace,symbol").run().succeeds().says("ret=-2").stdout;
        assert!(!table.contains("rough"), "{table}");
        lab.perfmon("report --sort cuont").run().exits(2).says("did you mean count?");
    }
}

#[test]
fn the_matches_of_a_pattern_are_ranked_and_the_zeros_folded() {
    let lab = Lab::new();
    need!(perf_events(), tracepoints(&lab));
    lab.build("writer", "-static");
    let events = "syscalls:sys_enter_open*,syscalls:sys_enter_write*,syscalls:sys_enter_kill";
    let table = lab
        .perfmon(&format!("stat -e {events} ./writer"))
        .run()
        .succeeds()
        .says("other tracepoints)")
        .stderr;
    let rows: Vec<_> = table
        .lines()
        .filter(|line| line.contains(" syscalls:"))
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        rows,
        ["13 syscalls:sys_enter_write", "3 syscalls:sys_enter_openat", "0 syscalls:sys_enter_kill"]
    );
}

#[test]
fn a_page_fault_has_the_address_that_was_touched() {
    need!(perf_events(), tool("perf"));
    for lab in Lab::for_each_user().into_iter().map(prepared) {
        lab.perfmon("record -d -e page-faults -c 1 --call-graph none ./toucher 300")
            .run()
            .succeeds();
        let address = |(text, _): &(String, u64)| {
            u64::from_str_radix(text.trim_matches('"').trim_start_matches("0x"), 16).unwrap()
        };
        let mut addresses: Vec<_> =
            rows(&lab, "--focus ^touching$", "addr").iter().map(address).collect();
        addresses.sort_unstable();
        let step = |pair: &[u64]| pair[1] - pair[0];
        let page = step(&addresses[150..]);
        assert!(
            addresses.windows(2).filter(|pair| step(pair) == page).count() >= 299,
            "{addresses:x?}"
        );

        let ours = lab.perfmon("script -G -F addr").run().succeeds().stdout;
        let theirs = lab.sh("perf script -i perfmon.data -G -F addr").stdout;
        assert!(ours.split_whitespace().eq(theirs.split_whitespace()));

        lab.perfmon("record -e page-faults ./toucher 300").run().succeeds();
        lab.perfmon("report --sort addr").run().succeeds().says("record -d");
        lab.perfmon("script -F +addr").run().exits(2).says("with -d");
    }
}
