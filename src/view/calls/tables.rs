//! Calls for a person to read: each function's figures, its histogram and its slowest calls.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{Measurement, notes};
use crate::backend::probing::Metric;
use crate::counts::NANOSECONDS;
use crate::measure::calls::{Calls, Distribution, Function, NamedCall, Statistic};
use crate::profile::TRUNCATED;
use crate::view::table::{self, Cell, Kind, column};
use crate::view::terminal::Terminal;
use crate::view::text::printable;
use crate::view::tint::Tint;
use crate::view::{self, names, number};

const WIDEST_BAR: usize = 40;
/// What the histogram's other columns take, at most.
const FIGURES_WIDTH: usize = 44;
/// With more functions than this, each has a row of one table, and only the first are shown in full.
const DETAILED_FUNCTIONS: usize = 3;
const STATISTIC_TITLES: [&str; 7] = ["Sum", "Mean", "Min", "Median", "p90", "p99", "Max"];

pub fn write(out: &mut dyn Write, measurement: &Measurement, terminal: Terminal) -> io::Result<()> {
    let Measurement { calls, command, subject, .. } = measurement;
    let time = number::duration(calls.outcome.wall_time.as_nanos() as u64);
    let room = terminal.width.saturating_sub("Calls in  ( of wall time)".len() + time.len());
    let subject = subject
        .clone()
        .unwrap_or_else(|| names::shorten_command(command, room, terminal.ellipsis()));
    writeln!(out, "\nCalls in {subject} ({time} of wall time)")?;
    let measured = Vec::from_iter(calls.functions.iter().filter(|it| !it.is_unmeasured()));
    let has_overview = measured.len() > DETAILED_FUNCTIONS;
    if has_overview {
        write_overview(out, &measured, &calls.setup.metrics[0], terminal)?;
    }
    for function in
        measured.iter().take(DETAILED_FUNCTIONS).filter(|it| !has_overview || it.calls > 0)
    {
        write_function(out, function, calls, terminal)?;
    }
    view::notes::write_after_table(out, &notes::of(calls), terminal)
}

fn call_count(function: &Function) -> String {
    let bound = match (function.may_be_overcounted, function.is_exact()) {
        (true, _) => "about ",
        (_, false) => "at least ",
        _ => "",
    };
    format!("{bound}{}", number::grouped(function.calls))
}

fn statistic_cells(values: &Distribution, metric: &Metric, probe_cost: f64) -> [Cell; 7] {
    let show = |value: f64| match (value * metric.scale, &*metric.unit) {
        (value, NANOSECONDS) => number::duration(value.round() as u64),
        (value, _) if value.fract() == 0.0 => number::grouped(value as u64),
        (value, _) => number::without_prefix(value),
    };
    Statistic::ALL.map(|(_, statistic)| {
        let least =
            probe_cost * if statistic == Statistic::Sum { values.calls as f64 } else { 1.0 };
        match statistic.of(values) {
            Some(value) if value < least && metric.unit == NANOSECONDS => {
                Cell::tinted(format!("<{}", show(least)), Tint::Faint)
            }
            Some(value) => show(value).into(),
            None => Cell::tinted("-", Tint::Faint),
        }
    })
}

fn write_overview(
    out: &mut dyn Write,
    functions: &[&Function],
    wall_time: &Metric,
    terminal: Terminal,
) -> io::Result<()> {
    let mut columns = vec![column("Calls", Kind::Number)];
    columns.extend(STATISTIC_TITLES.map(|title| column(title, Kind::Number)));
    columns.extend([column("Function", Kind::Function), column("Binary", Kind::Aside)]);
    let row = |function: &&Function| {
        let figures = &function.figures[0];
        let mut row = vec![call_count(function).into()];
        row.extend(statistic_cells(&figures.all, wall_time, figures.probe_cost));
        row.extend([&function.name, &function.binary].map(Cell::from));
        row
    };
    writeln!(out)?;
    table::write(out, &columns, &Vec::from_iter(functions.iter().map(row)), terminal)
}

