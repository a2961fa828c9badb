//! A CPU that the test machine is not: its files in sysfs, and a PMU whose counts are given.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Lab, Run};
use crate::scope::json;

const SECOND: u64 = 1_000_000_000;
const OF_SLOTS: [&str; 8] = [
    "retiring",
    "bad-spec",
    "fe-bound",
    "be-bound",
    "heavy-ops",
    "br-mispredict",
    "fetch-lat",
    "mem-bound",
];

pub struct Cpu {
    pub lab: Lab,
}

/// The title and the fields of each step of a dry run.
pub fn steps(text: &str) -> Vec<(&str, Vec<(&str, &str)>)> {
    let mut all: Vec<(_, Vec<_>)> = Vec::new();
    for line in text.lines() {
        match line.strip_prefix("  ").and_then(|field| field.split_once("  ")) {
            Some((name, value)) => all.last_mut().unwrap().1.push((name, value.trim())),
            None => all.push((line, Vec::new())),
        }
    }
    all
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

impl Cpu {
    fn new() -> Self {
        let lab = Lab::new();
        ["overlay.c", "pmu.c"].into_iter().for_each(|name| lab.source(name));
        lab.sh("cc -shared -fPIC -o pmu.so overlay.c pmu.c -ldl");
        Self { lab }
            .file("sys/devices/system/cpu/online", "0")
            .file("proc/sys/kernel/nmi_watchdog", "1")
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.lab.path("overlay").join(path);
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, contents))
            .unwrap();
        self
    }

    pub fn pmu(self, name: &str, files: &[(&str, &str)]) -> Self {
        files.iter().fold(self, |cpu, (file, text)| {
            cpu.file(&format!("sys/bus/event_source/devices/{name}/{file}"), text)
        })
    }

    fn x86(vendor: u32, family: u32, model: u32) -> Self {
        let line =
            format!("cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{model:04X}:feature:,0000\n");
        Self::new().file("sys/devices/system/cpu/modalias", line)
    }

    fn x86_pmu(self, name: &str, kind: &str) -> Self {
        let formats = [
            ("format/event", "config:0-7"),
            ("format/umask", "config:8-15"),
            ("format/cmask", "config:24-31"),
        ];
        self.pmu(name, &[("type", kind)]).pmu(name, &formats)
    }

    fn slots_on(self, pmu: &str, shares: usize) -> Self {
        (0..shares).fold(
            self.pmu(pmu, &[("events/slots", "event=0x00,umask=0x4")]),
            |cpu, index| {
                cpu.pmu(
                    pmu,
                    &[(
                        &format!("events/topdown-{}", OF_SLOTS[index]),
                        &format!("event=0x00,umask=0x8{index}"),
                    )],
                )
            },
        )
    }

    /// With so many of the events that are shares of `slots`.
    pub fn intel(model: u32, shares: usize) -> Self {
        let cpu = Self::x86(0, 6, model).x86_pmu("cpu", "4");
        if shares > 0 { cpu.slots_on("cpu", shares) } else { cpu }
    }

    pub fn alder_lake() -> Self {
        let cpu = Self::x86(0, 6, 0x97)
            .x86_pmu("cpu_core", "4")
            .x86_pmu("cpu_atom", "9")
            .slots_on("cpu_core", 8);
        // The clocks of the small cores are real, so the machine must have that CPU.
        cpu.pmu("cpu_core", &[("cpus", "0")])
            .pmu("cpu_atom", &[("cpus", "1")])
            .file("sys/devices/system/cpu/online", "0-1")
    }

    pub fn amd(family: u32, model: u32) -> Self {
        Self::x86(2, family, model).x86_pmu("cpu", "4")
    }

    pub fn arm(midr: &str) -> Self {
        let events = [
            ("type", "8"),
            ("cpus", "0"),
            ("format/event", "config:0-15"),
            ("events/br_mis_pred", "event=0x0010"),
            ("events/op_retired", "event=0x003a"),
            ("events/op_spec", "event=0x003b"),
            ("events/stall_slot", "event=0x003f"),
            ("events/stall_slot_backend", "event=0x003d"),
            ("events/stall_slot_frontend", "event=0x003e"),
        ];
        Self::new()
            .pmu("armv8_pmuv3_0", &events)
            .file("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", midr)
    }

    pub fn counting(self, counts: &[(&str, u64)]) -> Self {
        self.counting_for(SECOND, counts)
    }

    /// Each event has a counter for so many nanoseconds of a second.
    pub fn counting_for(self, running: u64, counts: &[(&str, u64)]) -> Self {
        counts.iter().fold(self, |cpu, &(event, count)| {
            let plan = cpu.perfmon(&format!("stat --dry-run -e {event}")).run().succeeds().stdout;
            let (_, fields) = steps(&plan).into_iter().find(|(title, _)| *title == event).unwrap();
            let name = format!("counts/{:x}-{:x}", hex(fields[0].1), hex(fields[1].1));
            cpu.file(&name, [count, SECOND, running].map(u64::to_ne_bytes).concat())
        })
    }

    pub fn perfmon(&self, arguments: &str) -> Command {
        let mut command = self.lab.perfmon(arguments);
        command.env("LD_PRELOAD", self.lab.path("pmu.so")).env("OVERLAY", self.lab.path("overlay"));
        command
    }

    pub fn stat(&self, options: &str) -> Value {
        json(&self.perfmon(&format!("stat --json {options} true")).run().succeeds().stderr)
    }
}

pub fn metric<'d>(document: &'d Value, name: &str) -> &'d Value {
    let mut metrics = document["metrics"].as_array().unwrap().iter();
    metrics
        .find(|metric| metric["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {document}"))
}
