//! `perfmon record` on programs with known answers.

use crate::harness::needs::perf_events;
use crate::harness::{Lab, Run, assert_near};

#[test]
fn time_divides_as_it_is_spent_with_no_flags() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("split", "")
            .perfmon("record ./split 3000")
            .run()
            .succeeds()
            .says("lost, ")
            .says("next: perfmon report\n");
        let (event, stacks) = (lab.report("").remove(0), lab.stacks(""));
        for (function, share, line) in
            [("heavy", 60.0, 14), ("medium", 30.0, 15), ("light", 10.0, 16)]
        {
            assert_near(function, event.share(function), share, 4.0);
            assert_eq!(event.row(function).line, Some(line));
            let through = stacks.iter().filter(|(stack, _)| {
                stack.windows(3).any(|calls| calls == ["main", function, "mix"])
            });
            let weight: u64 = through.map(|(_, weight)| weight).sum();
            assert_near(
                "the share beneath main",
                100.0 * weight as f64 / event.period as f64,
                share,
                4.0,
            );
        }
        let mix = event.row("mix");
        assert!(mix.own as f64 > 0.9 * event.period as f64);
        assert_eq!((mix.file.as_deref(), mix.line), (lab.path("split.c").to_str(), Some(10)));
    }
}

#[test]
fn a_fixed_period_gives_one_sample_for_that_many_events() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("faults", "").perfmon("record -e page-faults -c 100 ./faults").run().succeeds();
        let event = lab.report("--no-inline").remove(0);
        assert_eq!((event.period, event.lost), (100 * event.samples, 0));
        // Each CPU has its own counter, and keeps what is left of a period.
        assert_near("touch_many", event.row("touch_many").samples as f64, 300.0, 3.0);
        assert_near("touch_few", event.row("touch_few").samples as f64, 100.0, 3.0);
    }
}

#[test]
fn a_group_read_at_each_overflow_says_where_each_event_happens() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("faults", "")
            .perfmon("record -e {cpu-clock,page-faults}:S -c 1000000 ./faults")
            .run()
            .succeeds();
        let [clock, faults] = <[_; 2]>::try_from(lab.report("")).unwrap();
        assert!(clock.name.starts_with("cpu-clock") && faults.name.starts_with("page-faults"));
        assert_near("touch_many", faults.row("touch_many").total as f64, 30_000.0, 1500.0);
        assert_near("touch_few", faults.row("touch_few").total as f64, 10_000.0, 1500.0);
        assert!(clock.share("compute") > 20.0);

        let table =
            lab.perfmon("report").run().succeeds().says("compute").says("touch_many").stdout;
        assert!(
            table.lines().any(|line| line.contains("cpu-clock") && line.contains("page-faults")),
            "{table}"
        );
    }
}

#[test]
fn a_group_read_follows_threads_or_says_that_it_cannot() {
    need!(perf_events());
    let lab = Lab::new();
    let run = lab
        .build("family", "-pthread")
        .perfmon("record -e {cpu-clock,page-faults}:S -c 1000000 ./family")
        .run()
        .succeeds();
    if !run.stderr.contains("needs Linux 6.12") {
        let faults = lab.report("").remove(1);
        for function in ["in_thread", "in_fork", "in_exec"] {
            assert_near(function, faults.row(function).total as f64, 2000.0, 300.0);
        }
    }
}

#[test]
fn a_group_read_carries_on_through_an_exec_by_another_thread() {
    need!(perf_events());
    let lab = Lab::new();
    let source = r#"#include <pthread.h>
        #include <unistd.h>
        #include "spin.h"
        #include "touch.h"
        static void *hand_on(void *unused) { touch(3000); spin(50); execl("./a.out", "a.out", "again", NULL); }
        int main(int argc, char **argv) {
            pthread_t thread;
            if (argc > 1) return spin(100), 0;
            pthread_create(&thread, 0, hand_on, 0);
            pause();
        }"#;
    std::fs::write(lab.path("heir.c"), source).unwrap();
    ["spin.h", "touch.h"].into_iter().for_each(|name| lab.source(name));
    lab.sh("cc -O2 -pthread heir.c");
    // Each CPU has its own counter, which only a sample on that CPU reads.
    let cpu = "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)";
    let record = "record -e '{cpu-clock,page-faults}:S' -c 1000000 ./a.out";
    let run = lab.sh(&format!("taskset -c {cpu} {} {record}", lab.perfmon_path().display()));
    if !run.stderr.contains("needs Linux 6.12") {
        assert_near("the faults", lab.report("")[1].period as f64, 3150.0, 300.0);
    }
}

