//! The copy of tracefs that describes the tracepoints of a recording.

use super::tracepoint_format::Format;
use crate::bytes::{ByteOrder, Cursor, Encoder, TooShort, until_nul};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";
const VERSION: &[u8] = b"0.6\0";
/// A subsystem is a folder in tracefs, and its name is repeated in that of each of its events.
const MAX_NAME_BYTES: usize = 255;

/// Files from tracefs, as they are.
pub struct Formats {
    pub header_page: Vec<u8>,
    pub header_event: Vec<u8>,
    /// Each tracepoint's subsystem and its `format` file.
    pub events: Vec<(String, Vec<u8>)>,
    pub page_size: u32,
}

impl Formats {
    pub fn encode(&self, out: &mut Encoder, long_bits: u32) {
        let layout = [u8::from(out.order == ByteOrder::Big), (long_bits / 8) as u8];
        out.raw(MAGIC).raw(VERSION).raw(&layout).u32(self.page_size);
        let file = |out: &mut Encoder, bytes: &[u8]| _ = out.u64(bytes.len() as u64).raw(bytes);
        file(out.raw(b"header_page\0"), &self.header_page);
        file(out.raw(b"header_event\0"), &self.header_event);
        let ftrace_events = 0;
        out.u32(ftrace_events).u32(self.events.len() as u32);
        for (subsystem, format) in &self.events {
            file(out.raw(subsystem.as_bytes()).raw(b"\0").u32(1), format);
        }
        let (kallsyms_bytes, printk_bytes, command_name_bytes) = (0, 0, 0);
        out.u32(kallsyms_bytes).u32(printk_bytes).u64(command_name_bytes);
    }
}

pub fn decode(data: &[u8], order: ByteOrder) -> Result<Vec<Format>, TooShort> {
    let mut cursor = Cursor::new(data, order);
    cursor.take(MAGIC.len() as u64)?;
    let _version = c_string(&mut cursor)?;
    let long_bytes = cursor.take(2)?[1].into();
    let _page_size = cursor.u32()?;
    for _header_file in 0..2 {
        c_string(&mut cursor)?;
        file(&mut cursor)?;
    }
    for _ftrace_event in 0..cursor.u32()? {
        file(&mut cursor)?;
    }
    let mut formats = Vec::new();
    for _ in 0..cursor.u32()? {
        let subsystem = c_string(&mut cursor)?;
        for _ in 0..cursor.u32()? {
            formats.extend(Format::parse(long_bytes, &subsystem, file(&mut cursor)?));
        }
    }
    Ok(formats)
}

fn c_string(cursor: &mut Cursor) -> Result<String, TooShort> {
    let text = until_nul(cursor.rest());
    cursor.take(text.len() as u64 + 1)?;
    Ok(String::from_utf8_lossy(&text[..text.len().min(MAX_NAME_BYTES)]).into_owned())
}

fn file<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8], TooShort> {
    let size = cursor.u64()?;
    cursor.take(size)
}
