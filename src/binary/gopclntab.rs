//! The table by which Go's runtime unwinds and names its own stacks, from Go 1.18 on. Stripping
//! leaves it in.

use std::ops::Range;

use gimli::{EndianSlice, Endianity, Reader, RunTimeEndian};
use memchr::memmem;
use object::Object;

use super::elf::{Elf, ElfAddress};
use crate::bytes::until_nul;
use crate::sample::names::MAX_INLINE_DEPTH;

const MAGIC_1_18: u64 = 0xffff_fff0;
const MAGIC_1_20: u64 = 0xffff_fff1;
const NONE: u64 = 0xffff_ffff;
/// Places that only look like the table, or like a pointer to it, are few.
const MAX_CANDIDATES: usize = 16;

/// Words of the runtime's `moduledata`. Releases keep adding fields before the address of the
/// functions' data, so that is the one among these words with which the data makes sense.
const MODULE_NAMES: u64 = 1;
const MODULE_TEXT: u64 = 22;
const MODULE_FUNCTION_DATA: Range<u64> = 38..48;

/// 32-bit fields of a function's record.
const NAME: u64 = 1;
const FRAME_SIZES: u64 = 4;
const FILES: u64 = 5;
const LINES: u64 = 6;
const TABLE_COUNT: u64 = 7;
const UNIT: u64 = 8;
/// Among the tables that follow the record, and among the data that follow those.
const INLINED_CALL_TABLE: u64 = 2;
const INLINED_CALL_DATA: u64 = 3;

/// Where the parts of the table are.
pub struct Layout {
    is_before_1_20: bool,
    instruction_bytes: u64,
    function_count: u64,
    names: u64,
    units: u64,
    files: u64,
    tables: u64,
    functions: u64,
    text: u64,
    function_data: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct GoTable<'a> {
    pub(super) elf: &'a Elf,
    pub(super) layout: &'a Layout,
}

pub struct GoFunction<'a> {
    table: GoTable<'a>,
    record: u64,
    pub extent: Range<ElfAddress>,
}

pub struct GoFrame<'a> {
    pub function: &'a [u8],
    pub file: Option<&'a str>,
    pub line: u32,
}

fn bytes_at(elf: &Elf, base: u64, offset: u64) -> EndianSlice<'_, RunTimeEndian> {
    EndianSlice::new(elf.loaded_from(ElfAddress(base.wrapping_add(offset))), elf.endian)
}

fn u32_at(elf: &Elf, base: u64, index: u64) -> Option<u64> {
    bytes_at(elf, base, index.wrapping_mul(4)).read_u32().ok().map(u64::from)
}

fn word_at(elf: &Elf, base: u64, index: u64) -> Option<u64> {
    bytes_at(elf, base, index * u64::from(elf.word_bytes)).read_address(elf.word_bytes).ok()
}

/// The addresses at which the lowest `length` bytes of `value` are loaded.
fn occurrences(elf: &Elf, value: u64, length: usize) -> impl Iterator<Item = u64> {
    let pattern = match elf.endian.is_big_endian() {
        true => value.to_be_bytes()[8 - length..].to_vec(),
        false => value.to_le_bytes()[..length].to_vec(),
    };
    // The data comes last, and is far smaller than the rest.
    elf.segments().rev().flat_map(move |(start, bytes)| {
        memmem::find_iter(bytes, &pattern)
            .into_owned()
            .map(move |at| start.0.wrapping_add(at as u64))
    })
}

impl Layout {
    pub fn find(elf: &Elf) -> Option<Self> {
        // Another linker than Go's own may have merged the section with others.
        let by_section = elf.section_addresses(".gopclntab").map(|addresses| addresses.start.0);
        let by_magic = [MAGIC_1_20, MAGIC_1_18].into_iter().flat_map(|it| occurrences(elf, it, 4));
        let is_header = |&header: &u64| matches!(*bytes_at(elf, header, 4), [0, 0, 1 | 2 | 4, word, ..] if word == elf.word_bytes);
        let headers = by_section.into_iter().chain(by_magic).filter(is_header);
        headers.take(MAX_CANDIDATES).find_map(|header| Self::at(elf, header))
    }

