//! `stat`: exact counts, refusals that come before any write, and the state that is left behind.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::machine::{Clock, Machine, UNTIL_DONE};
use super::model::{Activity, Chip, Kernel, PMIOGET, PMIOSETUP, TSC_MEGAHERTZ};
use super::seccomp;
use crate::harness::{Lab, Run, wait_until};

const BURSTS: u64 = 7;

/// Seven bursts of this wrap a counter five times in both modes, and three in user mode alone.
fn wrapping(event: u8, bits: u32) -> Activity {
    let odd = u64::from(event);
    Activity { event, unit: 0, user: (1 << (bits - 1)) + odd, kernel: (1 << (bits - 2)) + 3 * odd }
}

fn both(activity: Activity) -> u64 {
    BURSTS * (activity.user + activity.kernel)
}

fn stat(machine: &Machine, options: &str) -> (Vec<u64>, Value) {
    let finished = machine.run(&format!("stat --json {options}"), UNTIL_DONE).succeeds();
    let document: Value = serde_json::from_str(&finished.stderr).unwrap();
    let events = document["events"].as_array().unwrap();
    (events.iter().map(|event| event["value"].as_u64().unwrap()).collect(), document)
}

#[test]
fn a_p6_counts_exactly_across_wraps_with_all_seven_requests() {
    need!(seccomp::available());
    let (cycles, instructions) = (wrapping(0x79, 40), wrapping(0xc0, 40));
    let machine = Machine::new("piii", Chip::P6, Kernel::Stock)
        .with(Clock::Bursts(BURSTS), &[cycles, instructions]);
    let (counts, document) = stat(&machine, "-e cycles,PMC6_INST_RETIRED:u");
    assert_eq!(counts, [both(cycles), BURSTS * instructions.user]);
    assert_eq!(document["backend"], "dev-perfmon");
    assert_eq!(document["tsc"]["cycles"], BURSTS * TSC_MEGAHERTZ);
    assert_eq!(document["tsc"]["hz"], TSC_MEGAHERTZ * 1_000_000);
    assert!(document["notes"].to_string().contains("machine-wide"));
    assert_eq!(machine.driver(|driver| BTreeSet::from_iter(driver.requests.clone()).len()), 7);
}

#[test]
fn any_rate_short_of_a_wrap_between_readings_is_counted_exactly() {
    need!(seccomp::available());
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..2 {
        let mut activity =
            |event| Activity { event, unit: 0, user: random.u64(..1 << 48), kernel: 0 };
        let activities = [0x76, 0xc0, 0xc2, 0xc3].map(&mut activity);
        let machine = Machine::new("k7", Chip::K7, Kernel::Patched(4))
            .with(Clock::Bursts(BURSTS), &activities);
        assert_eq!(stat(&machine, "-e r76,rc0,rc2,rc3").0, activities.map(both));
    }
}

#[test]
fn a_p6_event_of_counter_1_counts_alone_and_makes_room_for_another() {
    need!(seccomp::available());
    let (multiplies, misses) = (wrapping(0x12, 40), Activity { unit: 1, ..wrapping(0x2e, 40) });
    let hits = Activity { unit: 8, user: 5, ..misses };
    let machine = Machine::new("ppro", Chip::P6, Kernel::Stock)
        .with(Clock::Bursts(BURSTS), &[multiplies, misses, hits]);
    assert_eq!(stat(&machine, "-e mul,cache-misses").0, [both(multiplies), both(misses)]);

    let alone = Machine::new("ppro", Chip::P6, Kernel::Stock)
        .with(Clock::Wall, &[Activity { user: 1, kernel: 0, ..multiplies }]);
    let finished = alone.run("stat -x , -e mul", "sleep 0.01").succeeds();
    assert!(finished.stderr.split(',').next().unwrap().parse::<u64>().unwrap() >= 10_000);
}

#[test]
fn a_p5_takes_its_cycles_from_the_tsc_beside_two_counters() {
    need!(seccomp::available());
    let (instructions, branches) = (wrapping(0x16, 40), wrapping(0x12, 40));
    let machine = Machine::new("p5", Chip::P5, Kernel::Stock)
        .with(Clock::Bursts(BURSTS), &[instructions, branches]);
    assert_eq!(stat(&machine, "").0, [BURSTS * TSC_MEGAHERTZ, both(instructions), both(branches)]);
}

#[test]
fn a_k7_counts_48_bits_on_all_four_counters() {
    need!(seccomp::available());
    let activities = [0x76, 0xc0, 0xc2, 0xcf].map(|event| wrapping(event, 48));
    let machine =
        Machine::new("k7", Chip::K7, Kernel::Patched(4)).with(Clock::Bursts(BURSTS), &activities);
    let (counts, _) = stat(&machine, "-e cycles,instructions,branches,k7_fr_int_hardmask:k");
    assert_eq!(counts[..3], activities.map(both)[..3]);
    assert_eq!(counts[3], BURSTS * activities[3].kernel);
}

