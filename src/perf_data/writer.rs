//! Writes a recording that Linux perf accepts, and that stays readable if we are killed.
//!
//! Whatever a reader cannot do without (compression, event names, build ids) is in the data section
//! itself, and the header's data size follows each flush. The feature bits are set last.
//! In pipe mode everything is a record, and the names come last: see [`super::piped_names`].

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use zstd::bulk::Compressor;

use super::appendix::Appendix;
use super::features::{self, Clocks, Host};
use super::footer::Footer;
use super::framing::MAX_COMPRESSION_RATIO;
use super::header::{self, FileHeader, Section};
use super::record_header::{Mode, RecordHeader, kind};
use super::tracing_data::Formats;
use super::{piped_names, sample, sideband};
use crate::bytes::{ByteOrder, Encoder};
use crate::sample::attr::{Attr, field, flag, read};
use crate::sample::{BuildId, EventDescription, Reading, Sample, Sideband, Stamp};

pub(super) const EVENT_UPDATE_NAME: u64 = 2;

const COMPRESSION_LEVEL: i32 = 3;
/// Records are flushed once they fill this much, which typical call chains shrink to fit one record.
const FLUSH_BYTES: usize = 512 << 10;
/// perf silently drops whatever a compressed record inflates to beyond the size that we declare.
const MAX_INFLATED_BYTES: usize = FLUSH_BYTES + (128 << 10);
const MAX_PAYLOAD: usize = u16::MAX as usize - RecordHeader::SIZE;

/// A sampled file, for the table by which other tools find it.
pub struct SampledFile<'a> {
    pub mode: Mode,
    pub path: &'a [u8],
    pub build_id: &'a BuildId,
}

/// What is the same in every piece of a recording.
pub struct Description {
    pub order: ByteOrder,
    pub host: Host,
    pub events: Vec<EventDescription>,
    pub compress: bool,
    pub tracepoints: Option<Formats>,
}

pub enum Target {
    File(File),
    Pipe(File),
    /// Bare records, for [`Writer::append_records`].
    Memory(Vec<u8>),
}

pub struct Writer {
    target: Target,
    description: Arc<Description>,
    header: FileHeader,
    events: Vec<EventDescription>,
    /// Each counter's total over all threads and CPUs. Every version of perf takes differences of
    /// those rightly, which it does not for the kernel's per-thread values.
    totals: Vec<u64>,
    readings: Vec<Reading>,
    pending: Encoder,
    /// The latest time among all records, and among those that have been flushed.
    latest: u64,
    flushed_until: u64,
    compressor: Option<Compressor<'static>>,
}

fn id_of(event: usize) -> u64 {
    event as u64 + 1
}

impl Writer {
    pub fn new(target: Target, description: &Arc<Description>, now: Clocks) -> io::Result<Self> {
        let events = as_stored(&description.events);
        let compressor = description.compress.then(|| Compressor::new(COMPRESSION_LEVEL));
        let mut writer = Self {
            target,
            description: description.clone(),
            header: FileHeader::default(),
            totals: vec![0; events.len()],
            events,
            readings: Vec::new(),
            pending: Encoder::new(description.order),
            latest: 0,
            flushed_until: 0,
            compressor: compressor.transpose()?,
        };
        let mut preamble = match writer.target {
            Target::File(_) => writer.begin_file(now)?,
            Target::Pipe(_) => writer.begin_pipe(now),
            Target::Memory(_) => return Ok(writer),
        };
        for (index, event) in writer.events.iter().enumerate() {
            preamble.record(kind::EVENT_UPDATE, 0, |out| {
                out.u64(EVENT_UPDATE_NAME)
                    .u64(id_of(index))
                    .c_string(sideband::bounded(event.name.as_bytes()));
            });
        }
        writer.append_records(&preamble.bytes)?;
        Ok(writer)
    }

