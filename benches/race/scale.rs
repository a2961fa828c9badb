//! How time and memory grow with the number of samples.

use std::time::Duration;

use anyhow::Result;

use crate::contest::{Contest, Unit};
use crate::cpython::{on_every_core, workload};
use crate::process::{measure, measure_within};
use crate::tools::Recorder::Perfmon;
use crate::tools::Track;

/// As fast as the recorder keeps up with while every core is busy.
const HERTZ: u32 = 25_000;
/// Enough that the interpreter's start counts for little.
const TRIAL_ROUNDS: u32 = 40;

pub fn race(track: &Track) -> Result<()> {
    let record = |rounds| {
        let program = on_every_core(&workload(track, rounds)?)?;
        let measured = measure_within(track.record(Perfmon, HERTZ, &program), Duration::MAX)?;
        anyhow::Ok((measured, track.contents(Perfmon)?))
    };
    let samples_a_round = record(TRIAL_ROUNDS)?.1.samples / f64::from(TRIAL_ROUNDS);

    let columns = [
        ("Report", Unit::Seconds),
        ("Its memory", Unit::Bytes),
        ("diff to SVG", Unit::Seconds),
        ("Samples", Unit::Count),
        ("Lost", Unit::Percent),
        ("File", Unit::Bytes),
        ("Recorder's memory", Unit::Bytes),
    ];
    let mut contest =
        Contest::new(format!("report -g of CPython on every core at {HERTZ} Hz"), columns);
    for (name, samples) in [("100 thousand", 1e5), ("a million", 1e6), ("ten million", 1e7)] {
        let (recorded, contents) = record((samples / samples_a_round).ceil() as u32)?;
        let file = format!("{samples}.data");
        std::fs::rename(track.path(Perfmon.file()), track.path(&file))?;
        contest.enter(name, move || {
            let report = measure(track.command(&format!("./perfmon report -g -i {file}")))?;
            let diff = format!("./perfmon diff --format svg -o /dev/null {file} {file}");
            Ok([
                Some(report.seconds),
                report.peak_bytes,
                Some(measure(track.command(&diff))?.seconds),
                Some(contents.samples),
                contents.lost_percent,
                Some(contents.bytes),
                recorded.own_peak_bytes,
            ])
        });
    }
    contest.run(3)
}
