//! The fixed header at the start of a recording.

use anyhow::{Result, bail};

use super::features;
use crate::bytes::{ByteOrder, Cursor, Encoder, TooShort};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const OLD_MAGIC: &[u8] = b"PERFFILE";

/// The magic number and the header's size: all that pipe mode has.
pub const PREFIX_SIZE: usize = 16;
pub const SIZE: usize = 104;

#[derive(Clone, Copy, Debug, Default)]
pub struct Section {
    pub offset: u64,
    pub size: u64,
}

impl Section {
    pub const SIZE: u64 = 16;

    pub fn decode(cursor: &mut Cursor) -> Result<Self, TooShort> {
        Ok(Self { offset: cursor.u64()?, size: cursor.u64()? })
    }

    pub fn encode(self, out: &mut Encoder) {
        out.u64(self.offset).u64(self.size);
    }

    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

/// The byte order of a recording and the size of its header.
pub fn decode_prefix(prefix: &[u8; PREFIX_SIZE]) -> Result<(ByteOrder, u64)> {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let mut cursor = Cursor::new(prefix, order);
        let (magic, size) = (cursor.u64()?, cursor.u64()?);
        // The old magic is the same text in both byte orders, so only the size can tell.
        if magic == MAGIC || (prefix.starts_with(OLD_MAGIC) && size <= SIZE as u64) {
            return Ok((order, size));
        }
    }
    bail!("it is not a recording in the perf.data format")
}

pub fn encode_prefix_of_pipe(out: &mut Encoder) {
    out.u64(MAGIC).u64(PREFIX_SIZE as u64);
}

#[derive(Default)]
pub struct FileHeader {
    /// Of one entry in `attrs`: an attribute and the section that lists its ids.
    pub attr_entry_size: u64,
    pub attrs: Section,
    pub data: Section,
    /// The offset of [`super::footer`], in a finished recording of ours.
    pub footer: Option<u64>,
    /// The numbers of the feature sections that follow the data, ascending.
    pub features: Vec<u32>,
}

impl FileHeader {
    pub fn decode(bytes: &[u8; SIZE], order: ByteOrder) -> Result<Self, TooShort> {
        let mut cursor = Cursor::new(&bytes[PREFIX_SIZE..], order);
        let attr_entry_size = cursor.u64()?;
        let (attrs, data) = (Section::decode(&mut cursor)?, Section::decode(&mut cursor)?);
        // A real table of event types comes before the data.
        let event_types = Section::decode(&mut cursor)?;
        let footer = Some(event_types.offset).filter(|&offset| offset > data.end());
        let mut bitmap: Vec<u64> = cursor.words(4)?.collect();
        // The bitmap is made of the writer's `long`s. If those had 32 bits and were big-endian, the
        // halves of each word are swapped, which shows in where the ever-present host name's bit is.
        if order == ByteOrder::Big && bitmap[0] & 1 << features::HOSTNAME == 0 {
            bitmap.iter_mut().for_each(|word| *word = word.rotate_left(32));
        }
        let features =
            (0..256).filter(|bit| bitmap[*bit as usize / 64] >> (bit % 64) & 1 != 0).collect();
        Ok(Self { attr_entry_size, attrs, data, footer, features })
    }

    pub fn encode(&self, out: &mut Encoder, long_bits: u32) {
        out.u64(MAGIC).u64(SIZE as u64).u64(self.attr_entry_size);
        let event_types = Section { offset: self.footer.unwrap_or(0), size: 0 };
        for section in [self.attrs, self.data, event_types] {
            section.encode(out);
        }
        let mut bitmap = [0u64; 4];
        for &feature in &self.features {
            bitmap[feature as usize / 64] |= 1 << (feature % 64);
        }
        for word in bitmap {
            match long_bits {
                32 => out.u32(word as u32).u32((word >> 32) as u32),
                _ => out.u64(word),
            };
        }
    }
}
