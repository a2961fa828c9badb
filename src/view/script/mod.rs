//! Every sample with its stack, in the text form of `perf script`.

mod fields;
mod frames;

use std::io::{self, Write};

pub use fields::{Field, Fields};

use self::frames::FrameText;
use super::number;
use super::text::{listed, printable};
use crate::perf_data::Clocks;
use crate::profile::function_offsets::FunctionOffsets;
use crate::profile::{Bucket, Event, Label, Labels, Profile, Value};
use crate::progress::Step;

/// One absurd name must not pad every line.
const WIDEST_EVENT: usize = 80;

pub struct Options {
    pub fields: Fields,
    pub shows_stacks: bool,
    pub shows_inlined: bool,
    pub in_nanoseconds: bool,
    /// Empty unless [`Field::Symoff`] is wanted.
    pub function_offsets: FunctionOffsets,
}

impl Options {
    fn has(&self, field: Field) -> bool {
        self.fields.contains(&field)
    }

    pub fn note(&self) -> Option<String> {
        let lacking = Some(&self.function_offsets.lacking).filter(|all| !all.is_empty())?;
        Some(format!(
            "symoff is missing for {}: it needs the symbols of each binary as it was recorded, \
             and JIT code has none; point --symfs DIR at copies of the binaries",
            listed(lacking)
        ))
    }
}

/// The fields that were recorded for none of the samples.
pub fn unrecorded_fields(profile: &Profile) -> Fields {
    let none_has = |has: &dyn Fn(&Bucket) -> bool| {
        !profile.buckets.is_empty() && !profile.buckets.iter().any(has)
    };
    let cpu = none_has(&|bucket| profile.labels[bucket.key.labels as usize].cpu.is_some())
        .then_some(Field::Cpu);
    let time = none_has(&|bucket| bucket.key.time > 0).then_some(Field::Time);
    let lacks = |label: Label| {
        none_has(&|it| label.of(&profile.labels[it.key.labels as usize]) != Value::Unknown)
    };
    let details = Field::ALL.into_iter().filter(|field| field.detail().is_some_and(lacks));
    let tod = (time.is_some() || clocks(profile).is_none()).then_some(Field::Tod);
    cpu.into_iter().chain(time).chain(tod).chain(details).collect()
}

/// The profile must have been loaded with exact times. `step` advances by one for each sample.
pub fn write(
    out: &mut dyn Write,
    profile: &Profile,
    options: &Options,
    step: Option<Step>,
) -> io::Result<()> {
    let [has_cpu, has_time, has_period, has_event, has_address, has_ip] =
        [Field::Cpu, Field::Time, Field::Period, Field::Event, Field::Addr, Field::Ip]
            .map(|it| options.has(it));
    let has_stacks = |event: &Event| {
        event.has_stacks || event.leader.is_some_and(|leader| profile.events[leader].has_stacks)
    };
    let is_stacked: Vec<_> =
        profile.events.iter().map(|it| has_ip && options.shows_stacks && has_stacks(it)).collect();
    let threads: Vec<_> = profile.labels.iter().map(|it| thread_texts(it, options)).collect();
    let time_of_day = clocks(profile).filter(|_| options.has(Field::Tod));
    let events = event_texts(profile);
    let mut frames = FrameText::new(profile, options);
    let mut samples: Vec<&Bucket> = profile.buckets.iter().collect();
    samples.sort_by_key(|bucket| bucket.key.time);
    for &Bucket { key, cost, .. } in samples {
        let is_stacked = is_stacked[key.event as usize];
        let (above_stack, in_one_line) = &threads[key.labels as usize];
        out.write_all(if is_stacked { above_stack } else { in_one_line }.as_bytes())?;
        if has_cpu {
            write!(out, "[{:03}] ", profile.labels[key.labels as usize].cpu.map_or(-1, i64::from))?;
        }
        if let Some(clocks) = time_of_day {
            let format = if options.in_nanoseconds { "%F %T.%9f" } else { "%F %T.%6f" };
            write!(out, "{} ", number::time_of_day(clocks.at(key.time).since_1970, format))?;
        }
        if has_time {
            write_time(out, key.time, options)?;
        }
        if has_period {
            write!(out, "{:10} ", cost.period)?;
        }
        if has_event {
            out.write_all(events[key.event as usize].as_bytes())?;
        }
        let labels = &profile.labels[key.labels as usize];
        if let Value::Text(fields) = Label::Trace.of(labels) {
            write!(out, "{} ", printable(&fields))?;
        }
        if has_address {
            let address = Label::Addr.of(labels).to_string();
            write!(out, "{:>16} ", address.strip_prefix("0x").unwrap_or("0"))?;
        }
        if has_ip && !is_stacked {
            write!(out, " {}", frames.instruction(key.stack))?;
        }
        for label in [Label::Brstack, Label::Brstacksym] {
            if let Value::Text(branches) = label.of(labels) {
                write!(out, " {}", printable(&branches))?;
            }
        }
        match is_stacked {
            true => writeln!(out, "\n{}", frames.whole_stack(key.stack)),
            false => writeln!(out),
        }?;
        step.iter().for_each(|step| step.advance(1));
    }
    Ok(())
}

/// Above a stack, and in a sample of one line. The first is not aligned, since readers take a line
/// that starts with a space for a frame.
fn thread_texts(Labels { pid, tid, comm, .. }: &Labels, options: &Options) -> (String, String) {
    let ids = match (options.has(Field::Pid), options.has(Field::Tid)) {
        (true, true) => format!("{pid:5}/{tid:<5} "),
        (true, false) => format!("{pid:5} "),
        (false, true) => format!("{tid:5} "),
        (false, false) => String::new(),
    };
    let name = printable(comm);
    match options.has(Field::Comm) {
        true => (format!("{name} {ids}"), format!("{name:>16} {ids}")),
        false => (ids.clone(), ids),
    }
}

fn event_texts(profile: &Profile) -> Vec<String> {
    let names: Vec<_> = profile.events.iter().map(|event| printable(&event.name)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(WIDEST_EVENT);
    names.iter().map(|name| format!("{name:>width$}: ")).collect()
}

fn write_time(out: &mut dyn Write, time: u64, options: &Options) -> io::Result<()> {
    let (seconds, nanoseconds) = (time / 1_000_000_000, time % 1_000_000_000);
    match options.in_nanoseconds {
        true => write!(out, "{seconds:5}.{nanoseconds:09}: "),
        false => write!(out, "{seconds:5}.{:06}: ", nanoseconds / 1000),
    }
}

/// Several recordings may each have another clock.
fn clocks(profile: &Profile) -> Option<Clocks> {
    if let [only] = &*profile.sources { only.began } else { None }
}
