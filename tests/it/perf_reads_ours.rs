//! Linux perf opens our recordings and finds the same in them.

use std::collections::BTreeMap;

use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run};

/// Each event's samples and period sum, by `perf script`.
fn perfs_totals(lab: &Lab) -> BTreeMap<String, (u64, u64)> {
    let mut totals: BTreeMap<String, (u64, u64)> = BTreeMap::new();
    for line in lab.sh("perf script -i perfmon.data -F event,period -G").stdout.lines() {
        let (period, name) = line.trim().split_once(' ').unwrap();
        let total = totals.entry(name.trim().strip_suffix(':').unwrap().to_owned()).or_default();
        *total = (total.0 + 1, total.1 + period.parse::<u64>().unwrap());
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
            let sampled = lab.report("").into_iter().filter(|event| event.samples > 0);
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
