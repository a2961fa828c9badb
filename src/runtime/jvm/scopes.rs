//! Which methods a compiler has inlined at each of its instructions.

use super::compressed::Stream;
use super::structs::Vm;
use crate::sample::names::MAX_INLINE_DEPTH;

const MAX_TABLE_BYTES: u64 = 16 << 20;

/// A method's address, and the index of a bytecode in it if that is known.
pub type Scope = (u64, Option<u32>);

pub struct Scopes {
    pub method: u64,
    /// Where in its frame the true return address is, while deoptimisation has put another.
    pub original_pc_offset: u64,
    /// Ascending offsets, at each of which some instructions end, with the place of their scope in `data`.
    pub ends: Vec<(u64, usize)>,
    stubs_offset: u64,
    data: Vec<u8>,
    /// The addresses of the methods that `data` refers to, from 1.
    metadata: Vec<u8>,
    version: u64,
}

impl Scopes {
    pub fn read(blob: u64, code_start: u64, vm: &mut Vm) -> Option<Self> {
        // Since JDK 23 the tables are apart from the code.
        let (ends, data, metadata) = match vm.get(blob, "nmethod::_immutable_data") {
            Some(apart) => {
                let [ends, data, end] = [
                    "nmethod::_scopes_pcs_offset",
                    "nmethod::_scopes_data_offset",
                    "nmethod::_immutable_data_size",
                ]
                .map(|field| vm.relative(apart, blob, field));
                let metadata = match vm.get(blob, "CodeBlob::_mutable_data") {
                    Some(base) => {
                        vm.relative(base, blob, "CodeBlob::_relocation_size")?
                            ..vm.relative(base, blob, "CodeBlob::_mutable_data_size")?
                    }
                    None => {
                        let base = vm.relative(blob, blob, "CodeBlob::_data_offset")?;
                        vm.relative(base, blob, "nmethod::_metadata_offset")?
                            ..vm.relative(blob, blob, "CodeBlob::_size")?
                    }
                };
                (ends?..data?, data?..end?, metadata)
            }
            None => {
                let [metadata, ends, end] = [
                    "nmethod::_metadata_offset",
                    "nmethod::_scopes_pcs_offset",
                    "nmethod::_dependencies_offset",
                ]
                .map(|field| vm.relative(blob, blob, field));
                let data = vm.get(blob, "CompiledMethod::_scopes_data_begin")?;
                (ends?..end?, data..ends?, metadata?..data)
            }
        };
        let [ends, data, metadata] = [ends, data, metadata].map(|range| {
            vm.memory.bytes(range.start, 0, range.end.saturating_sub(range.start), MAX_TABLE_BYTES)
        });
        let [offset, scope] =
            ["PcDesc::_pc_offset", "PcDesc::_scope_decode_offset"].map(|field| vm.offset(field));
        let end = |entry: &[u8]| {
            let int = |at: Option<u64>| {
                Some(u32::from_le_bytes(*entry.get(at? as usize..)?.first_chunk()?))
            };
            Some((int(offset)?.into(), int(scope).filter(|&place| place != 0)? as usize))
        };
        Some(Self {
            method: vm.either(blob, "nmethod::_method", "CompiledMethod::_method")?,
            original_pc_offset: vm.get(blob, "nmethod::_orig_pc_offset")?,
            ends: ends?.chunks(vm.size("PcDesc")?.max(1) as usize).filter_map(end).collect(),
            stubs_offset: vm
                .relative(blob, blob, "nmethod::_stub_offset")?
                .wrapping_sub(code_start),
            data: data?,
            metadata: metadata?,
            version: vm.version,
        })
    }

    /// Whether the offset is among the stubs that follow the method's own instructions.
    pub fn is_beyond_code(&self, offset: u64) -> bool {
        offset >= self.stubs_offset
    }

    /// Those of an entry of `ends`, outermost first.
    pub fn of_entry(&self, index: usize) -> Option<Vec<Scope>> {
        let (mut place, mut scopes) = (self.ends.get(index)?.1, Vec::new());
        while place != 0 && scopes.len() < MAX_INLINE_DEPTH {
            let mut stream = Stream::new(self.data.get(place..)?, self.version);
            place = stream.unsigned()? as usize;
            let method =
                self.metadata.as_chunks().0.get((stream.unsigned()? as usize).checked_sub(1)?)?;
            // The entry of a method has the index -1.
            scopes.push((u64::from_le_bytes(*method), Some(stream.unsigned()?.saturating_sub(1))));
        }
        scopes.reverse();
        (scopes.first()?.0 == self.method).then_some(scopes)
    }
}
