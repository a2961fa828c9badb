//! Code objects: their names, and the line of each instruction.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::layout::Layout;
use super::line_table;
use crate::runtime::expiry::Expiry;
use crate::runtime::memory::Memory;
use crate::runtime::sites::{Function, FunctionId, MAX_NAME_LENGTH, Sites};
use crate::sample::{Language, ScriptSite};

const MAX_LINE_TABLE_BYTES: u64 = 1 << 20;
const MAX_CACHED_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Types {
    pub layout: Layout,
    /// The address of `PyCode_Type`.
    pub code_type: u64,
    pub sites: Arc<Sites>,
}

/// Where a frame is.
#[derive(Clone, Copy)]
pub struct Position {
    pub code: u64,
    /// Its address, or before 3.11 its index.
    pub instruction: u64,
    /// In a free-threaded build, which thread's copy of the instructions it is in.
    pub copy: u32,
}

#[derive(PartialEq)]
struct Header {
    function: Function,
    /// Of the name, the file and the line table.
    addresses: [u64; 3],
}

struct Code {
    header: Header,
    expiry: Expiry,
    /// `None` for one of the interpreter's own.
    function: Option<FunctionId>,
    lines: Vec<line_table::Run>,
    sites: HashMap<u32, ScriptSite>,
    copies: HashMap<u32, u64>,
}

pub struct Codes {
    types: Types,
    known: HashMap<u64, Code>,
    bytes: usize,
}

impl Codes {
    pub fn new(types: Types) -> Self {
        Self { types, known: HashMap::default(), bytes: 0 }
    }

    /// Reads the code objects that are new, or may have been replaced. `None` if one is no code.
    pub fn refresh(
        &mut self,
        addresses: impl Iterator<Item = u64>,
        memory: &mut Memory,
    ) -> Option<()> {
        let Self { types, known, bytes } = self;
        if *bytes > MAX_CACHED_BYTES {
            (*known, *bytes) = Default::default();
        }
        let now = Instant::now();
        let mut due = Vec::from_iter(
            addresses
                .filter(|address| known.get(address).is_none_or(|code| code.expiry.is_due(now))),
        );
        due.sort_unstable();
        due.dedup();
        let names = due
            .iter()
            .filter_map(|address| known.get(address))
            .flat_map(|code| &code.header.addresses[..2]);
        let ends = due.iter().map(|address| address.wrapping_add(types.layout.at.code_line_table));
        memory.prefetch(due.iter().chain(names).copied().chain(ends));
        for address in due {
            let header = types.header(address, memory)?;
            match known.get_mut(&address).filter(|code| code.header == header) {
                Some(code) => code.expiry.renew(now),
                None => {
                    let code = types.code(header, now, memory)?;
                    *bytes += size_of::<Code>()
                        + size_of_val(&*code.lines)
                        + code.header.function.file.len();
                    known.insert(address, code);
                }
            }
        }
        Some(())
    }

    /// Call [`Self::refresh`] first. `None` for a frame that the script does not know of.
    pub fn site(
        &mut self,
        Position { code: address, instruction, copy }: Position,
        memory: &mut Memory,
    ) -> Option<ScriptSite> {
        let Types { layout: Layout { minor, at, .. }, sites, .. } = &self.types;
        let code = self.known.get_mut(&address)?;
        let start = match copy {
            0 => address.wrapping_add(at.code_instructions),
            // The array of copies has its length first.
            _ => *code.copies.entry(copy).or_insert_with(|| {
                let copies = memory.u64(address, at.code_copies);
                copies.and_then(|copies| memory.u64(copies, 8 + 8 * u64::from(copy))).unwrap_or(0)
            }),
        };
        let offset = match minor {
            9 => i64::from(instruction as i32),
            10 => 2 * i64::from(instruction as i32),
            _ => instruction.wrapping_sub(start).cast_signed(),
        };
        let line =
            line_table::line_at(&code.lines, offset).unwrap_or(code.header.function.first_line);
        let function = code.function?;
        Some(
            *code
                .sites
                .entry(line)
                .or_insert_with(|| sites.site(Language::Python, vec![(function, line)])),
        )
    }
}

impl Types {
    fn header(&self, address: u64, memory: &mut Memory) -> Option<Header> {
        let Layout { minor, at, .. } = self.layout;
        memory.u64(address, at.object_type).filter(|&found| found == self.code_type)?;
        let [name, file, table] = [at.code_name, at.code_file, at.code_line_table]
            .map(|offset| memory.u64(address, offset));
        let function = Function {
            name: self.text(name?, memory)?,
            file: self.text(file?, memory)?,
            first_line: memory.u32(address, at.code_first_line)?,
            lacks_scopes: minor < 11,
        };
        Some(Header { function, addresses: [name?, file?, table?] })
    }

    fn code(&self, header: Header, now: Instant, memory: &mut Memory) -> Option<Code> {
        let (Layout { minor, at, .. }, [name, file, table]) = (self.layout, header.addresses);
        let length = memory.u64(table, at.bytes_length)?;
        let table = memory.bytes(table, at.bytes_start, length, MAX_LINE_TABLE_BYTES)?;
        // Since 3.13 a frame of no source lies beneath each call of `__init__`.
        let is_shim = name == file && header.function.name == "__init__";
        Some(Code {
            function: if is_shim {
                None
            } else {
                Some(self.sites.function(header.function.clone())?)
            },
            lines: line_table::decode(minor, &table, header.function.first_line),
            expiry: Expiry::new(now),
            header,
            sites: HashMap::default(),
            copies: HashMap::default(),
        })
    }

    fn text(&self, address: u64, memory: &mut Memory) -> Option<String> {
        let Layout { minor, at, is_free_threaded } = self.layout;
        let state = memory.u32(address, at.text_state)?
            >> if is_free_threaded && minor >= 14 { 8 } else { 2 };
        let (width, is_compact, is_ascii) = (state & 7, state & 8 != 0, state & 16 != 0);
        // Any other text has the length and address of its UTF-8 form first, and before 3.12 one more length.
        let after_utf8 = at.text_start + if minor < 12 { 24 } else { 16 };
        let length = memory.u64(address, at.text_length)?.min(MAX_NAME_LENGTH) * u64::from(width);
        let (address, start) = match (is_compact, is_ascii) {
            (true, true) => (address, at.text_start),
            (true, false) => (address, after_utf8),
            (false, _) => (memory.u64(address, after_utf8)?, 0),
        };
        let bytes = memory
            .bytes(address, start, length, u64::MAX)
            .filter(|_| matches!(width, 1 | 2 | 4))?;
        let character = |bytes: &[u8]| {
            char::from_u32(bytes.iter().rfold(0, |code, &byte| code << 8 | u32::from(byte)))
        };
        Some(
            bytes
                .chunks(width as usize)
                .map(|bytes| character(bytes).unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
        )
    }
}
