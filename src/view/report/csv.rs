//! A header, then a line for each row of each event.

use std::io::{self, Write};

use super::Options;
use super::labels::label;
use crate::profile::Value;
use crate::profile::breakdown::Breakdown;
use crate::profile::hot_lines::HotLines;
use crate::profile::off_cpu::OffCpuRows;
use crate::profile::ranking::ranked_rows;
use crate::view::text::spreadsheet_cell;

pub fn write(out: &mut dyn Write, breakdown: &Breakdown, options: &Options) -> io::Result<()> {
    let profile = breakdown.profile;
    let mut csv = ::csv::Writer::from_writer(Vec::new());
    let waits: Vec<_> =
        (0..profile.events.len()).map(|event| OffCpuRows::new(breakdown, event)).collect();
    let has_waits = waits.iter().any(Option::is_some);
    let figures = ["samples", "self", "total", "self_percent", "total_percent", "file", "line"];
    csv.write_record(
        ["event"]
            .into_iter()
            .chain(breakdown.keys.iter().map(|key| key.name()))
            .chain(figures)
            .chain(["off_cpu", "waits", "longest_wait"].into_iter().filter(|_| has_waits)),
    )?;
    for (index, event) in profile.events.iter().enumerate() {
        let lines = HotLines::new(breakdown, index);
        for row in
            ranked_rows(breakdown, &[index], options.ranking, options.percent_limit.unwrap_or(0.0))
        {
            let (cost, line) = (breakdown.cost(index, row), lines.of_row(breakdown, row));
            let mut fields = vec![spreadsheet_cell(&event.name)];
            fields.extend(breakdown.keys.iter().map(|&key| match label(breakdown, row, key) {
                Value::Text(text) => spreadsheet_cell(&text),
                other => other.to_string(),
            }));
            fields.extend(
                [cost.own.samples, cost.own.period, cost.total.period]
                    .map(|figure| figure.to_string()),
            );
            fields.extend(
                [cost.own, cost.total].map(|part| format!("{:.3}", part.percent_of(event.cost))),
            );
            fields.push(
                line.map(|line| spreadsheet_cell(profile.string(line.file))).unwrap_or_default(),
            );
            fields.push(line.map(|line| line.number.to_string()).unwrap_or_default());
            let of_waits = waits[index].as_ref().map(|it| {
                [it.of(row).period, it.waits(row).count, it.waits(row).longest]
                    .map(|it| it.to_string())
            });
            fields.extend(of_waits.unwrap_or_default().into_iter().filter(|_| has_waits));
            csv.write_record(fields)?;
        }
    }
    out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}
