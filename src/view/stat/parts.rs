//! A table with a row for each thread, CPU, core or socket.

use std::cmp::Reverse;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::table::shown_unit;
use super::{Measurement, Row, metrics};
use crate::counts::Part;
use crate::metric::Figure;
use crate::view::number;
use crate::view::table::{self, Cell, Column, Kind, column};
use crate::view::terminal::Terminal;
use crate::view::text::printable;

/// As perf has it.
pub fn name(part: &Part) -> String {
    match part {
        Part::Thread { tid, name } => format!("{}-{tid}", printable(name)),
        Part::Cpu(cpu) => format!("CPU{cpu}"),
        Part::Core { socket, die, core, .. } => format!("S{socket}-D{die}-C{core}"),
        Part::Socket { socket, .. } => format!("S{socket}"),
    }
}

pub fn title(part: &Part) -> &'static str {
    match part {
        Part::Thread { .. } => "Thread",
        Part::Cpu(_) => "CPU",
        Part::Core { .. } => "Core",
        Part::Socket { .. } => "Socket",
    }
}

/// How many CPUs it adds up.
pub fn cpu_count(part: &Part) -> Option<usize> {
    match part {
        Part::Core { cpus, .. } | Part::Socket { cpus, .. } => Some(cpus.len()),
        Part::Thread { .. } | Part::Cpu(_) => None,
    }
}

/// Such threads are only numbered, as a server may have thousands.
pub fn is_idle_thread(part: &Part, rows: &[Row]) -> bool {
    let mut values = rows.iter().filter_map(|row| row.value).peekable();
    matches!(part, Part::Thread { .. })
        && values.peek().is_some()
        && values.all(|value| value == 0.0)
}

fn keys(part: &Part) -> Vec<(Column, String)> {
    let own = |text| (column(title(part), Kind::Name), text);
    match (part, cpu_count(part)) {
        (Part::Thread { tid, name }, _) => {
            vec![(column("TID", Kind::Number), tid.to_string()), own(name.clone())]
        }
        (_, Some(cpus)) => vec![own(name(part)), (column("CPUs", Kind::Number), cpus.to_string())],
        (_, None) => vec![own(name(part))],
    }
}

/// The busiest thread comes first. Figures that would make the table too wide go in a further one.
pub fn write(out: &mut dyn Write, measurement: &Measurement, terminal: Terminal) -> io::Result<()> {
    let mut parts = measurement.of_parts(|part| (part.rows(), part.figures()));
    let all = parts.len();
    parts.retain(|(part, (rows, _))| !is_idle_thread(part, rows));
    if let Some((Part::Thread { .. }, _)) = parts.first() {
        parts.sort_by_key(|(_, (rows, _))| Reverse(rows[0].count.reading.ticks()));
    }
    let titled = |name: &str, unit: &str| match unit {
        "" => column(name, Kind::Number),
        unit => column(format!("{name}\n({unit})"), Kind::Number),
    };
    let mut figures: Vec<(Column, Vec<String>)> = Vec::new();
    for (index, total) in
        measurement.rows().iter().enumerate().filter(|(_, it)| it.is_shown && !it.is_folded())
    {
        let cells = parts.iter().map(|(_, (rows, _))| rows[index].amount().0).collect();
        figures.push((titled(&total.count.label, shown_unit(&total.count).0), cells));
    }
    for (index, total) in
        measurement.figures().iter().enumerate().filter(|(_, it)| !it.is_of_idle_cores)
    {
        let cell = |own: &Figure| match total.value.is_ok() && total.pmu.is_some() && own.time == 0
        {
            true => "-".into(),
            false => metrics::amount(own).0,
        };
        let cells = parts.iter().map(|(_, (_, own))| cell(&own[index])).collect();
        figures.push((titled(&total.label(), metrics::amount(total).1), cells));
    }

    let width = |(column, cells): &(Column, Vec<String>)| {
        let texts = column.title.lines().chain(cells.iter().map(String::as_str));
        table::GAP + texts.map(UnicodeWidthStr::width).max().unwrap_or(0)
    };
    let mut figures = figures.into_iter().peekable();
    while let Some((first, _)) = parts.first().filter(|_| figures.peek().is_some()) {
        let cells_of =
            |key: usize| parts.iter().map(|(part, _)| keys(part).swap_remove(key).1).collect();
        let with_cells =
            keys(first).into_iter().enumerate().map(|(key, (column, _))| (column, cells_of(key)));
        let mut shown: Vec<_> = with_cells.chain(figures.next()).collect();
        while let Some(next) = figures
            .next_if(|next| shown.iter().chain([next]).map(width).sum::<usize>() <= terminal.width)
        {
            shown.push(next);
        }
        let row = |index: usize| shown.iter().map(|(_, cells)| Cell::from(&cells[index])).collect();
        let rows: Vec<_> = (0..parts.len()).map(row).collect();
        table::write(
            out,
            &Vec::from_iter(shown.into_iter().map(|(column, _)| column)),
            &rows,
            terminal,
        )?;
        if figures.peek().is_some() {
            writeln!(out)?;
        }
    }
    if let idle @ 1.. = all - parts.len() {
        writeln!(out, "({} counted nothing)", number::counted(idle as u64, "thread"))?;
    }
    if all > 0 { writeln!(out) } else { Ok(()) }
}
