//! Reads a recording, ours or another tool's, as a stream of records in time order.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::appendix::Appendix;
use super::decoder::Decoder;
use super::deferred::Joiner;
use super::features::{self, Clocks};
use super::footer::Footer;
use super::framing::{Framer, FramingError};
use super::header::{self, FileHeader, Section};
use super::off_cpu::OffCpu;
use super::record_header::{RecordHeader, kind};
use super::sorter::Sorter;
use super::tracepoint_format::Format;
use super::writer::EVENT_UPDATE_NAME;
use super::{piped_names, tracing_data};
use crate::bytes::{ByteOrder, Cursor, TooShort, until_nul};
use crate::sample::attr::{self, Attr};
use crate::sample::{BuildId, EventDescription, Record, Sample};

const MAX_EVENTS: usize = 16_384;
const MAX_TRACING_DATA_BYTES: u64 = 64 << 20;
const MAX_PIPED_BYTES: u64 = 1 << 30;
const MAX_IDS: usize = 1 << 24;
const MAX_SECTION_BYTES: u64 = 256 << 20;

pub type Tracepoints = HashMap<usize, Arc<Format>>;

/// What a recording says about itself. In pipe mode it arrives among the records.
#[derive(Default)]
pub struct Metadata {
    pub events: Vec<EventDescription>,
    /// By event.
    pub tracepoints: Tracepoints,
    /// As `uname -m` prints it.
    pub arch: Option<String>,
    pub host_name: Option<String>,
    pub os_release: Option<String>,
    pub clocks: Option<Clocks>,
    /// Only our own recordings say, and only if no other tool has rewritten them.
    pub ended: Option<SystemTime>,
    pub build_ids: HashMap<Vec<u8>, BuildId>,
    pub appendix: Option<Appendix>,
    /// Whether there is AUX data, such as Intel PT, which is stepped over.
    pub has_hardware_trace: bool,
    pub damage: Vec<Damage>,
}

/// Something wrong with a recording that still leaves part of it readable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the recorder did not finish it")]
    Unfinished,
    #[error("it is shorter than its header says")]
    CutShort,
    #[error("reading stopped early because {0}")]
    Stopped(String),
    #[error("{0} malformed records were skipped")]
    SkippedRecords(u64),
    #[error("its section number {0} is unreadable ({1})")]
    BadFeature(u32, String),
    #[error("its stored symbols are unreadable ({0})")]
    BadNames(String),
    #[error("{1} ({0})")]
    InPiece(String, Box<Damage>),
}

pub struct Reader {
    framer: Framer,
    has_ended: bool,
    contents: Contents,
}

/// The state that records feed, apart from the [`Framer`] that lends them.
struct Contents {
    order: ByteOrder,
    metadata: Metadata,
    decoder: Decoder,
    sorter: Sorter,
    off_cpu: OffCpu,
    joiner: Joiner,
    ids: usize,
    skipped: u64,
    reads_names: bool,
}

impl Reader {
    /// `file` may be a pipe.
    pub fn new(file: File) -> Result<Self> {
        Self::open(file, true)
    }

    /// What a recording says of itself at its start and its end, without its names.
    pub fn peek(file: File) -> Result<Metadata> {
        let mut reader = Self::open(file, false)?;
        if reader.metadata().clocks.is_none() {
            reader.next()?;
        }
        Ok(reader.into_metadata())
    }

