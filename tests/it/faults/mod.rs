//! What is left after a fault: signals, full disks, scarce resources and hostile input.

mod binaries;
mod encodings;
pub mod forge;
mod limits;
mod resources;
mod signals;
mod storage;
mod strangers;
mod streams;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Event, Finished, Lab};

/// perfmon, started by a shell that has run `setup`, such as a `ulimit`.
fn after(lab: &Lab, setup: &str, arguments: &str) -> Command {
    let mut command = lab.command("bash");
    command.args(["-ec", &format!("{setup}; exec \"$0\" \"$@\"")]).arg(lab.perfmon_path());
    command.args(arguments.split_whitespace());
    command
}

/// The events in a function and all that it calls; 0 if it was not sampled.
fn total_of(event: &Event, symbol: &str) -> u64 {
    event.rows.iter().filter(|row| row.symbol == symbol).map(|row| row.total).sum()
}

/// perfmon running `crowd.c`, which works only when it is told to, and ends when this is dropped.
struct Crowd {
    perfmon: Child,
    orders: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Crowd {
    /// Returns once the threads are waiting.
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut perfmon = command.spawn().unwrap();
        let orders = perfmon.stdin.take().unwrap();
        let answers = BufReader::new(perfmon.stdout.take().unwrap());
        let mut crowd = Self { perfmon, orders, answers };
        assert!(crowd.answers(), "{}", crowd.finish().stderr);
        crowd
    }

    fn answers(&mut self) -> bool {
        self.answers.read_line(&mut String::new()).unwrap() > 0
    }

    /// 1000 page faults in `in_busy`, and 20 for each other thread in `in_others`.
    fn work(&mut self) {
        self.orders.write_all(b"w").unwrap();
        assert!(self.answers(), "the command has gone");
    }

    fn signal_perfmon(&self, signal: Signal) {
        kill(Pid::from_raw(self.perfmon.id().cast_signed()), signal).unwrap();
    }

    fn finish(self) -> Finished {
        drop(self.orders);
        self.perfmon.wait_with_output().unwrap().into()
    }
}

fn lab_with_crowd(lab: Lab) -> Lab {
    lab.source("touch.h");
    lab.build("crowd", "-pthread");
    lab
}
