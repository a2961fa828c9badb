//! The stored names, and whatever else `perf.data` has no place for.
//!
//! It is a magic number, a version, and a zstd frame that holds [`Appendix`] in postcard's wire
//! format. That format goes by position, so these types must not change. What a later
//! version adds is skipped by serde and follows them.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sample::names::NamedBinary;
use crate::sample::{CounterTime, Pid, Run};

const MAGIC: &[u8; 7] = b"PERFMON";
const VERSION: u8 = 5;
const COMPRESSION_LEVEL: i32 = 6;
/// Most names compress about tenfold. Each byte can become tens in memory, so a small file is held to this.
const MAX_COMPRESSION_RATIO: u64 = 200;
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 20;
const MAX_INFLATED_BYTES: u64 = 256 << 20;
const SKIPPABLE_FRAME: u32 = 0x184d_2a50;

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appendix {
    pub run: Run,
    pub binaries: Vec<NamedBinary>,
    /// By event, where they are known.
    pub counter_times: Vec<CounterTime>,
    /// The processes that the command had started, and that were still running when it ended.
    #[serde(skip)]
    pub left_running: Option<u32>,
    /// Where the samples begin. A wait is stored at its end, so the first record does not tell.
    #[serde(skip)]
    pub first_time: Option<u64>,
    #[serde(skip)]
    pub memberships: Vec<Membership>,
    /// Whether `record` printed its notes, so that a report need not.
    #[serde(skip)]
    pub has_shown_notes: bool,
}

/// The cgroup and the arguments of a process, from a time on the recording's clock.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub pid: Pid,
    pub since: u64,
    /// `None` if the process was gone before it could be asked.
    pub cgroup: Option<Arc<str>>,
    /// Separated by spaces. `None` in the same case.
    #[serde(skip)]
    pub arguments: Option<Arc<str>>,
}

impl Appendix {
    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        let arguments = Vec::from_iter(self.memberships.iter().map(|it| &it.arguments));
        let added = (
            self.left_running,
            self.first_time,
            &self.memberships,
            arguments,
            self.has_shown_notes,
        );
        let plain = postcard::to_stdvec(&(self, added));
        let plain = plain.map_err(io::Error::other)?;
        let plain_bytes = plain.len() as u64;
        if plain_bytes > MAX_INFLATED_BYTES {
            return Err(io::Error::other(format!(
                "its symbols take more than {} MiB; record with --no-symbols",
                MAX_INFLATED_BYTES >> 20
            )));
        }
        let mut frames = zstd::bulk::compress(&plain, COMPRESSION_LEVEL)?;
        // Instances of C++ templates can compress as well as a bomb does.
        if plain_bytes > inflation_limit(&frames) {
            let padding = plain_bytes.div_ceil(MAX_COMPRESSION_RATIO) as usize - frames.len();
            frames.extend([SKIPPABLE_FRAME, padding as u32].map(u32::to_le_bytes).as_flattened());
            frames.resize(frames.len() + padding, 0);
        }
        Ok([&MAGIC[..], &[VERSION], &frames].concat())
    }

    /// `None` if another tool has put something else at our feature number.
    pub(super) fn decode(bytes: &[u8]) -> Result<Option<Self>> {
        let Some((&version, frames)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first)
        else {
            return Ok(None);
        };
        ensure!(
            (1..=VERSION).contains(&version),
            "the stored symbols are of version {version}, which needs a newer perfmon"
        );
        let mut plain = Vec::new();
        let limit = inflation_limit(frames);
        zstd::Decoder::new(frames)?.take(limit + 1).read_to_end(&mut plain)?;
        ensure!(
            plain.len() as u64 <= limit,
            "the stored symbols inflate to over {} MiB",
            limit >> 20
        );
        let parse = || -> postcard::Result<Self> {
            let (mut appendix, mut added): (Self, _) = postcard::take_from_bytes(&plain)?;
            if version > 1 {
                ((appendix.left_running, appendix.first_time), added) =
                    postcard::take_from_bytes(added)?;
            }
            if version > 3 {
                (appendix.memberships, added) = postcard::take_from_bytes(added)?;
            }
            if version > 4 {
                let all: Vec<_>;
                (all, appendix.has_shown_notes) = postcard::from_bytes(added)?;
                appendix.memberships.iter_mut().zip(all).for_each(|(it, own)| it.arguments = own);
            }
            Ok(appendix)
        };
        parse().map(Some).context("the stored symbols are damaged")
    }
}

fn inflation_limit(frames: &[u8]) -> u64 {
    let by_size = (frames.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO);
    by_size.clamp(ALWAYS_ALLOWED_BYTES, MAX_INFLATED_BYTES)
}
