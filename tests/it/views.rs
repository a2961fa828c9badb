//! Filters, exports, `annotate` and `diff`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run, assert_near};

fn recorded(program: &str, flags: &str, arguments: &str) -> Lab {
    let lab = Lab::new();
    lab.build(program, flags).record(&format!("./{program} {arguments}"));
    lab
}

#[test]
fn filters_divide_the_profile_without_losing_any_of_it() {
    need!(perf_events());
    let lab = recorded("family", "-pthread", "");
    let whole = lab.report("").remove(0);
    let period = |filter: &str| lab.report(filter)[0].period;
    assert_eq!(period("--focus ^in_fork$"), whole.row("in_fork").total);
    assert_eq!(
        period("--focus in_fork|in_exec") + period("--ignore in_fork|in_exec"),
        whole.period
    );
    assert_eq!(period("--time ..100ms") + period("--time 0.1s.."), whole.period);
    assert_eq!(period("--comm worker") + period("--comms family"), whole.period);
    let threads = lab.report("--sort tid").remove(0).rows;
    assert_eq!(period(&format!("--tid {}", threads[0].tid)), threads[0].own);
    assert_eq!(
        period("--dso family"),
        whole.rows.iter().filter(|row| row.dso == "family").map(|row| row.own).sum::<u64>()
    );

    let hidden = lab.report("--hide ^(work|spin)$").remove(0);
    assert!(hidden.period == whole.period && hidden.rows.iter().all(|row| row.symbol != "spin"));
    assert!(hidden.row("in_fork").own > whole.row("in_fork").total / 2);
    assert_eq!(lab.report("--hide .")[0].row("[hidden]").own, whole.period);

    lab.perfmon("report --focus in_fork").run().succeeds().says("the filters keep");
    for (filter, advice) in [
        ("--comm nobody", "`perfmon report --sort comm`"),
        ("--cpu 4000 --dso none", "`perfmon report --sort cpu,dso`"),
        ("--time 1..2", "give units, as in `--time 1s..2s`"),
        ("--time 1000s..", "and the last comes"),
        ("--focus nothing", "functions for --focus"),
        ("--focus in_fork(", "is not a valid regular expression"),
        ("--ignore .", "--hide drops only the frame"),
    ] {
        let mut report = lab.perfmon(&format!("report {filter}"));
        report.run().succeeds().says("no sample passes").says(advice);
    }
    lab.perfmon("report --time 1..2s").run().exits(2).says("both ends a unit");
}

#[test]
fn a_name_from_the_table_is_a_filter() {
    need!(perf_events(), tool("objcopy"));
    let lab = Lab::new();
    lab.build("split", "").sh("objcopy --redefine-sym heavy=_ZN3RowixEi \
        --redefine-sym medium=_ZN3Row2atEi split");
    lab.record("./split 100");
    let whole = lab.report("").remove(0);
    for name in ["Row::operator[](int)", "Row::at(int)"] {
        let period = |option: &str| lab.report(&format!("{option} {name}"))[0].period;
        assert_eq!(period("--focus"), whole.row(name).total);
        assert_eq!(period("--ignore"), whole.period - whole.row(name).total);
    }
}

#[test]
fn annotate_does_not_pass_over_a_program_without_lines_for_the_c_library() {
    need!(perf_events(), tool("objdump"));
    let lab = recorded("split", "-g0", "100");
    let shown =
        lab.perfmon("annotate").run().succeeds().says("heavy has no source lines").says("mul");
    assert!(shown.stdout.starts_with("heavy\n"));
}

#[test]
fn the_runtime_is_traced_to_the_program_for_every_event_of_a_group() {
    need!(perf_events());
    let lab = Lab::new();
    // `clear` has nearly all of the faults, and little of the time.
    let source = r#"#include <string.h>
        #include <sys/mman.h>
        #include "spin.h"
        FRAME static void clear(long size) {
            char *block = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(block, size, MADV_NOHUGEPAGE);
            memset(block, 1, size);
            AFTER_CALL();
        }
        int main(void) { clear(16 << 20); spin(600); }"#;
    fs::write(lab.path("clear.c"), source).unwrap();
    lab.source("spin.h");
    lab.sh("cc -O2 -g -fno-builtin -o clear clear.c");
    lab.perfmon("record -e {cpu-clock,page-faults}:S -F 4000 -g ./clear").run().succeeds();
    lab.perfmon("report").run().succeeds().says("from clear");
}

