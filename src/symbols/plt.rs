//! Names PLT stubs, which have no symbols: stub, to the slot that it jumps through, to the relocation
//! that fills the slot.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;
use object::{
    Architecture, Object, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationFlags,
    RelocationTarget, elf,
};

use super::builder::{RawName, STUB_SUFFIX};
use crate::binary::{Elf, ElfAddress};

const UNNAMED: &str = "[plt]";

pub fn is_stub(name: &str) -> bool {
    name.ends_with(STUB_SUFFIX) || name == UNNAMED
}

/// What the loader fills a slot of the global offset table with.
#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Imported(&'a [u8]),
    Own(ElfAddress),
    /// What the IFUNC there chooses.
    ChosenBy(ElfAddress),
}

pub struct Stubs<'a, 'f> {
    elf: &'a Elf,
    file: &'f object::File<'a>,
    sections: Vec<Range<ElfAddress>>,
    slots: OnceCell<HashMap<u64, &'a [u8]>>,
}

impl<'a, 'f> Stubs<'a, 'f> {
    pub fn new(elf: &'a Elf, file: &'f object::File<'a>) -> Self {
        let sections = [".plt", ".plt.sec", ".plt.got", ".iplt"]
            .into_iter()
            .filter_map(|name| elf.section_addresses(name));
        Self { elf, file, sections: sections.collect(), slots: OnceCell::new() }
    }

    /// `None` outside the stubs.
    pub fn name(&self, address: ElfAddress) -> Option<RawName<'a>> {
        let slot = self.slot_of(address)?;
        let target = slot.and_then(|slot| self.slots.get_or_init(|| self.read_slots()).get(&slot));
        Some(target.map_or(RawName::Verbatim(UNNAMED.as_bytes()), |symbol| RawName::Stub(symbol)))
    }

    /// `None` outside the stubs, and `Some(None)` for a stub that is not understood.
    pub fn slot_of(&self, address: ElfAddress) -> Option<Option<u64>> {
        let section = self.sections.iter().find(|section| section.contains(&address))?;
        Some(self.slot(section.start, address))
    }

    /// The slots of the global offset table. Any other pointer can change while the program runs.
    pub fn callees(&self) -> HashMap<u64, Callee<'a>> {
        let tables = [".got", ".got.plt"].map(|name| self.elf.section_addresses(name));
        let is_in_table = |slot| tables.iter().flatten().any(|it| it.contains(&ElfAddress(slot)));
        let relocations = self.file.dynamic_relocations().into_iter().flatten();
        let callee = |(slot, relocation): (u64, Relocation)| {
            let own = ElfAddress(relocation.addend().cast_unsigned());
            let callee = match (relocation.target(), relocation.flags()) {
                (RelocationTarget::Symbol(index), _) => Callee::Imported(
                    self.file
                        .dynamic_symbol_table()?
                        .symbol_by_index(index)
                        .ok()?
                        .name_bytes()
                        .ok()?,
                ),
                (
                    _,
                    RelocationFlags::Elf {
                        r_type: elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE,
                    },
                ) => Callee::ChosenBy(own),
                _ => Callee::Own(own),
            };
            Some((slot, callee))
        };
        relocations.filter(|(slot, _)| is_in_table(*slot)).filter_map(callee).collect()
    }

    fn slot(&self, section: ElfAddress, address: ElfAddress) -> Option<u64> {
        let within = address.0 - section.0;
        match self.file.architecture() {
            // A stub has 8 or 16 bytes.
            Architecture::X86_64 | Architecture::I386 => [8, 16]
                .into_iter()
                .find_map(|size| self.x86_slot(ElfAddress(address.0 - within % size))),
            // A stub has up to six instructions.
            Architecture::Aarch64 => (0..6)
                .find_map(|back| self.aarch64_slot(ElfAddress(address.0.checked_sub(4 * back)?))),
            _ => None,
        }
    }

    fn x86_slot(&self, stub: ElfAddress) -> Option<u64> {
        let whole = self.elf.loaded_from(stub);
        let mut code = whole;
        // Before the jump there may be endbr, mold's move of the index, and a bnd prefix.
        while let [0xf3, 0x0f, 0x1e, _, rest @ ..]
        | [0x41, 0xbb, _, _, _, _, rest @ ..]
        | [0xf2, rest @ ..] = code
        {
            code = rest;
        }
        let &[0xff, mode, a, b, c, d, ..] = code else { return None };
        let base = match (self.file.architecture(), mode) {
            (Architecture::X86_64, 0x25) => {
                stub.0.wrapping_add((whole.len() - code.len()) as u64 + 6)
            }
            (Architecture::I386, 0x25) => 0,
            (Architecture::I386, 0xa3) => {
                self.elf
                    .section_addresses(".got.plt")
                    .or(self.elf.section_addresses(".got"))?
                    .start
                    .0
            }
            _ => return None,
        };
        Some(base.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
    }

    /// adrp x16, page; ldr x17, [x16, offset]
    fn aarch64_slot(&self, at: ElfAddress) -> Option<u64> {
        let [page, load] =
            self.elf.loaded_from(at).as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
        let pages = ((page >> 5 & 0x7_ffff) << 13 | (page >> 29 & 3) << 11).cast_signed() >> 11;
        (page & 0x9f00_001f == 0x9000_0010 && load & 0xffc0_03ff == 0xf940_0211).then(|| {
            (at.0 & !0xfff)
                .wrapping_add_signed((i64::from(pages) << 12) + i64::from(load >> 10 & 0xfff) * 8)
        })
    }

    fn read_slots(&self) -> HashMap<u64, &'a [u8]> {
        // A slot for an indirect function names its resolver by address.
        let exported: HashMap<u64, &[u8]> = (self.file.dynamic_symbols())
            .filter_map(|symbol| Some((symbol.address(), symbol.name_bytes().ok()?)))
            .collect();
        let named = self.callees().into_iter().filter_map(|(slot, callee)| match callee {
            Callee::Imported(name) => Some((slot, name)),
            Callee::Own(ElfAddress(0)) => None,
            Callee::Own(at) | Callee::ChosenBy(at) => Some((slot, *exported.get(&at.0)?)),
        });
        named.collect()
    }
}
