//! A flame graph as a static SVG, with the roots at the top and the costliest calls on the left.

use std::io::{self, Write};

use super::{Kind, escaped};
use crate::intern::Interner;
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::difference::{Change, Difference, Side};
use crate::profile::tree::{Branch, RowId};
use crate::profile::{Cost, off_cpu};
use crate::view::names::shorten_function;
use crate::view::report::{heading, label};
use crate::view::text::paragraph;
use crate::view::{diff, number, title};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW_HEIGHT: usize = 17;
const HEADER_HEIGHT: usize = 50;
/// Of the 12-pixel monospace font.
const CHARACTER_WIDTH: f64 = 7.3;
/// Narrower frames cannot be pointed at, and would be most of the file.
const DEFAULT_LEAST_WIDTH: f64 = 3.0;
const GAP: f64 = 0.5;
const STYLE: &str = include_str!("picture.css");

/// How a frame is painted, and what its tooltip adds.
type Paint<'a> = &'a dyn Fn(usize, &Branch) -> (String, String);

pub fn write(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    title: &str,
    event: usize,
    percent_limit: Option<f64>,
    notes: &[String],
) -> io::Result<()> {
    let kind = |branch: &Branch| Kind::of(breakdown.profile, breakdown.code(branch.row));
    let paint = |_, branch: &Branch| {
        let [name, binary] =
            [Key::Symbol, Key::Dso].map(|key| label(breakdown, branch.row, key).to_string());
        let place = format!("{binary}{}", if branch.inlined { ", inlined" } else { "" });
        match kind(branch) {
            Kind::Wait | Kind::Cause => ("wait".into(), "off the CPU".into()),
            Kind::Unsampled => ("neutral".into(), "counted by the kernel, and in no sample".into()),
            Kind::Neutral => ("neutral".into(), place),
            Kind::Kernel => ("kernel".into(), place),
            Kind::Script => ("script".into(), place),
            Kind::User if branch.inlined => ("inlined".into(), place),
            // A name has one shade wherever it appears.
            Kind::User => (format!("user{}", crc32fast::hash(name.as_bytes()) % 4), place),
        }
    };
    let side = Side { breakdown, event };
    let mut legend = vec![("user1", "function"), ("inlined", "inlined"), ("kernel", "kernel")];
    let branches = visible_branches(side, percent_limit);
    legend
        .extend(branches.iter().any(|it| kind(it) == Kind::Script).then_some(("script", "script")));
    legend.extend(off_cpu::of_event(breakdown.profile, event).map(|_| ("wait", "off the CPU")));
    draw(out, side, &branches, [title, &heading(breakdown.profile, event)], &legend, &paint, notes)
}

/// The shape is that of the later profile, and the colour is each frame's change in total cost.
pub fn write_difference(
    out: &mut dyn Write,
    difference: &Difference,
    percent_limit: Option<f64>,
    notes: &[String],
) -> io::Result<()> {
    let [before, after] = difference.sides;
    let branches = visible_branches(after, percent_limit);
    // Only the paths that are drawn are looked for, by their functions' names.
    let (mut paths, mut ancestors) = (Interner::default(), Vec::new());
    let drawn = branches.iter().map(|branch| {
        ancestors.truncate(branch.depth);
        ancestors.push(paths.intern((ancestors.last().copied(), name_of(after, branch.row))));
        ancestors[branch.depth] as usize
    });
    let drawn: Vec<_> = drawn.collect();
    let [earlier, later] = [before, after].map(|side| {
        let (mut totals, mut path_of) = (vec![Cost::default(); paths.len()], Vec::new());
        for node in &side.breakdown.trees[side.event].nodes {
            let find = |caller| paths.find(&(caller, name_of(side, node.row)));
            let path = match node.parent {
                Some(parent) => Option::and_then(path_of[parent as usize], |it| find(Some(it))),
                None => find(None),
            };
            path.inspect(|&path| totals[path as usize] += node.total);
            path_of.push(path);
        }
        totals
    });
    let paint = |index: usize, _: &Branch| {
        let change = Change { before: earlier[drawn[index]], after: later[drawn[index]] };
        let (absolute, relative) = diff::signed(after.described(), change);
        let strength =
            if change.fraction().is_none_or(|fraction| fraction.abs() >= 0.25) { 2 } else { 1 };
        match change.amount() {
            _ if !change.exceeds_noise() => {
                ("neutral".into(), format!("{absolute} ({relative}), within sampling noise"))
            }
            amount => (
                format!("{}{strength}", if amount < 0 { "lower" } else { "higher" }),
                format!("{absolute} ({relative})"),
            ),
        }
    };
    let legend = [("higher2", "grew"), ("lower2", "shrank"), ("neutral", "within noise")];
    let title = title::of(after.breakdown.profile, false);
    draw(out, after, &branches, [&title, &diff::summary(difference)], &legend, &paint, notes)
}

