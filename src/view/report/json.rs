//! The profile as one JSON document.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Options;
use super::labels::label;
use crate::counts::NANOSECONDS;
use crate::profile::breakdown::Breakdown;
use crate::profile::hot_lines::HotLines;
use crate::profile::off_cpu::{self, OffCpuRows};
use crate::profile::ranking::ranked_rows;
use crate::profile::{Source, Unit, Value};
use crate::sample::{Ending, StackEnd};
use crate::view::{SCHEMA, write_json};

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    recordings: Vec<Recording<'a>>,
    events: Vec<Event<'a>>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct Recording<'a> {
    name: &'a str,
    command: Option<&'a [String]>,
    runs: Option<u32>,
    failed: Option<bool>,
    left_running: Option<u32>,
    wall_time: Option<u64>,
    user_time: Option<u64>,
    system_time: Option<u64>,
}

impl<'a> From<&'a Source> for Recording<'a> {
    fn from(source: &'a Source) -> Self {
        let run = source.run.as_ref();
        let (user_time, system_time) = run.and_then(|run| run.cpu_times).unzip();
        Self {
            name: &source.name,
            command: run.map(|run| &run.command[..]),
            runs: run.map(|run| run.repeats),
            failed: source.ending().map(Ending::is_failure),
            left_running: source.left_running,
            wall_time: run.map(|run| run.wall_time),
            user_time,
            system_time,
        }
    }
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    unit: &'static str,
    samples: u64,
    period: u64,
    /// The part of the period that is waits; null where none were recorded.
    off_cpu: Option<u64>,
    /// The part of the period, before the filters, that the kernel counted and no sample covers.
    unsampled: u64,
    /// For a counter that was only read, the event at whose samples that was.
    read_at: Option<&'a str>,
    lost: u64,
    /// With none, whatever was lost was not lost for want of room.
    buffer_overflows: u64,
    /// The share of the time for which it had a counter; null if it needs none, or that is unknown.
    coverage: Option<f64>,
    /// Samples by how their stack ended; null where they were not unwound.
    stacks: Option<BTreeMap<&'static str, u64>>,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    keys: BTreeMap<&'static str, Value>,
    samples: u64,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    off_cpu: Option<u64>,
    waits: Option<u64>,
    longest_wait: Option<u64>,
    file: Option<&'a str>,
    line: Option<u32>,
}

/// As `stat` gives it for the same event.
pub fn period_unit(event: &crate::profile::Event) -> &'static str {
    match event.unit {
        Unit::Nanoseconds => NANOSECONDS,
        Unit::Count => "",
    }
}

fn name_of(end: StackEnd) -> &'static str {
    match end {
        StackEnd::Root => "whole",
        StackEnd::RootByFramePointers => "whole_by_frame_pointers",
        StackEnd::Completed => "completed",
        StackEnd::BeyondCopy => "beyond_copy",
        StackEnd::NoUnwindInfo => "no_unwind_info",
        StackEnd::BadFrame => "bad_frame",
        StackEnd::TooDeep => "too_deep",
        StackEnd::NoStack => "no_stack",
        StackEnd::AbsentPage => "absent_page",
        StackEnd::NotCopied => "not_copied",
        StackEnd::BeyondBranchRecords => "beyond_branch_records",
    }
}

pub fn write(
    out: &mut dyn Write,
    breakdown: &Breakdown,
    options: &Options,
    notes: &[String],
) -> io::Result<()> {
    let profile = breakdown.profile;
    let events = profile.events.iter().enumerate().map(|(index, event)| {
        let (waits, lines) = (OffCpuRows::new(breakdown, index), HotLines::new(breakdown, index));
        let row = |row| {
            let (cost, line) = (breakdown.cost(index, row), lines.of_row(breakdown, row));
            Row {
                keys: breakdown
                    .keys
                    .iter()
                    .map(|&key| (key.name(), label(breakdown, row, key)))
                    .collect(),
                samples: cost.own.samples,
                own: cost.own.period,
                total: cost.total.period,
                off_cpu: waits.as_ref().map(|waits| waits.of(row).period),
                waits: waits.as_ref().map(|waits| waits.waits(row).count),
                longest_wait: waits.as_ref().map(|waits| waits.waits(row).longest),
                file: line.map(|line| profile.string(line.file)),
                line: line.map(|line| line.number),
            }
        };
        let ends = &event.stats.stack_ends;
        let count_of = |end| (name_of(end), ends.get(&end).copied().unwrap_or(0));
        Event {
            name: &event.name,
            unit: period_unit(event),
            samples: event.cost.samples,
            period: event.cost.period,
            off_cpu: off_cpu::of_event(profile, index).map(|cost| cost.period),
            unsampled: event.unsampled,
            read_at: event.read_at.as_deref(),
            lost: event.stats.lost(),
            buffer_overflows: event.stats.overflows,
            coverage: event.stats.counter_time.share(),
            stacks: (!ends.is_empty()).then(|| StackEnd::ALL.map(count_of).into()),
            rows: ranked_rows(
                breakdown,
                &[index],
                options.ranking,
                options.percent_limit.unwrap_or(0.0),
            )
            .into_iter()
            .map(row)
            .collect(),
        }
    });
    let recordings = profile.sources.iter().map(Recording::from).collect();
    write_json(out, &Document { schema: SCHEMA, recordings, events: events.collect(), notes })
}
