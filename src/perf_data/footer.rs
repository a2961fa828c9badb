//! What ends a recording of ours: when it was finished, and the length of the stored names that follow.
//!
//! It is no feature section, because `perf inject` crashes on those that it does not know. The header
//! has its offset, as that of the obsolete table of event types, whose size stays 0.

use anyhow::{Result, ensure};

use crate::bytes::{Cursor, Encoder};

const MAGIC: &[u8; 8] = b"PERFMEND";

pub struct Footer {
    /// Nanoseconds since 1970.
    pub ended: u64,
    pub appendix_bytes: u64,
}

impl Footer {
    pub const SIZE: u64 = 24;

    pub fn decode(mut cursor: Cursor) -> Result<Self> {
        ensure!(cursor.take(8)? == MAGIC, "they are not where its header says");
        Ok(Self { ended: cursor.u64()?, appendix_bytes: cursor.u64()? })
    }

    pub fn encode(&self, out: &mut Encoder) {
        out.raw(MAGIC).u64(self.ended).u64(self.appendix_bytes);
    }
}
