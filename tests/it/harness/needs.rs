//! What a test needs beyond Rust and a C compiler.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Ends the test, saying so, if a need is not met. In CI that is a failure instead.
macro_rules! need {
    ($($need:expr),+) => {
        $(if let Err(missing) = $need {
            return $crate::harness::needs::skip(&missing);
        })+
    };
}

/// No script can install them, so they may be missing in CI too.
const CORPUS: &str = "the recordings in ../shared/corpus";

pub type Need = Result<(), String>;

pub fn skip(missing: &str) {
    assert!(std::env::var_os("CI").is_none() || missing == CORPUS, "this test needs {missing}");
    // Straight to the stream, which the test runner does not capture.
    let test = std::thread::current();
    let line = format!("SKIPPED {}: it needs {missing}\n", test.name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn that(holds: bool, what: &str) -> Need {
    holds.then_some(()).ok_or(what.to_owned())
}

pub fn tool(name: &str) -> Need {
    let path = std::env::var_os("PATH").unwrap_or_default();
    that(std::env::split_paths(&path).any(|folder| folder.join(name).is_file()), name)
}

pub fn x86_64() -> Need {
    that(cfg!(target_arch = "x86_64"), "x86-64")
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub fn paranoid() -> i32 {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
        .map_or(i32::MAX, |level| level.trim().parse().unwrap())
}

pub fn perf_events() -> Need {
    that(
        paranoid() <= 2 || (is_root() && paranoid() != i32::MAX),
        "root, or kernel.perf_event_paranoid at most 2",
    )
}

/// Other projects' recordings, which cannot be distributed with this one.
pub fn corpus_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus")
}

pub fn corpus() -> Need {
    that(corpus_folder().is_dir(), CORPUS)
}
