//! Continuous profiling: rotated files, the flight recorder, pipes, the time of day and pushing.

mod firefox;
#[cfg(feature = "push")]
mod push;
#[cfg(feature = "push")]
mod receiver;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::needs::{perf_events, tool};
use crate::harness::{Finished, Lab, Run, wait_until};
use crate::scope::json;

/// Every page fault is a sample, so the counts are exact.
const FAULTS: &str = "record -e page-faults -c 1 --call-graph fp";

fn prepared(lab: Lab) -> Lab {
    lab.source("touch.h");
    lab.build("cued", "").sh("mkdir out");
    lab
}

/// A recorder of `cued`.
struct Recorder {
    process: Child,
    echoes: BufReader<ChildStdout>,
}

impl Recorder {
    fn start(lab: &Lab, options: &str) -> Self {
        Self::of(lab.perfmon(&format!("{FAULTS} -o out/p.data {options} -- ./cued")))
    }

    fn of(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        Self { echoes: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// False if the program has ended.
    fn cue(&mut self, line: &str) -> bool {
        let _ = writeln!(self.process.stdin.as_mut().unwrap(), "{line}");
        self.echoes.read_line(&mut String::new()).unwrap() > 0
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
    }

    /// Returns the name of the piece that this ends.
    fn switch(&self, lab: &Lab) -> String {
        let earlier = pieces(lab);
        self.signal(Signal::SIGUSR2);
        let new = || pieces(lab).into_iter().find(|name| !earlier.contains(name));
        wait_until("there is a new piece", || new().is_some());
        new().unwrap()
    }

    fn end(self) -> Finished {
        self.process.wait_with_output().unwrap().into()
    }
}

fn pieces(lab: &Lab) -> Vec<String> {
    let names = lab.path("out").read_dir().unwrap().map(|it| it.unwrap().file_name());
    let names = names.map(|name| format!("out/{}", name.display()));
    let mut names: Vec<_> = names.filter(|it| it.ends_with(char::is_numeric)).collect();
    names.sort();
    names
}

/// Those of `early` and of `late`.
fn faults(lab: &Lab, options: &str) -> [u64; 2] {
    let stacks = lab.stacks(&format!("--no-inline {options}"));
    ["early", "late"].map(|name| {
        let own = stacks.iter().filter(|(stack, _)| stack.last().unwrap() == name);
        own.inspect(|(stack, _)| assert_eq!(stack[0], "cued")).map(|(_, count)| count).sum()
    })
}

#[test]
fn each_piece_stands_alone_and_no_sample_is_lost_or_doubled() {
    need!(perf_events());
    for lab in Lab::for_each_user().into_iter().map(prepared) {
        let mut recorder = Recorder::start(&lab, "--switch-output");
        recorder.cue("early 300");
        let first = recorder.switch(&lab);
        recorder.cue("fork 70");
        recorder.cue("early 20");
        let second = recorder.switch(&lab);
        // These switches fall among the samples.
        for _ in 0..20 {
            recorder.signal(Signal::SIGUSR2);
            recorder.cue("late 500");
            sleep(Duration::from_millis(10));
        }
        recorder.end().succeeds().says("pieces, out/p.data.TIMESTAMP").says("report -i out");
        lab.sh("rm cued; test ! -e out/p.data");
        assert_eq!(faults(&lab, &format!("-i {first}")), [300, 0]);
        assert_eq!(faults(&lab, &format!("-i {second}")), [20, 70]);
        assert_eq!(faults(&lab, "-i out"), [320, 10_070]);
    }
}

#[test]
fn pieces_end_by_time_or_size_and_only_the_newest_stay() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    lab.sh("echo notes > out/p.data.2001010100000000");
    for (option, cue) in [("100ms", "late 10"), ("8K", "late 2000")] {
        let mut recorder =
            Recorder::start(&lab, &format!("--switch-output {option} --switch-max-files 2"));
        let mut seen = std::collections::BTreeSet::from_iter(pieces(&lab));
        let wanted = seen.len() + 4;
        wait_until("there have been four pieces", || {
            recorder.cue(cue);
            seen.extend(pieces(&lab));
            seen.len() >= wanted
        });
        recorder.end().succeeds();
        let left = pieces(&lab);
        assert!(left.len() == 3 && left[0].contains(".2001"), "{left:?}");
    }
}

#[test]
fn the_greatest_size_ends_the_run() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let mut recorder = Recorder::start(&lab, "--max-size 20K");
    wait_until("the program is ended", || !recorder.cue("late 2000"));
    recorder.end().succeeds().says("reached --max-size");
    assert!(faults(&lab, "-i out/p.data")[1] > 0);
}

