//! `--own-code`

use std::fs;

use crate::harness::needs::{self, perf_events, tool};
use crate::harness::{Event, Lab, Run};

const SORTER: &str = r#"#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "spin.h"
static char text[2][1 << 16];
static int numbers[1 << 14];
FRAME static int by_value(const void *one, const void *other) { return *(int *)one - *(int *)other; }
FRAME static void sort(void) {
    for (int i = 0; i < 1 << 14; i++) numbers[i] = i * 7919 % 10007;
    qsort(numbers, 1 << 14, sizeof *numbers, by_value);
    AFTER_CALL();
}
FRAME static void copy(void) {
    for (int i = 0; i < 500; i++)
        memmove(text[i & 1], text[!(i & 1)], sizeof *text); /* the copy */
    AFTER_CALL();
}
FRAME static void nap(void) { usleep(50000); AFTER_CALL(); }
int main(void) { while (cpu_ms() < 300) { sort(); copy(); } nap(); }"#;

fn sorter(options: &str) -> Lab {
    let lab = Lab::new();
    fs::write(lab.path("sorter.c"), SORTER).unwrap();
    lab.source("spin.h");
    lab.sh("cc -O2 -g -fno-builtin -o sorter sorter.c");
    lab.perfmon(&format!("record {options} ./sorter")).run().succeeds();
    lab
}

/// Those of the functions, without the rows in brackets.
fn names(event: &Event) -> Vec<&str> {
    event.rows.iter().map(|row| &*row.symbol).filter(|name| !name.starts_with('[')).collect()
}

#[test]
fn a_librarys_cost_goes_to_the_line_that_called_it_in_every_view() {
    need!(perf_events());
    let lab = sorter("-e cpu-clock");
    let (all, own) = (lab.report("").remove(0), lab.report("--own-code").remove(0));
    assert_eq!(own.period, all.period);
    assert!(own.rows.iter().all(|row| row.dso == "sorter" || row.dso == row.symbol), "{own:?}");
    assert_eq!(own.row("copy").own, all.row("copy").total);
    // A function that a library calls back keeps its own cost.
    assert_eq!(own.row("by_value").own, all.row("by_value").total);
    assert_eq!(own.row("sort").own + own.row("by_value").own, all.row("sort").total);
    let line = SORTER.lines().nth(own.row("copy").line.unwrap() as usize - 1).unwrap();
    assert!(line.contains("the copy"), "{line}");

    for view in [
        "report",
        "report -g",
        "report --format svg",
        "report --format html",
        "script",
        "diff perfmon.data perfmon.data --format svg",
    ] {
        let has_library = |more: &str| {
            let shown = lab.perfmon(&format!("{view} {more}")).run().succeeds().stdout;
            shown.contains("memmove") || shown.contains("memcpy") || shown.contains("libc.so")
        };
        assert!(has_library("") && !has_library("--own-code"), "{view}");
    }
}

#[test]
fn a_pattern_says_which_code_is_the_programs() {
    need!(perf_events());
    let lab = sorter("-e cpu-clock");
    let (all, own) = (lab.report("").remove(0), lab.report("--own-code=^sort$").remove(0));
    assert_eq!(names(&own), ["sort"]);
    assert_eq!(own.row("sort").own, all.row("sort").total);
    assert_eq!(own.row("[no own code]").own + own.unsampled, all.period - all.row("sort").total);
    lab.perfmon("report --own-code=^sort$").run().says("with --own-code=REGEX");
    let mut inside = lab.perfmon("report --own-code=^sort$ --children --focus");
    assert!(
        !inside.arg("[no own code]").run().succeeds().says(" copy ").stdout.contains("by_value")
    );
    lab.perfmon("annotate --own-code=nothing")
        .run()
        .exits(1)
        .says("no sample has any of the program's own code");
    assert_eq!(lab.report("--own-code=sorter.c$")[0].row("copy").own, all.row("copy").total);
}

