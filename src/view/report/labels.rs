//! The value of each key of a row.

use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::tree::RowId;
use crate::profile::{Profile, SourceLine, TRUNCATED, Value};
use crate::view::names::file_name;

pub fn label(breakdown: &Breakdown, row: RowId, key: Key) -> Value {
    let profile = breakdown.profile;
    let text = match (key, breakdown.code(row)) {
        (Key::Label(label), _) => return breakdown.label(row, label).clone(),
        (_, None) => (main_key(breakdown) == Some(key)).then(|| TRUNCATED.to_owned()),
        (Key::Symbol, Some(code)) => {
            code.function.map(|function| profile.string(function).to_owned())
        }
        (Key::Dso, Some(code)) => code.binary.map(|binary| profile.string(binary).to_owned()),
        (Key::Srcline, Some(code)) => {
            let unknown = || code.binary.map(|binary| format!("{}:?", profile.string(binary)));
            code.line.map(|line| short_line(profile, line)).or_else(unknown)
        }
    };
    text.map_or(Value::Unknown, |text| Value::Text(text.into()))
}

/// "split.c:10"
pub fn short_line(profile: &Profile, line: SourceLine) -> String {
    format!("{}:{}", file_name(profile.string(line.file)), line.number)
}

/// The key that says most about a frame.
pub fn main_key(breakdown: &Breakdown) -> Option<Key> {
    [Key::Symbol, Key::Srcline, Key::Dso].into_iter().find(|&key| breakdown.has(key))
}
