//! The feature sections that follow the data and describe the machine and the events.

use std::time::{Duration, SystemTime};

use super::record_header::{Mode, RecordHeader};
use super::sideband::bounded;
use crate::bytes::{Cursor, Encoder, TooShort, until_nul};
use crate::sample::attr::Attr;
use crate::sample::{BuildId, EventDescription, KERNEL_PID};

pub const TRACING_DATA: u32 = 1;
pub const BUILD_ID: u32 = 2;
pub const HOSTNAME: u32 = 3;
pub const OS_RELEASE: u32 = 4;
pub const VERSION: u32 = 5;
pub const ARCH: u32 = 6;
pub const CPU_COUNT: u32 = 7;
pub const COMMAND_LINE: u32 = 11;
pub const EVENT_DESC: u32 = 12;
pub const GROUP_DESC: u32 = 17;
pub const STAT: u32 = 19;
pub const CLOCK_RESOLUTION: u32 = 23;
pub const DIRECTORY_FORMAT: u32 = 24;
pub const COMPRESSED: u32 = 27;
pub const CLOCK_DATA: u32 = 29;
/// Where format versions 1 and 2 have [`super::appendix`].
pub const APPENDIX: u32 = 200;

pub const COMPRESSION_ZSTD: u32 = 1;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

/// The machine and the invocation that made a recording.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: String,
    pub os_release: String,
    /// As `uname -m` prints it.
    pub arch: String,
    pub cpus: u32,
    pub long_bits: u32,
    pub command_line: Vec<String>,
    /// In nanoseconds, of the clock that samples are stamped with.
    pub clock_resolution: u64,
}

/// One moment on two clocks, in nanoseconds. It is when the recording began, except in format versions 1 and 2.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clocks {
    pub since_1970: u64,
    pub monotonic: u64,
}

impl Clocks {
    pub fn moment(self) -> SystemTime {
        moment(self.since_1970)
    }

    /// The same two clocks at another moment.
    pub fn at(self, monotonic: u64) -> Self {
        let since_1970 = self.since_1970.wrapping_add(monotonic).wrapping_sub(self.monotonic);
        Self { since_1970, monotonic }
    }

    /// 0 for a time before the machine started.
    pub fn monotonic_at(self, since_1970: u64) -> u64 {
        since_1970.saturating_add(self.monotonic).saturating_sub(self.since_1970)
    }
}

pub fn moment(since_1970: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(since_1970)
}

pub fn decode_string(cursor: &mut Cursor) -> Result<String, TooShort> {
    let length = cursor.u32()?;
    Ok(String::from_utf8_lossy(until_nul(cursor.take(length.into())?)).into_owned())
}

pub fn encode_string(out: &mut Encoder, text: &str) {
    let length = (text.len() + 1).next_multiple_of(4);
    out.u32(length as u32).padded(text.as_bytes(), length);
}

/// Each event's name and the first of its ids.
pub fn decode_event_names(mut cursor: Cursor) -> Result<Vec<(String, Option<u64>)>, TooShort> {
    let (count, attr_size) = (cursor.u32()?, cursor.u32()?);
    let mut names = Vec::new();
    for _ in 0..count {
        cursor.take(attr_size.into())?;
        let id_count = cursor.u32()?;
        names.push((decode_string(&mut cursor)?, cursor.words(id_count.into())?.next()));
    }
    Ok(names)
}

pub fn encode_events(out: &mut Encoder, events: &[EventDescription], id_of: fn(usize) -> u64) {
    out.u32(events.len() as u32).u32(Attr::SIZE as u32);
    for (index, event) in events.iter().enumerate() {
        event.attr.encode(out);
        encode_string(out.u32(1), &event.name);
        out.u64(id_of(index));
    }
}

pub fn encode_groups(out: &mut Encoder, events: &[EventDescription]) {
    let mut groups = Vec::new();
    let mut leader = 0;
    for group in events.chunk_by(|_, next| next.follows_leader) {
        if group.len() > 1 {
            groups.push((leader, group.len() as u32));
        }
        leader += group.len() as u32;
    }
    out.u32(groups.len() as u32);
    for (leader, members) in groups {
        encode_string(out, "{anon_group}");
        out.u32(leader).u32(members);
    }
}

/// Reads build-id records, which have the same form in the feature section and in a pipe.
pub fn decode_build_ids(
    mut cursor: Cursor,
    mut found: impl FnMut(&[u8], BuildId),
) -> Result<(), TooShort> {
    while !cursor.rest().is_empty() {
        let header = RecordHeader::decode(cursor.rest(), cursor.order())?;
        let mut record = Cursor::new(cursor.take(header.size as u64)?, cursor.order());
        let _header_and_pid = record.take(12)?;
        let field = record.take(24)?;
        let length = match header.misc & MISC_BUILD_ID_SIZE {
            0 => BuildId::MAX_LENGTH,
            _ => usize::from(field[BuildId::MAX_LENGTH]).min(BuildId::MAX_LENGTH),
        };
        if let Some(id) = BuildId::new(&field[..length]) {
            found(until_nul(record.rest()), id);
        }
    }
    Ok(())
}

pub fn encode_build_id(out: &mut Encoder, mode: Mode, path: &[u8], id: &BuildId) {
    out.record(0, mode.misc() | MISC_BUILD_ID_SIZE, |out| {
        out.i32(KERNEL_PID).padded(id.as_bytes(), BuildId::MAX_LENGTH);
        out.padded(&[id.as_bytes().len() as u8], 4).c_string(bounded(path));
    });
}
