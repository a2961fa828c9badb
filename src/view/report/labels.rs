//! The value of each key of a row.

use std::fmt;

use serde::Serialize;

use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::tree::RowId;
use crate::profile::{Profile, SourceLine};
use crate::view::names::file_name;

pub const TRUNCATED: &str = "[truncated]";

#[derive(Serialize)]
#[serde(untagged)]
pub enum Label {
    Text(String),
    Number(i64),
    Unknown,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => write!(f, "{number}"),
            Self::Unknown => Ok(()),
        }
    }
}

pub fn label(breakdown: &Breakdown, row: RowId, key: Key) -> Label {
    let (profile, context) = (breakdown.profile, breakdown.context(row));
    let number = |number: Option<i64>| number.map_or(Label::Unknown, Label::Number);
    let text = match (key, breakdown.code(row)) {
        (Key::Pid, _) => return number(context.pid.map(Into::into)),
        (Key::Tid, _) => return number(context.tid.map(Into::into)),
        (Key::Cpu, _) => return number(context.cpu.map(Into::into)),
        (Key::Comm, _) => context.comm.as_deref().map(str::to_owned),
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
    text.map_or(Label::Unknown, Label::Text)
}

/// "split.c:10"
pub fn short_line(profile: &Profile, line: SourceLine) -> String {
    format!("{}:{}", file_name(profile.string(line.file)), line.number)
}

/// The key that says most about a frame.
pub fn main_key(breakdown: &Breakdown) -> Option<Key> {
    [Key::Symbol, Key::Srcline, Key::Dso].into_iter().find(|&key| breakdown.has(key))
}
