//! `report --format firefox`, in the Firefox Profiler's own reader.

use super::{FAULTS, prepared};
use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run};

#[test]
fn the_profilers_reader_finds_the_same_functions_and_counts() {
    need!(perf_events(), tool("profiler-cli"));
    let lab = prepared(Lab::new());
    lab.sh(&format!("echo early 300 late 120 | {} {FAULTS} ./cued", lab.perfmon_path().display()));
    let report = "report --format firefox --no-inline --focus ^(early|late)$ -o profile.json";
    lab.perfmon(report).run().succeeds();
    let script = "export HOME=$PWD; trap 'profiler-cli stop' EXIT
        profiler-cli load profile.json >&2; profiler-cli thread select t-0 >&2
        profiler-cli thread samples --json";
    let printed = lab.sh(script).stdout;
    let mut documents =
        serde_json::Deserializer::from_str(&printed).into_iter::<serde_json::Value>();
    let document = documents.next().unwrap().unwrap();
    let rows = document["topFunctionsBySelf"].as_array().expect(&printed).iter().take(2);
    let rows: Vec<_> = rows.map(|it| (it["name"].as_str(), it["selfSamples"].as_u64())).collect();
    assert_eq!(rows, [(Some("early"), Some(300)), (Some("late"), Some(120))]);
}