/// `None` for the missing callers of truncated stacks.
fn name_of<'b>(Side { breakdown, .. }: Side<'b>, row: RowId) -> Option<&'b str> {
    Some(breakdown.profile.string(breakdown.code(row)?.function?))
}

fn visible_branches(side: Side, percent_limit: Option<f64>) -> Vec<Branch> {
    let least_share = percent_limit.map_or(DEFAULT_LEAST_WIDTH / WIDTH, |limit| limit / 100.0);
    let least_period = side.described().cost.period as f64 * least_share;
    side.breakdown.trees[side.event]
        .callees(least_period.ceil() as u64, &side.breakdown.alphabetical_order())
}

fn draw(
    out: &mut dyn Write,
    side: Side,
    branches: &[Branch],
    [title, summary]: [&str; 2],
    legend: &[(&str, &str)],
    paint: Paint,
    notes: &[String],
) -> io::Result<()> {
    let columns = ((WIDTH - 2.0 * MARGIN) / CHARACTER_WIDTH) as usize;
    let notes: String =
        notes.iter().map(|note| paragraph("note: ", note, columns) + "\n").collect();
    let graph_end = HEADER_HEIGHT
        + ROW_HEIGHT * branches.iter().map(|branch| branch.depth + 1).max().unwrap_or(0);
    let height = graph_end + ROW_HEIGHT * (notes.lines().count() + 1);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
    )?;
    writeln!(out, r#"<style>{STYLE}</style><rect class="paper" width="100%" height="100%"/>"#)?;
    // The figures come first, so that a long command cannot push them out of the picture.
    let heading = escaped(&format!("{summary} — {title}"));
    writeln!(out, r#"<text class="ink title" x="{MARGIN}" y="20">{heading}</text>"#)?;
    for (index, (class, meaning)) in legend.iter().enumerate() {
        let x = MARGIN + 120.0 * index as f64;
        writeln!(
            out,
            r#"<rect class="{class}" x="{x}" y="30" width="11" height="11"/><text class="ink" x="{}" y="40">{meaning}</text>"#,
            x + 16.0
        )?;
    }

    // Where the next frame starts at each depth.
    let (whole, mut next_x) = (side.described().cost, vec![MARGIN]);
    for (index, branch) in branches.iter().enumerate() {
        let share = branch.cost.total.percent_of(whole);
        let (x, y, width) = (
            next_x[branch.depth],
            HEADER_HEIGHT + ROW_HEIGHT * branch.depth,
            share / 100.0 * (WIDTH - 2.0 * MARGIN),
        );
        next_x.truncate(branch.depth);
        next_x.extend([x + width, x]);
        let (name, (class, detail)) =
            (label(side.breakdown, branch.row, Key::Symbol).to_string(), paint(index, branch));
        let samples = number::counted(branch.cost.total.samples, "sample");
        write!(
            out,
            "<g><title>{}\n{}, {samples}\n{}</title>",
            escaped(&name),
            escaped(&number::percent(share)),
            escaped(&detail)
        )?;
        write!(
            out,
            r#"<rect class="{class}" x="{x:.1}" y="{y}" width="{:.1}" height="16" rx="2"/>"#,
            (width - GAP).max(GAP)
        )?;
        if let room @ 4.. = ((width - 6.0) / CHARACTER_WIDTH) as usize {
            write!(
                out,
                r#"<text x="{:.1}" y="{}">{}</text>"#,
                x + 3.0,
                y + 12,
                escaped(&shorten_function(&name, room, "…"))
            )?;
        }
        writeln!(out, "</g>")?;
    }
    for (index, line) in notes.lines().enumerate() {
        writeln!(
            out,
            r#"<text class="ink" x="{MARGIN}" y="{}">{}</text>"#,
            graph_end + ROW_HEIGHT * (index + 1),
            escaped(line)
        )?;
    }
    writeln!(out, "</svg>")
}
