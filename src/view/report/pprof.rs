//! The profile in pprof's format, a gzipped `profile.proto` message.

use std::io::{self, BufWriter, Write};

use prost::Message;

use crate::address_space::{Module, ModuleKind};
use crate::intern::Interner;
use crate::profile::{self, LocationId, Unit, Value, off_cpu};

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(int64, tag = "12")]
    period: i64,
    #[prost(int64, repeated, tag = "13")]
    comment: Vec<i64>,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Clone, Copy, Message)]
struct Label {
    #[prost(int64, tag = "1")]
    key: i64,
    #[prost(int64, tag = "2")]
    text: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "3")]
    memory_limit: u64,
    #[prost(int64, tag = "5")]
    filename: i64,
    #[prost(int64, tag = "6")]
    build_id: i64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_filenames: bool,
    #[prost(bool, tag = "9")]
    has_line_numbers: bool,
    #[prost(bool, tag = "10")]
    has_inline_frames: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    filename: i64,
}

#[derive(Default)]
struct Tables {
    strings: Interner<String>,
    /// Name and file.
    functions: Interner<(i64, i64)>,
}

impl Tables {
    fn string(&mut self, text: &str) -> i64 {
        self.strings.intern(text.to_owned()).into()
    }

    fn line(&mut self, function: &str, file: &str, line: u32) -> Line {
        let key = (self.string(function), self.string(file));
        Line { function_id: id(self.functions.intern(key)), line: line.into() }
    }
}

/// pprof keeps 0 for "none".
fn id(index: u32) -> u64 {
    u64::from(index) + 1
}

#[derive(Clone, Copy)]
pub enum Reader<'r> {
    Person {
        title: &'r str,
        notes: &'r [String],
    },
    /// A profile store, which makes a series of each set of labels, and has its own name for time:
    /// "cpu" or "wall". It is told nothing of the command, nor what was waited for.
    #[cfg_attr(not(feature = "push"), expect(dead_code))]
    Store {
        time: &'r str,
    },
}

impl Reader<'_> {
    /// Of an event's samples and of its period.
    fn type_names(self, event: &profile::Event, is_first: bool) -> [String; 2] {
        match self {
            Self::Person { .. } => [format!("{}-samples", event.name), event.name.clone()],
            Self::Store { time } if is_first && event.unit == Unit::Nanoseconds => {
                ["samples", time].map(Into::into)
            }
            Self::Store { .. } => {
                let name = event.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
                [format!("{name}_samples"), name]
            }
        }
    }

    fn labels(self) -> &'static [profile::Label] {
        use profile::Label::{Cgroup, Container, Process};
        match self {
            Self::Person { .. } => &profile::Label::USUAL,
            Self::Store { .. } => &[Process, Container, Cgroup],
        }
    }
}

