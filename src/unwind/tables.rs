//! A binary's call frame information: `.eh_frame`, with or without its index, then `.debug_frame`.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice,
    FrameDescriptionEntry, ParsedEhFrameHdr, RegisterRule, RunTimeEndian, UnwindContext,
    UnwindExpression, UnwindOffset, UnwindSection, Vendor,
};

use super::augmentation;
use super::rule::{Cfa, Expression, Rule, Saved};
use crate::arch::Arch;
use crate::binary::{Binary, Elf, ElfAddress, GoFunction};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// Each entry's first address and its offset in the section, ascending.
type Index = Vec<(u64, usize)>;

pub struct FrameTables {
    binary: Arc<Binary>,
    bases: BaseAddresses,
    eh_frame: Option<Range<ElfAddress>>,
    /// Made only for a binary that has none of its own.
    eh_frame_index: OnceCell<Index>,
    /// Made only for a binary that needs it.
    plain_eh_frame: OnceCell<Option<Vec<u8>>>,
    debug_frame: OnceCell<(Vec<u8>, Index)>,
    /// Scratch space, which is large enough to be worth keeping.
    context: OnceCell<RefCell<UnwindContext<usize>>>,
}

impl FrameTables {
    pub fn new(binary: Arc<Binary>) -> Self {
        let elf = &binary.elf;
        let start_of = |name| elf.section_addresses(name).map_or(0, |addresses| addresses.start.0);
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(elf.eh_frame_header.map_or(0, |address| address.0))
            .set_text(start_of(".text"))
            .set_got(start_of(".got"));
        // A binary without section headers still has the index, which points to the rest.
        let by_index = || {
            Some(
                ElfAddress(own_index(elf, &bases)?.eh_frame_ptr().direct().ok()?)
                    ..ElfAddress(u64::MAX),
            )
        };
        let eh_frame = elf.section_addresses(".eh_frame").or_else(by_index);
        let bases = bases.set_eh_frame(eh_frame.as_ref().map_or(0, |addresses| addresses.start.0));
        Self {
            binary,
            bases,
            eh_frame,
            eh_frame_index: OnceCell::new(),
            plain_eh_frame: OnceCell::new(),
            debug_frame: OnceCell::new(),
            context: OnceCell::new(),
        }
    }

    pub fn elf(&self) -> &Elf {
        &self.binary.elf
    }

