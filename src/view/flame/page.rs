//! A flame graph as one HTML page that needs no network. `model.js` describes the data.

use std::io::{self, Write};

use serde::Serialize;

use super::escaped;
use crate::intern::Interner;
use crate::profile::breakdown::Code;
use crate::profile::function_tree::FunctionTree;
use crate::profile::hot_lines::HotLines;
use crate::profile::{Cost, Labels, Profile, Unit, off_cpu};
use crate::symbols::name_parts;
use crate::view::report::{TRUNCATED, short_line};
use crate::view::text::printable;

/// Each needs only those before it.
const MODULES: [&str; 3] =
    [include_str!("model.js"), include_str!("draw.js"), include_str!("page.js")];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    events: Vec<Event>,
    main_event: usize,
    threads: Vec<String>,
    is_latency: bool,
    functions: Vec<Function>,
    nodes: Nodes,
    batches: Vec<Batch>,
    slice_nanoseconds: u64,
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    name: String,
    is_clock: bool,
}

#[derive(Serialize)]
struct Function {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bare: Option<String>,
    binary: String,
    source: String,
    kind: &'static str,
}

#[derive(Default, Serialize)]
struct Nodes {
    up: Vec<u32>,
    function: Vec<u32>,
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
    let (tree, lines) =
        (FunctionTree::new(profile, inlined), HotLines::of_functions(profile, inlined));
    let (mut nodes, mut threads) = (Nodes::default(), Interner::default());
    let name =
        |labels: &Labels| threads.intern(format!("{} ({})", printable(&labels.comm), labels.tid));
    let thread_of = Vec::from_iter(profile.labels.iter().map(name));
    for (id, call) in (0..).zip(tree.calls.iter()) {
        nodes.up.push(call.parent.map_or(0, |parent| id - parent));
        nodes.function.push(call.function);
        nodes.inlined.push(call.inlined.into());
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
        threads: threads.to_vec(),
        is_latency: profile.is_latency,
        functions: tree.functions.iter().map(|&code| function(profile, &lines, code)).collect(),
        nodes,
        batches: batches(profile, &tree, &thread_of),
        slice_nanoseconds: profile.slice_nanoseconds,
        notes,
    }
}

fn function(profile: &Profile, lines: &HotLines, code: Option<Code>) -> Function {
    let text = |id: Option<_>| id.map(|id| printable(profile.string(id)).into_owned());
    let binary = code.and_then(|code| code.binary);
    let line = code.and_then(|code| lines.of(&code));
    let name = text(code.and_then(|code| code.function)).unwrap_or(TRUNCATED.into());
    Function {
        bare: Some(name_parts::bare(&name)).filter(|bare| *bare != name),
        name,
        binary: text(binary).unwrap_or_default(),
        source: line.map(|line| printable(&short_line(profile, line)).into()).unwrap_or_default(),
        kind: match binary {
            None => "neutral",
            Some(binary) if off_cpu::is_wait(profile, binary) => "wait",
            Some(binary) if profile.marker(binary).is_some() => "neutral",
            Some(binary) if profile.is_kernel(binary) => "kernel",
            Some(_) => "user",
        },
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
