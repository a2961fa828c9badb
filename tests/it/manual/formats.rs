//! `docs/formats.md` names exactly the fields that each command writes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::{Page, checkout};
use crate::faults::forge::Forged;
use crate::harness::{Lab, Run, needs};
use crate::metrics::published::skylake_with_smt;

/// Words in code type that are no fields, and the fields that the page gives once for all commands.
const COMMON: [&str; 4] = ["null", "stat", "schema", "notes"];

/// The plain words in code type between `heading` and the next heading.
fn documented(heading: &str) -> BTreeSet<String> {
    let page = Page::read(checkout().join("docs/formats.md"));
    let section = page.prose().skip_while(|line| *line != heading).skip(1);
    let code = section
        .take_while(|line| !line.starts_with('#'))
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    code.filter(|word| {
        word.chars()
            .all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_')
    })
    .filter(|word| !COMMON.contains(word))
    .map(String::from)
    .collect()
}

fn gather(value: &Value, fields: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| gather(item, fields)),
        Value::Object(members) => {
            // The members of `stacks` have a page of their own.
            for (name, member) in members {
                fields.insert(name.clone());
                if name != "stacks" {
                    gather(member, fields);
                }
            }
        }
        _ => {}
    }
}

/// The fields, at any depth, of the documents in `text`.
fn fields_in(text: &str) -> BTreeSet<String> {
    let mut fields = BTreeSet::new();
    for document in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        let document = document.unwrap();
        assert_eq!(document["schema"], 1);
        gather(&document, &mut fields);
    }
    fields.retain(|field| !COMMON.contains(&field.as_str()));
    fields
}

fn printed(lab: &Lab, arguments: &str) -> String {
    lab.perfmon(arguments).run().succeeds().stdout
}

#[test]
fn stat() {
    need!(needs::perf_events());
    let lab = Lab::new();
    let mut sleeper = lab.command("sleep").arg("60").spawn().unwrap();
    let attached = format!("--per-thread -p {}", sleeper.id());
    let documents = [
        "-r 2 --budget peak-rss<1G",
        "-I 1000 -A",
        "--per-core",
        "--per-socket -M kernel",
        &attached,
    ]
    .map(|options| {
        printed(&lab, &format!("stat --json -o counts -e task-clock {options} true"));
        fs::read_to_string(lab.path("counts")).unwrap()
    });
    sleeper.kill().unwrap();
    sleeper.wait().unwrap();
    let of_topdown = skylake_with_smt().stat("--topdown").to_string();
    let mut fields = documented("## stat");
    // Only root can have it, and the tests of tracepoints do.
    fields.remove("filter");
    assert_eq!(fields_in(&(documents.concat() + &of_topdown)), fields);
}

#[test]
fn calls() {
    need!(needs::perf_events());
    let lab = Lab::new();
    let document = printed(lab.build("prog", ""), "calls -j -o - --budget parse.max<1min ./prog");
    assert_eq!(fields_in(&document), documented("## calls"));
}

#[test]
fn report_and_diff() {
    need!(needs::perf_events());
    let lab = Lab::new();
    printed(lab.build("prog", ""), "record --wall ./prog");

    let report = printed(
        &lab,
        "report --format json --sort symbol,dso,srcline,comm,process,args,container,cgroup,pid,tid,cpu,wait,waker",
    );
    let mut recording = Forged::with_branches(0);
    recording.record(9, &[1, 1, 1, 1, 0, 1, 2, 3, 0], &[]);
    fs::write(lab.path("branches"), recording.take()).unwrap();
    let keys =
        "addr,trace,symbol_from,symbol_to,dso_from,dso_to,srcline_from,srcline_to,mispredict";
    let of_branches = printed(&lab, &format!("report -j -i branches --sort {keys}"));
    assert_eq!(fields_in(&(report + &of_branches)), documented("## report"));

    let table = printed(&lab, "report --format csv --sort comm");
    let columns = table.lines().next().unwrap().split(',').filter(|column| *column != "comm");
    assert_eq!(columns.map(String::from).collect::<BTreeSet<_>>(), documented("### CSV"));

    let difference = printed(&lab, "diff --format json perfmon.data perfmon.data");
    assert_eq!(fields_in(&difference), documented("## diff"));
}

#[test]
fn compare_list_and_doctor() {
    for (command, arguments) in
        [("compare", "-r 2 true true"), ("list", ""), ("doctor", "--self-test")]
    {
        let document = Lab::new().perfmon(&format!("{command} --json {arguments}")).run().stdout;
        assert_eq!(fields_in(&document), documented(&format!("## {command}")));
    }
}

#[test]
fn every_command_gives_an_event_the_same_unit() {
    need!(needs::perf_events());
    let lab = Lab::new();
    let events = "-e cpu-clock,page-faults";
    printed(lab.build("prog", ""), &format!("record {events} ./prog"));
    for (command, list) in [
        (&*format!("stat -j -o - {events} true"), "/events"),
        (&format!("compare -j -r 2 {events} true true"), "/commands/0/metrics"),
        ("report -j", "/events"),
        ("diff -j perfmon.data perfmon.data", "/events"),
    ] {
        let document: Value = serde_json::from_str(&printed(&lab, command)).unwrap();
        let entries = document.pointer(list).unwrap().as_array().unwrap();
        let units: Vec<_> = entries[entries.len() - 2..].iter().map(|it| &it["unit"]).collect();
        assert_eq!(units, ["ns", ""], "{command}");
    }
}

#[test]
fn what_is_unknown_is_null_and_not_absent_or_false() {
    let lab = Lab::new();
    let first_event = |arguments: &str| {
        let mut sandboxed = lab.command("./sandbox");
        sandboxed.arg(lab.perfmon_path()).args(arguments.split(' '));
        let document: Value = serde_json::from_str(&sandboxed.run().succeeds().stdout).unwrap();
        document["events"][0].clone()
    };
    lab.build("sandbox", "");
    let uncounted = first_event("stat -j -o - -r 2 -e cycles true");
    for field in ["value", "coverage", "stddev", "min", "max"] {
        assert_eq!(uncounted.get(field), Some(&Value::Null), "{field} of {uncounted}");
    }
    assert_eq!(first_event("list -j cycles").get("user_only"), Some(&Value::Null));
}
