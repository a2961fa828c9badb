//! The names of tracepoints, from the copy of tracefs that perf puts in a recording.

use super::bytes::{ByteOrder, Cursor, TooShort, until_nul};

const MAGIC_BYTES: u64 = 10;

/// Each tracepoint's id and its `subsystem:name`.
pub fn names(data: &[u8], order: ByteOrder) -> Result<Vec<(u64, String)>, TooShort> {
    let mut cursor = Cursor::new(data, order);
    cursor.take(MAGIC_BYTES)?;
    let _version = c_string(&mut cursor)?;
    let _endian_long_and_page_size = cursor.take(6)?;
    for _header_file in 0..2 {
        c_string(&mut cursor)?;
        file(&mut cursor)?;
    }
    for _ftrace_event in 0..cursor.u32()? {
        file(&mut cursor)?;
    }
    let mut names = Vec::new();
    for _ in 0..cursor.u32()? {
        let subsystem = c_string(&mut cursor)?;
        for _ in 0..cursor.u32()? {
            let format = String::from_utf8_lossy(file(&mut cursor)?);
            let field = |key| format.lines().find_map(|line| line.strip_prefix(key));
            let id = field("ID: ").and_then(|id| id.parse().ok());
            names.extend(id.zip(field("name: ").map(|name| format!("{subsystem}:{name}"))));
        }
    }
    Ok(names)
}

fn c_string(cursor: &mut Cursor) -> Result<String, TooShort> {
    let text = until_nul(cursor.rest());
    cursor.take(text.len() as u64 + 1)?;
    Ok(String::from_utf8_lossy(text).into_owned())
}

fn file<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8], TooShort> {
    let size = cursor.u64()?;
    cursor.take(size)
}
