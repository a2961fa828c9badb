//! `stat` against the model.

use nix::sys::signal::{Signal as Unix, kill};

use super::bench::{Bench, Counts};
use super::model::Monitor;
use super::model::Signal::{Own, Ref};
use crate::harness::Run;

#[test]
fn counts_are_exact_across_several_wraps() {
    let mut bench = Bench::new();
    let counting = bench.start("--json -e ecm.dispatch,c1.57,REF22,cycles/ccb-hz=250M/");
    for _ in 0..5 {
        bench.monitor.occur(Ref(15), 4_000_000_007);
        bench.monitor.occur(Own(1, 57), 2_147_483_648);
        bench.monitor.pass(10_000_000_001);
        counting.await_poll();
    }
    bench.monitor.occur(Ref(22), 3);
    // What a selector without the 64, or on another counter, would count.
    bench.monitor.occur(Own(2, 57), 1);
    bench.monitor.operate(Ref(57), 9, 1);

    let counts = Counts::parse(&counting.finish().succeeds().stderr);
    assert_eq!(
        counts.values(),
        [20_000_000_035, 10_737_418_240, 3, 50_000_000_005, 200_000_000_020]
    );
    assert_eq!(counts.0["events"][4]["unit"], "ns");
    counts.notes("machine-wide");
    bench.monitor.assert_restored();
}

#[test]
fn cycles_that_were_never_counted_keep_their_row_as_a_time() {
    let counts = Bench::new().count("cycles/ccb-hz=250M/ -D 600000", |_| {});
    assert_eq!(counts.0["events"][1]["status"], "not-counted");
    counts.notes("their time is at 250 MHz");
}

