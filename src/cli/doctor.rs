//! The arguments of `doctor`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::backend::BackendArgs;
use super::values::has_extension;

/// Check what works on this machine, and how to fix the rest
///
/// It checks perf events, the PMU, the hypervisor, the paranoid level, seccomp, locked memory,
/// kernel symbols, tracepoints and the legacy devices, with the current user's permissions. For
/// each problem it suggests the smallest fix. It changes nothing, and without --self-test it counts
/// nothing and opens no device.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon doctor
  perfmon doctor ./prog
  perfmon doctor --self-test
  perfmon doctor --json | jq '.checks[] | select(.remedy)'

Exit status:
  0 whatever it finds, 1 if BINARY cannot be examined or the self-test finds a wrong count, and
  2 for bad usage.")]
pub struct DoctorArgs {
    /// Also check this program or library for symbols, debug information and unwind tables
    #[arg(value_hint = ValueHint::FilePath)]
    pub binary: Option<PathBuf>,

    /// Also test the counters on loops with known counts; this takes a few seconds
    #[arg(long)]
    pub self_test: bool,

    /// Print one JSON document
    #[arg(short = 'j', long)]
    json: bool,

    /// Write to FILE instead of standard output; a .json file gets JSON
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Look for BINARY's debug file in DIR as well as in /usr/lib/debug
    #[arg(long, value_name = "DIR", requires = "binary", value_hint = ValueHint::DirPath)]
    pub debug_dir: Vec<PathBuf>,

    #[command(flatten)]
    pub backend: BackendArgs,
}

impl DoctorArgs {
    pub fn json(&self) -> bool {
        self.json || has_extension(self.output.as_deref(), "json")
    }
}
