//! Names JIT code from the two files that runtimes write for perf: `/tmp/perf-PID.map`, a line for
//! each function, and `jit-PID.dump`, which also has times and source lines.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::builder::{RawFrame, RawName, TableBuilder};
use crate::binary::Bytes;
use crate::bytes::{ByteOrder, Cursor, TooShort, until_nul};
use crate::sample::names::{Gap, NameTable, Site};

const DUMP_MAGIC: u32 = 0x4a69_5444;
/// The dump's times are the CPU's own counter, not the recording's clock.
const DUMP_ARCH_TIMESTAMPS: u64 = 1;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;
const RECORD_ALIGNMENT: usize = 8;

/// A line's first byte, counted from the start of its function, its number and its file.
type Line = (u64, u32, Arc<str>);

/// Copies share their parts, or a few bytes that move a function would cost its whole size again.
#[derive(Clone)]
struct Function {
    start: u64,
    size: u64,
    /// When it was placed there; 0 if unknown.
    since: u64,
    name: Arc<[u8]>,
    /// Ascending.
    lines: Arc<[Line]>,
}

#[derive(Default)]
pub struct JitCode {
    /// In the order that they were written.
    functions: Vec<Function>,
    /// Indices by ascending start, as a search tree: the middle of each range has the range's highest
    /// address.
    by_start: Vec<(usize, u64)>,
    line_shift: u64,
}

impl JitCode {
    /// `timed` says whether the recording's clock is the monotonic one that dumps use.
    pub fn read(map: Option<&Path>, dump: Option<&Path>, timed: bool) -> Self {
        let read = |path: Option<&Path>| Bytes::read(path?).ok();
        Self::parse(
            read(map).as_deref().unwrap_or_default(),
            read(dump).as_deref().unwrap_or_default(),
            timed,
        )
    }

    pub fn parse(map: &[u8], dump: &[u8], timed: bool) -> Self {
        // The last line may be half written.
        let lines = map.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let mut functions: Vec<_> = lines.filter_map(parse_map_line).collect();
        // So may the last record, which leaves the others whole.
        let _ = parse_dump(dump, timed, &mut functions);
        functions.retain(|function| function.size > 0);

        let last_byte = |function: &Function| function.start.saturating_add(function.size - 1);
        let mut by_start: Vec<_> = functions.iter().map(last_byte).enumerate().collect();
        by_start.sort_by_key(|&(index, _)| functions[index].start);
        raise_to_highest(&mut by_start);
        Self { line_shift: line_shift(&functions), functions, by_start }
    }

    fn collect_over<'c>(
        &'c self,
        tree: &[(usize, u64)],
        address: u64,
        found: &mut Vec<(usize, &'c Function)>,
    ) {
        let (below, rest) = tree.split_at(tree.len() / 2);
        let Some((&(index, _), above)) = rest.split_first().filter(|(root, _)| root.1 >= address)
        else {
            return;
        };
        self.collect_over(below, address, found);
        let function = &self.functions[index];
        if let Some(offset) = address.checked_sub(function.start) {
            found.extend((offset < function.size).then_some((index, function)));
            self.collect_over(above, address, found);
        }
    }

    /// The functions that ever held `address`, oldest first. Of several with one time, the last written.
    fn over(&self, address: u64) -> Vec<&Function> {
        let mut found = Vec::new();
        self.collect_over(&self.by_start, address, &mut found);
        found.sort_by_key(|&(index, function)| (function.since, std::cmp::Reverse(index)));
        found.dedup_by_key(|(_, function)| function.since);
        found.into_iter().map(|(_, function)| function).collect()
    }

    pub fn site_at(&self, address: u64, time: u64) -> Site {
        let since =
            self.over(address).iter().map(|function| function.since).rfind(|&since| since <= time);
        Site { offset: address, since: since.unwrap_or(0) }
    }

    pub(super) fn names(&self, addresses: &[u64]) -> NameTable {
        let (mut builder, mut any_unnamed) = (TableBuilder::default(), false);
        for &address in addresses {
            let functions = self.over(address);
            any_unnamed |= functions.is_empty();
            for function in functions {
                let offset = (address - function.start).saturating_add(self.line_shift);
                let line = function.lines
                    [..function.lines.partition_point(|line| line.0 <= offset)]
                    .last();
                let frame = RawFrame {
                    function: RawName::Verbatim(&function.name),
                    file: line.map(|line| &*line.2),
                    line: line.map_or(0, |line| line.1),
                    declared: None,
                };
                builder.push(Site { offset: address, since: function.since }, [frame]);
            }
        }
        builder.finish(any_unnamed.then_some(Gap::NoJitMap))
    }
}

