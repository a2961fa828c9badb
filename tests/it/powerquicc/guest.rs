//! The PowerPC build on a PowerPC kernel, with the model behind the registers.

use std::fs;
use std::sync::Mutex;
use std::time::Duration;

use super::bench::Counts;
use super::board::{Board, prepared};
use super::fixture;
use super::model::Signal::{Own, Ref};
use super::model::{Monitor, while_ticking};
use super::sampling::{assert_split, traffic};
use crate::harness::{Event, Finished};

const STAT: &str = "/perfmon stat --backend powerquicc";
const RECORD: &str = "/perfmon record -v --backend powerquicc -e ecm.dispatch -c 1000";

/// A third of the traffic's pace, as the guest is slow to take a sample.
fn slow_traffic() -> impl FnMut(&mut Monitor) + Send {
    let mut ticks = 0_u64;
    move |monitor| {
        ticks += 1;
        if ticks.is_multiple_of(3) {
            traffic(monitor);
        }
    }
}

/// How many samples a run gets depends on the host's speed, so it grows until there are enough.
fn record_split(board: &Board, record: &str) -> Finished {
    let has_enough =
        |run: &Finished| !["are rough", "no samples"].iter().any(|it| run.stdout.contains(it));
    let mut runs = [250, 750, 2250, 6750]
        .into_iter()
        .map(|rounds| board.run(&format!("{record} /split {rounds}")).succeeds());
    runs.find(has_enough).expect("a run with 100 samples")
}

/// The first event of a recording, on which the guest's report and this machine's agree.
fn reported(board: &Board, recording: &str) -> Event {
    board.run(&format!("/perfmon report -i /{recording} --format json -o /report")).succeeds();
    let events =
        |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap()["events"].take();
    let in_guest = events(&fs::read_to_string(board.fetch("report")).unwrap());
    board.fetch(recording);
    let event = board.lab.report(&format!("-i {recording}")).remove(0);
    assert_eq!(in_guest[0]["period"], event.period);
    for (theirs, ours) in in_guest[0]["rows"].as_array().unwrap().iter().zip(&event.rows) {
        assert_eq!(
            (&theirs["symbol"], &theirs["total"]),
            (&(*ours.symbol).into(), &ours.total.into())
        );
    }
    event
}

#[track_caller]
fn assert_whole_stacks(board: &Board, recording: &str) {
    let stacks = board.lab.stacks(&format!("-i {recording}"));
    let in_workload = stacks.iter().filter(|(frames, _)| frames.last().unwrap() == "mix");
    assert!(in_workload.clone().count() >= 3);
    for (frames, _) in in_workload {
        assert!(frames[1] != "[truncated]" && frames[frames.len() - 3] == "main", "{frames:?}");
    }
}

#[test]
#[ignore = "run by tests/guests/powerpc"]
fn a_board_without_a_monitor_says_so() {
    let (board, _) = Board::boot("stock");
    let refused = board.run(&format!("{STAT} /split 1")).exits(125);
    refused.says("/dev/mem at 0xe00e1000 does not answer");
    board.run(&format!("{STAT} -e ecm.dispatch /split 1")).exits(2).says("is an mpc8544");

    let (board, monitor) = Board::boot("qoriq");
    for device in ["", "--device /dev/mem"] {
        board.run(&format!("{STAT} {device} /split 1")).exits(125).says("shows no MPC85xx");
    }
    monitor.assert_restored();
}

#[test]
#[ignore = "run by tests/guests/powerpc"]
fn perf_events_count_and_sample_with_whole_stacks() {
    let (board, _) = Board::boot("stock");
    board.run("/perfmon stat /split 5").succeeds().says("task-clock");
    record_split(&board, "/perfmon record -v -e cpu-clock -F 300 -o /clock.data");
    assert_split(&reported(&board, "clock.data"));
    assert_whole_stacks(&board, "clock.data");
}

