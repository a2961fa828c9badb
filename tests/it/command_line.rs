//! Usage errors, `list`, dry runs, help and the man pages.

use serde_json::Value;

use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run};

#[test]
fn bad_usage_exits_2_and_names_the_remedy() {
    let lab = Lab::new();
    for (arguments, remedy) in [
        ("stat -e cylces true", "did you mean cycles?"),
        ("stat -e cache-miss true", "cache-misses"),
        ("stat -e {cycles true", "closing '}'"),
        ("stat -e cycles:z true", "u (user)"),
        ("stat", "<COMMAND>"),
        ("record -c 10,000 true", "could group thousands"),
        ("record -c 0 true", "at least 1"),
        ("record -F 99 -c 99 true", "cannot be used with"),
        ("record --call-graph stack true", "dwarf, dwarf,BYTES, fp and none"),
        ("record -e cpu-clock/perod=1/ true", "did you mean period?"),
        ("report --sort sym/bol", "symbol"),
        ("report -o flame.png", "goes to a .svg file"),
        ("diff -o change.html", "goes to a .svg file"),
        ("diff -o d.csv", "name a .txt, .json or .svg file"),
        ("compare -o c.CSV true true", "name a .txt, .json or .md file"),
        ("report -o r.md", "name a .txt, .json, .csv, .folded, .svg, .html or .pprof file"),
        ("stat -o s.svg true", "name a .txt, .json or .csv file"),
        ("stat --latency x -o s.csv true", "name a .txt or .json file"),
        ("list -o l.csv", "name a .txt or .json file"),
        ("doctor -o d.html", "name a .txt or .json file"),
        ("script -o s.json", "name a .txt file"),
        ("annotate -o a.html", "name a .txt file"),
        ("record -F 99 -o flame.svg true", "`perfmon record -F 99 -o flame.data true`"),
        ("record --output=p.json true", "`perfmon record --output=p.data true`"),
        ("record -o flame.html true", "`perfmon report -i flame.data -o flame.html`"),
        ("record -o flame.png true", "`perfmon report -i flame.data -o flame.svg`"),
        ("record -e cycels:u/period=5/ true", "did you mean cycles?"),
        ("stat -e sched:sched_switch/name=x/ true", "write sched:sched_switch alone"),
        ("annotate --json", "perfmon report --json --sort symbol,srcline"),
        ("script --json", "perfmon report --json"),
        ("top --json", "perfmon report --format json"),
        ("report --header --json", "works only with a table"),
        ("report --cpu 3-1", "a range such as 2-5"),
        ("report --percent-limit 101", "from 0 to 100"),
    ] {
        lab.perfmon(arguments).run().exits(2).says(remedy);
    }
    assert_eq!(std::fs::read_dir(lab.path(".")).unwrap().count(), 0);
}

#[test]
fn no_output_replaces_a_recording_or_a_program() {
    let lab = Lab::new();
    let refused = |command: &str, contents: &[u8], cause: &str| {
        std::fs::write(lab.path("precious"), contents).unwrap();
        lab.perfmon(&command.replace('@', "-o precious")).run().exits(2).says(cause);
        assert_eq!(std::fs::read(lab.path("precious")).unwrap(), contents, "{command}");
        assert_eq!(std::fs::read_dir(lab.path(".")).unwrap().count(), 1, "{command}");
    };
    for command in [
        "stat @ touch ran",
        "compare @ true true",
        "report @",
        "annotate @",
        "diff @",
        "script @",
        "list @",
        "doctor @",
    ] {
        refused(command, b"PERFILE2 and more", "the recording precious");
        refused(command, b"2ELIFREP and more", "the recording precious");
        refused(command, b"\x7fELF", "the program precious");
    }
    refused("record @ touch ran", b"\x7fELF", "the program precious");
    refused("record @ touch ran", b"#!/bin/sh\n", "the program precious");

    lab.sh("echo PERF >precious");
    lab.perfmon("doctor -o precious").run().succeeds();
}

#[test]
fn a_format_that_is_asked_for_goes_to_a_file_of_any_name() {
    let lab = Lab::new();
    for command in
        ["stat -j -o out.csv true", "compare -j -r 2 -o out.csv true true", "list -j -o out.csv"]
    {
        lab.perfmon(command).run().succeeds();
        lab.sh("cat out.csv; rm out.csv").says("\"schema\": 1");
    }
}

#[test]
fn compare_sends_recordings_to_diff() {
    let lab = Lab::new();
    lab.sh("echo PERFILE2 | tee a.data b.data true");
    lab.perfmon("compare a.data b.data").run().exits(2).says("`perfmon diff a.data b.data`");
    lab.perfmon("compare -r 2 true true").run().succeeds();
}

