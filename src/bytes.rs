//! Bounds-checked reading and writing of integers in either byte order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    pub fn u32(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Little => u32::from_le_bytes(bytes),
            Self::Big => u32::from_be_bytes(bytes),
        }
    }

    pub fn u64(self, bytes: [u8; 8]) -> u64 {
        match self {
            Self::Little => u64::from_le_bytes(bytes),
            Self::Big => u64::from_be_bytes(bytes),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a field runs past the end of its record")]
pub struct TooShort;

/// Reads fields from the front of a slice.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    order: ByteOrder,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { rest: bytes, order }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn order(&self) -> ByteOrder {
        self.order
    }

    pub fn take(&mut self, length: u64) -> Result<&'a [u8], TooShort> {
        let length = usize::try_from(length).map_err(|_| TooShort)?;
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(TooShort)?;
        self.rest = rest;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], TooShort> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(TooShort)?;
        self.rest = rest;
        Ok(*taken)
    }

    pub fn u16(&mut self) -> Result<u16, TooShort> {
        let bytes = self.array()?;
        Ok(match self.order {
            ByteOrder::Little => u16::from_le_bytes(bytes),
            ByteOrder::Big => u16::from_be_bytes(bytes),
        })
    }

    pub fn u32(&mut self) -> Result<u32, TooShort> {
        Ok(self.order.u32(self.array()?))
    }

    pub fn i32(&mut self) -> Result<i32, TooShort> {
        self.u32().map(u32::cast_signed)
    }

    pub fn u64(&mut self) -> Result<u64, TooShort> {
        Ok(self.order.u64(self.array()?))
    }

    /// The next `count` 64-bit words. Their presence is checked before anything is sized by `count`.
    pub fn words(&mut self, count: u64) -> Result<impl Iterator<Item = u64> + use<'a>, TooShort> {
        let order = self.order;
        let (words, _) = self.take(count.checked_mul(8).ok_or(TooShort)?)?.as_chunks();
        Ok(words.iter().map(move |word| order.u64(*word)))
    }
}

/// The bytes before the first NUL, or all of them.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)
}

/// Appends fields to a buffer.
pub struct Encoder {
    pub bytes: Vec<u8>,
    pub order: ByteOrder,
}

impl Encoder {
    pub fn new(order: ByteOrder) -> Self {
        Self { bytes: Vec::new(), order }
    }

    fn integer<const N: usize>(&mut self, little: [u8; N], big: [u8; N]) -> &mut Self {
        self.raw(if self.order == ByteOrder::Little { &little } else { &big })
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.integer(value.to_le_bytes(), value.to_be_bytes())
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.integer(value.to_le_bytes(), value.to_be_bytes())
    }

    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.u32(value.cast_unsigned())
    }

    pub fn u64(&mut self, value: u64) -> &mut Self {
        self.integer(value.to_le_bytes(), value.to_be_bytes())
    }

    pub fn words(&mut self, words: &[u64]) -> &mut Self {
        let start = self.bytes.len();
        self.bytes.resize(start + 8 * words.len(), 0);
        for (bytes, word) in self.bytes[start..].as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = if self.order == ByteOrder::Little {
                word.to_le_bytes()
            } else {
                word.to_be_bytes()
            };
        }
        self
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// Writes `bytes` and then zeros, `length` bytes in all.
    pub fn padded(&mut self, bytes: &[u8], length: usize) -> &mut Self {
        let end = self.bytes.len() + length;
        self.raw(bytes).bytes.resize(end, 0);
        self
    }

    /// Writes a NUL-terminated string, padded to a multiple of eight bytes.
    pub fn c_string(&mut self, text: &[u8]) -> &mut Self {
        self.padded(text, (text.len() + 1).next_multiple_of(8))
    }

    /// Writes one record: its header, then whatever `body` appends.
    pub fn record(&mut self, kind: u32, misc: u16, body: impl FnOnce(&mut Self)) {
        let start = self.bytes.len();
        self.u32(kind).u16(misc).u16(0);
        body(self);
        let size = u16::try_from(self.bytes.len() - start).expect("callers bound every field");
        let size =
            if self.order == ByteOrder::Little { size.to_le_bytes() } else { size.to_be_bytes() };
        self.bytes[start + 6..start + 8].copy_from_slice(&size);
    }
}
