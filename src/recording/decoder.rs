//! Turns the kernel's records, from a ring or from a file, into [`Record`]s.

use foldhash::HashMap;

use super::attr::{Attr, flag};
use super::bytes::{ByteOrder, Cursor, TooShort};
use super::record::{Growth, Pid, Record, RecordHeader, Sample, Stamp, kind};
use super::sample::{self, Reading};
use super::sideband;

/// Stands for every thread where a counter is not kept per thread.
const ANY_THREAD: Pid = Pid::MIN;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    TooShort(#[from] TooShort),
    #[error("a sample belongs to no described event")]
    UnknownEvent,
}

pub struct Decoder {
    order: ByteOrder,
    attrs: Vec<Attr>,
    event_of_id: HashMap<u64, usize>,
    /// The last total read from each counter, by thread and then by id.
    totals: HashMap<Pid, HashMap<u64, u64>>,
    latest_time: u64,
    readings: Vec<Reading>,
    #[expect(clippy::vec_box, reason = "the boxes themselves are what is used again")]
    spare: Vec<Box<Sample>>,
}

impl Decoder {
    pub fn new(order: ByteOrder) -> Self {
        Self {
            order,
            attrs: Vec::new(),
            event_of_id: HashMap::default(),
            totals: HashMap::default(),
            latest_time: 0,
            readings: Vec::new(),
            spare: Vec::new(),
        }
    }

    /// Adds the next event, which has one id for each CPU or thread that it was opened on.
    pub fn add_event(&mut self, attr: Attr, ids: impl IntoIterator<Item = u64>) {
        let event = self.attrs.len();
        self.event_of_id.extend(ids.into_iter().map(|id| (id, event)));
        self.attrs.push(attr);
    }

    pub fn event_of_id(&self, id: u64) -> Option<usize> {
        self.event_of_id.get(&id).copied()
    }

    /// Takes back a sample whose buffers the next one can use.
    pub fn recycle(&mut self, sample: Box<Sample>) {
        self.spare.push(sample);
    }

    /// Drops the totals of a thread once all its samples are decoded, since its id may be reused.
    pub fn forget_thread(&mut self, tid: Pid) {
        self.totals.remove(&tid);
    }

    /// Decodes one whole record. `None` for a kind that a profile does not need.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<Option<Record>, DecodeError> {
        let header = RecordHeader::decode(bytes, self.order)?;
        let body = Cursor::new(&bytes[RecordHeader::SIZE..], self.order);
        let record = if header.kind == kind::SAMPLE {
            Record::Sample(self.decode_sample(header, body)?)
        } else if sideband::is_known(header.kind) {
            let event = self.event_of_sideband(body).unwrap_or(0);
            let mut stamp = Stamp { event, time: self.latest_time, ..Stamp::default() };
            let no_event = Attr::default();
            let attr = self.attrs.get(event).unwrap_or(&no_event);
            let sideband = sideband::decode(header, body, attr, &mut stamp)?;
            Record::Sideband(stamp, sideband)
        } else {
            return Ok(None);
        };
        self.latest_time = self.latest_time.max(record.time());
        Ok(Some(record))
    }

    fn decode_sample(
        &mut self,
        header: RecordHeader,
        body: Cursor,
    ) -> Result<Box<Sample>, DecodeError> {
        let event = self.event_of_sample(body)?;
        let attr = &self.attrs[event];
        let mut sample = self.spare.pop().unwrap_or_default();
        sample::decode(body, header.misc, attr, &mut sample, &mut self.readings)?;
        sample.stamp.event = event;

        sample.counters.clear();
        let thread = if attr.has(flag::INHERIT) { sample.stamp.tid } else { ANY_THREAD };
        for &Reading { id, total } in &self.readings {
            let Some(id) = id else { continue };
            let Some(&event) = self.event_of_id.get(&id) else { continue };
            let previous = self.totals.entry(thread).or_default().insert(id, total).unwrap_or(0);
            // A total that fell belongs to a new thread under an old id.
            sample
                .counters
                .push(Growth { event, amount: total.checked_sub(previous).unwrap_or(total) });
        }
        Ok(sample)
    }

    fn event_of_sample(&self, mut body: Cursor) -> Result<usize, DecodeError> {
        let first = self.attrs.first().ok_or(DecodeError::UnknownEvent)?;
        let Some(position) = sample::id_position(first).filter(|_| self.attrs.len() > 1) else {
            return Ok(0);
        };
        body.take(8 * position)?;
        match body.u64()? {
            0 => Ok(self.event_of_id(0).unwrap_or(0)),
            id => self.event_of_id(id).ok_or(DecodeError::UnknownEvent),
        }
    }

    fn event_of_sideband(&self, mut body: Cursor) -> Option<usize> {
        let from_end = sideband::id_position_from_end(self.attrs.first()?)?;
        body.take(body.rest().len().checked_sub(from_end)? as u64).ok()?;
        self.event_of_id(body.u64().ok()?)
    }
}