    fn open(mut file: File, reads_names: bool) -> Result<Self> {
        let mut prefix = [0; header::PREFIX_SIZE];
        match file.read_exact(&mut prefix) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                bail!("it is empty or too short to be a recording")
            }
            other => other?,
        }
        let (order, header_size) = header::decode_prefix(&prefix)?;
        let mut contents = Contents {
            order,
            metadata: Metadata::default(),
            decoder: Decoder::new(order),
            sorter: Sorter::default(),
            off_cpu: OffCpu::default(),
            joiner: Joiner::default(),
            ids: 0,
            skipped: 0,
            reads_names,
        };
        let source: Box<dyn Read + Send> = if header_size == header::PREFIX_SIZE as u64 {
            contents.open_pipe(file)?
        } else {
            if !file.metadata()?.is_file() {
                file = into_memory(prefix.chain(file))?;
            }
            let data = contents.read_sections(&file, header_size)?;
            file.seek(SeekFrom::Start(data.offset))?;
            Box::new(file.take(data.size))
        };
        if contents.metadata.appendix.is_some() {
            contents.sorter = Sorter::keeping_order();
        }
        Ok(Self { framer: Framer::new(source, order), has_ended: false, contents })
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.contents.order
    }

    /// How much of its records has been read, as they are stored.
    pub fn bytes_read(&self) -> u64 {
        self.framer.bytes_read()
    }

    pub fn metadata(&self) -> &Metadata {
        &self.contents.metadata
    }

    pub fn keep_inferred_frames(&mut self, keeps: bool) {
        self.contents.decoder.keeps_inferred_frames = keeps;
    }

    pub fn take_appendix(&mut self) -> Option<Appendix> {
        self.contents.metadata.appendix.take()
    }

    pub fn into_metadata(mut self) -> Metadata {
        if self.contents.skipped > 0 {
            self.contents.metadata.damage.push(Damage::SkippedRecords(self.contents.skipped));
        }
        self.contents.metadata
    }

    pub fn recycle(&mut self, sample: Box<Sample>) {
        self.contents.decoder.recycle(sample);
    }

    /// The next record. Damage ends the stream early and is listed in the metadata.
    pub fn next(&mut self) -> Result<Option<Record>> {
        let contents = &mut self.contents;
        loop {
            if let Some(record) = contents.joiner.pop() {
                return Ok(Some(record));
            }
            if let Some(mut record) = contents.sorter.pop() {
                contents.decoder.settle(&mut record);
                match contents.off_cpu.convert(
                    &mut record,
                    &contents.metadata.events,
                    contents.order,
                ) {
                    Ok(()) => contents.joiner.push(record),
                    Err(TooShort) => contents.skipped += 1,
                }
                continue;
            }
            if self.has_ended {
                contents.joiner.finish();
                return Ok(contents.joiner.pop());
            }
            match self.framer.next() {
                Ok(Some((header, _))) if header.kind == kind::TRACING_DATA => {
                    let data = self.framer.payload(MAX_TRACING_DATA_BYTES)?;
                    contents.skipped +=
                        u64::from(contents.accept_feature(features::TRACING_DATA, &data).is_err());
                    continue;
                }
                Ok(Some((header, bytes))) => {
                    contents.accept(header, bytes)?;
                    continue;
                }
                Ok(None) => {}
                Err(FramingError::Io(error)) => return Err(error.into()),
                Err(_) if contents.metadata.damage.contains(&Damage::CutShort) => {}
                Err(error) => contents.metadata.damage.push(Damage::Stopped(error.to_string())),
            }
            self.has_ended = true;
            contents.sorter.finish();
        }
    }
}

/// Except in what perf pipes, what is needed first is at the end.
fn into_memory(stream: impl Read) -> Result<File> {
    let mut file = File::from(memfd_create("recording", MFdFlags::MFD_CLOEXEC)?);
    ensure!(
        io::copy(&mut stream.take(MAX_PIPED_BYTES), &mut file)? < MAX_PIPED_BYTES,
        "at over {} GiB it is too large for a pipe; give it by its file name",
        MAX_PIPED_BYTES >> 30
    );
    Ok(file)
}

impl Contents {
    /// Returns the records, which follow the prefix that has been read.
    fn open_pipe(&mut self, mut file: File) -> Result<Box<dyn Read + Send>> {
        let mut start = Vec::new();
        (&file).take(piped_names::START_BYTES as u64).read_to_end(&mut start)?;
        if piped_names::are_announced(&start, self.order) {
            if !file.metadata()?.is_file() {
                file = into_memory(file)?;
                file.rewind()?;
            }
            match piped_names::read(&file, self.order, MAX_SECTION_BYTES) {
                None => self.metadata.damage.push(Damage::Unfinished),
                Some((footer, appendix)) => {
                    if let Err(error) = self.accept_footer(&footer, &appendix) {
                        self.metadata.damage.push(Damage::BadNames(error.to_string()));
                    }
                }
            }
        }
        Ok(Box::new(io::Cursor::new(start).chain(file)))
    }