    fn at(elf: &Elf, header: u64) -> Option<Self> {
        let magic = u32_at(elf, header, 0).filter(|&it| it == MAGIC_1_18 || it == MAGIC_1_20)?;
        let field = |index| word_at(elf, header.wrapping_add(8), index);
        let part = |index| Some(header.wrapping_add(field(index)?));
        // In a position-independent file, a pointer's value may be in its relocation alone.
        let file = elf.object()?;
        let relocations = file.dynamic_relocations().into_iter().flatten();
        let relocated: Vec<_> =
            relocations.map(|(at, it)| (at, it.addend().cast_unsigned())).collect();
        let pointer = |module: u64, index: u64| {
            let at = module.wrapping_add(index * u64::from(elf.word_bytes));
            let by_relocation = || Some(relocated.iter().find(|it| it.0 == at)?.1);
            word_at(elf, at, 0).filter(|&value| value != 0).or_else(by_relocation)
        };
        let by_relocation = relocated.iter().filter(|it| it.1 == header).map(|it| it.0);
        let mut modules = by_relocation
            .chain(occurrences(elf, header, elf.word_bytes.into()))
            .take(MAX_CANDIDATES);
        let module = modules.find(|&module| pointer(module, MODULE_NAMES) == part(3))?;
        let mut layout = Self {
            is_before_1_20: magic == MAGIC_1_18,
            instruction_bytes: bytes_at(elf, header, 6).read_u8().ok()?.into(),
            function_count: field(0).filter(|&count| count < NONE)?,
            names: part(3)?,
            units: part(4)?,
            files: part(5)?,
            tables: part(6)?,
            functions: part(7)?,
            text: pointer(module, MODULE_TEXT)?,
            function_data: None,
        };
        let mut candidates = MODULE_FUNCTION_DATA.filter_map(|index| pointer(module, index));
        layout.function_data =
            candidates.find(|&it| GoTable { elf, layout: &layout }.has_function_data_at(it));
        Some(layout)
    }
}

impl<'a> GoTable<'a> {
    pub fn function(self, address: ElfAddress) -> Option<GoFunction<'a>> {
        let (mut low, mut high) = (0, self.layout.function_count);
        while low + 1 < high {
            let middle = low.midpoint(high);
            *(if self.start_of(middle)? <= address { &mut low } else { &mut high }) = middle;
        }
        // With cgo, stretches of C between Go's functions have records that lack all tables.
        self.nth(low).filter(|it| it.extent.contains(&address) && it.frame_bytes(address).is_some())
    }

    pub fn functions(self) -> impl Iterator<Item = GoFunction<'a>> {
        (0..self.layout.function_count).map_while(move |index| self.nth(index))
    }

    fn start_of(self, index: u64) -> Option<ElfAddress> {
        Some(ElfAddress(self.layout.text.wrapping_add(u32_at(
            self.elf,
            self.layout.functions,
            2 * index,
        )?)))
    }

    fn nth(self, index: u64) -> Option<GoFunction<'a>> {
        let functions = self.layout.functions;
        let record = functions.wrapping_add(u32_at(self.elf, functions, 2 * index + 1)?);
        Some(GoFunction {
            table: self,
            record,
            extent: self.start_of(index)?..self.start_of(index + 1)?,
        })
    }

    fn text_at(self, base: u64, offset: u64) -> &'a [u8] {
        until_nul(bytes_at(self.elf, base, offset).slice())
    }

    fn has_function_data_at(self, data: u64) -> bool {
        const LOOKED_AT: u64 = 200;
        let functions =
            (0..self.layout.function_count.min(LOOKED_AT)).filter_map(|index| self.nth(index));
        let mut inlining =
            functions.filter(|function| function.inlined_calls().is_some()).peekable();
        inlining.peek().is_some()
            && inlining.all(|function| {
                function.inlined_call(data, 0).is_some_and(|(name, site)| {
                    name > 0
                        && self.text_at(self.layout.names, name - 1).is_empty()
                        && !self.text_at(self.layout.names, name).is_empty()
                        && function.extent.contains(&site)
                })
            })
    }
}

impl<'a> GoFunction<'a> {
    fn field(&self, index: u64) -> Option<u64> {
        u32_at(self.table.elf, self.record, index)
    }

    /// The index of the first field after the fixed ones.
    fn tail(&self) -> u64 {
        if self.table.layout.is_before_1_20 { 10 } else { 11 }
    }

