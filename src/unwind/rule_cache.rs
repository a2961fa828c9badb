//! Decides once for each address how its frame is stepped.

use foldhash::{HashMap, HashSet};

use super::code::{self, Code};
use super::epilogue::{self, Epilogue, NoEpilogue};
use super::go::{self, Switch};
use super::prologue;
use super::rule::{Cfa, Rule, Saved};
use super::tables::FrameTables;
use crate::address_space::{AddressCache, ModuleId, ModuleKind, Place};
use crate::arch::Arch;
use crate::binary::{Elf, ElfAddress};

/// Start-up code that has no unwind table, as in the dynamic loader, lies this near the entry point.
const ENTRY_CODE_BYTES: u64 = 128;

pub enum Unwinding {
    Rule(Rule),
    /// The first code of the program, or of a scheduler.
    Entry,
    /// Its caller is on a stack that was not copied.
    OtherStack,
    /// A return address that no call pushed, as `makecontext` plants under a coroutine. Unless its code
    /// exits at once, it cannot be told from a pointer to a function.
    Planted {
        exits: bool,
    },
    None,
}

impl Unwinding {
    /// Whether the frame's address is the start of code to return into, with no call before it.
    pub fn is_entered_by_return(&self) -> bool {
        matches!(self, Self::Planted { .. } | Self::Rule(Rule { is_signal_frame: true, .. }))
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::None)
    }

    pub fn is_root(&self) -> bool {
        matches!(
            self,
            Self::Entry
                | Self::Planted { .. }
                | Self::Rule(Rule { return_address: Saved::Undefined, .. })
        )
    }

    /// Whether a chain of frame pointers can lead on from the frame to its caller.
    pub fn may_have_frame_record(&self) -> bool {
        matches!(
            self,
            Self::None | Self::OtherStack | Self::Rule(Rule { has_frame_record: true, .. })
        )
    }
}

#[derive(Default)]
pub struct RuleCache {
    tables: HashMap<ModuleId, Option<FrameTables>>,
    unwinding: Vec<Unwinding>,
    /// These two index `unwinding`, and go by whether the frame was interrupted as well.
    by_place: HashMap<(Place, bool), u32>,
    by_address: AddressCache<bool, u32>,
    epilogues: HashMap<(Place, bool), Result<Epilogue, NoEpilogue>>,
    frame_pointer_offsets: HashMap<Place, Option<u64>>,
}

impl RuleCache {
    /// Drops the tables of all other modules. The rules go too, once most are theirs.
    pub fn retain(&mut self, used: &HashSet<ModuleId>) {
        self.tables.retain(|module, _| used.contains(module));
        self.by_place.retain(|(place, _), _| used.contains(&place.module));
        self.by_address = AddressCache::default();
        if self.unwinding.len() > 2 * self.by_place.len() {
            *self = Self { tables: std::mem::take(&mut self.tables), ..Self::default() };
        }
    }

    /// `address` is an interrupted instruction, or else the byte before a return address. `None` if
    /// no code is mapped there.
    #[inline]
    pub fn unwinding(
        &mut self,
        arch: Arch,
        address: u64,
        interrupted: bool,
        code: &Code,
    ) -> Option<&Unwinding> {
        let index = match self.by_address.get(code.generation, address, interrupted) {
            Some(index) => index,
            None => {
                let place = code.maps.find(address)?;
                let Some(index) = self.look_up(arch, address, place, interrupted, code) else {
                    return Some(&Unwinding::None);
                };
                self.by_address.insert(code.generation, address, interrupted, index);
                index
            }
        };
        Some(&self.unwinding[index as usize])
    }

    /// The tables at an address for which [`Self::unwinding`] has been asked.
    fn tables(&self, address: u64, code: &Code) -> Option<(&FrameTables, ElfAddress)> {
        let place = code.maps.find(address)?;
        let tables = self.tables.get(&place.module)?.as_ref()?;
        Some((tables, tables.elf().address_of(place.offset)?))
    }

    /// `pc` is the frame's next instruction.
    pub fn epilogue(
        &mut self,
        arch: Arch,
        pc: u64,
        interrupted: bool,
        code: &Code,
    ) -> Option<&Result<Epilogue, NoEpilogue>> {
        let place = code.maps.find(pc)?;
        let elf = self.tables.get(&place.module)?.as_ref()?.elf();
        let address = elf.address_of(place.offset)?;
        Some(
            self.epilogues
                .entry((place, interrupted))
                .or_insert_with(|| Epilogue::at(arch, elf, address, interrupted)),
        )
    }

    /// For the function that holds `address`; see [`prologue::frame_pointer_offset`].
    pub fn frame_pointer_offset(&mut self, address: u64, code: &Code) -> Option<u64> {
        let place = code.maps.find(address)?;
        let find = || {
            let tables = self.tables.get(&place.module)?.as_ref()?;
            let extent = tables.function_extent(tables.elf().address_of(place.offset)?)?;
            let bytes = tables.elf().loaded_from(extent.start);
            prologue::frame_pointer_offset(bytes.get(..(extent.end.0 - extent.start.0) as usize)?)
        };
        *self.frame_pointer_offsets.entry(place).or_insert_with(find)
    }

    /// Whether a frame can return there. `None` for code that cannot be read, such as a JIT compiler's.
    pub fn is_return_address(&mut self, arch: Arch, pc: u64, code: &Code) -> Option<bool> {
        let Some(unwinding) = self.unwinding(arch, pc.wrapping_sub(1), false, code) else {
            return Some(false);
        };
        if unwinding.is_entered_by_return() {
            return Some(!matches!(unwinding, Unwinding::Planted { exits: false }));
        }
        let (tables, before) = self.tables(pc.wrapping_sub(1), code)?;
        Some(code::follows_call(arch, tables.elf(), ElfAddress(before.0.wrapping_add(1))))
    }

