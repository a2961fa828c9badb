//! The fields of a tracepoint's samples.

use crate::bytes::{ByteOrder, until_nul};
use crate::perf_data::tracepoint_format::{Field, Format};
use crate::profile::Value;

/// An `unsigned long` from here on is taken for an address or a mask.
const LEAST_IN_HEX: u64 = 1 << 32;

pub fn field_names(format: &Format) -> impl Iterator<Item = String> {
    format.own_fields().map(|field| field.name.clone())
}

/// `key` is a field's name, perhaps after `trace.` or the event's name and a dot.
pub fn find_field<'f>(format: &'f Format, key: &str) -> Option<&'f Field> {
    let (event, name) = key.rsplit_once('.').unwrap_or(("trace", key));
    let (subsystem, event) = event.split_once(':').unwrap_or((&format.subsystem, event));
    let is_meant = ["trace", &format.name].iter().any(|own| own.eq_ignore_ascii_case(event))
        && subsystem.eq_ignore_ascii_case(&format.subsystem);
    format.fields.iter().find(|field| is_meant && field.name.eq_ignore_ascii_case(name))
}

/// Such as `fd=1 buf=0x7ffd12345678 count=12`.
pub fn all_fields(format: &Format, raw: &[u8], order: ByteOrder) -> Value {
    // Real fields do not overlap.
    let mut room = raw.len();
    let texts = format.own_fields().map_while(|field| {
        room = room.checked_sub(field.bytes(raw, order).map_or(0, <[u8]>::len))?;
        Some(match value(field, raw, order) {
            Value::Unknown => format!("{}=?", field.name),
            known => format!("{}={known}", field.name),
        })
    });
    texts.collect::<Vec<_>>().join(" ").into()
}

pub fn value(field: &Field, raw: &[u8], order: ByteOrder) -> Value {
    let Some(bytes) = field.bytes(raw, order) else { return Value::Unknown };
    if field.is_array && field.kind == "char" {
        return String::from_utf8_lossy(until_nul(bytes)).into_owned().into();
    }
    if !field.is_array && bytes.len() <= 8 {
        return number(field, bytes, order);
    }
    let size = field.declared_bytes.filter(|size| (1..=8).contains(size)).unwrap_or(1);
    let elements = bytes.chunks_exact(size).map(|bytes| number(field, bytes, order).to_string());
    format!("[{}]", Vec::from_iter(elements).join(",")).into()
}

fn number(field: &Field, bytes: &[u8], order: ByteOrder) -> Value {
    let add = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
    let word = match order {
        ByteOrder::Big => bytes.iter().fold(0, add),
        ByteOrder::Little => bytes.iter().rev().fold(0, add),
    };
    // A system call's arguments all take a whole word, whatever their type.
    let spare_bits = 64 - 8 * bytes.len().min(field.declared_bytes.unwrap_or(8)).clamp(1, 8);
    let is_hex = field.kind.contains('*') || field.kind == "unsigned long" && word >= LEAST_IN_HEX;
    match word << spare_bits {
        _ if is_hex => format!("{word:#x}").into(),
        high if field.is_signed => Value::Number(high.cast_signed() >> spare_bits),
        high => (high >> spare_bits)
            .try_into()
            .map_or_else(|_| format!("{word:#x}").into(), Value::Number),
    }
}
