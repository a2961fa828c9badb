//! The fields of a tracepoint's samples.

use eventheader_types::{FieldEncoding, FieldFormat};
use tracepoint_decode::{PerfByteReader, PerfEventFormat, PerfFieldArray, PerfFieldFormat};

use crate::bytes::{ByteOrder, Cursor, until_nul};
use crate::profile::Value;

/// No real one has more, nor longer names. A forged format must not multiply its samples.
const MOST_FIELDS: usize = 256;
const LONGEST_NAME: usize = 64;
/// An `unsigned long` from here on is taken for an address or a mask.
const LEAST_IN_HEX: u64 = 1 << 32;

fn fields(format: &PerfEventFormat) -> impl Iterator<Item = &PerfFieldFormat> {
    format.fields().iter().take(MOST_FIELDS).filter(|field| field.name().len() <= LONGEST_NAME)
}

fn own_fields(format: &PerfEventFormat) -> impl Iterator<Item = &PerfFieldFormat> {
    fields(format).skip(format.common_field_count()).filter(|field| field.name() != "__syscall_nr")
}

pub fn field_names(format: &PerfEventFormat) -> impl Iterator<Item = String> {
    own_fields(format).map(|field| field.name().into())
}

/// `key` is a field's name, perhaps after `trace.` or the event's name and a dot.
pub fn find_field<'f>(format: &'f PerfEventFormat, key: &str) -> Option<&'f PerfFieldFormat> {
    let (event, name) = key.rsplit_once('.').unwrap_or(("trace", key));
    let (subsystem, event) = event.split_once(':').unwrap_or((format.system_name(), event));
    let is_meant = ["trace", format.name()].iter().any(|own| own.eq_ignore_ascii_case(event))
        && subsystem.eq_ignore_ascii_case(format.system_name());
    fields(format).find(|field| is_meant && field.name().eq_ignore_ascii_case(name))
}

/// Such as `fd=1 buf=0x7ffd12345678 count=12`.
pub fn all_fields(format: &PerfEventFormat, raw: &[u8], order: ByteOrder) -> Value {
    // Real fields do not overlap.
    let mut room = raw.len();
    let texts = own_fields(format).map_while(|field| {
        room = room.checked_sub(bytes_of(field, raw, order).map_or(0, <[u8]>::len))?;
        Some(match value(field, raw, order) {
            Value::Unknown => format!("{}=?", field.name()),
            known => format!("{}={known}", field.name()),
        })
    });
    texts.collect::<Vec<_>>().join(" ").into()
}

fn bytes_of<'r>(field: &PerfFieldFormat, raw: &'r [u8], order: ByteOrder) -> Option<&'r [u8]> {
    let reader = PerfByteReader::new(order == ByteOrder::Big);
    // The crate takes the offset of a `__rel_loc` from the wrong place.
    if field.array() == PerfFieldArray::RelLoc4 {
        let mut rest = Cursor::new(raw.get(field.offset().into()..)?, order);
        let place = rest.u32().ok()? as usize;
        return rest.rest().get(place & 0xffff..)?.get(..place >> 16);
    }
    field.get_field_bytes(raw, reader)
}

pub fn value(field: &PerfFieldFormat, raw: &[u8], order: ByteOrder) -> Value {
    let Some(bytes) = bytes_of(field, raw, order) else { return Value::Unknown };
    let size = usize::from(field.element_size());
    match (field.deduced_format(), field.array()) {
        (FieldFormat::String8, _) if size != 1 => {
            String::from_utf8_lossy(until_nul(bytes)).into_owned().into()
        }
        (_, PerfFieldArray::None) if size == bytes.len() => number(field, bytes, order),
        _ => {
            let element = |bytes| number(field, bytes, order).to_string();
            format!("[{}]", Vec::from_iter(bytes.chunks_exact(size.max(1)).map(element)).join(","))
                .into()
        }
    }
}

fn number(field: &PerfFieldFormat, bytes: &[u8], order: ByteOrder) -> Value {
    let add = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
    let word = match order {
        ByteOrder::Big => bytes.iter().fold(0, add),
        ByteOrder::Little => bytes.iter().rev().fold(0, add),
    };
    // A system call's arguments all take a whole word, and are all called unsigned.
    let is_int =
        field.specified_encoding() == FieldEncoding::Value32 || field.field().starts_with("pid_t ");
    let spare_bits = 64 - 8 * bytes.len().clamp(1, if is_int { 4 } else { 8 });
    let is_signed = field.signed() == Some(true)
        || field.specified_format() == FieldFormat::SignedInt
        || field.field().starts_with("pid_t ");
    let is_hex = field.field().contains('*')
        || (field.field().contains("unsigned long ") && word >= LEAST_IN_HEX);
    match word << spare_bits {
        _ if is_hex => format!("{word:#x}").into(),
        high if is_signed => Value::Number(high.cast_signed() >> spare_bits),
        high => (high >> spare_bits)
            .try_into()
            .map_or_else(|_| format!("{word:#x}").into(), Value::Number),
    }
}
