//! The lines of `-I`, whose columns have fixed widths, as later values are not yet known.

use std::io::{self, Write};

use super::table::{describe, shown_unit};
use super::{Interval, Measurement, metrics, parts};
use crate::metric::Unit;
use crate::view::text::printable;

/// Value, unit, name and derived figure.
fn lines(measurement: &Measurement) -> Vec<[String; 4]> {
    let rows = measurement.rows().into_iter().filter(|row| row.is_shown && !row.is_folded());
    let of_counts = rows.map(|row| {
        let ((value, unit), derived) = (row.amount(), row.metric.as_ref().map(describe));
        [value, unit.into(), row.label(), derived.unwrap_or_default()]
    });
    let of_metrics = metrics::used(measurement.figures()).into_iter().map(|figure| {
        let (value, unit) = metrics::amount(&figure);
        [value, unit.into(), figure.label(), String::new()]
    });
    of_counts.chain(of_metrics).collect()
}

pub fn write_interval(
    out: &mut dyn Write,
    measurement: &Measurement,
    interval: Interval,
) -> io::Result<()> {
    let of_parts = measurement.of_parts(|part| (part.rows(), lines(part)));
    let last_title = of_parts.first().map_or("Derived", |(part, _)| parts::title(part));
    let mut all = if of_parts.is_empty() { lines(measurement) } else { Vec::new() };
    for (part, (_, own)) in
        of_parts.into_iter().filter(|(part, (rows, _))| !parts::is_idle_thread(part, rows))
    {
        all.extend(
            own.into_iter().map(|[value, unit, label, _]| [value, unit, label, parts::name(part)]),
        );
    }

    let rows = measurement.rows();
    let of_counts = rows
        .iter()
        .filter(|row| row.is_shown)
        .map(|row| (shown_unit(&row.count).0.len(), row.label().len()));
    let of_metrics = measurement.figures().into_iter().map(|figure| match figure.definition.unit {
        Unit::Words(words) => (words.len(), figure.label().len()),
        _ => (0, figure.label().len()),
    });
    let (unit_width, label_width) = of_counts
        .chain(of_metrics)
        .fold((0, "Event".len()), |widest, own| (widest.0.max(own.0), widest.1.max(own.1)));
    let mut line = |[time, value, unit, label, last]: [&str; 5]| {
        let text =
            format!("{time:>9}  {value:>17}  {unit:unit_width$}  {label:label_width$}  {last}");
        writeln!(out, "{}", printable(text.trim_end()))
    };
    if interval.is_first {
        line(["Time (s)", "Value", "", "Event", last_title])?;
    }
    let time = format!("{:.3}", interval.end.as_secs_f64());
    all.iter().try_for_each(|[value, unit, label, last]| line([&time, value, unit, label, last]))
}