#[test]
fn script_has_perfs_samples_and_the_reports_stacks() {
    need!(perf_events(), tool("perf"));
    let lab = recorded("split", "", "100");
    let headers = |text: String| -> Vec<Vec<String>> {
        let lines = text.lines().filter(|line| line.starts_with("split"));
        lines.map(|line| line.split_whitespace().map(Into::into).collect()).collect()
    };
    let ours = lab.perfmon("script").run().succeeds().stdout;
    assert_eq!(
        ours.matches(" mix (inlined)\n").count() as u64,
        lab.stacks("")
            .iter()
            .filter(|(stack, _)| stack.contains(&"mix".into()))
            .map(|(_, weight)| weight / 1_001_001)
            .sum::<u64>()
    );
    assert_eq!(headers(ours), headers(lab.sh("perf script -i perfmon.data --no-inline").stdout));
}

#[test]
fn go_tool_pprof_finds_the_same_functions_lines_and_costs() {
    need!(perf_events(), tool("go"));
    let lab = recorded("split", "", "200");
    lab.perfmon("report -o profile.pb.gz").run().succeeds();
    let pprof = |options: &str| {
        lab.sh(&format!("HOME=$PWD go tool pprof -unit ns -nodefraction 0 {options} profile.pb.gz"))
            .stdout
    };
    let (ours, top) = (lab.report("").remove(0), pprof("-top"));
    for function in ["mix (inline)", "heavy", "main"] {
        let columns: Vec<_> = top
            .lines()
            .find(|line| line.ends_with(&format!(" {function}")))
            .unwrap()
            .split_whitespace()
            .collect();
        let row = ours.row(columns[5]);
        assert_eq!(
            [0, 3].map(|column| columns[column].trim_end_matches("ns").parse::<u64>().unwrap()),
            [row.own, row.total]
        );
    }
    assert!(pprof("-top -lines").contains("split.c:10"));
    assert!(pprof("-raw").contains(lab.path("split").to_str().unwrap()));
}

