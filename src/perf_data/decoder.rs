//! Turns the kernel's records, from a ring or from a file, into [`Record`]s.

use foldhash::HashMap;

use super::record_header::{RecordHeader, kind};
use super::totals::{ThreadTotals, Totals};
use super::{deferred, sample, sideband};
use crate::bytes::{ByteOrder, Cursor, TooShort};
use crate::sample::attr::{Attr, field, flag};
use crate::sample::{Growth, Reading, Record, Sample, Sideband, Stamp};

const MAX_SPARE_SAMPLES: usize = 2048;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    TooShort(#[from] TooShort),
    #[error("a sample belongs to no described event")]
    UnknownEvent,
}

pub struct Decoder {
    /// Whether to keep the callers that recordings of format version 1 have inferred.
    pub keeps_inferred_frames: bool,
    order: ByteOrder,
    skips_stacks: bool,
    attrs: Vec<Attr>,
    event_of_id: HashMap<u64, usize>,
    /// Of the counters that are not inherited.
    totals: Totals,
    thread_totals: ThreadTotals,
    latest_time: u64,
    #[expect(clippy::vec_box, reason = "the boxes themselves are what is used again")]
    spare: Vec<Box<Sample>>,
}

impl Decoder {
    pub fn new(order: ByteOrder) -> Self {
        Self {
            keeps_inferred_frames: true,
            order,
            skips_stacks: false,
            attrs: Vec::new(),
            event_of_id: HashMap::default(),
            totals: Totals::default(),
            thread_totals: ThreadTotals::default(),
            latest_time: 0,
            spare: Vec::new(),
        }
    }

    /// Adds the next event, which has one id for each CPU or thread that it was opened on.
    pub fn add_event(&mut self, attr: Attr, ids: impl IntoIterator<Item = u64>) {
        let event = self.attrs.len();
        self.event_of_id.extend(ids.into_iter().map(|id| (id, event)));
        self.attrs.push(attr);
    }

    /// One for the same events, that needs only the start of a sample and gives it no stack.
    pub fn without_stacks(&self) -> Self {
        let cut = |attr: &Attr| Attr {
            sample_type: attr.sample_type & !field::STACK_USER,
            ..attr.clone()
        };
        let (attrs, event_of_id) = (self.attrs.iter().map(cut).collect(), self.event_of_id.clone());
        Self { attrs, event_of_id, skips_stacks: true, ..Self::new(self.order) }
    }

    pub fn event_of_id(&self, id: u64) -> Option<usize> {
        self.event_of_id.get(&id).copied()
    }

    /// Takes back a sample whose buffers the next one can use.
    pub fn recycle(&mut self, sample: Box<Sample>) {
        // A backlog must not keep its memory for the rest of the run.
        self.spare.extend((self.spare.len() < MAX_SPARE_SAMPLES).then_some(sample));
    }

    /// Call for each record once they are in time order. Only then is it known which thread an
    /// inherited counter's total belongs to.
    pub fn settle(&mut self, record: &mut Record) {
        match record {
            Record::Sample(sample) if !sample.readings.is_empty() => {
                let totals = self.thread_totals.of(&sample.stamp);
                readings_to_growth(sample, totals, &self.event_of_id);
            }
            Record::Sideband(stamp, Sideband::Exit) => self.thread_totals.forget(stamp),
            _ => {}
        }
    }

    /// Decodes one whole record. `None` for a kind that a profile does not need.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<Option<Record>, DecodeError> {
        let header = RecordHeader::decode(bytes, self.order)?;
        let body = Cursor::new(&bytes[RecordHeader::SIZE..], self.order);
        let record = if header.kind == kind::SAMPLE {
            Record::Sample(self.decode_sample(header, body)?)
        } else if sideband::is_known(header.kind) || header.kind == kind::CALLCHAIN_DEFERRED {
            let event = self.event_of_sideband(body).unwrap_or(0);
            let mut stamp = Stamp { event, time: self.latest_time, ..Stamp::default() };
            let no_event = Attr::default();
            let attr = self.attrs.get(event).unwrap_or(&no_event);
            if header.kind == kind::CALLCHAIN_DEFERRED {
                sideband::decode_trailer(body, attr, &mut stamp)?;
                Record::Sample(Box::new(Sample { stamp, ..deferred::decode(body)? }))
            } else {
                let sideband = sideband::decode(header, body, attr, &mut stamp)?;
                Record::Sideband(stamp, sideband)
            }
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
        sample::decode(body, header.misc, attr, self.keeps_inferred_frames, &mut sample)?;
        sample.stamp.event = event;
        sample.register_mask =
            sample.register_mask.or(self.skips_stacks.then_some(attr.user_registers));
        sample.counters.clear();
        (sample.inspection, sample.wants_stack_to, sample.blockage) = (None, None, None);
        if !attr.has(flag::INHERIT) {
            readings_to_growth(&mut sample, &mut self.totals, &self.event_of_id);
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

fn readings_to_growth(sample: &mut Sample, totals: &mut Totals, event_of_id: &HashMap<u64, usize>) {
    for Reading { id, total } in sample.readings.drain(..) {
        let Some((&id, &event)) = id.and_then(|id| event_of_id.get_key_value(&id)) else {
            continue;
        };
        let previous = totals.insert(id, total).unwrap_or(0);
        // A total that fell belongs to a new thread under an old id.
        let amount = total.checked_sub(previous).unwrap_or(total);
        sample.counters.push(Growth { event, amount });
    }
}