#[test]
fn what_the_driver_cannot_do_safely_is_refused_before_any_write() {
    need!(seccomp::available());
    let refusals = [
        (Machine::new("k7", Chip::K7, Kernel::Patched(2)), "cycles,instructions,branches", "NPMC"),
        (Machine::new("piii", Chip::P6, Kernel::Patched(4)), "cycles", "panic"),
    ];
    for (machine, events, reason) in refusals {
        machine.run(&format!("stat -e {events}"), "touch ran").exits(125).says(reason);
        assert!(machine.driver(|driver| driver.requests.iter().all(|&request| request == PMIOGET)));
        assert!(!machine.lab.path("ran").exists());
    }
    Machine::new("k7", Chip::K7, Kernel::Patched(2)).run("stat", "true").succeeds();
}

#[test]
fn without_a_tsc_frequency_only_the_tsc_is_missing() {
    need!(seccomp::available());
    let machine = Machine::new("p5", Chip::P5, Kernel::Stock);
    machine.driver(|driver| driver.knows_tsc_frequency = false);
    machine.run("stat -e cycles,branches", "true").exits(125).says("time-stamp");
    assert!(machine.driver(|driver| !driver.requests.contains(&PMIOSETUP)));
    let finished = machine.run("stat --json -e branches", "true").succeeds();
    assert_eq!(serde_json::from_str::<Value>(&finished.stderr).unwrap()["tsc"], Value::Null);
}

#[test]
fn a_second_user_is_told_busy_and_a_signal_frees_the_device() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    for (subcommand, signal) in [("stat", Signal::SIGTERM), ("record", Signal::SIGHUP)] {
        let first = machine.start(subcommand, &format!("touch {subcommand}; exec sleep 600"));
        wait_until("the command runs", || machine.lab.path(subcommand).exists());
        machine.run("stat", "true").exits(125).says("busy");
        assert!(machine.driver(|driver| driver.is_counting()));
        first.signal(signal);
        first.finish().exits(128 + signal as i32);
    }
    machine.run("stat", "exit 7").exits(7);
}

#[test]
fn the_counters_are_stopped_after_a_failure() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    machine.fail_a_read_after(0);
    machine.run("stat", "exec sleep 600").exits(125).says("PMIOREAD");
    machine.fail_a_read_after(50);
    machine.run("record", "exec sleep 600").exits(125).says("PMIOREAD");
}

#[test]
fn a_missing_or_foreign_device_is_explained() {
    let lab = Lab::new();
    let stat = |device| lab.perfmon(&format!("stat --cpu-model pii --device {device} true")).run();
    stat("absent").exits(125).says("PERFMON");
    lab.sh("touch plain");
    stat("plain").exits(125).says("not a perfmon(4) device");
}

#[test]
fn no_multiplex_finds_out_how_many_counters_the_driver_offers() {
    need!(seccomp::available());
    let activity = |event, user| Activity { event, unit: 0, user, kernel: 0 };
    let machine = Machine::new("k7", Chip::K7, Kernel::Patched(2))
        .with(Clock::Wall, &[activity(0x76, 1), activity(0xc0, 1), activity(0xc2, 1)]);
    let options = "stat --json --no-multiplex -e cycles,branch-misses,instructions,branches";
    let finished = machine.run(options, "sleep 0.01").succeeds();
    let document: Value = serde_json::from_str(&finished.stderr).unwrap();
    let has_counted = |event: usize| document["events"][event]["value"].as_u64().unwrap() > 0;
    assert_eq!([0, 1, 2, 3].map(has_counted), [true, false, true, true]);
    assert_eq!(document["passes"], 2);
}

#[test]
fn a_pause_stops_the_counters() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    machine.lab.sh("mkfifo ctl ack");
    let script = "ask() { echo $1 >ctl; read answer <ack; }
        sleep 1; ask enable; sleep 0.3; ask disable; sleep 1";
    let options = "--json -e instructions -D -1 --control fifo:ctl,ack";
    let finished = machine.run(&format!("stat {options}"), script).succeeds();
    let document: Value = serde_json::from_str(&finished.stderr).unwrap();
    let microseconds = document["events"][0]["value"].as_f64().unwrap() / 350.0;
    let measured = document["wall_time"].as_f64().unwrap() / 1e3;
    assert!(microseconds >= 3e5 && microseconds < measured + 9e5, "{document}");

    machine
        .run("record -D 1h", "sleep 0.1")
        .succeeds()
        .says("nothing was measured")
        .says(" 0 samples");
}

#[test]
fn metrics_share_the_two_counters() {
    need!(seccomp::available());
    let activity = |event, user| Activity { event, unit: 0, user, kernel: 0 };
    let machine = Machine::new("piii", Chip::P6, Kernel::Stock)
        .with(Clock::Bursts(BURSTS), &[activity(0x79, 800), activity(0xc0, 200)]);
    let (_, document) = stat(&machine, "-M ipc,cpi");
    assert_eq!([0, 1].map(|index| document["metrics"][index]["value"].clone()), [0.25, 4.0]);
}
