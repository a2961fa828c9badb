//! `record` against the model.

use std::sync::Mutex;

use super::bench::Bench;
use super::model::Signal::Ref;
use super::model::{Monitor, while_ticking};
use crate::harness::{Event, Finished, Lab, Run, assert_near};

/// A period of 1000 is passed at 1200. The chip then waits for its sample, so that a busy machine
/// cannot give a few samples all the weight.
pub fn traffic(monitor: &mut Monitor) {
    if !monitor.has_overflow() {
        monitor.occur(Ref(22), 900);
        monitor.occur(Ref(15), 300);
        monitor.pass(300);
    }
}

/// Within five standard errors.
#[track_caller]
pub fn assert_split(event: &Event) {
    assert!(event.samples >= 100, "only {} samples", event.samples);
    for (function, share) in [("heavy", 60.0_f64), ("medium", 30.0), ("light", 10.0)] {
        let error = (share * (100.0 - share) / event.samples as f64).sqrt();
        assert_near(function, event.share(function), share, 5.0 * error);
    }
    assert!(event.share("main") > 90.0, "stacks do not reach main");
}

fn record(arguments: &str) -> (Lab, Finished) {
    let bench = Bench::new();
    let mut command = bench.perfmon("record", arguments);
    bench.lab.build("split", "");
    let monitor = Mutex::new(bench.monitor);
    let finished = while_ticking(&monitor, traffic, || command.run()).succeeds();
    monitor.into_inner().unwrap().assert_restored();
    (bench.lab, finished)
}

#[test]
fn samples_divide_as_the_time_does_and_weigh_what_elapsed() {
    let (lab, finished) = record("-e ecm.dispatch -c 1000 ./split 2500");
    finished.says("mean period of 1200");
    let event = &lab.report("")[0];
    assert_split(event);
    assert_eq!(event.period, 1200 * event.samples);
    lab.perfmon("report").run().succeeds().says("machine-wide").says("skid");
}

#[test]
fn the_clock_and_a_chain_overflow_in_their_high_word() {
    for events in ["", "-e ecm.dispatch/chain/"] {
        let (lab, _) = record(&format!("{events} -c 1000 ./split 300"));
        let event = &lab.report("")[0];
        assert!(event.samples > 1);
        assert_eq!(event.period, 1200 * event.samples);
    }
}

#[test]
fn freezing_on_overflow_makes_every_period_exact() {
    let (lab, finished) = record("-e ecm.dispatch/freeze/ -c 1000 ./split 300");
    finished.says("frozen from each overflow");
    let event = &lab.report("")[0];
    assert!(event.samples > 1);
    assert_eq!(event.period, 1000 * event.samples);
}

#[test]
fn a_group_is_read_at_its_leaders_overflows() {
    let (lab, _) = record("-e {ecm.dispatch,l2.inst_hits}:S -c 1000 ./split 300");
    let [leader, member] = &*lab.report("") else { panic!("there are not two events") };
    assert!(leader.samples > 1);
    assert_near("the ratio", member.period as f64 / leader.period as f64, 3.0, 0.2);
}

#[test]
fn at_a_frequency_the_weights_add_up_to_traffic_that_never_waits() {
    let bench = Bench::new();
    let mut command = bench.perfmon("record", "-e ecm.dispatch -F 200 ./split 1000");
    bench.lab.build("split", "");
    let mut offered = 0;
    let tick = |monitor: &mut Monitor| {
        monitor.occur(Ref(15), 5_000_000);
        offered += if monitor.is_frozen() { 0 } else { 5_000_000_u64 };
    };
    while_ticking(&Mutex::new(bench.monitor), tick, || command.run()).succeeds();
    let weight = bench.lab.report("")[0].period;
    assert_near("the share of events in samples", weight as f64 / offered as f64, 1.0, 0.1);
}

#[test]
fn the_registers_are_restored_when_a_recording_is_terminated() {
    let bench = Bench::new();
    let mut command = bench.perfmon("record", "-e ecm.dispatch -c 1000 sh -c");
    command.arg("sleep 0.1; kill -TERM $PPID; exec sleep 100");
    let monitor = Mutex::new(bench.monitor);
    while_ticking(&monitor, traffic, || command.run()).exits(143);
    monitor.into_inner().unwrap().assert_restored();
}