/// The folded stacks, once inferno has made the same ones of `perfmon script`.
fn folded_by_both(lab: &Lab) -> String {
    // At the end of its exit a thread has the id -1, and inferno passes over such samples.
    let living = "--ignore ^do_exit$";
    lab.perfmon(&format!("script {living} -o script.txt")).run().succeeds();
    let theirs = lab.sh("inferno-collapse-perf script.txt");
    assert_eq!(theirs.stderr, "");
    let ours = lab.perfmon(&format!("report {living} --format folded")).run().succeeds().stdout;
    assert_eq!(sorted_lines(&theirs.stdout), sorted_lines(&ours));
    ours
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn inferno_folds_the_script_into_the_reports_own_stacks() {
    need!(perf_events(), tool("inferno-collapse-perf"));
    let folded = folded_by_both(&recorded("family", "-pthread", ""));
    assert!(folded.contains(";in_fork;"), "{folded}");
}

#[test]
fn inferno_keeps_functions_without_symbols_apart() {
    need!(perf_events(), tool("inferno-collapse-perf"));
    let folded = folded_by_both(&recorded("split", "-s", "100"));
    let frames = folded.split([';', ' ', '\n']);
    let nameless: BTreeSet<_> = frames.filter(|frame| frame.starts_with("split+0x")).collect();
    assert!(nameless.len() >= 4, "main and its three callees: {folded}");
}

/// Self and total of the line that holds `text`.
fn annotated(listing: &str, text: &str) -> [f64; 2] {
    let line = listing
        .lines()
        .find(|line| line.contains(text) && line.contains("% "))
        .unwrap_or_else(|| panic!("no {text} in {listing}"));
    [&line[..6], &line[8..14]]
        .map(|figure| figure.trim().trim_end_matches('%').parse().unwrap_or(0.0))
}

#[test]
fn annotate_puts_each_cost_on_its_line() {
    need!(perf_events(), tool("objdump"));
    let lab = recorded("split", "", "300");
    let event = lab.report("").remove(0);
    let annotate = |arguments: &str| lab.perfmon(&format!("annotate {arguments}")).run().succeeds();
    assert_near(
        "the loop",
        annotated(&annotate("").stdout, "while (steps--)")[1],
        event.share("mix"),
        0.06,
    );
    assert!(annotated(&annotate("HEAV").stdout, "void heavy")[0] > 40.0);
    let [own, total] = annotated(&annotate("main").stdout, "medium();");
    assert!(own < 1.0);
    assert_near("the call", total, event.share("medium"), 1.0);

    let instructions = annotate("--asm medium").says("split.c:15").stdout;
    let costs = instructions
        .lines()
        .skip(4)
        .filter_map(|line| line.get(8..14)?.trim().strip_suffix('%')?.parse::<f64>().ok());
    assert_near("the instructions together", costs.sum(), event.share("medium"), 0.6);

    lab.perfmon("annotate absent").run().exits(2).says("no sampled function");
    lab.sh("mkdir moved; mv split.c moved");
    annotate("heavy").says("--source-map");
    let remapped = format!("--source-map {}=moved heavy", lab.path("").display());
    assert!(!annotate(&remapped).says("void heavy").stdout.contains("has changed"));
    lab.sh("cp moved/split.c text; printf '\\0' > moved/split.c");
    annotate(&remapped).says("is not a source file");
    lab.sh("mv text moved/split.c; touch -d '1 minute' moved/split.c");
    annotate(&remapped).says("has changed since the recording");
}

#[test]
fn diff_finds_what_grew_and_not_what_only_lost_share() {
    need!(perf_events());
    let lab = Lab::new();
    // Page faults make this exact, where time would vary from run to run.
    let record = || lab.perfmon("record -e page-faults -c 20 ./faults").run().succeeds();
    lab.build("faults", "");
    record();
    lab.sh("sed -i 's/touch(10000)/touch(20000)/; s/300000000/1/' faults.c; cc -O2 -g -o faults faults.c");
    record();

    let document: Value = serde_json::from_str(
        &lab.perfmon("diff --no-inline --format json").run().succeeds().stdout,
    )
    .unwrap();
    let rows = document["events"][0]["rows"].as_array().unwrap();
    assert_eq!((&rows[0]["symbol"], &rows[0]["verdict"]), (&"touch_few".into(), &"higher".into()));
    assert_near("the change", rows[0]["change"].as_f64().unwrap(), 1.0, 0.02);
    assert_eq!(
        rows.iter().find(|row| row["symbol"] == "touch_many").unwrap()["verdict"],
        "no-difference"
    );

    lab.perfmon("diff --no-inline --max-regression 10%")
        .run()
        .exits(3)
        .says("what grew most is touch_few");
    lab.perfmon("diff --max-regression 30%").run().succeeds();
    lab.perfmon("diff perfmon.data perfmon.data.old --max-regression 0").run().succeeds();
    lab.perfmon("diff -o change.svg").run().succeeds();
    let picture = fs::read_to_string(lab.path("change.svg")).unwrap();
    let class_of = |function: &str| {
        picture.split_once(&format!("<title>{function}\n")).unwrap().1.split('"').nth(1).unwrap()
    };
    assert_eq!([class_of("touch_few"), class_of("touch_many")], ["higher2", "neutral"]);

    lab.record("./faults");
    lab.perfmon("diff").run().exits(1).says("share no event");
}

#[test]
fn a_limit_is_neither_kept_nor_broken_by_what_a_recording_lacks() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("faults", "").sh("sed -i 's/300000000/1/' faults.c; cc -O2 -g -o faults faults.c");
    let record = |options: &str, script: &str| {
        let arguments = format!("record -e page-faults -c 20 {options} sh -c");
        lab.perfmon(&arguments).arg(script).run().succeeds()
    };
    record("--call-graph fp -o once.data", "./faults").says(" 0 lost");
    record("--call-graph fp --no-compress -o thrice.data", "./faults; ./faults; ./faults")
        .says(" 0 lost");
    // The buffers overflow while the recorder is stopped.
    record("-m 64 -o lossy.data", "kill -STOP $PPID; ./faults; ./faults; kill -CONT $PPID");
    lab.sh("head -c $(($(wc -c < thrice.data) / 2)) thrice.data > cut.data");

    let check = |pair: &str| lab.perfmon(&format!("diff --max-regression 10% {pair}")).run();
    // The total is the kernel's, whatever was lost, but a function's is not.
    check("once.data lossy.data").exits(3);
    check("--focus touch once.data lossy.data").exits(1).says("could change the verdict");
    check("--focus touch lossy.data once.data").exits(1).says("could change the verdict");
    check("thrice.data lossy.data").succeeds();
    check("lossy.data thrice.data").exits(3);
    check("once.data cut.data").exits(1).says("cannot be checked, as cut.data is incomplete");
}

