//! A scratch folder in which to build programs and run perfmon.

#[macro_use]
pub mod needs;
pub mod chromium;
mod report;
mod run;
mod signals;
pub mod tmux;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use report::Event;
pub use run::{Finished, Run, wait_until};

const NOBODY: u32 = 65534;

pub struct Lab {
    folder: tempfile::TempDir,
    perfmon: PathBuf,
    user: Option<u32>,
}

impl Lab {
    pub fn new() -> Self {
        signals::restore_for_children();
        Self {
            folder: tempfile::tempdir().unwrap(),
            perfmon: env!("CARGO_BIN_EXE_perfmon").into(),
            user: None,
        }
    }

    /// As ourselves and, if we are root, as an ordinary user too.
    pub fn for_each_user() -> Vec<Self> {
        let mut labs = vec![Self::new()];
        labs.extend((needs::is_root() && needs::paranoid() <= 2).then(Self::unprivileged));
        labs
    }

    pub fn unprivileged() -> Self {
        Self::as_user(NOBODY)
    }

    /// As ourselves, unless we are root.
    pub fn as_user(user: u32) -> Self {
        let mut lab = Self::new();
        if needs::is_root() {
            fs::set_permissions(lab.folder.path(), Permissions::from_mode(0o777)).unwrap();
            // The build folder may be closed to others. A child does the copying, since a file that
            // we had open for writing could be inherited by another test's fork and be "busy".
            lab.command("cp").arg(&lab.perfmon).arg("perfmon").run().succeeds();
            (lab.perfmon, lab.user) = (lab.path("perfmon"), Some(user));
        }
        lab
    }

    /// Whether perfmon may see the kernel here.
    pub fn is_privileged(&self) -> bool {
        self.is_root() || needs::paranoid() < 2
    }

    pub fn is_root(&self) -> bool {
        self.user.is_none() && needs::is_root()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn perfmon_path(&self) -> &Path {
        &self.perfmon
    }

    /// Any program, in the scratch folder and as the lab's user.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
            .env("LC_ALL", "C")
            .env_remove("COLUMNS")
            .env_remove("NO_COLOR")
            .env_remove("DEBUGINFOD_URLS");
        command
            .env("PERF_BUILDID_DIR", self.path("cache"))
            .env("DEBUGINFOD_CACHE_PATH", self.path("downloads"));
        if let Some(user) = self.user {
            command
                .uid(user)
                .gid(user)
                .env("HOME", self.folder.path())
                .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        }
        command
    }

    /// `arguments` are split at spaces; add any that hold a space with `arg`.
    pub fn perfmon(&self, arguments: &str) -> Command {
        let mut command = self.command(&self.perfmon);
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs a shell command line that must succeed.
    pub fn sh(&self, script: &str) -> Finished {
        self.command("sh").args(["-ec", script]).run().succeeds()
    }

    /// Copies a file from `tests/programs`.
    pub fn source(&self, name: &str) {
        fs::copy(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name),
            self.path(name),
        )
        .unwrap();
    }

    /// Builds `NAME.c` as `./NAME`, optimised, with debug information and without frame pointers.
    pub fn build(&self, name: &str, flags: &str) -> &Self {
        self.source(&format!("{name}.c"));
        self.source("spin.h");
        self.source("clocks.h");
        self.sh(&format!("cc -O2 -g -fomit-frame-pointer -o {name} {name}.c {flags}"));
        self
    }

    /// Records a command by CPU time, which every machine can do.
    pub fn record(&self, arguments: &str) -> Finished {
        self.perfmon(&format!("record -e cpu-clock {arguments}")).run().succeeds()
    }

    /// The events of `perfmon report --format json`, with further `arguments`.
    pub fn report(&self, arguments: &str) -> Vec<Event> {
        report::events(
            &self.perfmon(&format!("report --format json {arguments}")).run().succeeds().stdout,
        )
    }

    /// Each folded stack, from the command inwards, with its weight.
    pub fn stacks(&self, arguments: &str) -> Vec<(Vec<String>, u64)> {
        report::stacks(
            &self.perfmon(&format!("report --format folded {arguments}")).run().succeeds().stdout,
        )
    }
}

#[track_caller]
pub fn assert_near(what: &str, value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value - expected).abs() <= tolerance,
        "{what} is {value}, not {expected} ± {tolerance}"
    );
}
