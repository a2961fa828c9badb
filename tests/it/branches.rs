//! The branch stacks of perf's recordings. No test machine has branch records, so some are forged.

use std::collections::BTreeMap;

use crate::faults::forge::{BASE, Forged, PID, USER_CONTEXT};
use crate::harness::needs::{self, tool, x86_64};
use crate::harness::{Lab, Run};
use crate::scope::json;

const ANY_BRANCH: u64 = 1 << 3;
const CALL_STACK: u64 = 1 << 11 | 1;
const MISPREDICTED: u64 = 1;
const PREDICTED: u64 = 2;

/// Where a place within each function of `./split` would be mapped.
fn built(lab: &Lab) -> impl Fn(&str) -> u64 {
    let symbols = lab.build("split", "").sh("nm split").stdout;
    move |name| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        BASE + u64::from_str_radix(&line[..16], 16).unwrap() + 16
    }
}

fn sample(recording: &mut Forged, time: u64, address: u64, branches: &[[u64; 3]]) {
    let start =
        [address, PID << 32 | PID, time, 1000, 2, USER_CONTEXT, address, branches.len() as u64];
    recording.record(9, &[&start[..], branches.as_flattened()].concat(), &[]);
}

#[test]
fn branches_are_counted_by_their_two_ends() {
    need!(x86_64());
    let (lab, mut recording) = (Lab::new(), Forged::with_branches(ANY_BRANCH));
    let at = built(&lab);
    recording.map(&lab.path("split"));
    let (call, back) =
        ([at("main"), at("heavy"), PREDICTED | 7 << 4], [at("light"), at("main"), MISPREDICTED]);
    sample(&mut recording, 1, at("heavy"), &[call, back, call, [0; 3]]);
    sample(&mut recording, 2, at("medium"), &[call]);
    recording.save(&lab);

    let table = lab
        .perfmon("report --format csv --sort symbol_from,symbol_to,mispredict")
        .run()
        .succeeds()
        .stdout;
    let rows: Vec<_> = table
        .lines()
        .skip(1)
        .map(|line| line.split(',').skip(1).take(4).collect::<Vec<_>>())
        .collect();
    assert_eq!(rows, [["main", "heavy", "no", "3"], ["light", "main", "yes", "1"]]);
    lab.perfmon("report -b").run().succeeds().says("From function").says("75.0%");
    lab.perfmon("report --sort srcline_to").run().succeeds().says(".c:");
    assert_eq!(lab.report("")[0].samples, 2);
    lab.perfmon("report").run().succeeds().says("perfmon report -b");
    let script = lab.perfmon("script -F brstacksym").run().succeeds().stdout;
    assert_eq!(
        script,
        " main/heavy/P/-/-/7 light/main/M/-/-/0 main/heavy/P/-/-/7\n main/heavy/P/-/-/7\n"
    );

    Forged::new().sample(&[0]).save(&lab);
    lab.perfmon("report -b").run().exits(2).says("perf record -b");
}

#[test]
fn a_stack_of_calls_is_the_call_chain_and_is_marked_if_it_lacks_its_root() {
    need!(x86_64());
    let (lab, mut recording) = (Lab::new(), Forged::with_branches(CALL_STACK));
    let at = built(&lab);
    recording.map(&lab.path("split"));
    let calls = [[at("main"), at("heavy"), 0], [at("_start"), at("main"), 0]];
    sample(&mut recording, 1, at("heavy"), &calls);
    sample(&mut recording, 2, at("light"), &calls[..1]);
    recording.save(&lab);
    let stacks = lab.stacks("--no-inline").into_iter().map(|(stack, _)| stack[1..].join(";"));
    assert_eq!(Vec::from_iter(stacks), ["[truncated];main;light", "_start;main;heavy"]);
    assert_eq!(lab.report("")[0].stacks.as_ref().unwrap()["beyond_branch_records"], 1);
    lab.sh("rm split");
    lab.perfmon("report -g").run().succeeds().says("cannot be marked");
}

#[test]
fn a_real_recordings_branches_are_those_that_perf_finds() {
    need!(needs::corpus(), tool("perf"));
    let (lab, path) = (Lab::new(), needs::corpus_folder().join("raw-callgraph-branch-3.4.data"));
    let input = format!("-i {}", path.display());
    let entries = |text: String| -> Vec<String> {
        let filled = text.split_whitespace().filter(|entry| !entry.starts_with("0x0/0x0/"));
        filled.map(|entry| entry.split('/').take(6).collect::<Vec<_>>().join("/")).collect()
    };
    let ours = entries(lab.perfmon(&format!("script -F brstack {input}")).run().succeeds().stdout);
    assert!(
        ours.len() > 8000
            && ours == entries(lab.sh(&format!("perf script -f -F brstack {input}")).stdout)
    );

    let report =
        json(&lab.perfmon(&format!("report -j --sort mispredict {input}")).run().succeeds().stdout);
    let rows = report["events"][0]["rows"].as_array().unwrap().iter();
    let by_flag: BTreeMap<_, _> =
        rows.map(|row| (row["mispredict"].as_str(), row["samples"].as_u64().unwrap())).collect();
    assert_eq!(
        by_flag[&Some("yes")],
        ours.iter().filter(|entry| entry.contains("/M/")).count() as u64
    );
}
