//! Races on CPython: deep, changing stacks over several libraries.

use anyhow::{Context, Result};
use nix::unistd::{Uid, getuid};

use crate::contest::{Contest, Unit};
use crate::process::measure;
use crate::tools::Recorder::{self, Perf, PerfCompressed, Perfmon, Samply};
use crate::tools::Track;

/// At this rate no script's frames are read, so that all the tools do the same job.
pub const HERTZ: u32 = 10_007;
const NATIVE_ONLY: &str = "--no-symbols";
const ROUNDS: u32 = 40;
pub const NOBODY: Uid = Uid::from_raw(65534);

pub fn workload(track: &Track, rounds: u32) -> Result<String> {
    Ok(format!("{} mixed.py {rounds}", interpreter(track)?))
}

/// The interpreter itself, since `python3` may be a script that finds it.
fn interpreter(track: &Track) -> Result<String> {
    track.fetch("tests/programs/mixed.py")?;
    let python = track.output("python3 -c 'import sys; print(sys.executable)'")?;
    Ok(shlex::try_quote(&python)?.into())
}

pub fn on_every_core(program: &str) -> Result<String> {
    let script = format!("seq $(nproc) | xargs -P 0 -I unused {program}");
    Ok(format!("sh -c {}", shlex::try_quote(&script)?))
}

pub fn record(track: &Track) -> Result<()> {
    race_recorders(track, "Recording CPython", HERTZ, &workload(track, ROUNDS)?, 5)
}

pub fn race_recorders(
    track: &Track,
    title: &str,
    hertz: u32,
    program: &str,
    rounds: usize,
) -> Result<()> {
    let columns = [
        ("Own CPU a sample", Unit::Seconds),
        ("Size a sample", Unit::Bytes),
        ("Samples", Unit::Count),
        ("Lost", Unit::Percent),
        ("Truncated", Unit::Percent),
        ("Peak memory", Unit::Bytes),
    ];
    let mut contest = Contest::new(format!("{title} at {hertz} Hz"), columns);
    for recorder in [Perfmon, PerfCompressed, Perf, Samply].into_iter().filter(|&it| track.has(it))
    {
        contest.enter(recorder.name(), move || {
            let measured = measure(track.record(recorder, hertz, program))?;
            let contents = track.contents(recorder)?;
            Ok([
                Some(measured.cpu_seconds / contents.samples),
                Some(contents.bytes / contents.samples),
                Some(contents.samples),
                contents.lost_percent,
                contents.truncated_percent,
                measured.own_peak_bytes,
            ])
        });
    }
    contest.run(rounds)
}

pub fn report(track: &Track) -> Result<()> {
    let program = workload(track, ROUNDS)?;
    for recorder in [Perfmon, Perf] {
        measure(track.record(recorder, HERTZ, &program))?;
    }
    let size = |recorder| -> Result<String> {
        let contents = track.contents(recorder)?;
        Ok(format!("{} samples in {:.1} MB", contents.samples, contents.bytes / 1e6))
    };
    let reporters = [
        ("perfmon on its own", "./perfmon report -g -i perfmon.data"),
        ("perfmon on perf's", "./perfmon report -g -i perf.data"),
        ("perf", "perf report --stdio -g -i perf.data"),
        ("perf --no-inline", "perf report --stdio -g --no-inline -i perf.data"),
        ("samply import, no names", "samply import --save-only -o samply.json perf.data"),
        ("reading perf's file", "cat perf.data"),
    ];
    let title =
        format!("report -g of CPython: perfmon has {}, and perf {}", size(Perfmon)?, size(Perf)?);
    track.time(&title, &reporters, 15)
}

/// perf's copies of stacks are unwound as perfmon's own are, with no kernel to set the pace.
pub fn replay(track: &Track) -> Result<()> {
    measure(track.record(Perf, HERTZ, &on_every_core(&workload(track, 2 * ROUNDS)?)?))?;
    let report = "./perfmon report -g -i perf.data";
    let title = format!("Unwinding {} samples of perf's", track.contents(Perf)?.samples);
    track.time(&title, &[("every core", report), ("one core", &format!("taskset 1 {report}"))], 9)
}

pub fn slowdown(track: &Track) -> Result<()> {
    const PAIRS: u32 = 30;
    track.fetch("benches/programs/paired.py")?;
    track.output("mkfifo control ack")?;
    let python = &interpreter(track)?;
    let mut contest = Contest::new("CPython's own time", [("Slowdown", Unit::Percent)]);
    let entries = [
        ("perfmon at 999 Hz, native frames", Perfmon, 999, NATIVE_ONLY, "enable"),
        ("the same, never switched on", Perfmon, 999, NATIVE_ONLY, "disable"),
        ("perfmon at 999 Hz, Python's frames", Perfmon, 999, "", "enable"),
        ("perf -z at 999 Hz", PerfCompressed, 999, "", "enable"),
    ];
    for (name, recorder, hertz, options, request) in entries {
        contest.enter(name, move || {
            let program = format!("{options} --control fifo:control,ack {python} paired.py control ack {request} {PAIRS}");
            let stderr = measure(track.record(recorder, hertz, &program))?.stderr;
            let ratio =
                stderr.lines().find_map(|it| it.strip_prefix("ratio ")?.parse::<f64>().ok());
            Ok([Some(100.0 * (ratio.context("the program did not time itself")? - 1.0))])
        });
    }
    contest.run(7)
}

pub fn loss(track: &Track) -> Result<()> {
    let columns = [
        ("Lost", Unit::Percent),
        ("Full buffers", Unit::Count),
        ("Truncated", Unit::Percent),
        ("Stack copy", Unit::Bytes),
        ("Samples", Unit::Count),
    ];
    let own_program = &on_every_core(&workload(track, ROUNDS)?)?;
    // Ours may be in a home that others cannot enter.
    let system_program = &on_every_core(&format!("/usr/bin/python3 mixed.py {ROUNDS}"))?;
    let mut users = vec![("", getuid(), own_program)];
    users.extend(getuid().is_root().then_some((", unprivileged", NOBODY, system_program)));

    let mut contest = Contest::new(format!("CPython on every core at {HERTZ} Hz"), columns);
    for (label, user, program) in users {
        for recorder in [Perfmon, PerfCompressed, Perf] {
            contest.enter(format!("{}{label}", recorder.name()), move || {
                measure(track.record_as(user, recorder, HERTZ, program))?;
                let contents = track.contents(recorder)?;
                let copy = stack_copy(track, recorder)?;
                Ok([
                    contents.lost_percent,
                    contents.overflows,
                    contents.truncated_percent,
                    copy,
                    Some(contents.samples),
                ])
            });
        }
    }
    contest.run(5)
}

/// How much of the stack each sample of the latest recording could hold.
fn stack_copy(track: &Track, recorder: Recorder) -> Result<Option<f64>> {
    let attributes = track.output(&format!("perf evlist --force -v -i {}", recorder.file()))?;
    let (_, field) = attributes.split_once("sample_stack_user: ").unwrap_or_default();
    Ok(field.split([',', '\n']).next().and_then(|bytes| bytes.parse().ok()))
}