#[test]
fn a_wait_stays_a_wait_of_the_function_that_waited() {
    need!(perf_events());
    let lab = sorter("--wall");
    assert_eq!(lab.report("--own-code")[0].off_cpu, lab.report("")[0].off_cpu);
    let stacks = lab.stacks("--own-code");
    assert!(
        stacks.iter().any(|(stack, _)| stack[1..] == ["main", "nap", "sleep", "[waiting]"]),
        "{stacks:?}"
    );
}

#[test]
fn a_script_keeps_only_its_own_functions() {
    need!(perf_events(), tool("python3"));
    let lab = Lab::new();
    lab.source("ledger.py");
    lab.record("python3 ledger.py native 0.7");
    let (all, own) = (lab.report("").remove(0), lab.report("--own-code").remove(0));
    assert_eq!(own.row("größe").total, all.row("größe").total);
    assert!(own.row("größe").own > all.row("größe").total / 10 * 9);
    let of_python = own.rows.iter().filter(|row| row.dso == "[python]");
    assert!(
        of_python.filter_map(|row| row.file.as_ref()).all(|file| file.ends_with("ledger.py")),
        "{own:?}"
    );
    assert!(!names(&own).contains(&"deflate"));
}

#[test]
fn a_package_of_node_is_a_library_whichever_compiler_ran_it() {
    need!(perf_events(), tool("node"), needs::x86_64());
    let lab = Lab::new();
    lab.sh("mkdir -p node_modules/words; cd node_modules/words
        echo 'function split(text) { return text.split(/ /); } exports.count = text => split(text).length;' > index.js");
    let script = "const { count } = require('words');
        function mine() { let sum = 0; for (let i = 0; i < 1000; i++) sum += count('a b c ' + i); return sum; }
        for (const end = Date.now() + 500; Date.now() < end;) mine();";
    fs::write(lab.path("app.js"), script).unwrap();
    lab.record("node --no-opt --no-maglev app.js");
    assert!(names(&lab.report("")[0]).contains(&"split"));
    let own = lab.report("--own-code").remove(0);
    assert!(names(&own).contains(&"mine") && !names(&own).contains(&"split"), "{:?}", names(&own));
}

#[test]
fn the_programs_own_shared_library_stays_wherever_it_lies_and_whatever_else_runs() {
    need!(perf_events(), tool("python3"));
    let lab = Lab::new();
    lab.source("split.c");
    lab.sh("mkdir -p me@vm/vendor; cc -O2 -shared -fPIC -Dmain=start -o me@vm/vendor/libmine.so split.c
        echo 'int start(int, char **); int main(int c, char **v) { return start(c, v); }' |
            cc -xc - -o my.solver -Lme@vm/vendor -lmine -Wl,-rpath,$PWD/me@vm/vendor");
    let script = "./my.solver 100; python3 -c 'for _ in range(3000000): pass'";
    lab.perfmon("record -e cpu-clock sh -c").arg(script).run().succeeds();
    assert_eq!(lab.report("--own-code")[0].row("heavy").own, lab.report("")[0].row("heavy").total);
}

#[test]
fn the_standard_libraries_of_go_and_rust_are_libraries() {
    need!(perf_events(), tool("go"), tool("rustc"));
    let lab = Lab::new();
    let go = "package main\nimport (\"fmt\"; \"sort\")\nfunc main() { for i := 0; i < 20; i++ {
        var words []string; for j := 0; j < 50000; j++ { words = append(words, fmt.Sprint(j * 7919 % 10007)) }
        sort.Strings(words) } }";
    let rust = "fn main() { for _ in 0..20 { let mut words: Vec<_> = (0..50000).map(|j| (j * 7919 % 10007).to_string()).collect();
        words.sort(); std::hint::black_box(words); } }";
    fs::write(lab.path("words.go"), go).unwrap();
    fs::write(lab.path("words.rs"), rust).unwrap();
    for (build, start) in [
        ("GOCACHE=$PWD/cache go build -o words words.go", "main."),
        ("rustc -O -g words.rs", "words::"),
    ] {
        lab.sh(build);
        lab.record("./words");
        let own = lab.report("--own-code").remove(0);
        let is_own = |name: &&str| name.starts_with(start) || *name == "main";
        assert!(!names(&own).is_empty() && names(&own).iter().all(is_own), "{:?}", names(&own));
    }
}
