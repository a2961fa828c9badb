//! The views of `perfmon report`.

use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run, assert_near};

fn recorded_split() -> Lab {
    let lab = Lab::new();
    lab.build("split", "").record("./split 400");
    lab
}

/// The words of each row of a table.
fn rows(lab: &Lab, arguments: &str) -> Vec<Vec<String>> {
    let table = lab.perfmon(&format!("report {arguments}")).run().succeeds().stdout;
    let body = table.lines().skip_while(|line| !line.starts_with("---")).skip(1);
    let is_row = |line: &&str| {
        line.split_whitespace()
            .next()
            .is_some_and(|first| first.ends_with('%') || ["-", "in", "from"].contains(&first))
    };
    body.take_while(is_row).map(|line| line.split_whitespace().map(Into::into).collect()).collect()
}

fn order_of(rows: &[Vec<String>], functions: &[&str]) -> Vec<String> {
    rows.iter().flatten().filter(|word| functions.contains(&word.as_str())).cloned().collect()
}

#[test]
fn tables_and_trees_answer_what_is_hot_and_where() {
    need!(perf_events());
    let lab = recorded_split();
    let table = rows(&lab, "");
    assert_eq!(table[0][2..], ["mix", "(inlined)", "split.c:10", "split"]);
    assert_eq!(table[1][2..], ["in", "heavy", "split.c:14", "split"]);
    assert_eq!(
        rows(&lab, "--no-inline --no-children -n")[0][2..],
        ["heavy", "split.c:14", "split"]
    );
    assert_eq!(rows(&lab, "--sort srcline")[0][2], "split.c:10");

    let functions = ["main", "heavy", "medium", "light", "mix"];
    assert_eq!(
        order_of(&rows(&lab, "--children --no-inline"), &functions),
        ["main", "heavy", "medium", "light"]
    );
    assert_eq!(
        order_of(&rows(&lab, "-g --percent-limit 20%"), &functions),
        ["main", "heavy", "mix", "medium", "mix"]
    );
    assert_eq!(
        order_of(&rows(&lab, "-g graph,20,callee"), &functions),
        ["mix", "heavy", "main", "medium", "main"]
    );
}

fn share(figure: &str) -> f64 {
    figure.trim_end_matches('%').parse().unwrap()
}

#[test]
fn a_recursion_is_one_row_of_a_tree() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("deep", "").record("./deep 40 4");
    let event = lab.report("--no-inline").remove(0);
    let descents = |arguments: &str| -> Vec<_> {
        let rows = rows(&lab, &format!("--no-inline --percent-limit 10 {arguments}"));
        rows.into_iter().filter(|row| row.contains(&"descend".into())).collect()
    };
    let [row] = <[_; 1]>::try_from(descents("-g")).unwrap();
    assert_eq!(row[2..5], ["descend", "(40", "deep)"]);
    assert_near("the total", share(&row[0]), event.share("descend"), 0.06);
    let own = 100.0 * event.row("descend").own as f64 / event.period as f64;
    assert_near("the self cost", share(&row[1]), own, 0.06);
    let [row] = <[_; 1]>::try_from(descents("-g callee --focus bottom")).unwrap();
    assert_eq!(row[1..4], ["descend", "(40", "deep)"]);
}

#[test]
fn the_lines_beneath_a_row_add_up_to_it() {
    need!(perf_events());
    let lab = Lab::new();
    let source = r#"#include "spin.h"
        #define HOST(name, ms) FRAME static void name(void) { spin(ms); }
        HOST(a, 90) HOST(b, 80) HOST(c, 70) HOST(d, 50) HOST(e, 40)
        int main(void) { a(); b(); c(); d(); e(); }"#;
    std::fs::write(lab.path("hosts.c"), source).unwrap();
    lab.source("spin.h");
    lab.sh("cc -O2 -g -o hosts hosts.c");
    lab.record("./hosts");
    for (arguments, places) in
        [("", &["a", "b", "c", "other"][..]), ("--percent-limit 0", &["a", "b", "c", "d", "e"])]
    {
        let rows = rows(&lab, arguments);
        let beneath: Vec<_> = rows[1..].iter().take_while(|row| row[2] == "in").collect();
        let mut named: Vec<_> = beneath.iter().map(|row| &row[3]).collect();
        named.sort();
        assert_eq!(named, places);
        let sum = beneath.iter().map(|row| share(&row[0])).sum();
        assert_near("the lines together", sum, share(&rows[0][0]), 0.31);
    }
}

#[test]
fn waits_without_a_stack_have_a_line() {
    need!(perf_events());
    let lab = Lab::new();
    lab.perfmon("record --wall --call-graph none sleep 0.2").run().succeeds();
    lab.perfmon("report").run().succeeds().says("  with no stack");
}

