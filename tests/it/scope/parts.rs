//! Counts by CPU, core, socket and thread.

use serde_json::Value;

use super::{first_value, json};
use crate::harness::needs::{self, perf_events};
use crate::harness::{Lab, Run, assert_near};

/// Starting a program or a thread takes fewer faults than this.
const START_UP: f64 = 200.0;

fn with_program(lab: Lab) -> Lab {
    lab.source("touch.h");
    lab.build("placed", "-pthread");
    lab
}

#[track_caller]
fn adding_up<'d>(document: &'d Value, list: &str) -> &'d [Value] {
    let parts = document[list].as_array().unwrap_or_else(|| panic!("{document}"));
    assert_eq!(parts.iter().map(first_value).sum::<f64>(), first_value(document));
    assert!(parts.iter().all(|part| part["events"][0]["status"] == "counted"), "{document}");
    parts
}

#[test]
fn a_commands_faults_are_on_the_cpus_that_took_them() {
    need!(
        perf_events(),
        needs::that(std::thread::available_parallelism().unwrap().get() > 1, "two CPUs")
    );
    for lab in Lab::for_each_user().into_iter().map(with_program) {
        let stat = |options: &str| {
            lab.perfmon(&format!("stat -e faults,task-clock {options} ./placed cpus"))
                .run()
                .succeeds()
        };
        let run = stat("-A -j");
        let (document, used) = (json(&run.stderr), Vec::from_iter(run.stdout.lines().map(json)));
        for (cpu, pages) in used.iter().zip([1000.0, 3000.0]) {
            let own = adding_up(&document, "cpus").iter().find(|part| part["cpu"] == *cpu).unwrap();
            assert_near("a CPU's faults", first_value(own), pages + START_UP / 2.0, START_UP / 2.0);
        }
        let cpus = document["cpus"].as_array().unwrap().len();
        for (option, list) in [("--per-core", "cores"), ("--per-socket", "sockets")] {
            let document = json(&stat(&format!("{option} -j")).stderr);
            let covered = adding_up(&document, list)
                .iter()
                .map(|part| part["cpus"].as_array().unwrap().len());
            assert_eq!(covered.sum::<usize>(), cpus);
        }

        let repeated = json(&stat("-A -j -r 3 --no-multiplex -M page-fault-rate").stderr);
        let last = repeated["cpus"]
            .as_array()
            .unwrap()
            .iter()
            .find(|part| part["cpu"] == used[1])
            .unwrap();
        assert!(
            last["events"][0]["min"].as_f64() >= Some(3000.0)
                && last["metrics"][0]["value"].is_f64(),
            "{last}"
        );

        let columns = |options| {
            Vec::from_iter(stat(options).stderr.lines().map(|line| line.split(',').count()))
        };
        assert_eq!(columns("-A -x,"), vec![8; 2 * cpus]);
        assert!(columns("--per-socket -x, -I 10s").iter().all(|&fields| fields == 10));
        stat("--per-core -x,").says("S0-D0-C");
        for options in ["-A", "-A -I 10s"] {
            stat(options).says(&format!("CPU{}", used[1]));
        }
    }
}

#[test]
fn each_thread_of_a_command_has_its_own_faults() {
    need!(perf_events());
    for lab in Lab::for_each_user().into_iter().map(with_program) {
        let stat = |rest: &str| {
            lab.perfmon(&format!("stat --per-thread -e faults,task-clock {rest}")).run().succeeds()
        };
        let document = json(&stat("-j ./placed threads").stderr);
        let threads = adding_up(&document, "threads");
        let is_reported = !document["notes"].to_string().contains("does not report the counts");
        need!(needs::that(is_reported, "a kernel that reports the counts of exiting threads"));
        assert_eq!(threads.len(), 5, "{document}");
        for (name, pages) in
            [("placed", 0.0), ("t1", 1000.0), ("t2", 2000.0), ("t3", 3000.0), ("t5", 5000.0)]
        {
            let own = threads
                .iter()
                .find(|thread| thread["comm"] == name)
                .unwrap_or_else(|| panic!("{document}"));
            assert_near(name, first_value(own), pages + START_UP / 2.0, START_UP / 2.0);
        }
        stat("./placed threads").says(" t3 ");
        stat("-x, ./placed threads").says("\nt3-");
        stat("./placed stray").says("placed [and others]");
    }
}
