//! Linux perf opens our recordings and finds the same in them.

use std::collections::BTreeMap;

use regex_lite::Regex;

use crate::harness::needs::{is_root, perf_events, that, tool};
use crate::harness::{Lab, Run};

/// Each event's samples and period sum, by `perf script`.
fn perfs_totals(lab: &Lab) -> BTreeMap<String, (u64, u64)> {
    let mut totals: BTreeMap<String, (u64, u64)> = BTreeMap::new();
    for line in lab.sh("perf script -i perfmon.data -F event,period,ip -G").stdout.lines() {
        let [period, name, address] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        let total = totals.entry(name.strip_suffix(':').unwrap().to_owned()).or_default();
        // To perf, a piece of `[unsampled]` is a sample at this address.
        *total = (total.0 + u64::from(address != "3"), total.1 + period.parse::<u64>().unwrap());
    }
    totals
}

#[test]
fn perf_agrees_on_samples_and_periods() {
    need!(perf_events(), tool("perf"));
    for lab in Lab::for_each_user() {
        lab.build("family", "-pthread");
        for options in [
            "-F 10k",
            "--no-compress --no-symbols --call-graph none",
            "-e cpu-clock,page-faults/period=10/ --call-graph fp",
            "-e {cpu-clock,page-faults}:S -c 500000",
        ] {
            lab.perfmon(&format!("record {options} ./family")).run().succeeds();
            let sampled = lab.report("").into_iter().filter(|event| event.period > 0);
            let ours: BTreeMap<_, _> =
                sampled.map(|event| (event.name, (event.samples, event.period))).collect();
            assert_eq!(perfs_totals(&lab), ours, "{options}");
        }
    }
}

#[test]
fn perf_agrees_on_hot_functions_and_their_callers() {
    need!(perf_events(), tool("perf"));
    for lab in Lab::for_each_user() {
        lab.build("split", "").record("./split 400");
        let ours = lab.report("--no-inline").remove(0);
        let theirs = lab.sh("perf report -i perfmon.data --stdio -n --children --no-inline -g none --sort symbol").stdout;
        for function in ["main", "heavy", "medium", "light"] {
            let line = theirs
                .lines()
                .find(|line| line.split_whitespace().nth(4) == Some(function))
                .unwrap();
            let columns: Vec<_> = line.split_whitespace().collect();
            assert_eq!(columns[2], ours.row(function).samples.to_string());
            crate::harness::assert_near(
                function,
                columns[0].trim_end_matches('%').parse().unwrap(),
                ours.share(function),
                0.011,
            );
        }
    }
}

#[test]
fn perf_inject_passes_on_every_sample() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("split", "");
    for options in ["", "--no-compress"] {
        lab.record(&format!("{options} ./split 100"));
        let before = lab.report("").remove(0);
        lab.sh(
            "rm -f perf.data; perf --buildid-dir $PWD/cache inject -b -i perfmon.data -o perf.data",
        );
        let after = lab.report("-i perf.data").remove(0);
        assert_eq!(
            (after.samples, after.row("heavy").total),
            (before.samples, before.row("heavy").total)
        );
    }
}

fn script(lab: &Lab, options: &str) -> [String; 2] {
    let ours = lab.perfmon(&format!("script {options}")).run().succeeds().stdout;
    [ours, lab.sh(&format!("perf script {options}")).stdout]
}

/// In one line perf gives the address in the process, and we the offset in the binary.
fn without_addresses(text: &str) -> String {
    let address = Regex::new(r"(?m)(^\t| )[ 0-9a-f]{15}[0-9a-f]( [a-z_(]|$)").unwrap();
    address.replace_all(text, "${1}ADDRESS${2}").into_owned()
}

#[test]
fn script_prints_the_fields_of_a_sample_as_perf_does() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("family", "-pthread");
    lab.perfmon("record -e cpu-clock,page-faults/period=20/ ./family").run().succeeds();
    for options in [
        "-F comm,pid,tid,cpu,time,period,event",
        "-F event,time,pid --ns",
        "-F tid",
        "-F -ip",
        "-F -ip,+pid,-cpu,-period",
        "-F comm,tid -F +pid",
        "-F comm -F period",
    ] {
        let [ours, theirs] = script(&lab, &format!("-i perfmon.data {options}"));
        assert!(ours.lines().count() > 10, "{options}: {ours}");
        // That is the process of an [unsampled] row, if there is one.
        assert_eq!(ours.replace("[unknown]", "      :-1"), theirs, "{options}");
    }
}

