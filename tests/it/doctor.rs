//! `perfmon doctor`, held to what the other commands then find.

use std::process::Command;

use serde_json::Value;

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Lab, Run};

struct Checks(Vec<Value>);

impl Checks {
    fn of(mut command: Command) -> Self {
        let document: Value = serde_json::from_str(&command.run().succeeds().stdout).unwrap();
        assert_eq!(document["schema"], 1);
        let checks = document["checks"].as_array().unwrap().clone();
        for check in &checks {
            let lacks = check["status"] == "limited" || check["status"] == "missing";
            assert_eq!(check["remedy"].is_string(), lacks, "{check}");
        }
        Self(checks)
    }

    fn field(&self, name: &str, field: &str) -> &str {
        let check = self.0.iter().find(|check| check["name"] == name).unwrap();
        check[field].as_str().unwrap()
    }

    fn status(&self, name: &str) -> &str {
        self.field(name, "status")
    }
}

#[test]
fn it_foretells_what_stat_can_count() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let checks = Checks::of(lab.perfmon("doctor --json"));
        let counted = |event| lab.perfmon(&format!("stat -x, -e {event} true")).run().stderr;
        assert_eq!(checks.status("perf-events"), "ok");
        assert_eq!(checks.status("pmu") == "missing", counted("cycles").contains("not supported"));
        assert_eq!(checks.status("paranoid") == "limited", counted("faults").contains("faults:u"));

        let first_function = lab.sh("grep -m1 -i ' t ' /proc/kallsyms || echo 0 t none").stdout;
        let is_hidden = first_function.trim_start_matches('0').starts_with(' ');
        assert_eq!(checks.status("kernel-symbols") == "missing", is_hidden);
        lab.perfmon("doctor").run().succeeds().says("dev-perfmon").says("powerquicc");
    }
}

#[test]
fn a_container_is_recognised_by_its_filter() {
    for lab in Lab::for_each_user() {
        let mut sandboxed = lab.build("sandbox", "").command("./sandbox");
        sandboxed.arg(lab.perfmon_path()).args(["doctor", "--json"]);
        let checks = Checks::of(sandboxed);
        assert_eq!([checks.status("perf-events"), checks.status("seccomp")], ["missing"; 2]);
        let (remedy, is_exempt) = (
            checks.field("seccomp", "remedy"),
            checks.field("paranoid", "detail").contains("exempt"),
        );
        assert!(remedy.starts_with("have the filter allow"), "{remedy}");
        assert_eq!(remedy.contains("--cap-add PERFMON"), !is_exempt, "{remedy}");
    }
}

#[test]
fn too_little_locked_memory_is_found_before_record_runs_into_it() {
    let allowance = std::fs::read_to_string("/proc/sys/kernel/perf_event_mlock_kb");
    let is_default = allowance.is_ok_and(|kib| kib.trim() == "516") && needs::paranoid() >= 0;
    need!(needs::that(is_default, "the default limits on locked memory"));
    let lab = Lab::unprivileged();
    let mut limited = lab.command("sh");
    limited.args(["-c", "ulimit -l 0; exec \"$0\" doctor --json"]).arg(lab.perfmon_path());
    let checks = Checks::of(limited);
    assert_eq!(checks.status("locked-memory"), "limited");
    assert!(checks.field("locked-memory", "remedy").contains("perf_event_mlock_kb="));
}

#[test]
fn a_binary_is_judged_by_what_was_left_in_it_or_beside_it() {
    need!(tool("objcopy"));
    let lab = Lab::new();
    lab.build("faults", "-Wl,--build-id").sh(
        "mkdir debug; objcopy --only-keep-debug faults debug/faults.debug
         objcopy --strip-all --add-gnu-debuglink=debug/faults.debug faults stripped
         cc -O2 -Wl,--build-id=none -o plain faults.c
         objcopy --strip-debug plain",
    );
    let statuses = |arguments: &str| {
        let checks = Checks::of(lab.perfmon(&format!("doctor --json {arguments}")));
        ["symbols", "debug-info", "build-id"].map(|name| checks.status(name).to_owned())
    };
    assert_eq!(statuses("faults"), ["ok", "ok", "ok"]);
    assert_eq!(statuses("plain"), ["ok", "missing", "limited"]);
    assert_eq!(statuses("stripped"), ["missing", "missing", "ok"]);
    assert_eq!(statuses("stripped --debug-dir debug"), ["ok", "ok", "ok"]);
    lab.perfmon("doctor stripped").run().succeeds().says("faults.debug with --debug-dir");
}

#[test]
fn what_is_no_binary_is_refused_and_never_run() {
    let lab = Lab::new();
    lab.sh(
        "printf '#!/bin/sh\ntouch ran' > script; chmod +x script; echo text > text; mkfifo pipe",
    );
    for (name, cause) in [
        ("script", "give its interpreter"),
        ("text", "not an ELF"),
        ("./absent", "No such file"),
        ("pipe", "cannot examine"),
        (".", "cannot examine"),
    ] {
        lab.perfmon("doctor").arg(name).run().exits(1).says(cause);
    }
    lab.perfmon("doctor sh").run().succeeds().says("unwind-tables");
    assert_eq!(std::fs::read_dir(lab.path(".")).unwrap().count(), 3);
}
