//! Finds the piece of generated code at an address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::scopes::Scopes;
use super::structs::Vm;
use crate::runtime::expiry::Expiry;

const MAX_HEAPS: u64 = 16;
const MAX_CODE_BYTES: u64 = 16 << 20;
const FREE_SEGMENT: u8 = 0xff;

pub enum Kind {
    Interpreter,
    Compiled(Scopes),
    Stub,
}

pub struct Blob {
    pub kind: Kind,
    pub start: u64,
    pub code: Vec<u8>,
    /// With the return address. 0 if it has no frame of a fixed size.
    pub frame_bytes: u64,
    /// The offset at which its prologue ends.
    pub frame_complete: u64,
    address: u64,
    identity: [u64; 3],
}

struct Heap {
    addresses: Range<u64>,
    segment_map: u64,
    log2_segment_bytes: u32,
}

#[derive(Default)]
pub struct CodeCache {
    heaps: Vec<Heap>,
    blobs: BTreeMap<u64, (Arc<Blob>, Expiry)>,
}

impl CodeCache {
    pub fn holds(&mut self, pc: u64, vm: &mut Vm) -> bool {
        if self.heaps.is_empty() {
            self.heaps = read_heaps(vm).unwrap_or_default();
        }
        self.heaps.iter().any(|heap| heap.addresses.contains(&pc))
    }

    pub fn find(&mut self, pc: u64, now: Instant, vm: &mut Vm) -> Option<Arc<Blob>> {
        let covers = |blob: &Blob| pc.wrapping_sub(blob.start) < blob.code.len() as u64;
        if let Some((_, (blob, expiry))) =
            self.blobs.range_mut(..=pc).next_back().filter(|(_, (blob, _))| covers(blob))
        {
            if !expiry.is_due(now) {
                return Some(blob.clone());
            }
            // Once the process has exited nothing can be read, so the cached entry is kept.
            let address = locate(&self.heaps, pc, vm);
            if address
                .is_none_or(|it| it == blob.address && identity(it, vm) == Some(blob.identity))
            {
                expiry.renew(now);
                return Some(blob.clone());
            }
        }
        let blob = Arc::new(read_blob(locate(&self.heaps, pc, vm)?, vm).filter(covers)?);
        self.blobs
            .extract_if(blob.start..blob.start.saturating_add(blob.code.len() as u64), |_, _| true)
            .for_each(drop);
        self.blobs.insert(blob.start, (blob.clone(), Expiry::new(now)));
        Some(blob)
    }
}

/// `None` until they have all been made, which they have when there is an interpreter.
fn read_heaps(vm: &mut Vm) -> Option<Vec<Heap>> {
    vm.global("AbstractInterpreter::_code").filter(|&code| code != 0)?;
    let list = vm.global("CodeCache::_heaps")?;
    let count = vm.either(list, "GrowableArrayBase::_len", "GenericGrowableArray::_len")?;
    let heaps = vm.get(list, "GrowableArray<int>::_data")?;
    let read = |index: u64| {
        let heap = vm.memory.u64(heaps, 8 * index)?;
        let [memory, map] = ["CodeHeap::_memory", "CodeHeap::_segmap"]
            .map(|field| heap.checked_add(vm.offset(field)?));
        Some(Heap {
            addresses: vm.get(memory?, "VirtualSpace::_low_boundary")?
                ..vm.get(memory?, "VirtualSpace::_high_boundary")?,
            segment_map: vm.get(map?, "VirtualSpace::_low")?,
            log2_segment_bytes: vm
                .get(heap, "CodeHeap::_log2_segment_size")
                .filter(|&log2| log2 < 16)? as u32,
        })
    };
    (0..count.min(MAX_HEAPS)).map(read).collect()
}

/// Each segment's byte in the map says how far back to go towards the start of its block.
fn locate(heaps: &[Heap], pc: u64, vm: &mut Vm) -> Option<u64> {
    let heap = heaps.iter().find(|heap| heap.addresses.contains(&pc))?;
    let mut segment = (pc - heap.addresses.start) >> heap.log2_segment_bytes;
    for _ in 0..MAX_CODE_BYTES >> heap.log2_segment_bytes {
        match vm.memory.u8(heap.segment_map, segment)? {
            0 => {
                return (heap.addresses.start + (segment << heap.log2_segment_bytes))
                    .checked_add(vm.size("HeapBlock")?);
            }
            FREE_SEGMENT => break,
            back => segment = segment.checked_sub(back.into())?,
        }
    }
    None
}

fn identity(blob: u64, vm: &mut Vm) -> Option<[u64; 3]> {
    let (name, size) = (vm.get(blob, "CodeBlob::_name")?, vm.get(blob, "CodeBlob::_size")?);
    let is_compiled = vm.memory.c_string(name)?.ends_with("nmethod");
    Some([name, size, if is_compiled { vm.get(blob, "nmethod::_compile_id")? } else { 0 }])
}

fn read_blob(address: u64, vm: &mut Vm) -> Option<Blob> {
    let identity = identity(address, vm)?;
    let start = vm
        .get(address, "CodeBlob::_code_begin")
        .or_else(|| vm.relative(address, address, "CodeBlob::_code_offset"))?;
    let end = vm.relative(address, address, "CodeBlob::_data_offset")?;
    let kind = match &*vm.memory.c_string(identity[0])? {
        "Interpreter" => Kind::Interpreter,
        "nmethod" | "native nmethod" => Kind::Compiled(Scopes::read(address, start, vm)?),
        _ => Kind::Stub,
    };
    let size = vm.get(address, "CodeBlob::_frame_size")? as i32;
    Some(Blob {
        kind,
        start,
        code: vm.memory.bytes(start, 0, end.checked_sub(start)?, MAX_CODE_BYTES)?,
        frame_bytes: 8 * u64::try_from(size).unwrap_or(0),
        frame_complete: u64::try_from(vm.get(address, "CodeBlob::_frame_complete_offset")? as i16)
            .unwrap_or(0),
        address,
        identity,
    })
}