/// V8 adds the size of an ELF header to every line's address, to suit `perf inject`. No function's
/// lines then start before that.
fn line_shift(functions: &[Function]) -> u64 {
    const SHIFT: u64 = 0x40;
    let lowest = functions.iter().filter_map(|function| Some(function.lines.first()?.0)).min();
    if lowest == Some(SHIFT) { SHIFT } else { 0 }
}

/// Gives the middle of each range the highest address in the range, and returns that of the whole.
fn raise_to_highest(tree: &mut [(usize, u64)]) -> u64 {
    let (below, rest) = tree.split_at_mut(tree.len() / 2);
    let Some(((_, highest), above)) = rest.split_first_mut() else { return 0 };
    *highest = raise_to_highest(below).max(raise_to_highest(above)).max(*highest);
    *highest
}

/// `START SIZE name`, the numbers in hexadecimal.
fn parse_map_line(line: &[u8]) -> Option<Function> {
    let mut rest = line.trim_ascii();
    let mut number = || {
        let (digits, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
        rest = after.trim_ascii_start();
        u64::from_str_radix(str::from_utf8(digits).ok()?.trim_start_matches("0x"), 16).ok()
    };
    let (start, size) = (number()?, number()?);
    Some(Function { start, size, since: 0, name: rest.into(), lines: Arc::default() })
}

fn parse_dump(dump: &[u8], timed: bool, functions: &mut Vec<Function>) -> Result<(), TooShort> {
    let has_magic = |order: &ByteOrder| Cursor::new(dump, *order).u32() == Ok(DUMP_MAGIC);
    let order = [ByteOrder::Little, ByteOrder::Big].into_iter().find(has_magic).ok_or(TooShort)?;
    let (mut header, mut records) = (Cursor::new(dump, order), Cursor::new(dump, order));
    let _magic_and_version = header.take(8)?;
    records.take(header.u32()?.into())?;
    let _machine_pid_and_time = header.take(20)?;
    let timed = timed && header.u64()? & DUMP_ARCH_TIMESTAMPS == 0;

    let (mut pending_lines, mut by_code_index) = (HashMap::default(), HashMap::default());
    while !records.rest().is_empty() {
        let (kind, size, time) = (records.u32()?, records.u32()?, records.u64()?);
        let mut body =
            Cursor::new(records.take(u64::from(size).checked_sub(16).ok_or(TooShort)?)?, order);
        let since = if timed { time } else { 0 };
        match kind {
            DEBUG_INFO => {
                let start = body.u64()?;
                pending_lines.insert(start, parse_lines(start, body).unwrap_or_default());
            }
            CODE_LOAD => {
                let _pid_tid_and_vma = body.take(16)?;
                let (start, size, code_index) = (body.u64()?, body.u64()?, body.u64()?);
                by_code_index.insert(code_index, functions.len());
                let lines = pending_lines.remove(&start).unwrap_or_default().into();
                functions.push(Function {
                    start,
                    size,
                    since,
                    name: until_nul(body.rest()).into(),
                    lines,
                });
            }
            CODE_MOVE => {
                let _pid_tid_vma_and_old_address = body.take(24)?;
                let (start, size, code_index) = (body.u64()?, body.u64()?, body.u64()?);
                if let Some(&moved) = by_code_index.get(&code_index) {
                    functions.push(Function { start, size, since, ..functions[moved].clone() });
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Empty unless the file names are text and the lines fill the record. Node.js 20 writes freed memory
/// for some names, which derails the rest and can still look like text.
fn parse_lines(start: u64, mut body: Cursor) -> Result<Vec<Line>, TooShort> {
    let mut lines: Vec<Line> = Vec::new();
    for _ in 0..body.u64()? {
        let (address, line, _column) = (body.u64()?, body.u32()?, body.u32()?);
        let name = until_nul(body.rest());
        body.take(name.len() as u64 + 1)?;
        // A single 0xff repeats the previous name.
        let repeated = lines.last().filter(|_| name == [0xff]).map(|previous| previous.2.clone());
        let text = str::from_utf8(name).ok().filter(|text| !text.contains(char::is_control));
        let Some(file) = repeated.or(text.map(Arc::from)) else { return Ok(Vec::new()) };
        lines.push((address.saturating_sub(start), line, file));
    }
    if body.rest().len() >= RECORD_ALIGNMENT {
        return Ok(Vec::new());
    }
    lines.sort_by_key(|line| line.0);
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::Encoder;
    use crate::sample::names::FunctionName;

    fn name_at(code: &JitCode, address: u64, time: u64) -> Option<String> {
        let table = code.names(&[address]);
        assert_eq!(table.site_at(address, time), code.site_at(address, time));
        match &table.functions[table.frames(code.site_at(address, time)).first()?.function as usize]
        {
            FunctionName::Named(name) => Some(name.clone()),
            FunctionName::StartingAt(_) => None,
        }
    }

    #[test]
    fn in_a_map_the_later_line_wins_and_a_half_written_one_is_ignored() {
        let code = JitCode::parse(
            b"1000 100 old\r\n0x1080  0x10 new name.cold\nnonsense\n2000 10 hal",
            &[],
            true,
        );
        assert_eq!(name_at(&code, 0x1000, 0).as_deref(), Some("old"));
        assert_eq!(name_at(&code, 0x1085, 0).as_deref(), Some("new name.cold"));
        assert_eq!(name_at(&code, 0x10ff, 0).as_deref(), Some("old"));
        assert_eq!((name_at(&code, 0x1100, 0), name_at(&code, 0x2000, 0)), (None, None));
    }

    #[test]
    fn nested_and_overlapping_functions_agree_with_a_search_of_every_line() {
        let mut random = fastrand::Rng::with_seed(5);
        for count in 0..60 {
            let size = |random: &mut fastrand::Rng| {
                if random.u8(..8) == 0 { random.u64(..200) } else { random.u64(..6) }
            };
            let spans: Vec<_> =
                (0..count).map(|_| (random.u64(..200), size(&mut random))).collect();
            let line = |(index, (start, size))| format!("{start:x} {size:x} {index}\n");
            let map: String = spans.iter().copied().enumerate().map(line).collect();
            let code = JitCode::parse(map.as_bytes(), &[], true);
            for address in 0..400 {
                let last = spans
                    .iter()
                    .rposition(|&(start, size)| (start..start + size).contains(&address));
                assert_eq!(name_at(&code, address, 0), last.map(|index| index.to_string()));
            }
        }
    }

    #[test]
    fn lines_are_found_with_and_without_v8s_shift() {
        for shift in [0, 0x40] {
            let mut dump = Encoder::new(ByteOrder::Little);
            dump.u32(DUMP_MAGIC).u32(1).u32(40).padded(&[], 28);
            dump.u32(DEBUG_INFO).u32(71).u64(1).u64(0x1000).u64(2);
            dump.u64(0x1000 + shift)
                .u32(3)
                .u32(0)
                .raw(b"a.js\0")
                .u64(0x1020 + shift)
                .u32(4)
                .u32(0)
                .raw(b"\xff\0");
            dump.u32(CODE_LOAD)
                .u32(58)
                .u64(1)
                .padded(&[], 16)
                .u64(0x1000)
                .u64(0x80)
                .u64(1)
                .raw(b"f\0");
            let table = JitCode::parse(&[], &dump.bytes, false).names(&[0x1010, 0x1030]);
            assert_eq!(
                [0x1010, 0x1030].map(|address| table.frames(Site::at(address))[0].line),
                [3, 4]
            );
            assert_eq!(table.files, ["a.js"]);
        }
    }

    #[test]
    fn a_pointer_that_looks_like_text_is_no_file_name() {
        let lines = |name: &[u8]| {
            let mut record = Encoder::new(ByteOrder::Little);
            record.u64(1).u64(0x1000).u32(3).u32(0).raw(name);
            parse_lines(0x1000, Cursor::new(&record.bytes, ByteOrder::Little)).unwrap().len()
        };
        assert_eq!(lines(b"/home/app/hot.js\0\0\0"), 1);
        assert_eq!(lines(b"P7k=JV\0\0leftover\0\0\0"), 0);
    }

    #[test]
    fn in_a_dump_a_reused_address_is_named_by_time() {
        let mut dump = Encoder::new(ByteOrder::Big);
        dump.u32(DUMP_MAGIC).u32(1).u32(40).padded(&[], 28);
        for (index, time, name) in [(1, 100, b"first\0\0\0"), (2, 200, b"second\0\0")] {
            dump.u32(CODE_LOAD)
                .u32(64)
                .u64(time)
                .padded(&[], 16)
                .u64(0x1000)
                .u64(0x40)
                .u64(index)
                .raw(name);
        }
        dump.u32(CODE_MOVE).u32(64).u64(300).padded(&[], 24).u64(0x5000).u64(0x40).u64(1);
        dump.u32(CODE_LOAD).u32(u32::MAX);
        let code = JitCode::parse(&[], &dump.bytes, true);
        let names = [(0x1010, 50), (0x1010, 150), (0x1010, 250), (0x5010, 350)]
            .map(|(address, time)| name_at(&code, address, time));
        assert_eq!(
            names,
            [None, Some("first".into()), Some("second".into()), Some("first".into())]
        );
    }
}