#[test]
fn every_key_and_format_agrees_on_the_totals() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("family", "-pthread").record("./family");
    let whole = lab.report("").remove(0);
    for keys in ["symbol", "dso", "comm", "pid", "tid", "cpu", "srcline", "Comm,DSO,sym,srcline"] {
        let rows = lab.report(&format!("--sort {keys}")).remove(0).rows;
        assert_eq!(rows.iter().map(|row| row.own).sum::<u64>(), whole.period, "{keys}");
        assert_eq!(rows.iter().map(|row| row.samples).sum::<u64>(), whole.samples, "{keys}");
        assert!(rows.iter().all(|row| (row.own..=whole.period).contains(&row.total)), "{keys}");
    }
    assert_eq!(lab.stacks("").iter().map(|(_, weight)| weight).sum::<u64>(), whole.period);

    lab.perfmon("report -o profile.CSV").run().succeeds();
    let mut csv = csv::Reader::from_path(lab.path("profile.CSV")).unwrap();
    assert_eq!(
        csv.headers().unwrap().iter().take(6).collect::<Vec<_>>(),
        ["event", "dso", "symbol", "samples", "self", "total"]
    );
    assert_eq!(
        csv.records().map(|row| row.unwrap()[4].parse::<u64>().unwrap()).sum::<u64>(),
        whole.period
    );
}

#[test]
fn several_recordings_merge_by_name() {
    need!(perf_events());
    let lab = recorded_split();
    lab.build("split", "-O1").record("-o second.data ./split 100");
    let heavy = |inputs| lab.report(inputs)[0].row("heavy").total;
    assert_eq!(
        heavy("-i perfmon.data -i second.data"),
        heavy("-i perfmon.data") + heavy("-i second.data")
    );
}

#[test]
fn hostile_names_stay_text_in_every_format() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "").sh(r#"
        objcopy --redefine-sym "heavy=$(printf '=a;b,"c"\033[2J\377')" split
        mv split "$(printf -- '+x\033]0;y\ny')""#);
    lab.perfmon("record -e cpu-clock").args(["./+x\x1b]0;y\ny", "200"]).run().succeeds();
    for view in
        ["-g", "-s comm,dso,symbol --children", "--format csv", "--format folded", "--format json"]
    {
        let output = lab.perfmon(&format!("report {view}")).run().succeeds().says("[2J");
        assert!(!(output.stdout + &output.stderr).contains('\x1b'), "{view}");
    }
    let script = lab.perfmon("script -F +symoff,+srcline").run().succeeds().says("[2J");
    assert!(!(script.stdout + &script.stderr).contains('\x1b'));
    let csv = lab.perfmon("report --format csv").run().stdout;
    let cells: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(cells.iter().flatten().all(|cell| !cell.starts_with(['=', '+'])));
    assert!(
        lab.stacks("")
            .iter()
            .any(|(stack, _)| stack.iter().any(|frame| frame.starts_with("=a:b,")))
    );
}

