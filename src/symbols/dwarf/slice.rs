//! gimli's reader of bytes, with a limit on how deeply its callers may recurse.
//!
//! addr2line descends a level for each call that is inlined into another, with no limit, so a forged
//! binary could overflow the stack. Looking for such nesting beforehand would mean parsing every
//! unit twice. Instead, the number that starts an entry cannot be read from too deep a stack.

use std::borrow::Cow;
use std::cell::Cell;

use gimli::{EndianSlice, Error, Reader, ReaderOffsetId, Result, RunTimeEndian};
use nix::sys::resource::{Resource, getrlimit};

use crate::symbols::thread_pool::STACK_BYTES;

thread_local! {
    /// Stacks grow downwards on all our targets.
    static STACK_FLOOR: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// From now on, this thread's reads fail once they come from half a stack below the caller. That is
/// usually room for several thousand levels, which is more than a recording keeps.
pub fn limit_recursion() {
    // The main thread has only what the limit allows.
    let allowed = getrlimit(Resource::RLIMIT_STACK).ok().and_then(|(soft, _)| soft.try_into().ok());
    let room = STACK_BYTES.min(allowed.unwrap_or(usize::MAX)) / 2;
    STACK_FLOOR.set(stack_position().saturating_sub(room));
}

#[derive(Clone, Copy, Debug)]
pub struct Slice<'a>(EndianSlice<'a, RunTimeEndian>);

impl<'a> Slice<'a> {
    pub fn new(bytes: &'a [u8], endian: RunTimeEndian) -> Self {
        Self(EndianSlice::new(bytes, endian))
    }

    pub fn slice(&self) -> &'a [u8] {
        self.0.slice()
    }
}

impl Reader for Slice<'_> {
    type Endian = RunTimeEndian;
    type Offset = usize;

    #[inline]
    fn read_uleb128(&mut self) -> Result<u64> {
        match stack_position() < STACK_FLOOR.get() {
            true => Err(Error::StackFull),
            false => self.0.read_uleb128(),
        }
    }

    #[inline]
    fn endian(&self) -> RunTimeEndian {
        self.0.endian()
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn empty(&mut self) {
        self.0.empty()
    }

    #[inline]
    fn truncate(&mut self, length: usize) -> Result<()> {
        self.0.truncate(length)
    }

    #[inline]
    fn offset_from(&self, base: &Self) -> usize {
        self.0.offset_from(base.0)
    }

    #[inline]
    fn offset_id(&self) -> ReaderOffsetId {
        self.0.offset_id()
    }

    #[inline]
    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        self.0.lookup_offset_id(id)
    }

    #[inline]
    fn find(&self, byte: u8) -> Result<usize> {
        Reader::find(&self.0, byte)
    }

    #[inline]
    fn skip(&mut self, length: usize) -> Result<()> {
        self.0.skip(length)
    }

    #[inline]
    fn split(&mut self, length: usize) -> Result<Self> {
        self.0.split(length).map(Self)
    }

    #[inline]
    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.0.to_slice()
    }

    #[inline]
    fn to_string(&self) -> Result<Cow<'_, str>> {
        Reader::to_string(&self.0)
    }

    #[inline]
    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Reader::to_string_lossy(&self.0)
    }

    #[inline]
    fn read_u8(&mut self) -> Result<u8> {
        self.0.read_u8()
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        Reader::read_slice(&mut self.0, buffer)
    }
}