#[test]
fn a_kill_loses_no_piece_nor_what_was_flushed() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let mut recorder = Recorder::start(&lab, "--switch-output=signal");
    recorder.cue("early 100");
    recorder.switch(&lab);
    recorder.cue("late 50");
    wait_until("the samples are on disk", || faults(&lab, "-i out") == [100, 50]);
    recorder.signal(Signal::SIGKILL);
    recorder.end();
    assert_eq!(faults(&lab, "-i out --time 0s..1h"), [100, 50]);
    lab.perfmon("report -i out").run().succeeds().says("did not finish it (p.data)");

    // Restarts keep it too, and no other file in the folder counts.
    for _ in 0..2 {
        Recorder::start(&lab, "--overwrite").end().succeeds();
    }
    lab.sh("cd out; for piece in p.data.2*; do cp $piece $piece.bak; done; echo PERFILE2 > p.data.2001010100000000");
    assert_eq!(faults(&lab, "-i out"), [100, 50]);
    lab.perfmon("report -i out").run().succeeds().says("(p.data.2001010100000000)");
}

#[test]
fn clearing_the_folder_does_not_end_the_recording() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let mut recorder = Recorder::start(&lab, "--switch-output=signal");
    recorder.cue("early 5");
    wait_until("there is a file", || lab.path("out/p.data").exists());
    lab.sh("rm out/*");
    recorder.signal(Signal::SIGUSR2);
    wait_until("there is a new file", || lab.path("out/p.data").exists());
    recorder.cue("late 6");
    recorder.end().succeeds();
    assert_eq!(faults(&lab, "-i out"), [0, 6]);
}

#[test]
fn the_flight_recorder_keeps_the_latest_and_writes_it_when_asked_or_on_a_crash() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    lab.sh("mkfifo ctl");
    let mut recorder = Recorder::start(&lab, "--overwrite --control fifo:ctl");
    recorder.cue("early 100");
    let first = recorder.switch(&lab);
    recorder.cue("late 40");
    lab.sh("echo snapshot > ctl");
    wait_until("there is a second piece", || pieces(&lab).len() == 2);
    recorder.cue("fork 7");
    recorder.cue("crash 0");
    recorder.end().exits(134);
    for (piece, expected) in
        [(&*first, [100, 0]), (&pieces(&lab)[1], [0, 40]), ("out/p.data", [0, 7])]
    {
        assert_eq!(faults(&lab, &format!("-i {piece}")), expected);
    }

    let mut recorder = Recorder::start(&lab, "--overwrite --keep 4s");
    recorder.cue("early 100");
    // Stretches end at least twice a second.
    for _ in 0..4 {
        sleep(Duration::from_secs(2));
        recorder.cue("late 0");
    }
    recorder.cue("late 30");
    recorder.end().succeeds().says(" kept, ");
    assert_eq!(faults(&lab, "-i out/p.data"), [0, 30]);
}

#[test]
fn sigusr2_does_not_end_a_plain_recording() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let mut recorder = Recorder::start(&lab, "");
    recorder.cue("early 5");
    recorder.signal(Signal::SIGUSR2);
    recorder.cue("late 6");
    recorder.end().succeeds();
    assert_eq!((faults(&lab, "-i out/p.data"), pieces(&lab).len()), ([5, 6], 0));
}

#[test]
fn a_pipe_carries_the_names_and_perf_reads_it_and_the_pieces() {
    need!(perf_events(), tool("perf"));
    let lab = prepared(Lab::new());
    let perfmon = lab.perfmon_path().display();
    let record = format!("echo early 123 | {perfmon} {FAULTS}");
    lab.sh(&format!("{record} -o - ./cued > piped")).says("early 123").says("in standard output");
    lab.sh(&format!("{record} -o out/p.data --switch-output=1min ./cued"));
    lab.sh(&format!("{record} -o flight --overwrite ./cued"));
    for input in ["- < piped", &pieces(&lab)[0], "flight"] {
        let lines = lab.sh(&format!("perf script -G --no-inline -F comm,ip,sym -i {input}")).stdout;
        let is_early = |line: &&str| line.contains("cued") && line.ends_with(" early");
        assert_eq!(lines.lines().filter(is_early).count(), 123, "{input}: {lines}");
    }
    lab.sh(&format!("head -c -50 piped | {perfmon} report -i -")).says("incomplete").says("early");
    lab.sh("rm cued");
    assert_eq!(faults(&lab, "-i piped"), [123, 0]);
    lab.sh(&format!("cat piped | {perfmon} report -i -"))
        .says("touch.h:9")
        .says("Profile of ./cued");
}