    pub fn name(&self) -> &'a [u8] {
        self.field(NAME).map_or(&[], |name| self.table.text_at(self.table.layout.names, name))
    }

    /// How far the stack pointer is below where it was on entry.
    pub fn frame_bytes(&self, address: ElfAddress) -> Option<u32> {
        self.value(FRAME_SIZES, address)
    }

    /// Innermost first.
    pub fn frames(&self, address: ElfAddress) -> Vec<GoFrame<'a>> {
        let (mut frames, mut next) = (Vec::new(), Some(address));
        let GoTable { elf, layout } = self.table;
        let has_calls = self.field(TABLE_COUNT) > Some(INLINED_CALL_TABLE);
        while let Some(address) = next.filter(|_| frames.len() < MAX_INLINE_DEPTH) {
            let index =
                has_calls.then(|| self.value(self.tail() + INLINED_CALL_TABLE, address)).flatten();
            let call =
                index.and_then(|index| self.inlined_call(layout.function_data?, index.into()));
            let file = || {
                let index = self.field(UNIT)? + u64::from(self.value(FILES, address)?);
                let name = u32_at(elf, layout.units, index).filter(|&it| it != NONE)?;
                str::from_utf8(self.table.text_at(layout.files, name)).ok()
            };
            let function =
                call.map_or(self.name(), |(name, _)| self.table.text_at(layout.names, name));
            frames.push(GoFrame {
                function,
                file: file(),
                line: self.value(LINES, address).unwrap_or(0),
            });
            next = call.map(|(_, site)| site);
        }
        frames
    }

    /// The names of the functions that were inlined into it.
    pub fn inlined(&self) -> impl Iterator<Item = &'a [u8]> {
        let layout = self.table.layout;
        let has_calls = self.field(TABLE_COUNT) > Some(INLINED_CALL_TABLE);
        let steps = has_calls.then(|| self.steps(self.tail() + INLINED_CALL_TABLE));
        let steps = steps.into_iter().flatten().take_while(|&(_, end)| end <= self.extent.end.0);
        steps.filter_map(move |(index, _)| {
            let (name, _) = self.inlined_call(layout.function_data?, index.try_into().ok()?)?;
            Some(self.table.text_at(layout.names, name))
        })
    }

    /// The offset of their list in the functions' data.
    fn inlined_calls(&self) -> Option<u64> {
        let count = bytes_at(self.table.elf, self.record, 4 * self.tail() - 1).read_u8().ok()?;
        let offset = self.field(self.tail() + self.field(TABLE_COUNT)? + INLINED_CALL_DATA)?;
        (u64::from(count) > INLINED_CALL_DATA && offset != NONE).then_some(offset)
    }

    /// The offset of the callee's name, and an address that has the line of the call.
    fn inlined_call(&self, data: u64, index: u64) -> Option<(u64, ElfAddress)> {
        let (fields, name) = if self.table.layout.is_before_1_20 { (5, 3) } else { (4, 1) };
        let list = data.wrapping_add(self.inlined_calls()?);
        let field = |field: u64| u32_at(self.table.elf, list, index * fields + field);
        Some((field(name)?, ElfAddress(self.extent.start.0.wrapping_add(field(name + 1)?))))
    }

    /// From the table that a field names. `None` for a negative value, which stands for none.
    fn value(&self, field: u64, address: ElfAddress) -> Option<u32> {
        let mut steps = self.steps(field).filter(|_| address >= self.extent.start);
        steps.find(|&(_, end)| address.0 < end)?.0.try_into().ok()
    }

    /// Each value of a table, with the end of the stretch of code that it holds for.
    fn steps(&self, field: u64) -> impl Iterator<Item = (i32, u64)> {
        let (GoTable { elf, layout }, start) = (self.table, self.extent.start.0);
        let table = self.field(field).filter(|&it| it != 0);
        let mut bytes = table.map(|offset| bytes_at(elf, layout.tables, offset));
        let (mut value, mut end) = (-1i32, start);
        std::iter::from_fn(move || {
            let bytes = bytes.as_mut()?;
            let step = bytes.read_uleb128_u32().ok().filter(|&it| it != 0 || end == start)?;
            value = value.wrapping_add((step >> 1).cast_signed() ^ -(step & 1).cast_signed());
            let length = bytes.read_uleb128_u32().ok().filter(|&length| length > 0)?;
            end = end.checked_add(u64::from(length) * layout.instruction_bytes)?;
            Some((value, end))
        })
    }
}
