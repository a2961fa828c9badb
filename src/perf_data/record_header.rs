//! The start of every record.

use crate::bytes::{ByteOrder, Cursor, TooShort};

/// Values of [`RecordHeader::kind`]. Those from 64 up come from tools, not from the kernel.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const READ: u32 = 8;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const CALLCHAIN_DEFERRED: u32 = 22;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

/// The eight bytes that start every record.
#[derive(Clone, Copy)]
pub struct RecordHeader {
    pub kind: u32,
    pub misc: u16,
    /// Of the whole record, this header included.
    pub size: usize,
}

impl RecordHeader {
    pub const SIZE: usize = 8;

    pub fn decode(bytes: &[u8], order: ByteOrder) -> Result<Self, TooShort> {
        let mut cursor = Cursor::new(bytes, order);
        Ok(Self { kind: cursor.u32()?, misc: cursor.u16()?, size: cursor.u16()?.into() })
    }
}

/// Whose address space a record's address belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Kernel,
    User,
    /// A hypervisor or a guest, of which we know no mappings.
    Foreign,
}

impl Mode {
    pub fn from_misc(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            0 | 2 => Self::User,
            _ => Self::Foreign,
        }
    }

    pub fn misc(self) -> u16 {
        match self {
            Self::Kernel => 1,
            Self::User => 2,
            Self::Foreign => 3,
        }
    }
}
