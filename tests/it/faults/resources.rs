//! Few descriptors, little locked memory, no more processes; and commands that make very many.

use std::fs;

use nix::unistd::{SysconfVar, sysconf};

use super::{Crowd, after, lab_with_crowd, total_of};
use crate::harness::needs::{self, perf_events};
use crate::harness::{Lab, Run};

fn cpus() -> u64 {
    sysconf(SysconfVar::_NPROCESSORS_ONLN).unwrap().unwrap() as u64
}

fn ordinary_users_can_record() -> needs::Need {
    needs::that(needs::paranoid() <= 2, "kernel.perf_event_paranoid at most 2")
}

#[test]
fn any_limit_on_descriptors_gives_a_result_or_the_remedy() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "");
    for (command, failure, result) in [
        ("record -e cpu-clock --no-symbols ./split 40", 125, "0 lost"),
        ("report", 1, "heavy"),
        ("record -e cpu-clock ./split 40", 125, "0 lost"),
        ("report", 1, "heavy"),
        ("stat -e page-faults true", 125, "page-faults"),
        ("compare -r 3 true true", 1, "wall-time"),
    ] {
        // With fewer than 4 the dynamic loader fails.
        let mut runs = (4..64 + 4 * cpus())
            .map(|limit| after(&lab, &format!("ulimit -n {limit}"), command).run());
        loop {
            let run = runs.next().expect("some limit is enough");
            if run.code == Some(0) {
                break drop(run.says(result));
            }
            run.exits(failure).says("ulimit -");
        }
    }
}

#[test]
fn hundreds_of_binaries_need_no_descriptor_each() {
    need!(perf_events());
    const BINARIES: u64 = 200;
    let lab = lab_with_crowd(Lab::new());
    // Without a build id each copy is a binary of its own.
    lab.build("crowd", "-pthread -Wl,--build-id=none")
        .sh(&format!("for n in $(seq {BINARIES}); do cp crowd copy-$n; done"));
    after(
        &lab,
        &format!("ulimit -n {}", 32 + 4 * cpus()),
        "record -e page-faults -c 200 --call-graph none sh -c",
    )
    .arg("for copy in copy-*; do printf w | ./$copy 1; done")
    .run()
    .succeeds();
    lab.sh("rm copy-*");
    let named = lab.report("").remove(0).rows.iter().filter(|row| row.symbol == "in_busy").count();
    assert_eq!(named as u64, BINARIES);
}

#[test]
fn little_locked_memory_makes_smaller_buffers_and_no_failure() {
    need!(perf_events(), ordinary_users_can_record());
    // The allowance is per user, so this one is not the user of the other tests.
    let lab = Lab::as_user(65533);
    lab.build("split", "");
    after(&lab, "ulimit -l 600", "record -m 64M ./split 200")
        .run()
        .succeeds()
        .says("buffers of only");
    assert!(lab.report("")[0].share("main") > 90.0);
}

#[test]
fn with_no_locked_memory_left_the_remedy_is_named() {
    need!(
        ordinary_users_can_record(),
        needs::that(needs::is_root(), "root, for a user of its own")
    );
    let lab = lab_with_crowd(Lab::as_user(65532));
    let mut holders = Vec::new();
    let refusal = loop {
        let run = after(&lab, "ulimit -l 0", "record -o last.data true").run();
        if run.code != Some(0) {
            break run;
        }
        assert!(holders.len() < 20, "the allowance is never used up");
        holders.push(Crowd::start(&mut after(
            &lab,
            "ulimit -l 0",
            "record -m 1G -o /dev/null ./crowd 1",
        )));
    };
    refusal.exits(125).says("perf_event_mlock_kb");
    lab.perfmon("report -i last.data").run().succeeds();
    holders.into_iter().for_each(|holder| drop(holder.finish().succeeds()));
}

#[test]
fn without_room_for_a_thread_record_and_report_fail_cleanly() {
    need!(perf_events(), ordinary_users_can_record());
    let lab = Lab::as_user(65531);
    lab.build("split", "").record("--no-symbols ./split 50");
    let previous = fs::read(lab.path("perfmon.data")).unwrap();
    for tasks in [1, 2] {
        after(&lab, &format!("ulimit -u {tasks}"), "record touch ran")
            .run()
            .exits(125)
            .says("cannot start a");
        assert!(
            fs::read(lab.path("perfmon.data")).unwrap() == previous && !lab.path("ran").exists()
        );
    }
    after(&lab, "ulimit -u 1", "report -g").run().exits(1).says("cannot start a thread");
}

#[test]
fn thousands_of_threads_are_followed_with_few_descriptors() {
    need!(perf_events());
    const THREADS: u64 = 3000;
    let lab = lab_with_crowd(Lab::new());
    let limit = format!("ulimit -n {}", 32 + 4 * cpus());
    let record = format!("record -e page-faults -c 1 --call-graph fp ./crowd {THREADS}");
    let mut crowd = Crowd::start(&mut after(&lab, &limit, &record));
    crowd.work();
    crowd.finish().succeeds();

    let event = lab.report("").remove(0);
    let (found, expected) = (total_of(&event, "in_others"), 20 * (THREADS - 1));
    assert!(
        found <= expected + THREADS && found + event.lost >= expected,
        "{found}, {} lost",
        event.lost
    );
    let threads = lab.report("--sort tid").remove(0).rows.len() as u64;
    assert!(threads <= THREADS + 1 && threads + event.lost / 20 >= THREADS, "{threads} threads");
}

#[test]
fn in_a_storm_of_forks_every_fault_is_named_or_counted_as_lost() {
    need!(perf_events());
    const CHILDREN: u64 = 2000;
    for lab in Lab::for_each_user() {
        lab.source("touch.h");
        lab.build("storm", "");
        let record = format!("record -e page-faults -c 1 --call-graph none ./storm {CHILDREN}");
        after(&lab, &format!("ulimit -n {}", 32 + 4 * cpus()), &record).run().succeeds();
        let event = lab.report("").remove(0);
        let found = total_of(&event, "in_child");
        // A child may also fault on the function's own code and stack.
        assert!(found <= 14 * CHILDREN, "{found}");
        // The samples of a child whose fork was lost have no name, and a note says so.
        if event.lost == 0 {
            assert!(found >= 10 * CHILDREN, "{found}");
        } else {
            assert!(found > 0 && event.samples + event.lost >= 10 * CHILDREN, "{found}");
            lab.perfmon("report").run().succeeds().says("lost");
        }
    }
}