    pub(super) fn go_function(&self, address: ElfAddress) -> Option<GoFunction<'_>> {
        self.binary.go_table()?.function(address)
    }

    /// The start of the function that holds `address`, which even a stripped binary tells.
    pub fn function_start(&self, address: ElfAddress) -> Option<ElfAddress> {
        self.function_extent(address).map(|extent| extent.start)
    }

    pub fn function_extent(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        if let Some(function) = self.go_function(address) {
            return Some(function.extent);
        }
        let entry = self
            .in_eh_frame(address)
            .map(|found| found.1)
            .or_else(|| Some(self.in_debug_frame(address)?.1))?;
        Some(ElfAddress(entry.initial_address())..ElfAddress(entry.end_address()))
    }

    /// Whether the stack pointer is where it was when the function was entered. `None` without a table.
    pub fn is_frameless(&self, arch: Arch, address: ElfAddress) -> Option<bool> {
        if let Some(function) = self.go_function(address) {
            return Some(function.frame_bytes(address)? == 0);
        }
        let pushed = if arch.link_register_slot().is_some() { 0 } else { arch.word_bytes() as i64 };
        let cfa = self.rule(arch, address)?.cfa;
        Some(
            matches!(cfa, Cfa::Offset { slot, offset } if (slot, offset) == (arch.stack_pointer_slot(), pushed)),
        )
    }

    pub(super) fn rule(&self, arch: Arch, address: ElfAddress) -> Option<Rule> {
        match self.in_eh_frame(address) {
            Some((section, entry)) => self.rule_from(arch, &section, &entry, address),
            None => self
                .in_debug_frame(address)
                .and_then(|(section, entry)| self.rule_from(arch, &section, &entry, address)),
        }
    }

    fn in_eh_frame(
        &self,
        address: ElfAddress,
    ) -> Option<(EhFrame<Slice<'_>>, FrameDescriptionEntry<Slice<'_>>)> {
        let (elf, Range { start, end }) = (self.elf(), self.eh_frame.clone()?);
        let bytes = elf.loaded_from(start);
        let bytes = &bytes[..(end.0 - start.0).min(bytes.len() as u64) as usize];
        let plain = self.plain_eh_frame.get_or_init(|| augmentation::without_flags(elf, bytes));
        let mut section = EhFrame::new(plain.as_deref().unwrap_or(bytes), elf.endian);
        section.set_address_size(elf.word_bytes);
        // This only adds the instruction for signed return addresses, which no other CPU of ours uses.
        section.set_vendor(Vendor::AArch64);
        let entry = match own_index(elf, &self.bases).as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(table) => table
                .fde_for_address(&section, &self.bases, address.0, EhFrame::cie_from_offset)
                .ok()?,
            None => self.find(
                &section,
                self.eh_frame_index.get_or_init(|| self.index(&section)),
                address,
            )?,
        };
        Some((section, entry))
    }

    fn in_debug_frame(
        &self,
        address: ElfAddress,
    ) -> Option<(DebugFrame<Slice<'_>>, FrameDescriptionEntry<Slice<'_>>)> {
        let (bytes, index) = self.debug_frame.get_or_init(|| {
            let own = self.elf().section(".debug_frame");
            let bytes = own
                .or_else(|| self.binary.debug_file()?.section(".debug_frame"))
                .unwrap_or_default()
                .into_owned();
            let index = self.index(&self.as_debug_frame(&bytes));
            (bytes, index)
        });
        let section = self.as_debug_frame(bytes);
        Some((section, self.find(&section, index, address)?))
    }

    fn as_debug_frame<'a>(&self, bytes: &'a [u8]) -> DebugFrame<Slice<'a>> {
        let mut section = DebugFrame::new(bytes, self.elf().endian);
        section.set_address_size(self.elf().word_bytes);
        section.set_vendor(Vendor::AArch64);
        section
    }

    fn index<'a, S: UnwindSection<Slice<'a>>>(&self, section: &S) -> Index {
        let (mut entries, mut index) = (section.entries(&self.bases), Index::new());
        while let Ok(Some(entry)) = entries.next() {
            // The linker leaves the entries of discarded code at address 0 or 1.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(S::cie_from_offset)
                && entry.initial_address() > 1
                && entry.len() > 0
            {
                index.push((entry.initial_address(), entry.offset()));
            }
        }
        index.sort_unstable();
        index
    }

    fn find<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        section: &S,
        index: &Index,
        address: ElfAddress,
    ) -> Option<FrameDescriptionEntry<Slice<'a>>>
    where
        S::Offset: UnwindOffset<usize>,
    {
        let (_, offset) = index[..index.partition_point(|entry| entry.0 <= address.0)].last()?;
        let entry = section
            .fde_from_offset(&self.bases, S::Offset::from(*offset), S::cie_from_offset)
            .ok()?;
        entry.contains(address.0).then_some(entry)
    }

    fn rule_from<'a, S: UnwindSection<Slice<'a>>>(
        &self,
        arch: Arch,
        section: &S,
        entry: &FrameDescriptionEntry<Slice<'a>>,
        address: ElfAddress,
    ) -> Option<Rule> {
        let mut context = self.context.get_or_init(RefCell::default).borrow_mut();
        let row =
            entry.unwind_info_for_address(section, &self.bases, &mut context, address.0).ok()?;
        let slot = |register: gimli::Register| arch.slot_of_dwarf_register(register.0);
        let expression = |stored: &UnwindExpression<usize>| {
            Some(Box::new(Expression {
                bytes: stored.get(section).ok()?.0.slice().into(),
                endian: self.elf().endian,
            }))
        };
        let saved = |own_slot: usize, rule: &RegisterRule<usize>| {
            Some(match rule {
                RegisterRule::Undefined => Saved::Undefined,
                RegisterRule::SameValue => Saved::InRegister(own_slot),
                RegisterRule::Offset(offset) => Saved::AtCfa(*offset),
                RegisterRule::ValOffset(offset) => Saved::CfaPlus(*offset),
                RegisterRule::Register(other) => Saved::InRegister(slot(*other)?),
                RegisterRule::Expression(stored) => Saved::AtComputed(expression(stored)?),
                RegisterRule::ValExpression(stored) => Saved::Computed(expression(stored)?),
                _ => return None,
            })
        };

        let column = entry.cie().return_address_register();
        let return_address = match row.register(column) {
            Some(rule) => saved(slot(column).unwrap_or(0), &rule)?,
            None => Saved::InRegister(slot(column)?),
        };
        let others = row.registers().filter(|(register, _)| *register != column);
        let others = others.filter_map(|(register, rule)| {
            let slot = slot(*register)?;
            Some((slot, saved(slot, rule).unwrap_or(Saved::Undefined)))
        });
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Cfa::Offset { slot: slot(*register)?, offset: *offset }
            }
            CfaRule::Expression(stored) => Cfa::Computed(expression(stored)?),
        };
        let (frame_pointer, word) = (arch.frame_pointer_slot(), arch.word_bytes() as i64);
        let has_frame_record = match (arch, &cfa, &return_address) {
            (Arch::Aarch64, _, Saved::AtCfa(offset)) => {
                row.register(gimli::AArch64::X29)
                    == Some(RegisterRule::Offset(offset.wrapping_sub(word)))
            }
            (_, &Cfa::Offset { slot, offset }, _) => (slot, offset) == (frame_pointer, 2 * word),
            _ => false,
        };
        let rule = Rule::new(cfa, return_address, others.collect());
        Some(Rule { is_signal_frame: entry.is_signal_trampoline(), has_frame_record, ..rule })
    }
}

fn own_index<'a>(elf: &'a Elf, bases: &BaseAddresses) -> Option<ParsedEhFrameHdr<Slice<'a>>> {
    EhFrameHdr::new(elf.loaded_from(elf.eh_frame_header?), elf.endian)
        .parse(bases, elf.word_bytes)
        .ok()
}
