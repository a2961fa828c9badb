//! Cuts a byte stream into records, inflating the compressed ones.

use std::io::{self, Read};

use zstd::stream::raw::{Decoder as Inflater, Operation};

use super::record_header::{RecordHeader, kind};
use crate::bytes::{ByteOrder, Cursor, TooShort};

/// Room for several records of the largest size, yet small enough to stay in the CPU's cache.
const WINDOW_BYTES: usize = 256 << 10;
/// `perf record -z` with whole stack copies of a tight loop reaches a few hundred.
pub(super) const MAX_COMPRESSION_RATIO: u64 = 4096;
/// Any file may inflate to this much.
const FREE_INFLATED_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FramingError {
    #[error("it ends in the middle of a record")]
    CutShort,
    #[error("a record has an impossible size")]
    BadSize,
    #[error("its compressed data is corrupt ({0})")]
    Corrupt(io::Error),
    #[error("its compressed data inflates to more than {MAX_COMPRESSION_RATIO} times its size")]
    Bloated,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<TooShort> for FramingError {
    fn from(_: TooShort) -> Self {
        Self::BadSize
    }
}

/// A buffer that is filled at its end and consumed, a whole record at a time, from its start.
struct Window {
    bytes: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Window {
    fn new() -> Self {
        Self { bytes: vec![0; WINDOW_BYTES].into(), start: 0, end: 0 }
    }

    fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    fn whole_record(&self, order: ByteOrder) -> Result<Option<RecordHeader>, FramingError> {
        match RecordHeader::decode(self.unread(), order) {
            Ok(header) if header.size < RecordHeader::SIZE => Err(FramingError::BadSize),
            Ok(header) if header.size <= self.unread().len() => Ok(Some(header)),
            _ => Ok(None),
        }
    }

    fn take(&mut self, length: usize) -> &[u8] {
        self.start += length;
        &self.bytes[self.start - length..self.start]
    }

    fn room(&mut self) -> &mut [u8] {
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        &mut self.bytes[self.end..]
    }
}

/// One zstd stream runs through all compressed records, and a record may span two of them.
struct Compressed {
    inflater: Inflater<'static>,
    input: Vec<u8>,
    consumed: usize,
    /// How much more may come out of what has gone in.
    allowance: u64,
    output: Window,
}

impl Compressed {
    /// Inflates some more. False once the input so far is used up.
    fn inflate(&mut self) -> Result<bool, FramingError> {
        let status = self
            .inflater
            .run_on_buffers(&self.input[self.consumed..], self.output.room())
            .map_err(FramingError::Corrupt)?;
        self.consumed += status.bytes_read;
        self.output.end += status.bytes_written;
        self.allowance =
            self.allowance.saturating_add(MAX_COMPRESSION_RATIO * status.bytes_read as u64);
        self.allowance =
            self.allowance.checked_sub(status.bytes_written as u64).ok_or(FramingError::Bloated)?;
        Ok(status.bytes_read + status.bytes_written > 0)
    }
}

pub struct Framer {
    source: Box<dyn Read + Send>,
    order: ByteOrder,
    window: Window,
    bytes_read: u64,
    /// Bytes that trail the previous record outside its stated size.
    payload_to_skip: u64,
    compressed: Option<Compressed>,
}

impl Framer {
    pub fn new(source: Box<dyn Read + Send>, order: ByteOrder) -> Self {
        Self {
            source,
            order,
            window: Window::new(),
            bytes_read: 0,
            payload_to_skip: 0,
            compressed: None,
        }
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// The next record, header included, or `None` at the end.
    pub fn next(&mut self) -> Result<Option<(RecordHeader, &[u8])>, FramingError> {
        loop {
            if let Some(header) = self.next_inflated()? {
                return Ok(self
                    .compressed
                    .as_mut()
                    .map(|inner| (header, inner.output.take(header.size))));
            }
            let Some(header) = self.next_plain()? else {
                let unfinished =
                    self.compressed.as_ref().is_some_and(|inner| !inner.output.unread().is_empty());
                return if unfinished { Err(FramingError::CutShort) } else { Ok(None) };
            };
            let mut body =
                Cursor::new(&self.window.unread()[RecordHeader::SIZE..header.size], self.order);
            let payload = match header.kind {
                kind::COMPRESSED => body.rest(),
                kind::COMPRESSED2 => {
                    let length = body.u64()?;
                    body.take(length)?
                }
                other => {
                    self.payload_to_skip = match other {
                        kind::AUXTRACE => body.u64()?,
                        kind::TRACING_DATA => body.u32()?.into(),
                        _ => 0,
                    };
                    return Ok(Some((header, self.window.take(header.size))));
                }
            };
            let inner = match &mut self.compressed {
                Some(inner) => inner,
                empty => empty.insert(Compressed {
                    inflater: Inflater::new()?,
                    input: Vec::new(),
                    consumed: 0,
                    allowance: FREE_INFLATED_BYTES,
                    output: Window::new(),
                }),
            };
            payload.clone_into(&mut inner.input);
            inner.consumed = 0;
            self.window.take(header.size);
        }
    }

    /// The bytes that trail the record just returned, up to `limit`.
    pub fn payload(&mut self, limit: u64) -> io::Result<Vec<u8>> {
        let (wanted, mut payload) = (self.payload_to_skip.min(limit), Vec::new());
        let buffered = self.window.take(wanted.min(self.window.unread().len() as u64) as usize);
        buffered.chain(&mut self.source).take(wanted).read_to_end(&mut payload)?;
        self.payload_to_skip -= payload.len() as u64;
        Ok(payload)
    }

    fn next_inflated(&mut self) -> Result<Option<RecordHeader>, FramingError> {
        let Some(inner) = &mut self.compressed else { return Ok(None) };
        loop {
            let header = inner.output.whole_record(self.order)?;
            if header.is_some() || !inner.inflate()? {
                return Ok(header);
            }
        }
    }

    fn next_plain(&mut self) -> Result<Option<RecordHeader>, FramingError> {
        loop {
            let skipped = self.payload_to_skip.min(self.window.unread().len() as u64);
            self.window.take(skipped as usize);
            self.payload_to_skip -= skipped;
            if let Some(header) = self.window.whole_record(self.order)? {
                return Ok(Some(header));
            }
            match self.source.read(self.window.room()) {
                Ok(0) if self.window.unread().is_empty() && self.payload_to_skip == 0 => {
                    return Ok(None);
                }
                Ok(0) => return Err(FramingError::CutShort),
                Ok(length) => {
                    self.window.end += length;
                    self.bytes_read += length as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}
