//! A tracepoint's `format` file, which says where its fields lie in a sample.
//!
//! The `tracepoint_decode` crate reads these too, but does not build for 32-bit PowerPC or FreeBSD.

use crate::bytes::{ByteOrder, Cursor};

/// No real one has more, nor longer names. A forged format must not multiply its samples.
const MAX_FIELDS: usize = 256;
const LONGEST_NAME: usize = 64;

pub struct Format {
    pub subsystem: String,
    pub name: String,
    pub id: u64,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    /// As in C, without the brackets of an array.
    pub kind: String,
    pub is_signed: bool,
    /// The size of its type, or of an element's, where the name of the type tells.
    pub declared_bytes: Option<usize>,
    pub is_array: bool,
    pub offset: usize,
    /// 0 for all that follows.
    size: usize,
    storage: Storage,
}

enum Storage {
    Inline,
    /// The field holds a length, and an offset from the start of the sample.
    DataLoc,
    /// Likewise, from the end of the field.
    RelLoc,
}

impl Format {
    pub fn parse(long_bytes: usize, subsystem: &str, file: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(file);
        let value = |key| text.lines().find_map(|line| Some(line.strip_prefix(key)?.trim()));
        let fields = text.lines().filter_map(|line| Field::parse(long_bytes, line));
        Some(Self {
            subsystem: subsystem.into(),
            name: value("name:")?.into(),
            id: value("ID:")?.parse().ok()?,
            fields: fields.take(MAX_FIELDS).collect(),
        })
    }

    /// Without those that every tracepoint, or every system call, has.
    pub fn own_fields(&self) -> impl Iterator<Item = &Field> {
        let own = self.fields.iter().skip_while(|field| field.name.starts_with("common_"));
        own.filter(|field| field.name != "__syscall_nr")
    }
}

impl Field {
    /// Such as `field:char comm[16]; offset:8; size:16; signed:0;`.
    fn parse(long_bytes: usize, line: &str) -> Option<Self> {
        let value = |key| line.split(';').find_map(|part| part.trim().strip_prefix(key));
        let number = |key| value(key)?.trim().parse::<usize>().ok();
        let (declaration, size) = (value("field:")?, number("size:")?);
        let (storage, declaration) = match declaration.split_once(' ')? {
            ("__data_loc", rest) => (Storage::DataLoc, rest.replace("[]", "")),
            ("__rel_loc", rest) => (Storage::RelLoc, rest.replace("[]", "")),
            _ => (Storage::Inline, declaration.to_owned()),
        };
        let (plain, length) = declaration.split_once('[').unwrap_or((&declaration, ""));
        let (kind, name) = plain.split_at(plain.trim_end().rfind([' ', '*'])? + 1);
        let (kind, name) = (kind.trim().trim_start_matches("const "), name.trim());
        let of_element =
            length.trim_end_matches(']').parse().ok().and_then(|n| size.checked_div(n));
        let is_signed = ["int", "pid_t", "long", "s32", "__s32", "s64", "__s64"].contains(&kind);
        (name.len() <= LONGEST_NAME).then_some(Self {
            name: name.into(),
            kind: kind.into(),
            is_signed: is_signed || number("signed:") == Some(1),
            declared_bytes: of_element.or(bytes_of_type(kind, long_bytes)),
            is_array: !length.is_empty() || size == 0 || !matches!(storage, Storage::Inline),
            offset: number("offset:")?,
            size,
            storage,
        })
    }

    /// `None` if the sample is too short to hold it.
    pub fn bytes<'r>(&self, raw: &'r [u8], order: ByteOrder) -> Option<&'r [u8]> {
        let rest = raw.get(self.offset..)?;
        let base = match self.storage {
            Storage::Inline if self.size == 0 => return Some(rest),
            Storage::Inline => return rest.get(..self.size),
            Storage::DataLoc => raw,
            Storage::RelLoc => rest.get(4..)?,
        };
        let place = Cursor::new(rest, order).u32().ok()? as usize;
        base.get(place & 0xffff..)?.get(..place >> 16)
    }
}

fn bytes_of_type(kind: &str, long_bytes: usize) -> Option<usize> {
    Some(match kind.trim_start_matches("unsigned ").trim_start_matches("__") {
        "char" | "u8" | "s8" | "bool" => 1,
        "short" | "u16" | "s16" => 2,
        "int" | "unsigned" | "u32" | "s32" | "pid_t" => 4,
        "long long" | "u64" | "s64" => 8,
        other if other == "long" || other.ends_with('*') => long_bytes,
        _ => return None,
    })
}