#[test]
fn thin_and_empty_profiles_say_so() {
    need!(perf_events());
    let lab = Lab::new();
    lab.record("-F 1 true").says("there are no samples");
    lab.perfmon("report").run().succeeds().says("there are no samples");
    assert_eq!(lab.report("")[0].samples, 0);
    lab.build("faults", "")
        .perfmon("record -e page-faults -c 2k ./faults")
        .run()
        .says("the figures are rough");
    lab.perfmon("report").run().succeeds().says("the small number of samples");
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_recording_is_never_overwritten() {
    need!(perf_events());
    let lab = recorded_split();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(lab.perfmon("report").stdout(writer).run().succeeds().stderr, "");
    lab.perfmon("report -o perfmon.data").run().exits(2).says("would overwrite");
    lab.perfmon("report -o /dev/full").run().exits(1).says("No space left");
    lab.sh(&format!("cat perfmon.data | {} report -i -", lab.perfmon_path().display()))
        .says("heavy");
    lab.sh("mv perfmon.data perf.data");
    lab.perfmon("report").run().succeeds().says("heavy");
}

#[test]
fn a_recording_of_format_version_1_opens_whole() {
    let lab = Lab::new();
    for (fixture, name) in
        [("version-1.data", "perfmon.data"), ("version-1-wall.data", "wall.data")]
    {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
        std::fs::copy(format!("{folder}/{fixture}"), lab.path(name)).unwrap();
    }
    let wall = lab.perfmon("report -i wall.data").run().succeeds();
    wall.says("./naps (2 runs, 263 ms of wall time)").says("240 ms off it");
    let [clock, faults] = <[_; 2]>::try_from(lab.report("")).unwrap();
    assert_eq!(
        (&*clock.name, clock.samples, clock.stacks.as_ref().unwrap()["whole"]),
        ("cpu-clock:u", 199, 199)
    );
    assert_eq!(
        (&*faults.name, faults.period, faults.row("touch_many").total),
        ("page-faults:u", 35793, 15671)
    );
    assert_eq!(
        (clock.row("compute").file.as_deref(), clock.row("compute").line),
        (Some("faults.c"), Some(23))
    );
}

#[test]
fn a_recording_of_format_version_2_opens_whole() {
    let lab = Lab::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-2.data");
    std::fs::copy(fixture, lab.path("perfmon.data")).unwrap();
    let event = lab.report("").remove(0);
    assert_eq!(
        (event.samples, event.period, event.off_cpu, event.unsampled),
        (926, 9_738_385_373, Some(7_996_404_945), 1_006_980_428)
    );
    assert_eq!((event.row("nap").total, event.row("nap").line), (500_081_582, Some(22)));
    assert_eq!(lab.report("--time ..400ms")[0].period, 1_180_893_404);
    lab.perfmon("report").run().succeeds().says("left a process running");
}

#[test]
fn a_recording_of_format_version_3_opens_whole() {
    let lab = Lab::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-3.data");
    std::fs::copy(fixture, lab.path("perfmon.data")).unwrap();
    let event = lab.report("").remove(0);
    assert_eq!((event.samples, event.period), (186, 186186186));
    let row = event.row("Ledger.post");
    assert_eq!((&*row.dso, row.line, row.total), ("[python]", Some(26), 84084084));
}

#[test]
fn time_in_the_c_library_leads_to_the_line_that_called_it() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("borrower", "").record("./borrower");
    let table = lab.perfmon("report").run().succeeds().stdout;
    let origin = table.lines().find(|line| line.contains("from measure")).expect(&table);
    assert!(origin.contains("borrower.c:8"), "{table}");
    lab.perfmon("annotate").run().succeeds().says("the guilty line");
}

#[test]
fn a_rust_program_without_debug_information_is_told_from_its_standard_library() {
    need!(perf_events(), tool("rustc"));
    let lab = Lab::new();
    lab.source("hot.rs");
    lab.sh("rustc -O -o bare hot.rs; rustc -O -g -o full hot.rs");
    lab.record("./bare");
    lab.perfmon("report").run().succeeds().says("missing for bare").says("debug = true");

    lab.record("./full");
    let tree = lab.perfmon("report -g").run().succeeds().says("more of the runtime").stdout;
    assert!(!tree.contains("missing for full") && !tree.contains("__rust_begin_short"), "{tree}");
    lab.perfmon("report -g --percent-limit 1").run().succeeds().says("__rust_begin_short");
}

#[test]
fn the_shims_that_rustc_makes_are_not_blamed_on_the_build() {
    need!(perf_events(), tool("rustc"));
    let lab = Lab::new();
    let source = "fn main() { for n in 0..30_000_000 { std::hint::black_box(Box::new(n)); } }";
    std::fs::write(lab.path("boxes.rs"), source).unwrap();
    lab.sh("rustc -O -g boxes.rs");
    lab.record("./boxes");
    let table = lab.perfmon("report --percent-limit 0").run().succeeds().says("__rust_").stdout;
    assert!(!table.contains("missing for boxes"), "{table}");
}

#[test]
fn notes_are_in_the_document_or_else_on_standard_error() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("faults", "").perfmon("record -e page-faults -c 2k ./faults").run().succeeds();
    for command in ["report --json", "diff --json perfmon.data perfmon.data"] {
        let finished = lab.perfmon(command).run().succeeds().says("the figures are rough");
        assert_eq!(finished.stderr, "", "{command}");
    }
    let csv = lab.perfmon("report -v --format csv").run().succeeds();
    assert!(csv.stderr.contains("the figures are rough") && !csv.stdout.contains("rough"));
}

#[test]
fn an_option_takes_effect_in_a_format_or_is_refused() {
    need!(perf_events());
    let lab = recorded_split();
    for (options, remedy) in [
        ("--json -g", "--format folded"),
        ("-g callee -o rows.csv", "--format folded"),
        ("--json --header", "only with a table"),
        ("--format svg -g callee", "leave out -g callee"),
        ("--format folded --sort dso", "stacks of functions"),
        ("--format folded -n", "leave out -n"),
        ("--format folded --children", "leave out --children"),
        ("--format html --percent-limit 1", "--focus"),
        ("--format pprof -g graph,1", "--focus"),
    ] {
        lab.perfmon(&format!("report {options}")).run().exits(2).says(remedy);
    }
    assert!(!lab.path("rows.csv").exists());
    for options in ["--json -n -g none", "--format folded -g --no-children", "--format svg -g -n"] {
        lab.perfmon(&format!("report {options}")).run().succeeds().says("heavy");
    }
}