/// Each event has two values, its samples and its period. Each binary is mapped whole at address 0, so
/// an address is a file offset.
pub fn write(
    out: &mut dyn Write,
    source: &profile::Profile,
    reader: Reader,
    inlined: bool,
) -> io::Result<()> {
    let (mut tables, mut message) = (Tables::default(), Profile::default());
    tables.string("");
    for (index, event) in source.events.iter().enumerate() {
        let unit = match event.unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Count => "count",
        };
        let [of_samples, of_period] = reader.type_names(event, index == 0);
        let types = [(of_samples, "count"), (of_period, unit)];
        message.sample_type.extend(types.map(|(name, unit)| ValueType {
            name: tables.string(&name),
            unit: tables.string(unit),
        }));
    }
    add_code(&mut message, &mut tables, source, inlined);

    let truncated = id(source.locations.len() as LocationId);
    let line = vec![tables.line(profile::TRUNCATED, "", 0)];
    message.location.push(Location { id: truncated, line, ..Location::default() });
    let labels = source.labels.iter().map(|labels| {
        let all = reader.labels().iter().map(|label| (label.names().0, label.of(labels)));
        let known = all.filter(|(_, value)| *value != Value::Unknown);
        let label = |(key, value): (_, Value)| Label {
            key: tables.string(key),
            text: tables.string(&value.to_string()),
        };
        known.map(label).collect::<Vec<_>>()
    });
    let labels: Vec<_> = labels.collect();
    let key = tables.string("state");
    let states = ["on-cpu", "off-cpu"].map(|state| Label { key, text: tables.string(state) });

    // Fields may come in any order, so the samples go first and need never be in memory together.
    let gzip = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
    let (mut gzip, mut bytes) = (BufWriter::new(gzip), Vec::new());
    for bucket in &source.buckets {
        let (event, stack) = (bucket.key.event as usize, bucket.key.stack);
        let mut value = vec![0; message.sample_type.len()];
        let figures = [bucket.cost.samples, bucket.cost.period]
            .map(|figure| figure.try_into().unwrap_or(i64::MAX));
        value[2 * event..][..2].copy_from_slice(&figures);
        let state = (source.events[event].stats.waited > 0)
            .then(|| states[usize::from(off_cpu::ends_in_wait(source, stack))]);
        let sample = Sample {
            location_id: source
                .locations_of(stack)
                .map(id)
                .chain(source.is_truncated(stack).then_some(truncated))
                .collect(),
            value,
            label: labels[bucket.key.labels as usize].iter().copied().chain(state).collect(),
        };
        bytes.clear();
        Profile { sample: vec![sample], ..Profile::default() }.encode(&mut bytes)?;
        gzip.write_all(&bytes)?;
    }

    let runs = source.sources.iter().filter_map(|source| source.run.as_ref());
    message.duration_nanos = runs.fold(0, |sum, run| sum.saturating_add_unsigned(run.wall_time));
    let began = source.sources.iter().filter_map(|source| source.began).map(|it| it.since_1970);
    message.time_nanos = began.min().and_then(|time| time.try_into().ok()).unwrap_or(0);
    if let Reader::Person { title, notes } = reader {
        let title = format!("{}{title}", super::TITLE);
        message.comment =
            [&title].into_iter().chain(notes).map(|note| tables.string(note)).collect();
    }
    if let Some(index) = source.main_event() {
        let (event, of_period) = (&source.events[index], message.sample_type[2 * index + 1]);
        let mean = event.cost.period / event.cost.samples.max(1);
        message.period = event.clock_period.unwrap_or(mean).try_into().unwrap_or(i64::MAX);
        (message.default_sample_type, message.period_type) = (of_period.name, Some(of_period));
    }
    message.function = (0..)
        .zip(tables.functions.iter())
        .map(|(index, &(name, filename))| Function { id: id(index), name, filename })
        .collect();
    message.string_table = tables.strings.into_values();
    gzip.write_all(&message.encode_to_vec())?;
    gzip.into_inner()?.try_finish()
}

fn add_code(message: &mut Profile, tables: &mut Tables, source: &profile::Profile, inlined: bool) {
    // The flags keep pprof from replacing our names with what it finds at these paths today.
    message.mapping.extend((0..).zip(&source.modules).map(|(index, module)| Mapping {
        id: id(index),
        memory_limit: 0,
        filename: tables.string(&String::from_utf8_lossy(&module.path)),
        build_id: tables.string(&module.build_id().map(ToString::to_string).unwrap_or_default()),
        has_functions: true,
        has_filenames: true,
        has_line_numbers: true,
        has_inline_frames: true,
    }));
    for (index, location) in (0..).zip(&source.locations) {
        let line = source.shown_frames(index, inlined).iter().map(|frame| {
            let (file, number) =
                frame.line.map_or(("", 0), |line| (source.string(line.file), line.number));
            tables.line(source.string(frame.function), file, number)
        });
        if let Some(module) = location.module {
            let limit = &mut message.mapping[module as usize].memory_limit;
            *limit = location.offset.saturating_add(1).max(*limit);
        }
        message.location.push(Location {
            id: id(index),
            mapping_id: location.module.map_or(0, id),
            address: location.offset,
            line: line.collect(),
        });
    }
    // pprof takes the first mapping for the program.
    let is_program =
        |module: &Module| module.kind == ModuleKind::File && !module.name().contains(".so");
    if let Some(program) = source.modules.iter().position(is_program) {
        message.mapping.swap(0, program);
    }
}