    /// Writes the list of events, and returns the first records.
    fn begin_file(&mut self, now: Clocks) -> io::Result<Encoder> {
        let (count, order) = (self.events.len() as u64, self.pending.order);
        let attr_entry_size = Attr::SIZE as u64 + Section::SIZE;
        let attrs =
            Section { offset: header::SIZE as u64 + 8 * count, size: attr_entry_size * count };
        let mut out = Encoder::new(order);
        for event in 0..self.events.len() {
            out.u64(id_of(event));
        }
        for (index, event) in self.events.iter().enumerate() {
            event.attr.encode(&mut out);
            Section { offset: (header::SIZE + 8 * index) as u64, size: 8 }.encode(&mut out);
        }
        self.file()?.write_all_at(&out.bytes, header::SIZE as u64)?;
        let data = Section { offset: attrs.end(), size: 0 };
        self.header = FileHeader { attr_entry_size, attrs, data, ..FileHeader::default() };

        let mut preamble = Encoder::new(order);
        // perf does not swap these records' bytes, and on a little-endian desk it would give up on a
        // board's whole recording. Without them, only an unfinished one is closed to perf.
        for (feature, bytes) in self.feature_sections(&[], now) {
            if order == ByteOrder::Little
                && matches!(feature, features::COMPRESSED | features::CLOCK_DATA)
            {
                encode_feature(&mut preamble, feature, &bytes);
            }
        }
        Ok(preamble)
    }

    fn begin_pipe(&self, now: Clocks) -> Encoder {
        let mut out = Encoder::new(self.pending.order);
        header::encode_prefix_of_pipe(&mut out);
        for (index, event) in self.events.iter().enumerate() {
            out.record(kind::ATTR, 0, |out| {
                event.attr.encode(out);
                out.u64(id_of(index));
            });
            if index == 0 {
                piped_names::announce(&mut out, id_of(0));
            }
        }
        for (feature, bytes) in self.feature_sections(&[], now) {
            let length = bytes.len().next_multiple_of(8);
            if feature == features::TRACING_DATA {
                out.record(kind::TRACING_DATA, 0, |out| _ = out.u32(length as u32).u32(0));
                out.padded(&bytes, length);
            } else if length + 8 <= MAX_PAYLOAD {
                encode_feature(&mut out, feature, &bytes);
            }
        }
        out
    }

    fn file(&self) -> io::Result<&File> {
        match &self.target {
            Target::File(file) => Ok(file),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }

    /// Of the records that have been flushed.
    pub fn bytes_written(&self) -> u64 {
        self.header.data.end()
    }

    /// What has been flushed to memory.
    pub fn into_records(self) -> Vec<u8> {
        if let Target::Memory(records) = self.target { records } else { Vec::new() }
    }

    /// Writes a sample's chain and counters. Its registers and stack never reach the file.
    pub fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        self.readings.clear();
        for growth in &sample.counters {
            let total = &mut self.totals[growth.event];
            *total = total.wrapping_add(growth.amount);
            self.readings.push(Reading { id: Some(id_of(growth.event)), total: *total });
        }
        let event = sample.stamp.event;
        // Readers can sort a record only into the round that it is in, and unsampled time comes late.
        let time = sample.stamp.time.max(self.flushed_until);
        sample::encode(
            &mut self.pending,
            &self.events[event].attr,
            id_of(event),
            sample,
            time,
            &self.readings,
        );
        self.flush_if_full(time)
    }

    pub fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()> {
        sideband::encode(
            &mut self.pending,
            &self.events[stamp.event].attr,
            id_of(stamp.event),
            stamp,
            sideband,
        );
        self.flush_if_full(stamp.time)
    }

    fn flush_if_full(&mut self, time: u64) -> io::Result<()> {
        self.latest = self.latest.max(time);
        if self.pending.bytes.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Makes everything written so far readable.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.pending.bytes.is_empty() {
            return Ok(());
        }
        let mut out = Encoder::new(self.pending.order);
        match &mut self.compressor {
            Some(compressor) => compress_records(compressor, &self.pending.bytes, &mut out)?,
            None => out.bytes.extend_from_slice(&self.pending.bytes),
        }
        out.record(kind::FINISHED_ROUND, 0, |_| {});
        self.pending.bytes.clear();
        self.flushed_until = self.latest;
        self.append_records(&out.bytes)
    }

