//! The symbols by which a runtime describes itself.

use std::ops::Range;
use std::sync::Arc;

use object::{Object, ObjectSymbol};

use crate::binary::{Binary, ElfAddress};

pub struct Exports(Arc<Binary>);

impl Exports {
    /// `None` unless it is a 64-bit little-endian binary that may have the symbol. This is called for
    /// every binary, so it only searches the string table.
    pub fn if_exporting(binary: &Arc<Binary>, symbol: &str) -> Option<Self> {
        let elf = &binary.elf;
        let has_name =
            |names: &[u8]| memchr::memmem::find(names, format!("{symbol}\0").as_bytes()).is_some();
        // Only a static program keeps its exports among its other symbols.
        let names = elf
            .section(".dynstr")
            .filter(|names| names.len() > 1)
            .or_else(|| elf.section(".strtab"))?;
        (elf.word_bytes == 8 && elf.endian == gimli::RunTimeEndian::Little && has_name(&names))
            .then(|| Self(binary.clone()))
    }

    /// Gives `visit` the name and the addresses of each symbol that the binary defines.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], Range<u64>)) {
        let Some(file) = self.0.elf.object() else { return };
        let is_static = file.dynamic_symbols().nth(1).is_none();
        let symbols = if is_static { file.symbols() } else { file.dynamic_symbols() };
        for symbol in symbols.filter(|symbol| !symbol.is_undefined()) {
            visit(
                symbol.name_bytes().unwrap_or_default(),
                symbol.address()..symbol.address().saturating_add(symbol.size()),
            );
        }
    }

    pub fn find<const N: usize>(&self, names: [&str; N]) -> [Option<Range<u64>>; N] {
        let mut found = [const { None }; N];
        self.for_each(|name, addresses| {
            if let Some(index) = names.iter().position(|wanted| wanted.as_bytes() == name) {
                found[index] = Some(addresses);
            }
        });
        found
    }

    pub fn is_x86_64(&self) -> bool {
        self.0.elf.object().is_some_and(|file| file.architecture() == object::Architecture::X86_64)
    }

    /// A C `int` as the file has it. Those that are 0 take no room there.
    pub fn int(&self, address: u64) -> i32 {
        self.contents(address).first_chunk().map_or(0, |&bytes| i32::from_le_bytes(bytes))
    }

    /// What the file has from that address on.
    pub fn contents(&self, address: u64) -> &[u8] {
        self.0.elf.loaded_from(ElfAddress(address))
    }
}