    /// Reads everything that lies outside the data section, and says where that is.
    fn read_sections(&mut self, file: &File, header_size: u64) -> Result<Section> {
        let length = file.metadata()?.len();
        let read = |section: Section| -> Result<Vec<u8>> {
            ensure!(section.end() <= length, "it lies beyond the end of the file");
            // A sparse file can be as long as it likes.
            ensure!(
                section.size <= MAX_SECTION_BYTES,
                "it is larger than {} MiB",
                MAX_SECTION_BYTES >> 20
            );
            let mut bytes = vec![0; usize::try_from(section.size)?];
            file.read_exact_at(&mut bytes, section.offset)?;
            Ok(bytes)
        };

        let mut bytes = [0; header::SIZE];
        let stated = read(Section { offset: 0, size: header_size.min(header::SIZE as u64) })
            .context("its header is cut short")?;
        bytes[..stated.len()].copy_from_slice(&stated);
        let header = FileHeader::decode(&bytes, self.order)?;
        ensure!(
            !header.features.contains(&features::DIRECTORY_FORMAT),
            "recordings split over a directory (perf record --threads) are not supported"
        );
        ensure!(
            !header.features.contains(&features::STAT),
            "it holds counts from `perf stat record`, and no samples"
        );
        self.read_events(&header, read).context("its list of events is damaged")?;

        let to_the_end =
            Section { offset: header.data.offset, size: length.saturating_sub(header.data.offset) };
        if header.data.size == 0 {
            self.metadata.damage.push(Damage::Unfinished);
            return Ok(to_the_end);
        }
        let table = Section {
            offset: header.data.end(),
            size: Section::SIZE * header.features.len() as u64,
        };
        let Ok(table) = read(table) else {
            self.metadata.damage.push(Damage::CutShort);
            return Ok(header.data);
        };
        if header.features.is_empty() {
            self.metadata.damage.push(Damage::Unfinished);
        }
        let mut table = Cursor::new(&table, self.order);
        for &feature in &header.features {
            let section = Section::decode(&mut table)?;
            if Self::FEATURES_READ.contains(&feature)
                && let Err(error) =
                    read(section).and_then(|bytes| self.accept_feature(feature, &bytes))
            {
                self.metadata.damage.push(Damage::BadFeature(feature, error.to_string()));
            }
        }
        // Format versions 1 and 2 took their clocks at the end, and unlike perf stated no resolution.
        if !header.features.contains(&features::CLOCK_RESOLUTION) {
            self.metadata.ended = self.metadata.clocks.map(Clocks::moment);
        }
        if let Some(Err(error)) = header.footer.map(|offset| self.read_footer(offset, read)) {
            self.metadata.damage.push(Damage::BadNames(error.to_string()));
        }
        Ok(header.data)
    }

    fn read_footer(
        &mut self,
        offset: u64,
        read: impl Fn(Section) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let section = Section { offset, size: Footer::SIZE };
        let footer = Footer::decode(Cursor::new(&read(section)?, self.order))?;
        let size = if self.reads_names { footer.appendix_bytes } else { 0 };
        self.accept_footer(&footer, &read(Section { offset: section.end(), size })?)
    }

    fn accept_footer(&mut self, footer: &Footer, appendix: &[u8]) -> Result<()> {
        self.metadata.ended = Some(features::moment(footer.ended));
        self.metadata.appendix = Appendix::decode(appendix)?;
        ensure!(
            self.metadata.appendix.is_some() || appendix.is_empty(),
            "their header is not recognised"
        );
        Ok(())
    }

    fn read_events(
        &mut self,
        header: &FileHeader,
        read: impl Fn(Section) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let entry_size = usize::try_from(header.attr_entry_size)?;
        ensure!(
            entry_size >= Attr::MIN_SIZE + Section::SIZE as usize,
            "an entry has {entry_size} bytes"
        );
        for entry in read(header.attrs)?.chunks_exact(entry_size) {
            let (attr, ids) = entry.split_at(entry_size - Section::SIZE as usize);
            let ids = read(Section::decode(&mut Cursor::new(ids, self.order))?)?;
            self.add_event(Attr::decode(&mut Cursor::new(attr, self.order))?, &ids)?;
        }
        Ok(())
    }

    fn add_event(&mut self, attr: Attr, ids: &[u8]) -> Result<()> {
        ensure!(self.metadata.events.len() < MAX_EVENTS, "it has more than {MAX_EVENTS} events");
        self.ids += ids.len() / 8;
        ensure!(self.ids <= MAX_IDS, "it has more than {MAX_IDS} event ids");
        self.decoder
            .add_event(attr.clone(), Cursor::new(ids, self.order).words(ids.len() as u64 / 8)?);
        self.metadata.events.push(EventDescription { attr, ..EventDescription::default() });
        Ok(())
    }