#[test]
fn the_runs_before_one_that_cannot_start_keep_their_names() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "")
        .sh("printf '#!/bin/sh\n./split 100; rm once split' > once; chmod +x once");
    lab.perfmon("record -e cpu-clock --repeat 3 ./once").run().exits(127).says("after run 1 of 3");
    let report = lab.perfmon("report").run().succeeds().says("heavy").stdout;
    assert!(!report.contains("incomplete"), "{report}");
}

#[test]
fn several_events_are_kept_apart() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("faults", "")
        .perfmon("record -e cpu-clock -e page-faults/period=200/ ./faults")
        .run()
        .succeeds();
    let [clock, faults] = <[_; 2]>::try_from(lab.report("")).unwrap();
    assert_near("fault samples", faults.samples as f64, 200.0, 3.0);
    assert!(clock.share("compute") > 20.0 && faults.rows.iter().all(|row| row.symbol != "compute"));
    lab.perfmon("report --format folded").run().succeeds().says("--event chooses another");
    assert_eq!(
        lab.stacks("-e page-faults/period=200/").iter().map(|(_, weight)| weight).sum::<u64>(),
        faults.period
    );
}

#[test]
fn threads_forks_and_execs_are_followed() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("family", "-pthread").record("./family");
        let event = lab.report("--sort comm,tid,symbol").remove(0);
        let rows = ["in_thread", "in_fork", "in_exec"].map(|function| {
            event
                .rows
                .iter()
                .filter(|row| row.symbol == function)
                .max_by_key(|row| row.total)
                .unwrap()
        });
        assert_eq!(rows.map(|row| &*row.comm), ["worker", "family", "family"]);
        assert!(rows[0].tid != rows[1].tid && rows[1].tid != rows[2].tid);
        assert!(rows.iter().all(|row| row.total > event.period / 5));
    }
}

#[test]
fn a_clocks_period_is_one_that_the_kernel_can_keep() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "").record("-c 100 --call-graph none ./split 5").says("was raised");
    let event = lab.report("").remove(0);
    assert_eq!(event.period - event.unsampled, 10_000 * event.samples);
}

#[test]
fn kernel_frames_are_shown_or_their_time_is_owned_up_to() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("faults", "").record("./faults");
        if lab.is_privileged() {
            let rows = lab.report("").remove(0).rows;
            assert!(
                rows.iter()
                    .any(|row| row.dso == "[kernel.kallsyms]" && row.symbol.contains("fault"))
            );
            assert!(lab.stacks("").iter().any(|(stack, _)| stack.contains(&"touch_many".into())
                && stack.contains(&"handle_mm_fault".into())));
        } else {
            lab.perfmon("report -v")
                .run()
                .succeeds()
                .says("cpu-clock:u")
                .says("time in the kernel");
        }
    }
}

#[test]
fn frame_pointers_and_no_stacks_are_choices() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "-O0 -fno-omit-frame-pointer").record("--call-graph fp ./split 100");
    assert!(lab.report("")[0].share("main") > 90.0);
    lab.build("deep", "-fno-omit-frame-pointer")
        .record("--call-graph fp ./deep 200 1")
        .says("too many frames");
    lab.record("--call-graph none ./split 100");
    assert!(lab.report("--no-inline")[0].rows.iter().all(|row| row.own == row.total));
    lab.perfmon("report -g").run().succeeds().says("no call stacks");
}

#[test]
fn the_report_outlives_the_binary() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        lab.build("split", "").record("./split 200");
        let reports = || {
            ["report", "report -g", "report --format json"]
                .map(|report| lab.perfmon(report).run().succeeds().says("heavy").stdout)
        };
        let before = reports();
        lab.sh("sed -i s/heavy/other/ split.c; cc -O1 -g -o split split.c");
        assert_eq!(reports(), before);
        lab.sh("rm split split.c");
        assert_eq!(reports(), before);
    }
}

#[test]
fn without_stored_symbols_only_the_same_binary_gives_names() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "-Wl,--build-id").record("--no-symbols ./split 200");
    lab.perfmon("report").run().succeeds().says("heavy");
    lab.sh("mkdir -p root$PWD; cp split root$PWD; sed -i s/heavy/other/ split.c; cc -O2 -g -o split split.c");
    let stale =
        lab.perfmon("report").run().succeeds().says("has changed since it ran").says("split+0x");
    assert!(!stale.stdout.contains("other"));
    lab.perfmon("report --symfs root").run().succeeds().says("heavy");
}

#[test]
fn the_recorders_haste_is_not_handed_to_the_command() {
    need!(perf_events());
    let lab = Lab::new();
    assert_eq!(lab.record("--repeat 3 nice").stdout, lab.sh("nice").stdout.repeat(3));
}
