//! The functions of Python, Java and JavaScript, in every runtime that is at hand.
//!
//! `PERFMON_RUNTIMES` names a folder of further ones, as `tests/runtimes/install` makes it.

mod java;
mod javascript;
mod python;

use std::path::Path;

use crate::harness::{Event, Lab};

/// The one on the PATH, and the further ones.
fn runtimes(program: &str) -> Vec<String> {
    let folders = std::env::var_os("PERFMON_RUNTIMES")
        .into_iter()
        .flat_map(|it| Path::new(&it).read_dir().unwrap());
    let further = folders.map(|folder| folder.unwrap().path().join("bin").join(program));
    let further = further.filter(|path| path.exists()).map(|path| path.display().to_string());
    std::iter::once(program.to_owned()).chain(further).collect()
}

/// The weight of the stacks that have `frames` in that order, though not in a row. A name may have its
/// file after it.
fn weight(stacks: &[(Vec<String>, u64)], frames: &[&str]) -> f64 {
    let has_them = |stack: &[String]| {
        let mut rest = stack.iter().map(|frame| frame.split(" [").next().unwrap());
        frames.iter().all(|wanted| rest.any(|frame| frame == *wanted))
    };
    stacks.iter().filter(|(stack, _)| has_them(stack)).map(|(_, weight)| *weight as f64).sum()
}

/// `one`'s percentage of the two.
fn split(event: &Event, one: &str, other: &str) -> f64 {
    100.0 * event.share(one) / (event.share(one) + event.share(other))
}

#[track_caller]
fn assert_line(lab: &Lab, event: &Event, function: &str, binary: &str, text: &str) {
    let row = event.row(function);
    let source = std::fs::read_to_string(lab.path(row.file.as_ref().unwrap())).unwrap();
    let line = source.lines().nth(row.line.unwrap() as usize - 1).unwrap();
    assert!(row.dso == binary && line.contains(text), "{row:?} is at {line}");
}
