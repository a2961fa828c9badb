//! `record`: where the samples land, and what they weigh.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::machine::{Clock, Machine};
use super::model::{Chip, Kernel};
use super::seccomp;
use crate::harness::needs::{self, Need};
use crate::harness::{Event, Lab, Run, assert_near, wait_until};

/// Within five standard errors. A sample that comes late weighs more, and so is worth several.
#[track_caller]
fn assert_share(lab: &Lab, what: &str, share: f64, expected: f64) {
    let periods = lab.perfmon("script -G -F period").run().succeeds().stdout;
    let weights: Vec<f64> = periods.split_whitespace().map(|it| it.parse().unwrap()).collect();
    assert!(weights.len() >= 100, "only {} samples", weights.len());
    let squares: f64 = weights.iter().map(|weight| weight * weight).sum();
    let effective_samples = weights.iter().sum::<f64>().powi(2) / squares;
    let error = (expected * (100.0 - expected) / effective_samples).sqrt();
    assert_near(what, share, expected, 5.0 * error);
}

fn builds_for_i386(lab: &Lab) -> Need {
    let probe = "echo 'int main() {}' | cc -m32 -xc - -o probe && ./probe";
    needs::that(lab.command("sh").args(["-c", probe]).run().code == Some(0), "cc -m32")
}

fn split_is_60_30_10(machine: &Machine, options: &str) -> Event {
    machine.run(&format!("record {options}"), "exec ./split 2500").succeeds().says("achieved");
    let event = machine.lab.report("--no-inline").remove(0);
    for (function, expected) in [("heavy", 60.0), ("medium", 30.0), ("light", 10.0)] {
        assert_share(&machine.lab, function, event.share(function), expected);
    }
    let stacks = machine.lab.stacks("--no-inline");
    let is_whole = |stack: &[String]| stack[1] == "_start" && stack.contains(&"main".into());
    let whole: u64 = stacks.iter().filter(|(stack, _)| is_whole(stack)).map(|found| found.1).sum();
    assert!(whole > event.period / 10 * 9, "{stacks:?}");
    event
}

#[test]
fn a_period_gives_the_known_split_with_whole_stacks() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::CommandTime);
    machine.lab.build("split", "");
    let event = split_is_60_30_10(&machine, "-c 700k");
    assert!(event.period >= 700_000 * event.samples, "a sample came before its overflow");
    machine.lab.perfmon("report").run().succeeds().says("machine-wide").says("skid");
}

#[test]
fn a_32_bit_program_unwinds_too() {
    let machine = Machine::pentium_iii(Clock::CommandTime);
    need!(seccomp::available(), builds_for_i386(&machine.lab));
    machine.lab.build("split", "-m32");
    split_is_60_30_10(&machine, "-F 2000");
}

#[test]
fn frame_pointers_and_no_stacks_are_honoured() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::CommandTime);
    machine.lab.build("split", "-O0 -fno-omit-frame-pointer");
    machine.run("record --call-graph fp", "exec ./split 100").succeeds();
    assert!(machine.lab.report("")[0].share("main") > 80.0);
    machine.run("record --call-graph none", "exec ./split 100").succeeds();
    let event = machine.lab.report("--no-inline").remove(0);
    assert!(event.row("heavy").own > 0 && event.rows.iter().all(|row| row.own == row.total));
}

#[test]
fn a_period_too_short_to_keep_up_with_gives_heavier_samples_not_more() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    machine.lab.build("split", "");
    let started = Instant::now();
    let finished = machine.run("record -c 1", "exec ./split 100").succeeds();
    let most = 700 * started.elapsed().as_micros() as u64;
    let event = machine.lab.report("").remove(0);
    assert!((70_000 * (event.samples - 1)..=most).contains(&event.period), "{event:?}");
    finished.says(&format!(" {} ", event.period / event.samples));
}

#[test]
fn a_group_is_read_at_its_leaders_overflows_and_other_events_overflow_alone() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::CommandTime);
    machine.lab.build("split", "");
    machine.run("record -c 1M -e {cycles,instructions}:S", "exec ./split 500").succeeds();
    let [cycles, instructions] = &machine.lab.report("")[..] else { panic!("not two events") };
    assert_near(
        "cycles an instruction",
        cycles.period as f64 / instructions.period as f64,
        2.0,
        0.1,
    );
    assert!(instructions.samples <= cycles.samples && instructions.row("heavy").total > 0);

    machine.run("record -c 1M -e cycles,instructions/period=20M/", "exec ./split 500").succeeds();
    let [cycles, instructions] = &machine.lab.report("")[..] else { panic!("not two events") };
    assert!(instructions.samples > 0 && instructions.period >= 20_000_000 * instructions.samples);
    assert!(cycles.samples > instructions.samples);
}

#[test]
fn a_sleeping_command_is_not_charged_with_the_machines_events() {
    need!(seccomp::available());
    // A Pentium has no cycles but the TSC's.
    let machine = Machine::new("p5", Chip::P5, Kernel::Stock);
    machine.run("record", "exec sleep 2").succeeds();
    assert!(machine.lab.report("")[0].share("[other]") > 75.0);
}

#[test]
fn what_is_counted_while_perfmon_is_suspended_goes_to_no_function() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    machine.lab.build("traced", "-pthread");
    let session = machine.start("record -c 500M", "touch started; exec ./traced spin");
    wait_until("the command runs", || machine.lab.path("started").exists());
    session.signal(Signal::SIGSTOP);
    std::thread::sleep(Duration::from_secs(2));
    let requests = || machine.driver(|driver| driver.requests.len());
    let before = requests();
    session.signal(Signal::SIGCONT);
    wait_until("sampling has gone on", || requests() > before + 20);
    session.signal(Signal::SIGTERM);
    session.finish().exits(128 + libc::SIGTERM);
    assert!(machine.lab.report("")[0].row("[other]").own > 700 * 1_000_000);
}

#[test]
fn runnable_threads_and_children_share_the_samples_and_sleepers_get_none() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    machine.lab.build("traced", "-pthread");
    machine.run("record", "exec ./traced share").succeeds();
    let event = machine.lab.report("").remove(0);
    let samples = |function| event.row(function).total as f64;
    let spinners = ["first_spinner", "second_spinner", "child_spinner"];
    let all: f64 = spinners.map(samples).iter().sum();
    for spinner in spinners {
        assert_share(&machine.lab, spinner, 100.0 * samples(spinner) / all, 100.0 / 3.0);
    }
    let asleep = event.rows.iter().find(|row| row.symbol == "sleeper").map_or(0, |row| row.total);
    assert!((asleep as f64) < all / 10.0);
    assert!(machine.lab.report("--sort comm")[0].rows.iter().any(|row| row.comm == "renamed"));
}

#[test]
fn code_that_arrives_by_dlopen_and_by_exec_is_named() {
    need!(seccomp::available());
    let machine = Machine::pentium_iii(Clock::Wall);
    machine.lab.build("traced", "-pthread").build("split", "");
    // Both libraries are likely to be mapped at the same address, one after the other.
    machine.lab.sh("for name in one two; do cc -O2 -g -shared -fPIC -Dheavy=in_$name -o $name.so split.c; done");
    machine.run("record", "exec ./traced load ./split 200").succeeds();
    let event = machine.lab.report("--no-inline").remove(0);
    for (function, binary) in [("in_one", "one.so"), ("in_two", "two.so"), ("heavy", "split")] {
        assert_eq!(event.row(function).dso, binary);
    }
}
