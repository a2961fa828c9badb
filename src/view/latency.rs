//! A latency distribution: as a histogram, or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::table::{self, Cell, Kind, column};
use super::terminal::Terminal;
use super::text::{printable, shell_words};
use super::{SCHEMA, names, notes, number, write_json};
use crate::backend::Caveat;
use crate::child::Status;
use crate::counts::latency::{self, Bucket};

const WIDEST_BAR: usize = 40;
/// What the other columns take, at most.
const FIGURES_WIDTH: usize = 66;
const PERCENTILES: [u8; 3] = [50, 90, 99];

pub struct Distribution {
    pub event: String,
    pub command: Vec<String>,
    pub backend: &'static str,
    pub buckets: Vec<Bucket>,
    pub clock_hz: Option<u64>,
    pub runs: usize,
    pub planned_runs: usize,
    /// Of the last run.
    pub status: Status,
    pub caveats: Vec<Caveat>,
}

impl Distribution {
    fn nanoseconds(&self, cycles: u64) -> Option<u64> {
        self.clock_hz.map(|hz| (cycles as f64 * 1e9 / hz as f64).round() as u64)
    }

    fn notes(&self) -> Vec<String> {
        let mut all = notes::of_run(self.status, false, &self.caveats);
        all.extend(notes::of_caveats(&self.caveats));
        if self.buckets.iter().all(|bucket| bucket.operations == 0) {
            all.push("no operation was seen; is that unit enabled, and in use?".into());
        }
        if self.runs < self.planned_runs {
            all.push(format!(
                "the sweep ended after {} of {} runs, so the last row includes all slower operations",
                self.runs, self.planned_runs
            ));
        }
        if self.runs > 1 {
            all.push(format!(
                "the command ran {} times, as there are too few counters for all thresholds in \
                 one run; each row's percentages are of the operations in its own run",
                self.runs
            ));
        }
        if self.clock_hz.is_none() {
            all.push(
                "for times as well as cycles, add the term ccb-hz, as in /ccb-hz=333M/".into(),
            );
        }
        all
    }
}

pub fn write_histogram(
    out: &mut dyn Write,
    distribution: &Distribution,
    terminal: Terminal,
) -> io::Result<()> {
    let Distribution { event, command, buckets, .. } = distribution;
    let title = format!("Latency of {event} during {}", shell_words(command));
    writeln!(
        out,
        "\n{}\n",
        names::shorten(&printable(&title), terminal.width, terminal.ellipsis())
    )?;

    let tallest = buckets.iter().filter_map(Bucket::share).fold(0.0, f64::max);
    let bar_width = terminal.width.saturating_sub(FIGURES_WIDTH).clamp(8, WIDEST_BAR);
    let percent = |share: Option<f64>| share.map(|share| number::percent(100.0 * share));
    let row = |bucket: &Bucket| {
        let time = |cycles| distribution.nanoseconds(cycles).map(number::duration);
        let cells = [
            range(bucket, |cycles| Some(number::grouped(cycles))),
            range(bucket, time),
            Some(number::grouped(bucket.count)),
            percent(bucket.share()),
            percent(bucket.cumulative_share()),
            (bucket.share().filter(|&share| share > 0.0))
                .map(|share| terminal.bar(share / tallest * bar_width as f64)),
        ];
        cells.map(|text| Cell::from(text.unwrap_or_default())).to_vec()
    };
    let columns = [
        column("Cycles", Kind::Number),
        column("Time", Kind::Number),
        column("Count", Kind::Number),
        column("Share", Kind::Number),
        column("Up to", Kind::Number),
        column("", Kind::Label),
    ];
    table::write(out, &columns, &buckets.iter().map(row).collect::<Vec<_>>(), terminal)?;

    let percentiles = PERCENTILES.iter().filter_map(|&percentile| {
        let bucket = latency::quantile(buckets, f64::from(percentile) / 100.0)?;
        Some(format!("p{percentile} {}", range(bucket, |cycles| Some(number::grouped(cycles)))?))
    });
    if let known @ [_, ..] = &*percentiles.collect::<Vec<_>>() {
        writeln!(out, "\nIn cycles: {}", known.join(", "))?;
    }
    writeln!(out)?;
    notes::write(out, &distribution.notes(), terminal)
}

fn range(bucket: &Bucket, show: impl Fn(u64) -> Option<String>) -> Option<String> {
    Some(match bucket.to {
        Some(to) => format!("{} to {}", show(bucket.from)?, show(to)?),
        None => format!("over {}", show(bucket.from)?),
    })
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    command: String,
    exit_code: u8,
    runs: usize,
    backend: &'a str,
    event: &'a str,
    clock_hz: Option<u64>,
    buckets: Vec<BucketEntry>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct BucketEntry {
    from_cycles: u64,
    to_cycles: Option<u64>,
    from_time: Option<u64>,
    to_time: Option<u64>,
    count: u64,
    operations: u64,
    share: Option<f64>,
    cumulative_share: Option<f64>,
}

pub fn write_document(out: &mut dyn Write, distribution: &Distribution) -> io::Result<()> {
    let buckets = distribution.buckets.iter().map(|bucket| BucketEntry {
        from_cycles: bucket.from,
        to_cycles: bucket.to,
        from_time: distribution.nanoseconds(bucket.from),
        to_time: bucket.to.and_then(|cycles| distribution.nanoseconds(cycles)),
        count: bucket.count,
        operations: bucket.operations,
        share: bucket.share(),
        cumulative_share: bucket.cumulative_share(),
    });
    let document = Document {
        schema: SCHEMA,
        command: shell_words(&distribution.command),
        exit_code: distribution.status.exit_code(),
        runs: distribution.runs,
        backend: distribution.backend,
        event: &distribution.event,
        clock_hz: distribution.clock_hz,
        buckets: buckets.collect(),
        notes: distribution.notes(),
    };
    write_json(out, &document)
}