#[test]
fn a_limit_is_not_kept_by_doing_other_work() {
    need!(perf_events());
    let lab = Lab::new();
    lab.build("split", "").sh("cc -O2 -g -Dheavy=renamed -o other split.c");
    let record = |name: &str, options: &str, script: &str| {
        let arguments = format!("record -q -e cpu-clock:u -o {name}.data {options} sh -c");
        lab.perfmon(&arguments).arg(script).run()
    };
    record("good", "", "./split 20").succeeds();
    record("failed", "", "./split 20; exit 1").exits(1);
    record("crashed", "", "./split 20; kill -SEGV $$").exits(139).says("ended by SIGSEGV");
    record("stopped", "", "./split 20; kill -TERM $$").exits(143);
    record("twice", "--repeat 2", "./split 20").succeeds();
    record("renamed", "", "./other 20").succeeds();
    let reads = "dd if=/dev/urandom of=/dev/null bs=1M count=1000";
    record("kernel", "", &format!("./split 20; {reads}")).succeeds();

    let check = |rest: &str| lab.perfmon(&format!("diff --max-regression 200% {rest}")).run();
    check("good.data failed.data").exits(1).says("in failed.data exited with status 1");
    check("crashed.data good.data").exits(1).says("in crashed.data was ended by SIGSEGV");
    check("crashed.data crashed.data").exits(1);
    check("good.data stopped.data").exits(1).says("was ended by SIGTERM");
    check("stopped.data stopped.data").succeeds();
    check("failed.data failed.data").succeeds();
    check("good.data twice.data").exits(1).says("of 1 run and the later of 2");
    check("good.data renamed.data --focus ^heavy$").exits(1).says("match both its names");
    check("good.data renamed.data").succeeds();
    check("good.data kernel.data").exits(1).says("time in the kernel");
    lab.perfmon("report -i twice.data").run().succeeds().says("(2 runs, ");
    lab.perfmon("report -i crashed.data").run().succeeds().says("was ended by SIGSEGV");
}

#[test]
fn processes_of_one_name_are_told_apart_by_their_arguments() {
    need!(perf_events());
    let lab = Lab::new();
    let shared = "--an-option-that-both-have --and-another-that-both-have";
    let script =
        format!("./split 300 {shared} left {shared} & ./split 300 {shared} right {shared}; wait");
    lab.build("split", "").perfmon("record -e cpu-clock sh -c").arg(script).run().succeeds();
    lab.perfmon("report --sort pid").run().succeeds().says(" .. left ..").says(" .. right ..");
    let whole = format!("300 {shared} left {shared}");
    lab.perfmon("report --sort args --format csv").run().succeeds().says(&whole);
    for format in ["csv --sort pid", "html", "svg", "folded", "firefox"] {
        let shown = lab.perfmon(&format!("report --format {format}")).run().succeeds().stdout;
        assert!(!shown.contains("both-have"), "{format}");
    }
    lab.perfmon("report --sort args -o arguments.csv").run().succeeds();
    assert_eq!(lab.sh("stat -c %a arguments.csv").stdout, "600\n");
}

#[test]
fn annotate_without_the_source_shows_lines_and_instructions_and_the_way_to_it() {
    need!(perf_events(), tool("objdump"));
    let lab = Lab::new();
    lab.build("split", "").record("./split 100");
    lab.sh("mkdir moved; mv split.c moved");
    let shown = lab.perfmon("annotate heavy").run().succeeds().says("split.c:14").says("mul");
    let advice = shown.stdout.split('`').nth(1).unwrap().replace("DIR", "moved");
    let mapped = lab.perfmon(&format!("annotate heavy {advice}")).run().succeeds();
    assert!(
        mapped.stdout.contains("void heavy(void)") && !mapped.stdout.contains("cannot be read")
    );
    lab.sh("rm split");
    lab.perfmon("annotate heavy").run().succeeds().says("only line numbers").says("--source-map");
}
