//! The three encodings of a code object's lines.

/// Instructions of one line, from this offset in bytes up to the next run's.
pub type Run = (u32, u32);

/// Instructions without a line get the one before them.
pub fn decode(minor: u8, table: &[u8], first_line: u32) -> Vec<Run> {
    let (mut runs, mut offset, mut line) = (vec![(0, first_line)], 0u32, first_line);
    let mut step = |before: u32, lines: i32, after: u32| {
        (offset, line) = (offset.saturating_add(before), line.wrapping_add_signed(lines));
        runs.extend((lines != 0).then_some((offset, line)));
        offset = offset.saturating_add(after);
    };
    let pairs = table
        .as_chunks()
        .0
        .iter()
        .map(|&[bytes, lines]: &[u8; 2]| (u32::from(bytes), i32::from(lines.cast_signed())));
    match minor {
        9 => pairs.for_each(|(bytes, lines)| step(bytes, lines, 0)),
        10 => {
            pairs.for_each(|(bytes, lines)| step(0, if lines == -128 { 0 } else { lines }, bytes))
        }
        // Only an entry's first byte has the top bit. It holds the entry's form and its length.
        _ => {
            for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
                let lines = match entry[0] >> 3 & 15 {
                    form @ 10..=12 => i32::from(form) - 10,
                    13 | 14 => signed_varint(&entry[1..]),
                    _ => 0,
                };
                step(0, lines, 2 * (u32::from(entry[0] & 7) + 1));
            }
        }
    }
    runs
}

/// Six bits to a byte, lowest first, and the sign in the lowest bit of all.
fn signed_varint(bytes: &[u8]) -> i32 {
    let length = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1);
    let value =
        bytes[..length].iter().rfold(0u32, |value, byte| value << 6 | u32::from(byte & 0x3f));
    (value >> 1).cast_signed() * if value & 1 == 0 { 1 } else { -1 }
}

/// `None` before the first instruction.
pub fn line_at(runs: &[Run], offset: i64) -> Option<u32> {
    let line = runs[..runs.partition_point(|&(start, _)| i64::from(start) <= offset)].last()?.1;
    (line > 0).then_some(line)
}
