//! perfmon and the model, joined by a register file.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use super::model::Monitor;
use crate::harness::{Finished, Lab, wait_until};

pub struct Bench {
    pub lab: Lab,
    pub monitor: Monitor,
}

/// A `stat` whose command does nothing until it is told to end, while the test plays the chip.
pub struct Counting {
    perfmon: Child,
    announcements: BufReader<ChildStdout>,
}

impl Bench {
    pub fn new() -> Self {
        let lab = Lab::new();
        File::create(lab.path("block")).unwrap().set_len(4096).unwrap();
        Self { monitor: Monitor::at(&lab.path("block"), 0), lab }
    }

    pub fn perfmon(&self, subcommand: &str, arguments: &str) -> Command {
        self.lab.perfmon(&format!("{subcommand} --cpu-model mpc8540 --device block {arguments}"))
    }

    /// Returns once the counters run.
    pub fn start(&self, arguments: &str) -> Counting {
        let mut command = self.perfmon("stat", arguments);
        command.args(["sh", "-c", "echo running; read line"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut perfmon = command.spawn().unwrap();
        let announcements = BufReader::new(perfmon.stdout.take().unwrap());
        let mut counting = Counting { perfmon, announcements };
        if !counting.command_starts() {
            panic!("{}", counting.ended().stderr);
        }
        counting
    }

    /// The JSON document of a `stat` during which the chip does `script`.
    pub fn count(mut self, events: &str, script: impl FnOnce(&mut Monitor)) -> Counts {
        let counting = self.start(&format!("--json -e {events}"));
        script(&mut self.monitor);
        let counts = Counts::parse(&counting.finish().succeeds().stderr);
        self.monitor.assert_restored();
        counts
    }
}

impl Counting {
    pub fn pid(&self) -> nix::unistd::Pid {
        nix::unistd::Pid::from_raw(self.perfmon.id().cast_signed())
    }

    pub fn command_starts(&mut self) -> bool {
        self.announcements.read_line(&mut String::new()).unwrap() > 0
    }

    pub fn end_command(&mut self) {
        writeln!(self.perfmon.stdin.as_ref().unwrap()).unwrap();
    }

    /// Waits until perfmon has surely woken and read the counters, however busy the machine is.
    pub fn await_poll(&self) {
        let sleeps = || -> u64 {
            let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
            let (_, rest) = status.split_once("\nvoluntary_ctxt_switches:").unwrap();
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        let before = sleeps();
        wait_until("perfmon has polled", || sleeps() >= before + 3);
    }

    pub fn finish(mut self) -> Finished {
        self.end_command();
        self.ended()
    }

    pub fn ended(mut self) -> Finished {
        // The command must not see the end of its input.
        let _input = self.perfmon.stdin.take();
        self.perfmon.wait_with_output().unwrap().into()
    }
}

pub struct Counts(pub Value);

impl Counts {
    pub fn parse(json: &str) -> Self {
        let document: Value = serde_json::from_str(json).unwrap_or_else(|_| panic!("{json}"));
        assert_eq!(document["schema"], 1);
        assert_eq!(document["backend"], "powerquicc");
        Self(document)
    }

    /// One field from each member of a list.
    pub fn column(&self, list: &str, field: &str) -> Vec<u64> {
        self.0[list].as_array().unwrap().iter().filter_map(|item| item[field].as_u64()).collect()
    }

    pub fn values(&self) -> Vec<u64> {
        self.column("events", "value")
    }

    #[track_caller]
    pub fn notes(&self, text: &str) {
        assert!(self.0["notes"].to_string().contains(text), "no '{text}' in {}", self.0["notes"]);
    }
}