    fn accept(&mut self, header: RecordHeader, bytes: &[u8]) -> Result<()> {
        let mut body = Cursor::new(&bytes[RecordHeader::SIZE..], self.order);
        let understood = match header.kind {
            kind::FINISHED_ROUND => {
                self.sorter.finish_round();
                true
            }
            kind::AUXTRACE => {
                self.metadata.has_hardware_trace = true;
                true
            }
            kind::ATTR => {
                let attr =
                    Attr::decode(&mut body).context("the description of an event is damaged")?;
                self.add_event(attr, body.rest())?;
                true
            }
            kind::FEATURE => body.u64().is_ok_and(|feature| {
                self.accept_feature(feature.try_into().unwrap_or(u32::MAX), body.rest()).is_ok()
            }),
            kind::BUILD_ID => self.accept_feature(features::BUILD_ID, bytes).is_ok(),
            kind::EVENT_UPDATE => self.accept_event_update(body).is_ok(),
            _ => match self.decoder.decode(bytes) {
                Ok(record) => {
                    record.into_iter().for_each(|record| self.sorter.push(record));
                    true
                }
                Err(_) => false,
            },
        };
        self.skipped += u64::from(!understood);
        Ok(())
    }

    fn accept_event_update(&mut self, mut body: Cursor) -> Result<(), TooShort> {
        let (what, id) = (body.u64()?, body.u64()?);
        if what == EVENT_UPDATE_NAME
            && let Some(event) = self.decoder.event_of_id(id)
        {
            self.metadata.events[event].name =
                String::from_utf8_lossy(until_nul(body.rest())).into_owned();
        }
        Ok(())
    }

    const FEATURES_READ: [u32; 8] = [
        features::CLOCK_DATA,
        features::TRACING_DATA,
        features::BUILD_ID,
        features::HOSTNAME,
        features::OS_RELEASE,
        features::ARCH,
        features::EVENT_DESC,
        features::APPENDIX,
    ];

    fn accept_feature(&mut self, feature: u32, bytes: &[u8]) -> Result<()> {
        let mut cursor = Cursor::new(bytes, self.order);
        let metadata = &mut self.metadata;
        match feature {
            features::TRACING_DATA => {
                let formats = tracing_data::decode(bytes, self.order)?.into_iter();
                let formats: HashMap<_, _> = formats.map(|it| (it.id, Arc::new(it))).collect();
                for (index, event) in metadata.events.iter_mut().enumerate() {
                    let is_tracepoint = event.attr.kind == attr::kind::TRACEPOINT;
                    let Some(format) = formats.get(&event.attr.config).filter(|_| is_tracepoint)
                    else {
                        continue;
                    };
                    if event.name.is_empty() {
                        event.name = format!("{}:{}", format.subsystem, format.name);
                    }
                    metadata.tracepoints.insert(index, format.clone());
                }
            }
            features::BUILD_ID => features::decode_build_ids(cursor, |path, id| {
                metadata.build_ids.insert(path.to_vec(), id);
            })?,
            features::HOSTNAME => metadata.host_name = Some(features::decode_string(&mut cursor)?),
            features::OS_RELEASE => {
                metadata.os_release = Some(features::decode_string(&mut cursor)?)
            }
            features::ARCH => metadata.arch = Some(features::decode_string(&mut cursor)?),
            features::EVENT_DESC => {
                for (position, (name, id)) in
                    features::decode_event_names(cursor)?.into_iter().enumerate()
                {
                    let index = id.and_then(|id| self.decoder.event_of_id(id)).unwrap_or(position);
                    if let Some(event) = metadata.events.get_mut(index) {
                        event.name = name;
                    }
                }
            }
            features::CLOCK_DATA => {
                let _version_and_clock = cursor.u64()?;
                let clocks = Clocks { since_1970: cursor.u64()?, monotonic: cursor.u64()? };
                metadata.clocks.get_or_insert(clocks);
            }
            features::APPENDIX => metadata.appendix = Appendix::decode(bytes)?,
            _ => {}
        }
        Ok(())
    }
}
