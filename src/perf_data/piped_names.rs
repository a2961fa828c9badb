//! The stored names of a recording in pipe mode, which has no place for anything but records.
//!
//! They travel as updates of the first event, of a type that perf does not know and so passes over.
//! An empty one after that event's attribute announces them. They end the stream, in parts of one
//! length, and the last update holds the [`Footer`].

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::footer::Footer;
use super::record_header::{RecordHeader, kind};
use crate::bytes::{ByteOrder, Cursor, Encoder};
use crate::sample::attr::Attr;

const UPDATE_TYPE: u64 = u64::from_le_bytes(*b"PERFMNAM");
/// The record's header, the type, and the event's id.
const LEAD: usize = RecordHeader::SIZE + 16;
const PART_BYTES: usize = 1024;
/// Enough of the records of a stream to see the announcement.
pub const START_BYTES: usize = RecordHeader::SIZE + 2 * Attr::SIZE + LEAD;

fn update(out: &mut Encoder, id: u64, body: impl FnOnce(&mut Encoder)) {
    out.record(kind::EVENT_UPDATE, 0, |out| body(out.u64(UPDATE_TYPE).u64(id)));
}

fn body_of(record: &[u8], order: ByteOrder) -> Option<&[u8]> {
    let header = RecordHeader::decode(record, order).ok()?;
    let update_type = Cursor::new(record.get(RecordHeader::SIZE..)?, order).u64().ok()?;
    record.get(LEAD..).filter(|_| header.kind == kind::EVENT_UPDATE && update_type == UPDATE_TYPE)
}

pub fn announce(out: &mut Encoder, id: u64) {
    update(out, id, |_| {});
}

pub fn are_announced(start: &[u8], order: ByteOrder) -> bool {
    let first = RecordHeader::decode(start, order).ok();
    first.and_then(|first| body_of(start.get(first.size..)?, order)).is_some()
}

pub fn encode(out: &mut Encoder, id: u64, appendix: &[u8], footer: &Footer) {
    for part in appendix.chunks(PART_BYTES) {
        update(out, id, |out| _ = out.padded(part, PART_BYTES));
    }
    update(out, id, |out| footer.encode(out));
}

/// `None` if the stream was cut off, or its names are larger than `limit`.
pub fn read(file: &File, order: ByteOrder, limit: u64) -> Option<(Footer, Vec<u8>)> {
    let mut end = file.metadata().ok()?.len();
    let mut read_back = |length: usize| {
        end = end.checked_sub(length as u64)?;
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, end).ok().map(|()| bytes)
    };
    let last = read_back(LEAD + Footer::SIZE as usize)?;
    let footer = Footer::decode(Cursor::new(body_of(&last, order)?, order)).ok()?;
    let length = Some(footer.appendix_bytes).filter(|&length| length <= limit)? as usize;
    let records = read_back(length.div_ceil(PART_BYTES) * (LEAD + PART_BYTES))?;
    let parts = records.chunks(LEAD + PART_BYTES).map(|record| body_of(record, order));
    let mut appendix = parts.collect::<Option<Vec<_>>>()?.concat();
    appendix.truncate(length);
    Some((footer, appendix))
}