#[test]
#[ignore = "run by tests/guests/powerpc"]
fn stat_is_exact_through_dev_mem() {
    let (board, monitor) = Board::boot("mpc8555");
    let stopped = board.run(&format!("{STAT} /split 1")).exits(125);
    stopped.says("its clock, PMC0, does not move");
    monitor.assert_restored();

    let monitor = Mutex::new(monitor);
    let events = "ecm.dispatch,c1.57/chain/,cycles/start=ref36,stop=ref26/";
    let script = || {
        for _ in 0..3 {
            monitor.lock().unwrap().occur(Ref(15), 4_000_000_007);
            std::thread::sleep(Duration::from_secs(2));
        }
        let mut monitor = monitor.lock().unwrap();
        monitor.occur(Own(1, 57), 50 << 32 | 7);
        monitor.occur(Ref(36), 1);
        monitor.pass(5_000_000_000);
        monitor.occur(Ref(26), 1);
    };
    let run = || {
        board.run(&format!("{STAT} {STAT} /split 1")).exits(125).says("is busy");
        board.run_around(&format!("{STAT} --json -e {events}"), script).succeeds()
    };
    let counts = Counts::parse(&while_ticking(&monitor, |monitor| monitor.pass(1), run).stdout);
    assert_eq!(counts.values(), [12_000_000_021, 50 << 32 | 7, 5_000_000_000, 20_000_000_000]);
    monitor.into_inner().unwrap().assert_restored();
}

#[test]
#[ignore = "run by tests/guests/powerpc"]
fn latencies_are_timed_by_the_device_trees_clock() {
    let (board, monitor) = Board::boot("uio");
    let monitor = Mutex::new(monitor);
    let script = || monitor.lock().unwrap().operate(Ref(41), 100, 7);
    let run = || board.run_around(&format!("{STAT} --json --latency ref41"), script).succeeds();
    let sweep = Counts::parse(&while_ticking(&monitor, |monitor| monitor.pass(1), run).stdout);
    assert_eq!(sweep.column("buckets", "count"), [0, 0, 7, 0, 0, 0, 0, 0]);
    assert_eq!(sweep.0["buckets"][2]["to_time"], 512);
    assert_eq!(sweep.0["buckets"][2]["share"], 1.0);
}

#[test]
#[ignore = "run by tests/guests/powerpc"]
fn record_polls_where_no_interrupt_comes() {
    let cases = [("mpc8555", "dwarf", "were polled for"), ("uio", "fp", "did not interrupt")];
    for (device_tree, stacks, note) in cases {
        let (board, monitor) = Board::boot(device_tree);
        let monitor = Mutex::new(monitor);
        let run =
            || record_split(&board, &format!("{RECORD} --call-graph {stacks} -o /polled.data"));
        while_ticking(&monitor, slow_traffic(), run).says(note);
        assert_split(&reported(&board, "polled.data"));
        monitor.into_inner().unwrap().assert_restored();
    }
}

#[test]
#[ignore = "run by tests/guests/powerpc"]
fn record_takes_the_interrupt_through_uio() {
    let (board, monitor) = Board::boot("uio");
    let (monitor, mut traffic, mut line) =
        (Mutex::new(monitor), slow_traffic(), board.interrupt_line());
    let tick = |monitor: &mut Monitor| {
        traffic(monitor);
        line(monitor.interrupts());
    };
    while_ticking(&monitor, tick, || {
        let finished = record_split(&board, &format!("{RECORD} -o /split.data"));
        assert!(!finished.stdout.contains("polled"), "{}", finished.stdout);
        record_split(&board, &format!("{RECORD} --no-symbols -o /no-symbols.data"));
        let through_memory = format!("{STAT} --device /dev/mem /split 1");
        board.run(&format!("{STAT} --device /dev/uio0 {through_memory}")).says("is busy");
    });
    monitor.into_inner().unwrap().assert_restored();

    let event = reported(&board, "split.data");
    assert_split(&event);
    assert_whole_stacks(&board, "split.data");
    assert_eq!(event.period, 1200 * event.samples);
    let interrupts = fs::read_to_string(board.fetch("sys/class/uio/uio0/event")).unwrap();
    assert!(interrupts.trim().parse::<u64>().unwrap() >= event.samples);

    let files = [
        board.fetch("no-symbols.data"),
        board.lab.path("split.data"),
        prepared().join("root/split"),
    ];
    assert_split(
        &board.lab.report(&format!("-i no-symbols.data --symfs {}/root", prepared().display()))[0],
    );
    if std::env::var_os("PERFMON_REGENERATE").is_some() {
        for file in files {
            fs::copy(&file, fixture::folder().join(file.file_name().unwrap())).unwrap();
        }
    }
}
