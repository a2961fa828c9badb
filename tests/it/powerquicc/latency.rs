//! `stat --latency` against the model.

use super::bench::{Bench, Counts};
use super::model::Monitor;
use super::model::Signal::Ref;

fn fetches(monitor: &mut Monitor, scale: u64) {
    for (cycles, times) in [(20, 50), (100, 600), (128, 200), (129, 100), (700, 45), (5000, 5)] {
        monitor.operate(Ref(41), cycles, times * scale);
    }
}

#[test]
fn one_run_draws_the_histogram() {
    let mut bench = Bench::new();
    let counting = bench.start("--latency tsec1.rxbd_read_latency/ccb-hz=250M/");
    fetches(&mut bench.monitor, 1);
    let shown = counting.finish().succeeds().says("p50 64 to 128, p90 128 to 256, p99 512 to");
    let row = |start: &str| {
        let line = shown.stderr.lines().find(|line| line.trim_start().starts_with(start));
        line.unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let bar = "#".repeat(40);
    assert_eq!(row("64 to"), format!("64 to 128 256 ns to 512 ns 800 80.0% 85.0% {bar}"));
    assert_eq!(row("256 to"), "256 to 512 1.02 us to 2.05 us 0 0.0% 95.0%");
    assert_eq!(row("over"), "over 2,048 over 8.19 us 5 0.5% 100.0% #");
    bench.monitor.assert_restored();
}

#[test]
fn a_long_sweep_never_subtracts_one_run_from_another() {
    let mut bench = Bench::new();
    let mut counting = bench.start("--json --latency ref41 --thresholds 1000,20..160:20,500");
    fetches(&mut bench.monitor, 1);
    counting.end_command();
    assert!(counting.command_starts());
    fetches(&mut bench.monitor, 10);

    let sweep = Counts::parse(&counting.finish().succeeds().stderr);
    assert_eq!(sweep.0["runs"], 2);
    assert_eq!(
        sweep.column("buckets", "to_cycles"),
        [20, 40, 60, 80, 100, 120, 140, 160, 496, 992]
    );
    assert_eq!(sweep.column("buckets", "count"), [50, 0, 0, 0, 600, 0, 300, 0, 0, 450, 50]);
    assert_eq!(sweep.0["buckets"][9]["share"], 0.045);
    assert_eq!(sweep.0["buckets"][9]["cumulative_share"], 0.995);
    assert!(sweep.0["buckets"][9]["to_time"].is_null());
}

#[test]
fn without_operations_there_are_no_shares() {
    let bench = Bench::new();
    let sweep = Counts::parse(&bench.start("--json --latency ref41").finish().succeeds().stderr);
    assert!(sweep.0["buckets"][0]["share"].is_null());
    sweep.notes("no operation was seen");
}
