//! Folded stacks, which flame graph tools read: `comm;outermost;...;innermost WEIGHT`.

use std::io::{self, Write};

use super::Options;
use super::labels::label;
use crate::intern::Interner;
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::{Cost, Label};
use crate::view::text::printable;

/// What the breakdown must be made with.
pub const KEYS: [Key; 2] = [Key::Label(Label::Comm), Key::Symbol];

/// The format has room for one event.
pub fn write(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    event: usize,
    options: &Options,
) -> io::Result<()> {
    let mut names = Interner::default();
    let mut name_of = |row, key| {
        // A semicolon, as in Rust's `[u8; 4]`, would split the frame.
        names.intern(printable(&label(breakdown, row, key).to_string()).replace(';', ":"))
    };
    let of_row: Vec<_> = breakdown.rows().map(|row| KEYS.map(|key| name_of(row, key))).collect();

    // An inlined and a real call of one function are two nodes, and one path here.
    let (mut paths, mut path_of, mut weights) =
        (Interner::default(), Vec::<u32>::new(), Vec::new());
    for node in &breakdown.trees[event].nodes {
        let [command, function] = of_row[node.row as usize];
        let above = match node.parent {
            Some(parent) => path_of[parent as usize],
            None => paths.intern((None, command)),
        };
        let path = paths.intern((Some(above), function));
        path_of.push(path);
        weights.resize(paths.len(), Cost::default());
        weights[path as usize] += node.own;
    }

    // Depth first and in alphabetical order, with only one line in memory at a time.
    let mut sorted: Vec<u32> = (0..paths.len() as u32).collect();
    let parent = |path: &u32| paths[*path as usize].0;
    let name = |path: &u32| &names[paths[*path as usize].1 as usize];
    sorted.sort_unstable_by_key(|path| (parent(path), name(path)));
    let beneath = |above: Option<u32>, prefix_length: usize| {
        let start = sorted.partition_point(|path| parent(path) < above);
        let end = sorted.partition_point(|path| parent(path) <= above);
        sorted[start..end].iter().rev().map(move |&path| (path, prefix_length))
    };
    let (whole, limit) =
        (breakdown.profile.events[event].cost, options.percent_limit.unwrap_or(0.0));
    let (mut pending, mut line) = (beneath(None, 0).collect::<Vec<_>>(), String::new());
    while let Some((path, prefix_length)) = pending.pop() {
        line.truncate(prefix_length);
        line += name(&path);
        let weight = weights[path as usize];
        if !weight.is_zero() && weight.percent_of(whole) >= limit {
            writeln!(out, "{line} {}", weight.period)?;
        }
        line.push(';');
        pending.extend(beneath(Some(path), line.len()));
    }
    Ok(())
}
