//! The tables in which HotSpot describes its own structures to debuggers.

use std::fs::File;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;

use foldhash::HashMap;

use crate::runtime::exports::Exports;
use crate::runtime::memory::Memory;
use crate::sample::Pid;

const VERSIONS: RangeInclusive<u64> = 11..=25;
const MAX_ENTRIES: u64 = 8192;

/// The addresses of the variables whose names begin with `gHotSpotVM`, by the rest of their names.
pub struct Symbols(HashMap<String, u64>);

impl Symbols {
    pub fn of(exports: &Exports) -> Self {
        let mut all = HashMap::default();
        exports.for_each(|name, addresses| {
            let name = name.strip_prefix(b"gHotSpotVM").map(String::from_utf8_lossy);
            all.extend(name.map(|name| (name.into_owned(), addresses.start)));
        });
        Self(all)
    }

    pub fn moved_by(&self, bias: u64) -> Self {
        Self(
            self.0
                .iter()
                .map(|(name, address)| (name.clone(), address.wrapping_add(bias)))
                .collect(),
        )
    }

    /// Those columns of each entry of the table `Struct` or `Type`. The first is a name.
    fn entries<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        memory: &mut Memory,
    ) -> Option<Vec<[u64; N]>> {
        let mut value = |name: String| memory.u64(*self.0.get(&name)?, 0);
        let (start, stride) =
            (value(format!("{table}s"))?, value(format!("{table}EntryArrayStride"))?);
        let offsets = columns.map(|column| value(format!("{table}Entry{column}Offset")));
        let entries = (0..MAX_ENTRIES).map(|index| {
            let entry = start.wrapping_add(index.wrapping_mul(stride));
            offsets.map(|offset| offset.and_then(|offset| memory.u64(entry, offset)).unwrap_or(0))
        });
        Some(entries.take_while(|entry| entry[0] != 0).collect())
    }
}

#[derive(Clone, Copy)]
struct Field {
    /// For a static field, its address.
    offset: u64,
    bytes: u8,
}

/// The VM of one process, read by the names of its fields.
pub struct Vm {
    pub memory: Memory,
    pub version: u64,
    /// By `Class::field`.
    fields: HashMap<String, Field>,
    sizes: HashMap<String, u64>,
}

impl Vm {
    /// `None` until it has started, and for a version that we do not know.
    pub fn open(pid: Pid, symbols: &Symbols) -> Option<Self> {
        let mut memory = Memory::default();
        memory.begin(pid);
        let mut fields = HashMap::default();
        for [class, name, kind, offset, address] in symbols.entries(
            "Struct",
            ["TypeName", "FieldName", "TypeString", "Offset", "Address"],
            &mut memory,
        )? {
            let kind = memory.c_string(kind).unwrap_or_default();
            let bytes = match kind.rsplit(' ').next()? {
                "u2" | "short" | "int16_t" => 2,
                "address" | "size_t" => 8,
                last => {
                    if last.ends_with('*') {
                        8
                    } else {
                        4
                    }
                }
            };
            let name = format!("{}::{}", memory.c_string(class)?, memory.c_string(name)?);
            fields
                .insert(name, Field { offset: if address == 0 { offset } else { address }, bytes });
        }
        let sizes = symbols.entries("Type", ["TypeName", "Size"], &mut memory)?;
        let sizes = sizes
            .into_iter()
            .filter_map(|[name, size]| Some((memory.c_string(name)?, size)))
            .collect();
        let mut vm = Self { memory, version: 0, fields, sizes };
        vm.version = vm
            .global("Abstract_VM_Version::_vm_major_version")
            .filter(|it| VERSIONS.contains(it))?;
        Some(vm)
    }

    pub fn offset(&self, field: &str) -> Option<u64> {
        Some(self.fields.get(field)?.offset)
    }

    pub fn size(&self, class: &str) -> Option<u64> {
        self.sizes.get(class).copied()
    }

    pub fn global(&mut self, field: &str) -> Option<u64> {
        let Field { offset, bytes } = *self.fields.get(field)?;
        self.number(offset, 0, bytes)
    }

    pub fn get(&mut self, object: u64, field: &str) -> Option<u64> {
        let Field { offset, bytes } = *self.fields.get(field)?;
        self.number(object, offset, bytes)
    }

    /// For a field that some versions have under another name.
    pub fn either(&mut self, object: u64, one: &str, other: &str) -> Option<u64> {
        self.get(object, one).or_else(|| self.get(object, other))
    }

    /// For a field that is an offset from `base`.
    pub fn relative(&mut self, base: u64, object: u64, field: &str) -> Option<u64> {
        base.checked_add(self.get(object, field)?)
    }

    fn number(&mut self, base: u64, offset: u64, bytes: u8) -> Option<u64> {
        match bytes {
            2 => self.memory.u16(base, offset).map(u64::from),
            4 => self.memory.u32(base, offset).map(u64::from),
            _ => self.memory.u64(base, offset),
        }
    }

    /// Returns whether the compilers say where every instruction comes from, and not only those at
    /// safepoints. That changes none of their code. Given the process's memory, they are told to, unless the user
    /// has set the flag.
    pub fn describes_all_instructions(&mut self, writable: Option<File>) -> Option<bool> {
        const ORIGIN: u64 = 15;
        let (flags, count, size) = (
            self.global("JVMFlag::flags")?,
            self.global("JVMFlag::numFlags")?,
            self.size("JVMFlag")?,
        );
        let flag = (0..count.min(MAX_ENTRIES))
            .map(|index| flags.wrapping_add(index.wrapping_mul(size)))
            .find(|&flag| {
                let name =
                    self.get(flag, "JVMFlag::_name").and_then(|name| self.memory.c_string(name));
                name.is_some_and(|name| name == "DebugNonSafepoints")
            })?;
        let address = self.memory.u64(flag, self.offset("JVMFlag::_addr")?)?;
        let is_default = self.get(flag, "JVMFlag::_flags")? & ORIGIN == 0;
        Some(
            self.memory.u8(address, 0)? != 0
                || writable
                    .is_some_and(|file| is_default && file.write_all_at(&[1], address).is_ok()),
        )
    }
}
