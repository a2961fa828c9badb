//! The events that count nothing, but that sampling needs beside those that do.

use super::open::USER_ONLY;
use super::targets;
use crate::sample::attr::{Attr, DUMMY_CONFIG, field, flag, kind, read};
use crate::scope::{Scope, Subject};

pub const STAMP_FIELDS: u64 = field::IDENTIFIER | field::TID | field::TIME | field::CPU;

/// Events that share a ring must share a clock.
fn dummy(flags: u64) -> Attr {
    Attr {
        flags: flags | flag::USE_CLOCKID | USER_ONLY,
        clock: libc::CLOCK_MONOTONIC,
        ..Attr::new(kind::SOFTWARE, DUMMY_CONFIG)
    }
}

pub fn ring_owner_attr(ring_bytes: u64) -> Attr {
    Attr { wakeup: (ring_bytes / 4) as u32, ..dummy(flag::DISABLED | flag::WATERMARK) }
}

/// These stay on while the others are paused.
pub fn follower(scope: &Scope, records: u64) -> Attr {
    let following = targets::flags(&Scope { starts_paused: false, ..scope.clone() }, true);
    let flags = records | following | flag::SAMPLE_ID_ALL;
    Attr { sample_type: STAMP_FIELDS, read_format: read::LOST, ..dummy(flags) }
}

pub fn tracker_attr(scope: &Scope) -> Attr {
    let tracking =
        flag::MMAP | flag::MMAP2 | flag::BUILD_ID | flag::COMM | flag::COMM_EXEC | flag::TASK;
    // What one thread runs may be mapped by another, which may not have started yet.
    let threads = if matches!(scope.subject, Subject::Threads(_)) { flag::INHERIT } else { 0 };
    follower(scope, tracking | threads)
}

pub fn switches_attr(scope: &Scope) -> Attr {
    follower(scope, flag::CONTEXT_SWITCH)
}
