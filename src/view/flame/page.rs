//! A flame graph as one HTML page that needs no network. `page.js` describes the data.

use std::io::{self, Write};

use serde::Serialize;

use super::escaped;
use crate::intern::Interner;
use crate::profile::breakdown::Breakdown;
use crate::profile::hot_lines::HotLines;
use crate::profile::{Caller, LocationId};
use crate::view::report::{TRUNCATED, short_line};
use crate::view::text::{printable, shell_words};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    events: Vec<Event>,
    threads: Vec<String>,
    functions: Vec<Function>,
    nodes: Nodes,
    samples: Samples,
    slice_nanoseconds: u64,
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    name: String,
    is_clock: bool,
}

#[derive(Default, Serialize)]
struct Function {
    name: String,
    binary: String,
    source: String,
    kernel: bool,
}

#[derive(Default, Serialize)]
struct Nodes {
    parent: Vec<i64>,
    function: Vec<u32>,
    inlined: Vec<u8>,
}

#[derive(Default, Serialize)]
struct Samples {
    node: Vec<u32>,
    event: Vec<u32>,
    thread: Vec<u32>,
    slice: Vec<u64>,
    count: Vec<u64>,
    period: Vec<u64>,
}

/// The breakdown must be by function and binary, of a profile loaded in time slices.
pub fn write(out: &mut dyn Write, breakdown: &Breakdown, notes: &[String]) -> io::Result<()> {
    let profile = breakdown.profile;
    let commands = profile.sources.iter().map(|source| {
        source.run.as_ref().map_or(source.name.clone(), |run| shell_words(&run.command))
    });
    // With no "<" in the data, no name can end the script element that holds it.
    let data = serde_json::to_string(&data(breakdown, notes))?.replace('<', "\\u003c");
    write!(
        out,
        include_str!("page.html"),
        title = escaped(&commands.collect::<Vec<_>>().join(", ")),
        style = include_str!("page.css"),
        data = data,
        script = include_str!("page.js"),
    )
}

/// One tree for all events and threads, so that the page can weigh it by any choice of them.
fn data<'a>(breakdown: &Breakdown, notes: &'a [String]) -> Data<'a> {
    let profile = breakdown.profile;
    let (mut codes, mut tree, mut node_of) =
        (Interner::default(), Interner::default(), Vec::<u32>::new());
    let truncated = codes.intern(None);
    let codes_of: Vec<Vec<u32>> = (0..profile.locations.len() as LocationId)
        .map(|location| {
            breakdown
                .frames(location)
                .iter()
                .rev()
                .map(|frame| codes.intern(Some(breakdown.code_of(location, frame))))
                .collect()
        })
        .collect();
    for stack in profile.stacks.iter() {
        let caller = match stack.caller {
            Caller::Root => None,
            Caller::Truncated => Some(tree.intern((None, truncated, false))),
            Caller::Stack(caller) => Some(node_of[caller as usize]),
        };
        let frames = codes_of[stack.location as usize].iter().enumerate();
        node_of.extend(
            frames.fold(caller, |parent, (depth, &code)| {
                Some(tree.intern((parent, code, depth > 0)))
            }),
        );
    }

    let mut nodes = Nodes::default();
    for &(parent, function, inlined) in tree.iter() {
        nodes.parent.push(parent.map_or(-1, Into::into));
        nodes.function.push(function);
        nodes.inlined.push(inlined.into());
    }
    let mut samples = Samples::default();
    for bucket in &profile.buckets {
        samples.node.push(node_of[bucket.key.stack as usize]);
        samples.event.push(bucket.key.event);
        samples.thread.push(bucket.key.thread);
        samples.slice.push(bucket.key.time / profile.slice_nanoseconds);
        samples.count.push(bucket.cost.samples);
        samples.period.push(bucket.cost.period);
    }

    let lines = HotLines::new(breakdown);
    let text =
        |id: Option<_>| id.map(|id| printable(profile.string(id)).into_owned()).unwrap_or_default();
    let functions = codes.iter().map(|code| match code {
        None => Function { name: TRUNCATED.into(), ..Function::default() },
        Some(code) => Function {
            name: text(code.function),
            binary: text(code.binary),
            source: lines.of(code).map(|line| short_line(profile, line)).unwrap_or_default(),
            kernel: code.binary.is_some_and(|binary| profile.is_kernel(binary)),
        },
    });
    Data {
        events: profile
            .events
            .iter()
            .map(|event| Event { name: event.name.clone(), is_clock: event.is_clock })
            .collect(),
        threads: profile
            .threads
            .iter()
            .map(|thread| format!("{} ({})", printable(&thread.name), thread.tid))
            .collect(),
        functions: functions.collect(),
        nodes,
        samples,
        slice_nanoseconds: profile.slice_nanoseconds,
        notes,
    }
}