    /// `None` for code without tables that is not worth remembering, as a JIT compiler's hot loops are not.
    #[inline(never)]
    fn look_up(
        &mut self,
        arch: Arch,
        address: u64,
        place: Place,
        interrupted: bool,
        code: &Code,
    ) -> Option<u32> {
        let tables = self.tables.entry(place.module).or_insert_with(|| {
            let binary = code.binaries.get(place.module, code.spaces.module(place.module));
            binary.ok().map(FrameTables::new)
        });
        let is_jit = matches!(code.spaces.module(place.module).kind, ModuleKind::Jit { .. });
        if tables.is_none() && (interrupted || !is_jit || code.running.is_none()) {
            return None;
        }
        Some(*self.by_place.entry((place, interrupted)).or_insert_with(|| {
            let unwinding = match tables {
                Some(tables) => (tables.elf().address_of(place.offset))
                    .map(|address| decide(arch, tables, address, interrupted)),
                None => (code.only_returns(arch, address.wrapping_add(1)))
                    .then(|| Unwinding::Rule(Rule::of_bare_frame(arch, 8))),
            };
            self.unwinding.push(unwinding.unwrap_or(Unwinding::None));
            self.unwinding.len() as u32 - 1
        }))
    }
}

fn decide(arch: Arch, tables: &FrameTables, address: ElfAddress, interrupted: bool) -> Unwinding {
    let elf = tables.elf();
    let resumes_at = ElfAddress(address.0.wrapping_add(u64::from(!interrupted)));
    if let Some(rule) = signal_return_rule(arch, elf.loaded_from(resumes_at)) {
        return Unwinding::Rule(rule);
    }
    let go_function = tables.go_function(address);
    match go_function.as_ref().and_then(|function| go::switch(arch, function)) {
        Some(Switch::ToScheduler) => return Unwinding::Entry,
        Some(Switch::ForOneCall) => return Unwinding::OtherStack,
        None => {}
    }
    let rule = go_function
        .and_then(|it| go::rule(arch, &it, address))
        .or_else(|| tables.rule(arch, address));
    let exits = || rule.is_none() && epilogue::exits(arch, elf.loaded_from(resumes_at));
    if !interrupted && !rule.as_ref().is_some_and(|rule| rule.is_signal_frame) {
        match code::follows_call(arch, elf, resumes_at) {
            true if exits() => return Unwinding::Entry,
            false if exits() || tables.function_start(resumes_at) == Some(resumes_at) => {
                return Unwinding::Planted { exits: exits() };
            }
            _ => {}
        }
    }
    match rule.or_else(|| interrupted.then(|| stub_rule(arch, elf, address))?) {
        Some(rule) => Unwinding::Rule(rule),
        None if is_entry_code(tables, address) => Unwinding::Entry,
        None => Unwinding::None,
    }
}

fn is_entry_code(tables: &FrameTables, address: ElfAddress) -> bool {
    let entry = tables.elf().entry;
    entry.0 != 0
        && address.0.wrapping_sub(entry.0) < ENTRY_CODE_BYTES
        && tables.function_start(entry).is_none()
}

/// Many signal trampolines have no usable unwind table: musl's, Go's, and those in the vdso of
/// AArch64 and of 32-bit x86. They are known by their instructions, and the kernel's saved registers
/// are at a fixed distance from the stack pointer.
fn signal_return_rule(arch: Arch, code: &[u8]) -> Option<Rule> {
    const I386_SLOTS: [usize; 8] = [7, 6, 5, 4, 3, 2, 1, 0];
    let (first_register, slots, program_counter): (i64, Vec<usize>, i64) = match (arch, code) {
        // mov $rt_sigreturn, %rax; syscall
        (Arch::X86_64, [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05, ..]) => {
            (40, vec![8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7], 168)
        }
        // pop %eax; mov $sigreturn, %eax; int $0x80
        (Arch::I386, [0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80, ..]) => (20, I386_SLOTS.into(), 60),
        // mov $rt_sigreturn, %eax; int $0x80
        (Arch::I386, [0xb8, 0xad, 0, 0, 0, 0xcd, 0x80, ..]) => (176, I386_SLOTS.into(), 216),
        // mov x8, #rt_sigreturn; svc #0
        (Arch::Aarch64, [0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4, ..]) => {
            (312, (0..32).collect(), 568)
        }
        _ => return None,
    };
    let offsets = (first_register..).step_by(arch.word_bytes() as usize);
    let cfa = Cfa::Offset { slot: arch.stack_pointer_slot(), offset: 0 };
    let saved = slots.into_iter().zip(offsets.map(Saved::AtCfa)).collect();
    Some(Rule { is_signal_frame: true, ..Rule::new(cfa, Saved::AtCfa(program_counter), saved) })
}

/// Only GNU ld describes PLT stubs, and only on x86. A stub has no frame, apart from what the x86
/// ones push on their way to lazy binding.
fn stub_rule(arch: Arch, elf: &Elf, address: ElfAddress) -> Option<Rule> {
    let holds = |name| elf.section_addresses(name).filter(|addresses| addresses.contains(&address));
    let section = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().find_map(holds)?;
    let words = code::words_pushed_in_stub(elf, section.start, address);
    Some(Rule::of_bare_frame(arch, words * arch.word_bytes() as i64))
}