#[test]
fn a_report_without_a_recording_says_how_to_get_one() {
    let lab = Lab::new();
    lab.perfmon("report").run().exits(1).says("perfmon record");
    lab.perfmon("diff").run().exits(1).says("name two recordings");
    lab.sh("touch empty; echo some text that is no recording > text");
    lab.perfmon("report -i empty").run().exits(1).says("empty or too short");
    lab.perfmon("report -i text").run().exits(1).says("not a recording");
}

#[test]
fn a_dry_run_prints_the_attributes_and_runs_nothing() {
    let lab = Lab::new();
    lab.perfmon("stat --dry-run -e LLC-load-misses:u touch ran")
        .run()
        .succeeds()
        .says("0x00000003")
        .says("0x0000000000010002")
        .says("exclude_kernel");
    lab.perfmon("record --dry-run -e r01c2 -c 1.5M touch ran")
        .run()
        .succeeds()
        .says("0x00000000000001c2")
        .says("1500000");
    assert_eq!(std::fs::read_dir(lab.path(".")).unwrap().count(), 0);
}

#[test]
fn list_says_of_each_event_what_stat_then_finds() {
    need!(perf_events());
    for lab in Lab::for_each_user() {
        let listed: Value =
            serde_json::from_str(&lab.perfmon("list --json hw sw").run().succeeds().stdout)
                .unwrap();
        assert_eq!(listed["events"].as_array().unwrap().len(), 20);
        for event in listed["events"].as_array().unwrap() {
            let counted = lab
                .perfmon(&format!("stat -x, -e {} true", event["name"].as_str().unwrap()))
                .run()
                .succeeds()
                .stderr;
            let is_accounted = event["name"] == "context-switches";
            assert_eq!(
                event["opens"] == true || is_accounted,
                !counted.contains("<not supported>"),
                "{event}"
            );
        }
    }
    let lab = Lab::new();
    let table = lab
        .perfmon("list MAJOR*fault")
        .run()
        .succeeds()
        .says("major-faults")
        .says("waited for storage")
        .stdout;
    assert!(!table.contains("minor"));
    lab.perfmon("list no-such-event").run().exits(1).says("no event matches");
}

#[test]
fn json_is_asked_for_in_the_same_ways_everywhere() {
    need!(perf_events());
    let lab = Lab::new();
    lab.record("-c 20000 ls -l /usr/bin");
    for command in [
        "stat @ true",
        "compare @ -r 2 true true",
        "report @",
        "diff @ perfmon.data",
        "list @",
        "doctor @",
    ] {
        for (flags, file) in
            [("--json -o out", "out"), ("-j -o out", "out"), ("-o out.json", "out.json")]
        {
            lab.perfmon(&command.replace('@', flags)).run().succeeds();
            let written = std::fs::read(lab.path(file)).unwrap();
            assert_eq!(
                serde_json::from_slice::<Value>(&written).unwrap()["schema"],
                1,
                "{command}"
            );
            std::fs::remove_file(lab.path(file)).unwrap();
        }
    }
}

#[test]
fn help_describes_commands_that_were_not_chosen() {
    let lab = Lab::new();
    for arguments in ["-h", "--help", "help"] {
        lab.perfmon(arguments).run().succeeds().says("Run a command and count events");
    }
    lab.perfmon("").run().exits(2).says("Run a command and count events");
    lab.perfmon("record -h").run().succeeds().says("\n  -g ");
    lab.perfmon("help record").run().succeeds().says("--call-graph").says("Examples:");
}

#[test]
fn the_man_pages_pass_lint_and_render() {
    need!(tool("mandoc"));
    let (lab, pages) = (Lab::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/man"));
    lab.sh(&format!("mandoc -Tlint '{pages}'/*"));
    lab.sh(&format!("mandoc '{pages}/perfmon-record.1' | sed 's/.\x08//g'"))
        .says("perfmon record [OPTIONS] [COMMAND]...")
        .says("EXIT STATUS")
        .says("perfmon-events(7)");
}

#[test]
fn compare_notices_forgotten_quotes() {
    let lab = Lab::new();
    lab.perfmon("compare false input.txt").run().exits(1).says("quote each command");
    lab.perfmon("compare false true").run().exits(1).says("--ignore-failure");
}

#[test]
fn diff_says_once_what_holds_for_both_recordings() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("record -e page-faults -c 10 true").run().succeeds();
    let notes = |arguments: &str| {
        let printed = lab.perfmon(arguments).run().succeeds().stdout;
        serde_json::from_str::<Value>(&printed).unwrap()["notes"].as_array().unwrap().clone()
    };
    let of_one = notes("report --json");
    assert!(!of_one.is_empty(), "so few samples deserve a note");
    assert_eq!(notes("diff --json perfmon.data perfmon.data"), of_one);
}
