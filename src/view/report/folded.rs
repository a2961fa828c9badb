//! Folded stacks, which flame graph tools read: `comm;outermost;...;innermost WEIGHT`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::Options;
use super::labels::label;
use crate::profile::breakdown::{Breakdown, Key};
use crate::view::text::printable;

/// What the breakdown must be made with.
pub const KEYS: [Key; 2] = [Key::Comm, Key::Symbol];

/// The format has room for one event.
pub fn write(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    event: usize,
    options: &Options,
) -> io::Result<()> {
    // A semicolon, as in Rust's `[u8; 4]`, would split the frame.
    let field = |row, key| printable(&label(breakdown, row, key).to_string()).replace(';', ":");
    let functions: Vec<String> = breakdown.rows().map(|row| field(row, Key::Symbol)).collect();
    let (tree, whole) = (&breakdown.trees[event], breakdown.profile.events[event].cost);

    // An inlined and a real call of one function are two nodes, and one line here.
    let mut weights: BTreeMap<String, u64> = BTreeMap::new();
    for (id, node) in (0..).zip(&tree.nodes).filter(|(_, node)| node.own.samples > 0) {
        let mut frames: Vec<&str> =
            tree.path(id).map(|node| &*functions[node.row as usize]).collect();
        let command = field(node.row, Key::Comm);
        frames.push(&command);
        frames.reverse();
        let weight = weights.entry(frames.join(";")).or_default();
        *weight = weight.saturating_add(node.own.period);
    }
    let least = whole.period as f64 * options.percent_limit.unwrap_or(0.0) / 100.0;
    weights
        .iter()
        .filter(|(_, weight)| **weight as f64 >= least)
        .try_for_each(|(stack, weight)| writeln!(out, "{stack} {weight}"))
}