fn write_function(
    out: &mut dyn Write,
    function: &Function,
    calls: &Calls,
    terminal: Terminal,
) -> io::Result<()> {
    let mut counts = format!(
        " in {}: {} call{}",
        printable(&function.binary),
        call_count(function),
        if function.calls == 1 { "" } else { "s" }
    );
    for (count, what) in
        [(function.unfinished, "unfinished"), (function.lost + function.jumped, "not timed")]
    {
        counts.extend((count > 0).then(|| format!(", {} {what}", number::grouped(count))));
    }
    let name = names::shorten_function(
        &printable(&function.name),
        terminal.width.saturating_sub(counts.len()).max(20),
        terminal.ellipsis(),
    );
    writeln!(out, "\n{}{counts}", terminal.paint(Tint::Strong, &name))?;
    let wall_time = &function.figures[0];
    if wall_time.all.calls == 0 {
        return Ok(());
    }

    let mut columns = vec![column("", Kind::Label)];
    columns.extend(STATISTIC_TITLES.map(|title| column(title, Kind::Number)));
    let mut rows = Vec::new();
    for (figures, metric) in function.figures.iter().zip(&calls.setup.metrics) {
        let row = |title: Cell, values| {
            Vec::from_iter([title].into_iter().chain(statistic_cells(
                values,
                metric,
                figures.probe_cost,
            )))
        };
        rows.push(row(
            format!("{}{}", metric.name, if metric.is_user_only { ":u" } else { "" }).into(),
            &figures.all,
        ));
        rows.extend(
            figures
                .cold
                .iter()
                .map(|(_, others)| row(Cell::tinted("  after the first", Tint::Faint), others)),
        );
    }
    writeln!(out)?;
    table::write(out, &columns, &rows, terminal)?;
    if let Some((first, _)) = wall_time.cold {
        writeln!(out, "The first call was cold: it took {}.", number::duration(first))?;
    }
    if wall_time.all.calls > 1 {
        writeln!(out)?;
        write_histogram(out, &wall_time.all, wall_time.probe_cost as u64, terminal)?;
    }
    write_slowest(out, &function.slowest, calls.start, terminal)
}

/// The bounds of the rows are 1, 2 and 5 times a power of ten. All up to `least` share the first.
fn write_histogram(
    out: &mut dyn Write,
    times: &Distribution,
    least: u64,
    terminal: Terminal,
) -> io::Result<()> {
    let bounds = Vec::from_iter(
        (0..19)
            .flat_map(|power| [1, 2, 5].map(|it| it * 10u64.pow(power)))
            .filter(|&it| it >= least),
    );
    let mut counts = BTreeMap::<usize, u64>::new();
    for (time, calls) in times.values() {
        *counts
            .entry(bounds.partition_point(|&bound| bound <= time).min(bounds.len() - 1))
            .or_default() += calls;
    }
    let (tallest, width) = (
        counts.values().copied().max().unwrap_or(1),
        terminal.width.saturating_sub(FIGURES_WIDTH).clamp(8, WIDEST_BAR),
    );
    let bound =
        |index: usize| number::duration(bounds[index]).replace(".00 ", " ").replace(".0 ", " ");
    let row = |index: usize| {
        let calls = counts.get(&index).copied().unwrap_or(0);
        let range = match index.checked_sub(1) {
            Some(before) => format!("{} to {}", bound(before), bound(index)),
            None => format!("under {}", bound(index)),
        };
        let share = (calls > 0).then(|| number::percent(100.0 * calls as f64 / times.calls as f64));
        let bar = (calls > 0).then(|| terminal.bar(calls as f64 / tallest as f64 * width as f64));
        [range, number::grouped(calls), share.unwrap_or_default(), bar.unwrap_or_default()]
            .map(Cell::from)
            .to_vec()
    };
    let indices = counts
        .keys()
        .next()
        .zip(counts.keys().next_back())
        .map_or(0..0, |(&first, &last)| first..last + 1);
    let columns = [
        column("Wall time", Kind::Number),
        column("Calls", Kind::Number),
        column("Share", Kind::Number),
        column("", Kind::Label),
    ];
    table::write(out, &columns, &Vec::from_iter(indices.map(row)), terminal)
}

/// A stack that has been shown is not shown again.
fn write_slowest(
    out: &mut dyn Write,
    slowest: &[NamedCall],
    start: u64,
    terminal: Terminal,
) -> io::Result<()> {
    let mut rows = Vec::new();
    for (index, call) in slowest.iter().enumerate() {
        let same = slowest[..index]
            .iter()
            .find(|it| (&it.frames, it.is_truncated) == (&call.frames, call.is_truncated));
        let source = |source: &Option<(String, u32)>| {
            source.as_ref().map(|(file, line)| format!("{}:{line}", names::file_name(file)))
        };
        let callers =
            call.frames.iter().skip(1).map(|it| {
                [Cell::from(&it.function), source(&it.source).unwrap_or_default().into()]
            });
        let mut callers = Vec::from_iter(
            callers.chain(call.is_truncated.then(|| [TRUNCATED.into(), Cell::default()])),
        );
        if let Some(same) = same {
            callers = vec![[
                Cell::tinted(format!("as for {}", number::duration(same.time)), Tint::Faint),
                Cell::default(),
            ]];
        }
        callers.resize_with(callers.len().max(1), Default::default);
        let mut head = [
            number::duration(call.time),
            number::duration(call.start.saturating_sub(start)),
            call.tid.to_string(),
        ];
        rows.extend(callers.into_iter().map(|caller| {
            Vec::from_iter(std::mem::take(&mut head).map(Cell::from).into_iter().chain(caller))
        }));
    }
    if rows.is_empty() {
        return Ok(());
    }
    let columns = [
        column("Slowest", Kind::Number),
        column("At", Kind::Number),
        column("Thread", Kind::Number),
        column("Called from", Kind::Function),
        column("Source", Kind::Name),
    ];
    writeln!(out)?;
    table::write(out, &columns, &rows, terminal)
}