#[test]
fn script_prints_code_as_perf_does() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("split", "");
    // Elsewhere the two may know a function by different aliases.
    let own = "--dsos split";
    lab.perfmon("record -e cpu-clock:u --call-graph none ./split 60").run().succeeds();
    for fields in ["+symoff", "comm,pid,tid,time,event,ip,sym,dso", "ip,dso", "ip,sym,srcline"] {
        let [ours, theirs] = script(&lab, &format!("-i perfmon.data {own} -F {fields}"));
        assert!(ours.lines().count() > 10, "{fields}: {ours}");
        assert_eq!(without_addresses(&ours), without_addresses(&theirs), "{fields}");
    }

    lab.sh("perf record -N -o perf.data -e cpu-clock:u -F 500 --call-graph dwarf ./split 60");
    // Each sample down to main, which is as far as the program's own code goes.
    let down_to_main = |text: String| -> Vec<String> {
        let samples = text.split("\n\n").filter(|sample| sample.contains(" heavy"));
        samples.map(|sample| sample.split_inclusive(" main").next().unwrap().into()).collect()
    };
    for options in [
        "-F +pid,+symoff",
        "-F comm,pid,tid,time,event,ip,sym,dso",
        "-F comm,ip,sym,srcline",
        "-F tid,ip,sym --no-inline",
    ] {
        let [ours, theirs] = script(&lab, &format!("-i perf.data {options}")).map(down_to_main);
        assert!(ours.len() > 3, "{options}: {ours:?}");
        assert_eq!(ours, theirs, "{options}");
    }
    let [ours, theirs] = script(&lab, &format!("-i perf.data {own} -G -F comm,ip,sym,symoff"));
    assert_eq!(without_addresses(&ours), without_addresses(&theirs));
}

#[test]
fn an_offset_in_a_piece_of_a_function_names_that_piece() {
    need!(perf_events(), tool("perf"), tool("objcopy"));
    let lab = Lab::new();
    lab.build("split", "").sh("objcopy --redefine-sym heavy=heavy.cold split");
    lab.perfmon("record -e cpu-clock:u --call-graph none ./split 60").run().succeeds();
    let [ours, theirs] = script(&lab, "-i perfmon.data --dsos split -F ip,sym,symoff");
    assert!(ours.contains(" heavy.cold+0x"), "{ours}");
    assert_eq!(without_addresses(&ours), without_addresses(&theirs));
}

#[test]
fn script_gives_offsets_in_kernel_functions_as_perf_does() {
    let lab = Lab::new();
    need!(perf_events(), tool("perf"), that(is_root(), "root"));
    let dd = "dd if=/dev/zero of=/dev/null bs=1 count=200000";
    lab.perfmon(&format!("record -e cpu-clock:k {dd}")).run().succeeds();
    let [ours, theirs] = script(&lab, "-i perfmon.data -G -F ip,sym,symoff").map(|text| {
        let offsets = text.lines().filter_map(|line| Some(line.rsplit_once("+0x")?.1.to_owned()));
        offsets.collect::<Vec<_>>()
    });
    assert!(ours.len() > 5, "{ours:?}");
    assert_eq!(ours, theirs);
}

#[test]
fn script_says_which_fields_it_cannot_give() {
    need!(perf_events(), tool("perf"));
    let lab = Lab::new();
    lab.build("split", "")
        .sh("perf record -N -o perf.data -e cpu-clock --no-timestamp --per-thread ./split 30");
    for field in ["cpu", "time"] {
        let refused = lab.perfmon(&format!("script -F +{field}")).run().exits(2);
        refused.says(&format!("have no {field}"));
    }
    let usual = lab.perfmon("script").run().succeeds().says(" heavy (").stdout;
    assert!(!usual.contains("0.000000"), "{usual}");

    lab.record("./split 30");
    lab.sh("rm split");
    let finished = lab.perfmon("script -F +symoff").run().succeeds();
    finished.says(" heavy (").says("symoff is missing for split");
}