#[test]
fn a_time_of_day_picks_samples_and_only_their_pieces_are_read() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    let now = || lab.sh("date +%T.%N").stdout.trim().to_owned();
    let mut recorder = Recorder::start(&lab, "--switch-output=signal");
    let start = now();
    recorder.cue("early 100");
    let first = recorder.switch(&lab);
    sleep(Duration::from_millis(1200));
    recorder.cue("late 1");
    let middle = now();
    recorder.cue("late 200");
    let end = now();
    recorder.cue("late 4");
    recorder.end().succeeds();

    assert_eq!(faults(&lab, &format!("-i out --time {middle}..{end}")), [0, 200]);
    assert_eq!(faults(&lab, &format!("-i out --time ..{middle}")), [100, 1]);
    assert_eq!(faults(&lab, &format!("-i {} --time {end}..", pieces(&lab)[1])), [0, 4]);
    lab.perfmon(&format!("report -i out --time {middle}..")).run().says("(1 piece, ");
    lab.perfmon("report -i out --time 2001-01-01T10:00..10:05").run().exits(1).says("runs from");
    let diff =
        format!("diff out out -j --no-inline --before-time {start}..{middle} --time {middle}..");
    let diff = json(&lab.perfmon(&diff).run().succeeds().stdout);
    let mut rows = diff["events"][0]["rows"].as_array().unwrap().iter();
    let late = rows.find(|row| row["symbol"] == "late").unwrap();
    assert_eq!((late["before"].as_u64(), late["after"].as_u64()), (Some(1), Some(204)));

    let times = format!("script -i {first} -F tod --focus early --ns");
    let times = lab.perfmon(&times).run().succeeds().stdout;
    let time = times.split_whitespace().nth(1).unwrap();
    // Unless midnight fell in between.
    assert!(start > middle || (&*start..&*middle).contains(&time), "{start} {time} {middle}");
}

#[test]
fn a_process_has_its_name_cgroup_and_container() {
    need!(perf_events());
    let lab = prepared(Lab::new());
    // /proc is read, so a file of our own stands in for a container's cgroup.
    lab.build("overlay", "-shared -fPIC -ldl");
    let mut command =
        lab.perfmon(&format!("{FAULTS} --switch-output=signal -o out/p.data -- ./cued"));
    command.env("LD_PRELOAD", lab.path("overlay")).env("OVERLAY", lab.path("root"));
    let mut recorder = Recorder::of(command);
    recorder.cue("early 10");
    recorder.switch(&lab);
    let pid =
        json(&lab.perfmon("report -j -s pid -i out").run().stdout)["events"][0]["rows"][0]["pid"]
            .clone();
    let id = "c0ffee".repeat(11)[..64].to_owned();
    lab.sh(&format!(
        "mkdir -p root/proc/{pid}; echo 0::/pods/docker-{id}.scope > root/proc/{pid}/cgroup"
    ));
    recorder.cue("late 20");
    recorder.switch(&lab);
    recorder.end().succeeds();
    for (filter, expected) in [
        (&*format!("--container docker://{id}"), [0, 20]),
        ("--cgroup pods", [0, 20]),
        ("--cgroup pod", [0, 0]),
        ("--process cued", [10, 20]),
    ] {
        assert_eq!(faults(&lab, &format!("-i out {filter}")), expected, "{filter}");
    }
    lab.perfmon("report -i out -s process,container").run().says("c0ffeec0ffee");
    let table = lab.perfmon(&format!("report -i {} -s cgroup", pieces(&lab)[0])).run().stdout;
    assert!(table.contains(" /") && !table.contains("perfmon-"), "{table}");
}

#[test]
fn what_cannot_be_meant_is_refused() {
    need!(perf_events());
    for (options, remedy) in [
        ("--switch-output true", "put -- before it"),
        ("--switch-output=1s -o - true", "pieces are files"),
        ("--overwrite -o /dev/null true", "pieces are files"),
        ("--overwrite --switch-output=1M true", "give --switch-output a time"),
        ("--switch-max-files 3 true", "--switch-output"),
        ("--keep 5s true", "--overwrite"),
        ("--overwrite -e {cpu-clock,faults}:S true", ":S"),
    ] {
        Lab::new().perfmon(&format!("record {options}")).run().exits(2).says(remedy);
    }
}

#[test]
fn a_recording_of_format_version_5_has_its_arguments() {
    let lab = Lab::new();
    let fixture = format!("{}/tests/fixtures/version-5.data", env!("CARGO_MANIFEST_DIR"));
    std::fs::copy(fixture, lab.path("perfmon.data")).unwrap();
    assert_eq!(faults(&lab, ""), [30, 12]);
    lab.perfmon("report --sort args").run().succeeds().says("one argument");
}

#[test]
fn a_piece_and_a_pipe_of_format_version_4_open_whole() {
    let lab = Lab::new();
    for kind in ["piece", "pipe"] {
        let fixture =
            format!("{}/tests/fixtures/version-4-{kind}.data", env!("CARGO_MANIFEST_DIR"));
        std::fs::copy(fixture, lab.path("perfmon.data")).unwrap();
        assert_eq!(faults(&lab, "--time 2026-12-29T00:00..2027-01-01T00:00"), [30, 12]);
        assert_eq!(faults(&lab, "--cgroup /")[0], 30);
    }
}
