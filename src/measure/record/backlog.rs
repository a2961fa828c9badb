//! What `--overwrite` keeps: the latest records, compressed, in stretches that each stand alone.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use super::piece::{Contents, Piece};
use crate::address_space::Place;
use crate::perf_data::writer::Writer;

/// The time that is kept can exceed what was asked for by one of these.
const STRETCHES: u32 = 10;
pub const MAX_BYTES: u64 = 64 << 20;

pub struct Backlog {
    keep: Duration,
    stretches: VecDeque<(Vec<u8>, Contents)>,
    /// Whether [`MAX_BYTES`] has ever made it shorter than `keep`.
    pub was_cut_short: bool,
}

impl Backlog {
    pub fn new(keep: Duration) -> Self {
        Self { keep, stretches: VecDeque::new(), was_cut_short: false }
    }

    pub fn is_due(&self, piece: &Piece, age: Duration) -> bool {
        age >= self.keep / STRETCHES
            || piece.writer.bytes_written() > MAX_BYTES / u64::from(STRETCHES)
    }

    /// `piece` is in memory, and ended at `now` on the monotonic clock.
    pub fn push(&mut self, mut piece: Piece, now: u64) -> io::Result<()> {
        piece.writer.flush()?;
        let mut records = piece.writer.into_records();
        records.shrink_to_fit();
        self.stretches.push_back((records, piece.contents));
        let start = now.saturating_sub(self.keep.as_nanos() as u64);
        while let Some((_, second)) = self.stretches.get(1) {
            let size = |(records, contents): &(Vec<u8>, Contents)| {
                (records.len() + contents.sampled.capacity() * size_of::<Place>()) as u64
            };
            let is_needed = second.began.monotonic > start;
            if is_needed && self.stretches.iter().map(size).sum::<u64>() <= MAX_BYTES {
                break;
            }
            self.was_cut_short |= is_needed;
            self.stretches.pop_front();
        }
        Ok(())
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.stretches.iter().flat_map(|(_, contents)| &contents.sampled)
    }

    /// Moves it all into `writer`. There has been a [`Self::push`] since the last call.
    pub fn drain_into(&mut self, writer: &mut Writer) -> io::Result<Contents> {
        let (records, mut all) = self.stretches.pop_front().ok_or(io::ErrorKind::NotFound)?;
        writer.append_records(&records)?;
        for (records, contents) in self.stretches.drain(..) {
            writer.append_records(&records)?;
            all.append(contents);
        }
        Ok(all)
    }
}