    pub fn append_records(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.target {
            Target::Memory(records) => records.extend_from_slice(bytes),
            Target::Pipe(pipe) => pipe.write_all(bytes)?,
            Target::File(file) => {
                if let Err(error) = file.write_all_at(bytes, self.header.data.end()) {
                    // If this fails too, the header still describes the earlier flushes.
                    let _ = self.keep_what_fitted(bytes);
                    return Err(error);
                }
            }
        }
        self.header.data.size += bytes.len() as u64;
        if matches!(self.target, Target::File(_)) { self.write_header() } else { Ok(()) }
    }

    /// Ends the file at the last whole record of a write that failed part way.
    fn keep_what_fitted(&mut self, bytes: &[u8]) -> io::Result<()> {
        let written = self.file()?.metadata()?.len().saturating_sub(self.header.data.end());
        self.header.data.size += whole_records(bytes, written as usize, self.pending.order) as u64;
        self.file()?.set_len(self.header.data.end())?;
        self.write_header()
    }

    fn write_header(&self) -> io::Result<()> {
        let mut out = Encoder::new(self.pending.order);
        self.header.encode(&mut out, self.description.host.long_bits);
        self.file()?.write_all_at(&out.bytes, 0)
    }

    /// Writes what follows the data, and returns the size of the file.
    pub fn finish(
        mut self,
        files: &[SampledFile],
        appendix: Option<&Appendix>,
        began: Clocks,
        ended: Clocks,
    ) -> io::Result<u64> {
        self.flush()?;
        let appendix = appendix.map(Appendix::encode).transpose()?.unwrap_or_default();
        let footer = Footer { ended: ended.since_1970, appendix_bytes: appendix.len() as u64 };
        let mut out = Encoder::new(self.pending.order);
        if let Target::Pipe(_) = self.target {
            piped_names::encode(&mut out, id_of(0), &appendix, &footer);
            return self.append_records(&out.bytes).map(|()| self.bytes_written());
        }
        let sections = self.feature_sections(files, began);
        let mut offset = self.header.data.end() + Section::SIZE * sections.len() as u64;
        for (_, bytes) in &sections {
            Section { offset, size: bytes.len() as u64 }.encode(&mut out);
            offset += bytes.len() as u64;
        }
        for (feature, bytes) in &sections {
            out.raw(bytes);
            self.header.features.push(*feature);
        }
        self.header.footer = Some(offset);
        footer.encode(&mut out);
        self.file()?.write_all_at(&out.raw(&appendix).bytes, self.header.data.end())?;
        self.write_header()?;
        Ok(self.header.data.end() + out.bytes.len() as u64)
    }

    /// In ascending order of feature number, as the file has them.
    fn feature_sections(&self, files: &[SampledFile], clocks: Clocks) -> Vec<(u32, Vec<u8>)> {
        let mut sections = Vec::new();
        let mut add = |feature, encode: &dyn Fn(&mut Encoder)| {
            let mut out = Encoder::new(self.pending.order);
            encode(&mut out);
            if !out.bytes.is_empty() {
                sections.push((feature, out.bytes));
            }
        };
        let host = &self.description.host;
        if let Some(formats) = &self.description.tracepoints {
            add(features::TRACING_DATA, &|out| formats.encode(out, host.long_bits));
        }
        add(features::BUILD_ID, &|out| {
            files.iter().for_each(|file| {
                features::encode_build_id(out, file.mode, file.path, file.build_id)
            });
        });
        add(features::HOSTNAME, &|out| features::encode_string(out, &host.name));
        add(features::OS_RELEASE, &|out| features::encode_string(out, &host.os_release));
        add(features::VERSION, &|out| {
            features::encode_string(out, concat!("perfmon ", env!("CARGO_PKG_VERSION")))
        });
        add(features::ARCH, &|out| features::encode_string(out, &host.arch));
        add(features::CPU_COUNT, &|out| _ = out.u32(host.cpus).u32(host.cpus));
        add(features::COMMAND_LINE, &|out| {
            out.u32(host.command_line.len() as u32);
            host.command_line.iter().for_each(|word| features::encode_string(out, word));
        });
        add(features::EVENT_DESC, &|out| features::encode_events(out, &self.events, id_of));
        if self.events.iter().any(|event| event.follows_leader) {
            add(features::GROUP_DESC, &|out| features::encode_groups(out, &self.events));
        }
        add(features::CLOCK_RESOLUTION, &|out| _ = out.u64(host.clock_resolution));
        if self.compressor.is_some() {
            add(features::COMPRESSED, &encode_compression);
        }
        add(features::CLOCK_DATA, &|out| {
            let (version, monotonic_clock_id) = (1, 1);
            out.u32(version).u32(monotonic_clock_id).u64(clocks.since_1970).u64(clocks.monotonic);
        });
        sections
    }
}

