//! A flame graph as one HTML page that needs no network. `profile.js` describes the data.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::{Kind, escaped};
use crate::intern::Interner;
use crate::profile::breakdown::Code;
use crate::profile::function_tree::FunctionTree;
use crate::profile::{Cost, Labels, Pattern, Profile, StringId, TRUNCATED, Unit};
use crate::sample::UNKNOWN_PID;
use crate::symbols::name_parts;
use crate::view::names::file_name;
use crate::view::text::printable;

/// Each needs only those before it.
const MODULES: [&str; 11] = [
    include_str!("profile.js"),
    include_str!("pattern.js"),
    include_str!("model.js"),
    include_str!("boxes.js"),
    include_str!("words.js"),
    include_str!("paint.js"),
    include_str!("header.js"),
    include_str!("graph.js"),
    include_str!("table.js"),
    include_str!("address.js"),
    include_str!("page.js"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    events: Vec<Event>,
    main_event: usize,
    threads: Vec<Thread>,
    is_latency: bool,
    functions: Vec<Function>,
    files: BTreeMap<StringId, String>,
    sites: Sites,
    nodes: Nodes,
    batches: Vec<Batch>,
    slice_nanoseconds: u64,
    literals: &'static [&'static str],
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    name: String,
    is_clock: bool,
}

#[derive(Serialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
struct Thread {
    name: String,
    is_timeless: bool,
}

#[derive(Serialize)]
struct Function {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bare: Option<String>,
    binary: String,
    kind: Kind,
}

#[derive(Default, Serialize)]
struct Sites {
    function: Vec<u32>,
    file: Vec<i64>,
    line: Vec<u32>,
}

#[derive(Default, Serialize)]
struct Nodes {
    up: Vec<u32>,
    site: Vec<u32>,
    inlined: Vec<u8>,
}

/// The samples of one event and thread in one slice of time.
#[derive(Serialize)]
struct Batch {
    event: u32,
    thread: u32,
    slice: u64,
    steps: Vec<u32>,
    counts: Vec<u64>,
    periods: Periods,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Periods {
    OfEverySample(u64),
    ByNode(Vec<u64>),
}

/// The profile must have been loaded in time slices.
pub fn write(
    out: &mut dyn Write,
    profile: &Profile,
    title: &str,
    inlined: bool,
    notes: &[String],
) -> io::Result<()> {
    // With no "<" in the data, no name can end the script element that holds it.
    let data = serde_json::to_string(&data(profile, inlined, notes))?.replace('<', "\\u003c");
    // Modules within a page cannot import each other, so they become one.
    let script = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
    write!(
        out,
        include_str!("page.html"),
        title = escaped(title),
        style = include_str!("page.css"),
        data = data,
        script = script.filter(|line| !line.starts_with("import ")).collect::<String>(),
    )
}

fn data<'a>(profile: &Profile, inlined: bool, notes: &'a [String]) -> Data<'a> {
    let (tree, mut threads) = (FunctionTree::new(profile, inlined), Interner::default());
    let thread_of = Vec::from_iter(profile.labels.iter().map(|it| threads.intern(thread(it))));
    let mut nodes = Nodes::default();
    for (id, call) in (0..).zip(tree.calls.iter()) {
        nodes.up.push(call.parent.map_or(0, |parent| id - parent));
        nodes.site.push(call.site);
        nodes.inlined.push(call.inlined.into());
    }
    let (mut sites, mut functions, mut files) =
        (Sites::default(), Interner::default(), BTreeMap::new());
    for site in tree.sites.iter() {
        let line = site.and_then(|code| code.line);
        sites.function.push(functions.intern(site.map(|code| Code { line: None, ..code })));
        sites.file.push(line.map_or(-1, |line| line.file.into()));
        sites.line.push(line.map_or(0, |line| line.number));
        if let Some(line) = line {
            let name = || printable(file_name(profile.string(line.file))).into_owned();
            files.entry(line.file).or_insert_with(name);
        }
    }
    Data {
        main_event: profile.main_event().unwrap_or(0),
        events: profile
            .events
            .iter()
            .map(|event| Event {
                name: printable(&event.name).into(),
                is_clock: event.unit == Unit::Nanoseconds,
            })
            .collect(),
        threads: threads.into_values(),
        is_latency: profile.is_latency,
        functions: functions.iter().map(|&code| function(profile, code)).collect(),
        files,
        sites,
        nodes,
        batches: batches(profile, &tree, &thread_of),
        slice_nanoseconds: profile.slice_nanoseconds,
        literals: Pattern::LITERALS,
        notes,
    }
}

fn thread(labels: &Labels) -> Thread {
    let (comm, is_timeless) = (printable(&labels.comm), labels.tid == UNKNOWN_PID);
    let name = if is_timeless { comm.into() } else { format!("{comm} ({})", labels.tid) };
    Thread { name, is_timeless }
}

fn function(profile: &Profile, code: Option<Code>) -> Function {
    let text = |id: Option<_>| id.map(|id| printable(profile.string(id)).into_owned());
    let name = text(code.and_then(|code| code.function)).unwrap_or(TRUNCATED.into());
    Function {
        bare: Some(name_parts::bare(&name)).filter(|bare| *bare != name),
        name,
        binary: text(code.and_then(|code| code.binary)).unwrap_or_default(),
        kind: Kind::of(profile, code.as_ref()),
    }
}

fn batches(profile: &Profile, tree: &FunctionTree, thread_of: &[u32]) -> Vec<Batch> {
    let samples = profile.buckets.iter().filter_map(|bucket| {
        let (key, slice) = (bucket.key, bucket.key.time / profile.slice_nanoseconds);
        Some((
            (key.event, thread_of[key.labels as usize], slice),
            tree.call_of(key.stack)?,
            bucket.cost,
        ))
    });
    let mut samples: Vec<_> = samples.collect();
    samples.sort_unstable_by_key(|&(batch, node, _)| (batch, node));
    let batches = samples.chunk_by(|one, next| one.0 == next.0).map(|samples| {
        let (mut steps, mut costs, mut previous) = (Vec::new(), Vec::new(), 0);
        // Stacks that differ only in their addresses share a node.
        for of_node in samples.chunk_by(|one, next| one.1 == next.1) {
            let (node, mut sum) = (of_node[0].1, Cost::default());
            of_node.iter().for_each(|&(.., cost)| sum += cost);
            steps.push(node - std::mem::replace(&mut previous, node));
            costs.push(sum);
        }
        let usual = costs[0].period / costs[0].samples.max(1);
        let periods =
            match costs.iter().all(|cost| usual.checked_mul(cost.samples) == Some(cost.period)) {
                true => Periods::OfEverySample(usual),
                false => Periods::ByNode(costs.iter().map(|cost| cost.period).collect()),
            };
        let (event, thread, slice) = samples[0].0;
        Batch {
            event,
            thread,
            slice,
            steps,
            counts: costs.iter().map(|cost| cost.samples).collect(),
            periods,
        }
    });
    batches.collect()
}
