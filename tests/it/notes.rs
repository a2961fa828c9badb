//! Which notes are shown, and by which command.

use std::fs;

use crate::harness::needs::perf_events;
use crate::harness::{Finished, Lab, Run};

fn notes(finished: &Finished) -> Vec<String> {
    let lines = finished.stdout.lines().chain(finished.stderr.lines());
    lines.filter_map(|line| Some(line.strip_prefix("note: ")?.to_owned())).collect()
}

/// Half of its stacks are truncated, it has no debug information, and it fails and leaves a process.
fn flawed() -> (Lab, Finished) {
    let lab = Lab::new();
    let source = r#"#include <unistd.h>
        #include "spin.h"
        FRAME static void shallow(void) { spin(200); }
        FRAME static void dive(int depth) { if (depth) dive(depth - 1); else spin(200); AFTER_CALL(); }
        int main(void) { if (!fork()) { close(1); close(2); sleep(3); return 0; } shallow(); dive(5000); return 3; }"#;
    fs::write(lab.path("flawed.c"), source).unwrap();
    lab.source("spin.h");
    lab.sh("cc -O1 -o flawed flawed.c");
    let recorded = lab.perfmon("record -e cpu-clock ./flawed").run().exits(3);
    (lab, recorded)
}

#[test]
fn report_names_what_record_has_said_and_does_not_repeat_it() {
    need!(perf_events());
    let (lab, recorded) = flawed();
    let said = notes(&recorded);
    assert!(
        said.len() <= 3 && said.iter().any(|note| note.contains("stacks are truncated")),
        "{said:?}"
    );
    let reported = lab.perfmon("report").run().says("truncated stacks (").says("--verbose");
    assert!(notes(&reported).iter().all(|note| !said.contains(note)), "{reported:?}");
    assert!(notes(&reported)[0].contains("no debug information"), "{reported:?}");

    let all = notes(&lab.perfmon("report --verbose").run());
    let json = lab.perfmon("report --json").run().stdout;
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&json).unwrap()["notes"],
        serde_json::json!(all)
    );
    let place = |text| all.iter().position(|note| note.contains(text)).unwrap();
    assert!(
        all.len() > 3 && place("no debug information") < place("stacks are truncated"),
        "{all:?}"
    );
    // Here no note counts as said.
    assert_eq!(notes(&lab.perfmon("diff perfmon.data perfmon.data").run()).len(), 3);
}

#[test]
fn what_a_quiet_record_kept_to_itself_is_said_by_report() {
    need!(perf_events());
    let (lab, _) = flawed();
    lab.perfmon("record -q -e cpu-clock ./flawed").run().exits(3);
    lab.perfmon("report").run().says("note: the command in perfmon.data exited with status 3");
    assert!(!lab.perfmon("report -v --sort comm").run().stdout.contains("debug information"));
}

#[test]
fn a_filtered_report_has_only_the_notes_on_what_it_shows() {
    need!(perf_events());
    let (lab, _) = flawed();
    let of_shallow = lab.perfmon("report --verbose --focus shallow").run().succeeds();
    assert!(!of_shallow.stdout.contains("truncated"), "{of_shallow:?}");
    lab.perfmon("report --focus [truncated]").run().says("note: 100.0% of stacks are truncated");
}