/// The events as the file describes them: with plain call chains, and one layout for all.
fn as_stored(events: &[EventDescription]) -> Vec<EventDescription> {
    let any_read = events.iter().any(|event| event.attr.samples(field::READ));
    let identifier = if events.len() > 1 { field::IDENTIFIER } else { 0 };
    let common = identifier | field::IP | field::TID | field::TIME | field::CPU | field::PERIOD;
    let mut events = events.to_vec();
    for EventDescription { attr, .. } in &mut events {
        attr.sample_type =
            common | attr.sample_type & (field::ADDR | field::READ | field::CALLCHAIN | field::RAW);
        attr.read_format = if any_read { read::ID | read::GROUP } else { read::ID };
        attr.flags &= !(flag::EXCLUDE_CALLCHAIN_USER | if any_read { flag::INHERIT } else { 0 });
        attr.flags |= flag::SAMPLE_ID_ALL;
        // The size of the stack copies stays, to explain those that were too small.
        attr.user_registers = 0;
    }
    events[0].attr.flags |=
        flag::MMAP | flag::MMAP2 | flag::BUILD_ID | flag::COMM | flag::COMM_EXEC | flag::TASK;
    events
}

fn encode_feature(out: &mut Encoder, feature: u32, bytes: &[u8]) {
    out.record(kind::FEATURE, 0, |out| {
        out.u64(feature.into()).padded(bytes, bytes.len().next_multiple_of(8));
    });
}

fn encode_compression(out: &mut Encoder) {
    let (version, ratio) = (0, 0);
    out.u32(version).u32(features::COMPRESSION_ZSTD).u32(COMPRESSION_LEVEL as u32);
    out.u32(ratio).u32(MAX_INFLATED_BYTES as u32);
}

/// Writes whole records as independent zstd frames, one to a compressed record.
fn compress_records(
    compressor: &mut Compressor,
    records: &[u8],
    out: &mut Encoder,
) -> io::Result<()> {
    let frame = compressor.compress(records)?;
    // A reader would take samples that are all alike for a bomb.
    let least = records.len() / MAX_COMPRESSION_RATIO as usize + 1;
    if (least..=MAX_PAYLOAD).contains(&frame.len()) {
        out.record(kind::COMPRESSED, 0, |out| _ = out.raw(&frame));
        return Ok(());
    }
    let first = RecordHeader::decode(records, out.order).map_or(records.len(), |first| first.size);
    let middle = whole_records(records, records.len() / 2, out.order).max(first);
    if middle == records.len() {
        out.raw(records);
        return Ok(());
    }
    compress_records(compressor, &records[..middle], out)?;
    compress_records(compressor, &records[middle..], out)
}

/// The length of the whole records that lie within the first `limit` bytes.
fn whole_records(records: &[u8], limit: usize, order: ByteOrder) -> usize {
    let mut length = 0;
    while let Ok(header) = RecordHeader::decode(&records[length..], order)
        && length + header.size <= limit
    {
        length += header.size;
    }
    length
}