#[test]
fn a_reference_event_makes_way_for_those_with_one_counter() {
    let signals = [
        ("ecm.dispatch", Ref(15)),
        ("l2.io_read_misses", Own(1, 54)),
        ("l2.inst_misses", Own(2, 59)),
        ("ddr.row_hits", Own(3, 0)),
        ("l2.data_misses", Own(4, 57)),
        ("ecm.from_pci", Own(6, 17)),
        ("ecm.from_dma", Own(7, 14)),
        ("pic.wait_cycles", Own(8, 62)),
    ];
    let counts = Bench::new().count(&signals.map(|(name, _)| name).join(","), |monitor| {
        (1..).zip(signals).for_each(|(times, (_, signal))| monitor.occur(signal, times));
    });
    assert_eq!(counts.values(), [1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_chain_needs_no_polling() {
    let counts = Bench::new().count("ecm.dispatch/chain/,c2.59/chain/", |monitor| {
        monitor.occur(Ref(15), 700 << 32 | 123);
        monitor.occur(Own(2, 59), 3 << 31);
    });
    assert_eq!(counts.values(), [700 << 32 | 123, 3 << 31]);
}

#[test]
fn a_threshold_of_500_is_496_and_says_so() {
    let events = "ref41/threshold=500,ccb-hz=133M/,tsec1.rxbd_read_latency/threshold=63/";
    let counts = Bench::new().count(events, |monitor| {
        for (cycles, times) in [(63, 1), (64, 10), (496, 100), (497, 1000), (9000, 10_000)] {
            monitor.operate(Ref(41), cycles, times);
        }
    });
    assert_eq!(counts.values(), [11_000, 11_110]);
    counts.notes("threshold of 496 cycles (62 x 8), or 3729 ns");
}

#[test]
fn bursts_are_counted_instead_of_events() {
    let events = "ecm.dispatch/burst-size=4,burst-gap=10,burst-distance=200/,ecm.dispatch";
    let counts = Bench::new().count(events, |monitor| {
        let (whole, short, slow) = ((4, 10), (3, 1), (9, 11));
        // The second is too close to the first to be another.
        let trains = [(whole, 100), (whole, 200), (short, 200), (slow, 200), (whole, 200)];
        for ((length, gap), pause) in trains {
            for _ in 0..length {
                monitor.occur(Ref(15), 1);
                monitor.pass(gap);
            }
            monitor.pass(pause);
        }
    });
    assert_eq!(counts.values(), [2, 24]);
}

/// A frame every 1000 cycles, with 7 dispatches after each; and one interrupt, after the sixth.
fn frames(monitor: &mut Monitor) {
    monitor.pass(55);
    for frame in 1..=10 {
        monitor.occur(Ref(36), 1);
        monitor.occur(Ref(15), 7);
        monitor.pass(1000);
        monitor.occur(Ref(26), (frame == 6).into());
    }
}

#[test]
fn triggers_on_change_time_the_gap_between_two_events() {
    let events = "cycles/start=tsec1.rx_accepted,stop=pic.interrupts,ccb-hz=500M/,ref36";
    assert_eq!(Bench::new().count(events, frames).values(), [6000, 10, 12_000]);
}

#[test]
fn triggers_on_overflow_open_a_window_and_leave_their_sources_exact() {
    let events = "ecm.dispatch/start=ref36,start-count=3,stop=ref36,stop-count=8/,ref36";
    assert_eq!(Bench::new().count(events, frames).values(), [35, 10]);

    let events = "ref36/chain,name=rx/,ecm.dispatch/start=rx,start-count=9/";
    assert_eq!(Bench::new().count(events, frames).values(), [10, 14]);

    let events = "ecm.dispatch/stop=cycles,stop-count=2500/,cycles";
    assert_eq!(Bench::new().count(events, frames).values(), [21, 10_055]);
}

#[test]
fn a_trigger_that_never_fires_is_reported() {
    let counts = Bench::new().count("ecm.dispatch/start=ref36,start-count=11/", frames);
    assert_eq!(counts.values(), [0]);
    counts.notes("never started: ref36 reached 10 of the 11 needed");
}

#[test]
fn an_overflow_freezes_every_counter() {
    let counts = Bench::new().count("ecm.dispatch/freeze=24/,ref36,cycles", frames);
    assert_eq!(counts.values(), [24, 4, 3055]);
    counts.notes("overflowed and froze the block");

    let counts = Bench::new().count("ecm.dispatch/chain,freeze=5G/", |monitor| {
        monitor.occur(Ref(15), 6_000_000_000);
    });
    assert_eq!(counts.values(), [5_000_000_000]);
    Bench::new().count("ecm.dispatch/freeze=71/", frames).notes("no event reached");
}

#[test]
fn a_freeze_from_outside_is_reported() {
    Bench::new().count("cycles", |monitor| monitor.freeze()).notes("other than perfmon froze");
}

#[test]
fn a_suspension_long_enough_to_hide_a_wrap_is_reported() {
    let bench = Bench::new();
    let counting = bench.start("-e ecm.dispatch");
    kill(counting.pid(), Unix::SIGSTOP).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(7));
    kill(counting.pid(), Unix::SIGCONT).unwrap();
    counting.finish().succeeds().says("may be short by a multiple of 2^32");
}

#[test]
fn the_registers_are_restored_on_every_way_out() {
    let mut bench = Bench::new();
    bench.monitor.leave_running();
    for signal in [Unix::SIGTERM, Unix::SIGINT, Unix::SIGHUP] {
        let counting = bench.start("");
        bench.monitor.occur(Ref(15), 4242);
        kill(counting.pid(), signal).unwrap();
        counting.ended().says("4,242").says("ended by SIG");
        bench.monitor.assert_restored();
    }
    for subcommand in ["stat", "record"] {
        bench.perfmon(subcommand, "./missing").run().exits(127);
        bench.monitor.assert_restored();
    }
    bench.perfmon("stat", "-e c1.57,c1.54 true").run().exits(2);
    bench.monitor.assert_restored();
}

#[test]
fn a_second_user_is_told_that_the_block_is_busy() {
    let mut bench = Bench::new();
    let counting = bench.start("--json -e ecm.dispatch");
    bench.monitor.occur(Ref(15), 5);
    bench.perfmon("stat", "touch ran").run().exits(125).says("is busy");
    assert!(!bench.lab.path("ran").exists());
    bench.monitor.occur(Ref(15), 6);
    assert_eq!(Counts::parse(&counting.finish().stderr).values(), [11]);
    bench.perfmon("stat", "true").run().succeeds();
}

#[test]
fn what_is_not_a_register_block_is_refused() {
    let Bench { lab, .. } = Bench::new();
    lab.sh("echo short > short; mkfifo pipe");
    for (device, reason) in [
        ("short", "has 6 bytes"),
        ("absent", "No such file"),
        ("pipe", "is not the performance monitor"),
        (".", "is not the performance monitor"),
    ] {
        let arguments = format!("stat --backend powerquicc --device {device} true");
        lab.perfmon(&arguments).run().exits(125).says(reason);
    }
    lab.perfmon("stat --backend powerquicc true").run().exits(125).says("shows no MPC85xx");
}

#[test]
fn no_multiplex_gives_rivals_for_a_counter_a_run_each() {
    let bench = Bench::new();
    let arguments = "--json --no-multiplex -e c1.57,c1.54,c2.59 sh -c";
    let finished = bench.perfmon("stat", arguments).arg("echo run").run().succeeds();
    assert_eq!(finished.stdout, "run\nrun\n");
    let counts = Counts::parse(&finished.stderr);
    assert_eq!(
        [0, 1, 2].map(|event| &counts.0["events"][event]["name"]),
        ["c1.57", "c1.54", "c2.59"]
    );
    bench.monitor.assert_restored();
}

#[test]
fn a_metric_is_of_the_chips_own_events() {
    let counts = Bench::new().count("cycles -M l2-data-miss-rate", |monitor| {
        monitor.occur(Ref(23), 900);
        monitor.occur(Own(4, 57), 100);
    });
    assert_eq!(counts.0["metrics"][0]["value"], 0.1);
}
