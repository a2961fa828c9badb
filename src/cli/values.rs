//! The values that several commands take, each read one way.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValue, TypedValueParser};

use crate::event::{self, EventGroup};
use crate::metric::Wanted;
use crate::quantity;
use crate::sample::Pid;
use crate::usage::UsageError;

pub type Ids = Vec<Pid>;
pub type Cpus = Vec<u32>;

pub fn event_groups(lists: &[String]) -> Result<Vec<EventGroup>, UsageError> {
    let groups: Result<Vec<_>, _> = lists.iter().map(|list| event::parse(list)).collect();
    Ok(groups?.concat())
}

/// Spaces and line ends separate too, so that the output of `pgrep` can be passed as it is.
fn items(text: &str) -> Result<Vec<&str>, String> {
    let items = text.split(|letter: char| letter == ',' || letter.is_whitespace());
    let items: Vec<_> = items.filter(|item| !item.is_empty()).collect();
    if items.is_empty() { Err("the list is empty".into()) } else { Ok(items) }
}

/// In a recording, 0 is the idle task.
pub fn recorded_ids(text: &str) -> Result<Ids, String> {
    let id = |item: &str| item.parse().map_err(|_| not_an_id(item));
    items(text)?.into_iter().map(id).collect()
}

pub fn running_ids(text: &str) -> Result<Ids, String> {
    let ids = recorded_ids(text)?;
    match ids.iter().find(|&&id| id < 1) {
        Some(id) => Err(not_an_id(&id.to_string())),
        None => Ok(ids),
    }
}

fn not_an_id(text: &str) -> String {
    format!("'{text}' is not an id such as 1234; `pgrep NAME` finds one")
}

pub fn cpu_list(text: &str) -> Result<Cpus, String> {
    let mut cpus = BTreeSet::new();
    for item in items(text)? {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match (first.parse::<u16>(), last.parse()) {
            (Ok(first), Ok(last)) if first <= last => cpus.extend((first..=last).map(u32::from)),
            _ => return Err(format!("'{item}' is neither a CPU nor a range such as 2-5")),
        }
    }
    Ok(cpus.into_iter().collect())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = quantity::duration(text, "s")?;
    if duration.is_zero() { Err("it must be longer than 0".into()) } else { Ok(duration) }
}

/// A number of runs, which may be none.
pub fn run_count(text: &str) -> Result<u32, String> {
    quantity::count(text)?.try_into().map_err(|_| format!("'{text}' is too large"))
}

pub fn repeat_count(text: &str) -> Result<u32, String> {
    Some(run_count(text)?)
        .filter(|&runs| runs > 0)
        .ok_or("it must be at least 1; to go on until Ctrl-C, give a large number".into())
}

pub fn source_map(text: &str) -> Result<(PathBuf, PathBuf), String> {
    let (from, to) =
        text.split_once('=').ok_or("give the old folder and the new one, as in /build=src")?;
    Ok((from.into(), to.into()))
}

pub fn has_extension(output: Option<&Path>, extension: &str) -> bool {
    output.and_then(Path::extension).is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

/// A parser that takes more than a fixed set of words, and the words to offer for completion.
#[derive(Clone)]
pub struct Offering<T>(pub Vec<&'static str>, pub fn(&str) -> Result<T, String>);

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Offering<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        self.1.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}

pub fn metric() -> impl TypedValueParser<Value = Wanted> {
    Offering(Wanted::names(), Wanted::named)
}
