//! Recordings from a big-endian PowerPC, read on this machine.
//!
//! `PERFMON_REGENERATE=1 tests/guests/powerpc` makes them again.

use std::path::{Path, PathBuf};

use super::sampling::assert_split;
use crate::harness::{Lab, Run, assert_near, needs};

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/powerpc")
}

fn lab() -> Lab {
    let lab = Lab::new();
    lab.command("cp").arg("-r").arg(folder()).arg("board").run().succeeds();
    lab
}

#[test]
fn a_recording_with_its_names_needs_nothing_from_the_board() {
    let event = &lab().report("-i board/split.data")[0];
    assert_eq!(event.name, "ecm.dispatch");
    assert_split(event);
}

#[test]
fn a_recording_without_names_takes_them_from_symfs() {
    let lab = lab();
    let bare = &lab.report("-i board/no-symbols.data")[0];
    assert!(bare.rows.iter().all(|row| row.symbol != "heavy"));
    let named = &lab.report("-i board/no-symbols.data --symfs board")[0];
    assert_split(named);
    assert!(named.share("mix") > 90.0, "the inlined function is missing");
}

#[test]
fn linux_perf_reports_the_same_shares() {
    need!(needs::tool("perf"));
    let lab = lab();
    for recording in ["board/split.data", "board/no-symbols.data"] {
        let ours = &lab.report(&format!("-i {recording} --symfs board"))[0];
        let options = "--symfs board --stdio --no-children -g none --no-inline --sort symbol";
        let theirs = lab.sh(&format!("perf report -i {recording} {options}")).stdout;
        for function in ["heavy", "medium", "light"] {
            let line = theirs.lines().find(|line| line.split_whitespace().any(|it| it == function));
            let (share, _) = line.unwrap_or_else(|| panic!("{theirs}")).split_once('%').unwrap();
            assert_near(function, share.trim().parse().unwrap(), ours.share(function), 0.01);
        }
    }
}
