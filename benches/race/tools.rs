//! The folder that the races are run in, and how each tool is told to do the same job.

use std::fs::{self, File, Permissions};
use std::io::BufReader;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, getuid};
use serde::Deserialize;
use serde_json::Value;

use crate::contest::{Contest, Unit};
use crate::process::measure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recorder {
    Perfmon,
    Perf,
    PerfCompressed,
    Samply,
}

impl Recorder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Perfmon => "perfmon",
            Self::Perf => "perf",
            Self::PerfCompressed => "perf -z",
            Self::Samply => "samply",
        }
    }

    pub fn file(self) -> &'static str {
        match self {
            Self::Perfmon => "perfmon.data",
            Self::Perf => "perf.data",
            Self::PerfCompressed => "perf-z.data",
            Self::Samply => "samply.json",
        }
    }
}

/// What a recording holds. Samply's does not say what it lacks.
pub struct Contents {
    pub bytes: f64,
    pub samples: f64,
    pub lost_percent: Option<f64>,
    pub overflows: Option<f64>,
    pub truncated_percent: Option<f64>,
}

#[derive(Deserialize)]
struct SamplyProfile {
    threads: Vec<SamplyThread>,
}

#[derive(Deserialize)]
struct SamplyThread {
    samples: SamplyTable,
}

#[derive(Deserialize)]
struct SamplyTable {
    length: f64,
}

pub struct Track {
    folder: tempfile::TempDir,
    has_samply: bool,
    /// Without a PMU it also needs a lower kernel.perf_event_paranoid, even as root.
    samply_records: bool,
}

impl Track {
    pub fn new(perfmon: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        // An ordinary user has a turn too.
        fs::set_permissions(&folder, Permissions::from_mode(0o1777))?;
        let mut track = Self { folder, has_samply: false, samply_records: false };
        fs::copy(perfmon, track.path("perfmon"))?;
        track.output("perf --version").context("the races need Linux perf")?;
        track.has_samply = track.output("samply --version").is_ok();
        track.samply_records = measure(track.record(Recorder::Samply, 999, "true")).is_ok();
        Ok(track)
    }

    pub fn describe(&self) -> Result<String> {
        let samply = match (self.has_samply, self.samply_records) {
            (false, _) => "echo samply is not installed",
            (true, false) => "echo $(samply --version), which cannot record here",
            (true, true) => "samply --version",
        };
        self.script(&format!("./perfmon --version; perf --version; {samply}; echo $(uname -srm), $(nproc) CPUs, as $(id -un)"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Copies in a file of the repository.
    pub fn fetch(&self, path: &str) -> Result<()> {
        let from = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        fs::copy(&from, self.folder.path().join(from.file_name().context("not a file")?))?;
        Ok(())
    }

    /// `line` is split as a shell would split it, and no shell is run.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).expect("the command lines here are well formed");
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.folder).env_remove("DEBUGINFOD_URLS");
        // Cargo's folders would be searched for every library of every program.
        command.env("PERF_BUILDID_DIR", self.path("perf-cache")).env_remove("LD_LIBRARY_PATH");
        command
    }

    pub fn output(&self, line: &str) -> Result<String> {
        let output = self.command(line).output().with_context(|| format!("cannot run {line}"))?;
        ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn script(&self, script: &str) -> Result<String> {
        self.output(&format!("sh -ec {}", shlex::try_quote(script)?))
    }

    pub fn has(&self, recorder: Recorder) -> bool {
        recorder != Recorder::Samply || self.samply_records
    }

    /// Records whole stacks on the CPU clock. The previous file is removed first, outside the timing.
    /// `program` may begin with further options.
    pub fn record(&self, recorder: Recorder, hertz: u32, program: &str) -> Command {
        self.record_as(getuid(), recorder, hertz, program)
    }

    pub fn record_as(&self, user: Uid, recorder: Recorder, hertz: u32, program: &str) -> Command {
        let file = recorder.file();
        let _ = fs::remove_file(self.path(file));
        // Left to itself, perf waits up to a second at the end for the thread that follows BPF programs.
        let mut perf = "perf record --no-bpf-event -e cpu-clock --call-graph dwarf".to_owned();
        // It falls back to user mode, but would still ask for the kernel's frames.
        perf += if user.is_root() { "" } else { " --user-callchains" };
        let tool = match recorder {
            Recorder::Perfmon => "./perfmon record -e cpu-clock -F",
            Recorder::Perf => &(perf + " -F"),
            Recorder::PerfCompressed => &(perf + " -z -F"),
            Recorder::Samply => "samply record --save-only --rate",
        };
        let mut command = self.command(&format!("{tool} {hertz} -o {file} {program}"));
        if user != getuid() {
            command.uid(user.as_raw()).gid(user.as_raw());
            command.env("PERF_BUILDID_DIR", self.path("other-cache"));
        }
        command
    }

    /// perf's files are read by perfmon, which the tests hold to perf's own counts.
    pub fn contents(&self, recorder: Recorder) -> Result<Contents> {
        let path = self.path(recorder.file());
        let bytes = path.metadata()?.len() as f64;
        let number = |value: &Value| value.as_f64().context("a figure is missing from the JSON");
        if recorder == Recorder::Samply {
            let profile: SamplyProfile =
                serde_json::from_reader(BufReader::new(File::open(path)?))?;
            let samples = profile.threads.iter().map(|thread| thread.samples.length).sum();
            return Ok(Contents {
                bytes,
                samples,
                lost_percent: None,
                overflows: None,
                truncated_percent: None,
            });
        }
        let report = format!("./perfmon report --format json --sort comm -i {}", recorder.file());
        let report: Value = serde_json::from_str(&self.output(&report)?)?;
        let event = &report["events"][0];
        let (samples, lost) = (number(&event["samples"])?, number(&event["lost"])?);
        let ends = ["whole", "whole_by_frame_pointers"].into_iter();
        let whole = ends.map(|end| number(&event["stacks"][end])).sum::<Result<f64>>()?;
        Ok(Contents {
            bytes,
            samples,
            lost_percent: Some(100.0 * lost / (samples + lost)),
            overflows: Some(number(&event["buffer_overflows"])?),
            truncated_percent: Some(100.0 * (samples - whole) / samples),
        })
    }

    /// Races whole commands, each given by its name and its command line.
    pub fn time(&self, title: &str, lines: &[(&str, &str)], rounds: usize) -> Result<()> {
        let mut contest =
            Contest::new(title, [("Time", Unit::Seconds), ("Peak memory", Unit::Bytes)]);
        for &(name, line) in
            lines.iter().filter(|(_, line)| self.has_samply || !line.starts_with("samply"))
        {
            contest.enter(name, move || {
                let measured = measure(self.command(line))?;
                Ok([Some(measured.seconds), measured.peak_bytes])
            });
        }
        contest.run(rounds)
    }
}
