//! Finds the compiled code at an address, and the calls that were inlined in it.

use std::collections::BTreeMap;
use std::time::Instant;

use foldhash::HashMap;

use super::heap::{self, Heap};
use super::positions::{Position, Positions};
use crate::runtime::expiry::Expiry;
use crate::sample::names::MAX_INLINE_DEPTH;

/// No piece of code begins in one of V8's pages and goes on in another, unless it is larger than that.
const PAGE_BYTES: u64 = 256 << 10;
const ALIGNMENT: u64 = 16;
/// A page of the kernel's, since a guard page lies before the first piece.
const SEARCHED_AT_ONCE: u64 = 4096;
const CODE_START: u64 = 40;
const KIND_MASK: u32 = 15;
const MAX_PIECES: usize = 1 << 16;

pub struct Code {
    pub start: u64,
    end: u64,
    /// Of its `InstructionStream`, and of its `Code` and its table of positions, which tell it from a successor.
    identity: [u64; 3],
    /// `None` for code that has the frame of an interpreted function.
    pub optimized: Option<Optimized>,
}

impl Code {
    /// While a function is being entered or left, the frame pointer is its caller's.
    pub fn is_of(&self, shared: u64, heap: &mut Heap) -> bool {
        let Some(Optimized { deoptimization_data: data, .. }) = self.optimized else { return true };
        let Some(own) = heap.element(data, heap.layout.inlining_positions - 1) else {
            return false;
        };
        // Later versions have it in a wrapper.
        own == shared
            || (!heap.is(own, heap.layout.types.shared) && heap.field(own, 8) == Some(shared))
    }
}

pub struct Optimized {
    pub positions: Positions,
    deoptimization_data: u64,
    /// For each inlined call, its position and the index of its function among the literals.
    calls: Vec<(Position, i32)>,
}

impl Optimized {
    /// The inlined functions at `position`, innermost first, and the position in the outermost.
    pub fn inlined(
        &self,
        mut position: Position,
        outermost: u64,
        heap: &mut Heap,
    ) -> Option<(Vec<(u64, Position)>, Position)> {
        let mut inlined = Vec::new();
        while let Some(index) = position.inlining().filter(|_| inlined.len() < MAX_INLINE_DEPTH) {
            let (call, literal) = *self.calls.get(index)?;
            let literals = heap.element(self.deoptimization_data, heap.layout.literals)?;
            let shared = u64::try_from(literal)
                .map_or(Some(outermost), |index| heap.element(literals, index))?;
            inlined.push((shared, std::mem::replace(&mut position, call)));
        }
        Some((inlined, position))
    }
}

#[derive(Default)]
pub struct CodeSpace {
    pieces: BTreeMap<u64, (Code, Expiry)>,
    /// The pages that are none of V8's, such as those of its own binary.
    foreign: HashMap<u64, Expiry>,
    /// That of every `InstructionStream`, once one has been seen.
    map: Option<u64>,
}

impl CodeSpace {
    pub fn find(&mut self, pc: u64, now: Instant, heap: &mut Heap) -> Option<&Code> {
        let start =
            match self.pieces.range_mut(..=pc).next_back().filter(|(_, (code, _))| pc < code.end) {
                Some((&start, (_, expiry))) if !expiry.is_due(now) => Some(start),
                Some((&start, (code, expiry)))
                    if identity(code.identity[0], heap) == Some(code.identity) =>
                {
                    expiry.renew(now);
                    Some(start)
                }
                _ => None,
            };
        let start = start.or_else(|| self.add(pc, now, heap))?;
        self.pieces.get(&start).map(|(code, _)| code)
    }

    fn add(&mut self, pc: u64, now: Instant, heap: &mut Heap) -> Option<u64> {
        let page = pc / PAGE_BYTES;
        if self.foreign.get(&page).is_some_and(|expiry| !expiry.is_due(now)) {
            return None;
        }
        if self.pieces.len() + self.foreign.len() > MAX_PIECES {
            *self = Self::default();
        }
        let Some(stream) = self.search(pc, heap) else {
            self.foreign.entry(page).or_insert_with(|| Expiry::new(now)).postpone(now);
            return None;
        };
        let code = read(stream, heap).filter(|code| (code.start..code.end).contains(&pc))?;
        let start = code.start;
        self.pieces.extract_if(start..code.end, |_, _| true).for_each(drop);
        self.pieces.insert(start, (code, Expiry::new(now)));
        Some(start)
    }

    /// The nearest `InstructionStream` below `pc`.
    fn search(&mut self, pc: u64, heap: &mut Heap) -> Option<u64> {
        let (page, mut end) = (pc - pc % PAGE_BYTES, pc - pc % ALIGNMENT);
        while end > page {
            let start = (end - 1) / SEARCHED_AT_ONCE * SEARCHED_AT_ONCE;
            let bytes = heap.memory.bytes(start, 0, end - start, SEARCHED_AT_ONCE)?;
            for (index, header) in bytes.chunks_exact(ALIGNMENT as usize).enumerate().rev() {
                let (object, word) = (
                    start + index as u64 * ALIGNMENT + 1,
                    u64::from_le_bytes(*header.first_chunk()?),
                );
                let is_address = word % 8 == 1 && (1 << 32..1 << 47).contains(&word);
                if self.map == Some(word)
                    || (is_address && heap.is(object, heap.layout.types.instructions))
                {
                    self.map = Some(word);
                    return Some(object);
                }
            }
            end = start;
        }
        None
    }
}

fn identity(stream: u64, heap: &mut Heap) -> Option<[u64; 3]> {
    heap.is(stream, heap.layout.types.instructions).then_some(())?;
    let code = heap.field(stream, 8)?;
    Some([stream, code, heap.field(code, heap.layout.code_data + 8)?])
}

fn read(stream: u64, heap: &mut Heap) -> Option<Code> {
    let identity @ [_, code, positions] = identity(stream, heap)?;
    let (data, start) = (heap.field(code, heap.layout.code_data)?, heap.field(code, CODE_START)?);
    let (flags, size) =
        (heap.int(code, heap.layout.code_flags)?, heap.int(code, heap.layout.code_size)?);
    let optimized =
        (flags & KIND_MASK > heap.layout.baseline_kind && heap::is_object(data)).then(|| {
            let calls = heap
                .element(data, heap.layout.inlining_positions)
                .and_then(|it| heap.byte_array(it))
                .unwrap_or_default();
            let call = |bytes: &[u8; 16]| {
                let both = u128::from_le_bytes(*bytes);
                (Position(both as u64), (both >> 64) as i32)
            };
            Optimized {
                positions: Positions::decode(&heap.byte_array(positions).unwrap_or_default()),
                deoptimization_data: data,
                calls: calls.as_chunks().0.iter().map(call).collect(),
            }
        });
    Some(Code { start, end: start.checked_add(size.into())?, identity, optimized })
}
