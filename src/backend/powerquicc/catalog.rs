//! The events of each chip, and their codes.
//!
//! The table's codes are those of Motorola's driver for the MPC8540. A chip with a `?` is only
//! inferred to share one.

use std::fmt;

use super::registers::{CLOCK_COUNTER, EVENT_COUNTERS};

const TABLE: &str = include_str!("events.tsv");
/// Each counter has this many events of its own, and shares as many with the others.
const CODES_OF_EACH_KIND: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Clock,
    /// Any of PMC1 to PMC8 can count it.
    Reference(u64),
    Specific {
        counter: usize,
        number: u64,
    },
}

impl Code {
    /// `ref41` or `c1.57`, in lower case. `None` for what has neither form.
    pub fn parse(name: &str) -> Option<Result<Self, String>> {
        let digits = |text: &str| {
            let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            is_number.then(|| text.parse().unwrap_or(u32::MAX))
        };
        let code = match name.strip_prefix("ref") {
            Some(number) => Self::Reference(digits(number.trim_start_matches(['.', '-']))?.into()),
            None => {
                let (counter, number) = name.strip_prefix('c')?.split_once('.')?;
                Self::Specific {
                    counter: digits(counter)? as usize,
                    number: digits(number)?.into(),
                }
            }
        };
        Some(match code {
            Self::Specific { counter, .. } if !EVENT_COUNTERS.contains(&counter) => {
                Err("events are counted on c1 to c8; PMC0 counts only `cycles`".into())
            }
            Self::Reference(CODES_OF_EACH_KIND..) => Err("they run from ref0 to ref63".into()),
            Self::Specific { number: CODES_OF_EACH_KIND.., .. } => {
                Err("a counter's own events run from 0 to 63; perfmon adds the 64".into())
            }
            _ => Ok(code),
        })
    }

    /// The event that occurs when `counter` wraps.
    pub fn carry_of(counter: usize) -> Self {
        Self::Reference(counter as u64 + 1)
    }

    /// The counter whose wraps this event is.
    pub fn carried(self) -> Option<usize> {
        match self {
            Self::Reference(number @ 1..=9) => Some(number as usize - 1),
            _ => None,
        }
    }

    /// The value of the EVENT field.
    pub fn selector(self) -> u64 {
        match self {
            Self::Clock => 0,
            Self::Reference(number) => number,
            Self::Specific { number, .. } => number + CODES_OF_EACH_KIND,
        }
    }

    pub fn counters(self) -> Vec<usize> {
        match self {
            Self::Clock => vec![CLOCK_COUNTER],
            Self::Reference(_) => EVENT_COUNTERS.collect(),
            Self::Specific { counter, .. } => vec![counter],
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Clock => write!(out, "cycles"),
            Self::Reference(number) => write!(out, "ref{number}"),
            Self::Specific { counter, number } => write!(out, "c{counter}.{number}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub name: &'static str,
    pub code: Code,
    /// Whether it counts the operations that outlast a threshold.
    pub is_duration: bool,
    pub description: &'static str,
    chips: &'static str,
}

impl Entry {
    fn parse(line: &'static str) -> Option<Self> {
        let columns: Vec<_> = line.split('\t').collect();
        let [name, counter, number, kind, chips, description] = columns.try_into().ok()?;
        let number = number.parse().ok()?;
        let code = match counter {
            "ref" => Code::Reference(number),
            _ => Code::Specific { counter: counter.parse().ok()?, number },
        };
        Some(Self { name, code, is_duration: kind == "duration-threshold", description, chips })
    }

    pub fn is_on(&self, chip: &str) -> bool {
        self.chips.split(',').any(|listed| listed.trim_end_matches('?') == chip)
    }

    pub fn is_confirmed_on(&self, chip: &str) -> bool {
        self.chips.split(',').any(|listed| listed == chip)
    }

    /// Such events need masks that lie inside the kernel's interrupt controller.
    pub fn needs_pic_masks(&self) -> bool {
        self.name.starts_with("pic.select")
    }
}

pub fn all() -> impl Iterator<Item = Entry> {
    TABLE.lines().skip(1).filter_map(Entry::parse)
}

pub fn of_chip(chip: &str) -> impl Iterator<Item = Entry> {
    all().filter(move |entry| entry.is_on(chip))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_has_a_name_and_a_valid_code_of_its_own() {
        let entries: Vec<_> = all().collect();
        assert_eq!(entries.len(), TABLE.lines().count() - 1);
        for (position, entry) in entries.iter().enumerate() {
            assert_eq!(Code::parse(&entry.code.to_string()), Some(Ok(entry.code)));
            let repeats = |other: &Entry| other.name == entry.name || other.code == entry.code;
            assert!(!entries[..position].iter().any(repeats), "{}", entry.name);
        }
    }
}
