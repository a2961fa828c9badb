//! Choosing what is measured, and when.

mod attaching;
mod events;
mod parts;
mod timing;

use serde_json::Value;

use crate::harness::{Lab, Run};

/// A lab with `./toucher`, and the FIFOs `ctl` and `ack`.
pub fn prepared(lab: Lab) -> Lab {
    lab.source("touch.h");
    lab.build("toucher", "-no-pie").sh("mkfifo ctl ack");
    lab
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

/// Of the first event of a document, or of one of its threads.
pub fn first_value(counts: &Value) -> f64 {
    counts["events"][0]["value"].as_f64().unwrap_or_else(|| panic!("no value in {counts}"))
}

#[test]
fn what_cannot_be_meant_is_refused_with_the_remedy() {
    let lab = Lab::new();
    for (arguments, remedy) in [
        ("stat -p nginx", "pgrep"),
        ("stat --dry-run -p 1 -a", "cannot be used with"),
        ("stat --dry-run -C 3-1", "range such as 2-5"),
        ("record --dry-run -C 65000", "CPU 65000 is not online"),
        ("stat --dry-run -G a,b", "one cgroup"),
        ("stat --per-thread -a true", "-p or -t"),
        ("stat --per-thread -I 100 true", "use -p"),
        ("stat -A --per-core true", "cannot be used with"),
        ("stat -A --dry-run --cpu-model piii", "cannot split it by CPU"),
        ("stat -D -1 true", "--control"),
        ("stat -I 0 true", "at least 1 ms"),
        ("record --duration soon true", "1.5s"),
        ("record --control fifo:absent true", "mkfifo absent"),
        ("stat --control ctl true", "fifo:CTL"),
        ("stat --dry-run --cpu-model piii -p 1", "cannot single out process 1"),
        ("stat --dry-run --cpu-model mpc8540 -C 0", "cannot single out CPU 0"),
        ("record --dry-run --cpu-model mpc8540 -a", "stopping a command"),
    ] {
        lab.perfmon(arguments).run().exits(2).says(remedy);
    }
}

#[test]
fn a_dry_run_shows_that_whole_cpus_wait_for_no_exec() {
    let lab = Lab::new();
    for subcommand in ["stat", "record"] {
        let plan = lab.perfmon(&format!("{subcommand} --dry-run -e cpu-clock -C 0")).run();
        let plan = plan.succeeds().says("on CPU 0").stdout;
        assert!(!plan.contains("enable_on_exec") && !plan.contains("inherit"), "{plan}");
    }
}
