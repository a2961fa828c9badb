//! ELF files that exist only in the memory of a process: the vdso, and libraries that were deleted.

use std::ops::Range;
use std::path::Path;

use object::NativeEndian;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader};
use procfs_core::process::{MMapPath, MemoryMap};

use super::bytes::Bytes;
use super::elf::{Elf, ElfAddress};
use crate::address_space::Module;
use crate::bytes::{ByteOrder, Encoder};
use crate::host::memory;
use crate::sample::{Identity, Pid};

const MAX_VDSO_BYTES: u64 = 1 << 20;
const MAX_IMAGE_BYTES: u64 = 1 << 30;

pub fn own_vdso() -> Option<Elf> {
    let pid = std::process::id().cast_signed();
    let (start, end) = memory::maps(pid).iter().find(|map| map.pathname == MMapPath::Vdso)?.address;
    vdso(pid, start..end)
}

pub fn vdso(pid: Pid, addresses: Range<u64>) -> Option<Elf> {
    let length = addresses.end.checked_sub(addresses.start)?.min(MAX_VDSO_BYTES);
    Elf::new(
        Path::new("[vdso]"),
        Bytes::Copied(memory::read(pid, addresses.start, length as usize)),
    )
}

/// The loaded parts of the file that is mapped at `address`, which hold its code, its unwind tables
/// and its exported symbols.
pub fn of_mapped_file(pid: Pid, address: u64, module: &Module) -> Option<Elf> {
    let maps = memory::maps(pid);
    let code = maps.iter().find(|map| map.address.0 == address && map.inode != 0)?;
    // Another file may have taken the address by now.
    if matches!(module.identity, Identity::Inode { number, .. } if number != code.inode) {
        return None;
    }
    let (path, mut image) = (module.as_path(), Vec::new());
    for &MemoryMap { address: (start, end), offset, .. } in maps.iter().filter(|map| {
        (map.dev, map.inode) == (code.dev, code.inode) && !map.perms.as_str().starts_with('-')
    }) {
        offset.checked_add(end - start).filter(|&end| end <= MAX_IMAGE_BYTES)?;
        let (offset, bytes) = (offset as usize, memory::read(pid, start, (end - start) as usize));
        image.resize(image.len().max(offset + bytes.len()), 0);
        image[offset..][..bytes.len()].copy_from_slice(&bytes);
    }
    // The file's own section headers were not loaded.
    let is_64_bit = *image.get(4)? == 2;
    point_to_sections(&mut image, is_64_bit, 0, 0)?;
    let bare = Elf::new(path, Bytes::Copied(image))?;
    let bias = bare.load_bias(address, code.offset)?;
    let sections = match is_64_bit {
        true => sections::<FileHeader64<NativeEndian>>(&bare, bias),
        false => sections::<FileHeader32<NativeEndian>>(&bare, bias),
    };
    let Some(sections) = sections else { return Some(bare) };
    let Bytes::Copied(mut image) = bare.bytes else { return None };
    image.resize(image.len().next_multiple_of(8), 0);
    let table = image.len() as u64;
    point_to_sections(&mut image, is_64_bit, table, sections.len() as u16)?;
    let mut out = Encoder { bytes: image, order: ByteOrder::NATIVE };
    for Section { kind, offset, size, alignment } in sections {
        let words = |out: &mut Encoder, all: &[u64]| {
            all.iter().for_each(|&it| _ = if is_64_bit { out.u64(it) } else { out.u32(it as u32) })
        };
        words(out.u32(0).u32(kind), &[0, 0, offset, size]);
        words(out.u32(STRINGS_INDEX.into()).u32(0), &[alignment, 0]);
    }
    Elf::new(path, Bytes::Copied(out.bytes))
}

#[derive(Default)]
struct Section {
    kind: u32,
    offset: u64,
    size: u64,
    alignment: u64,
}

const STRINGS_INDEX: u16 = 1;

fn point_to_sections(image: &mut [u8], is_64_bit: bool, table: u64, count: u16) -> Option<()> {
    let mut put = |at: usize, bytes: &[u8]| {
        image.get_mut(at..at + bytes.len()).map(|it| it.copy_from_slice(bytes))
    };
    match is_64_bit {
        true => put(40, &table.to_ne_bytes()),
        false => put(32, &(table as u32).to_ne_bytes()),
    }?;
    put(
        if is_64_bit { 60 } else { 48 },
        [count, STRINGS_INDEX].map(u16::to_ne_bytes).as_flattened(),
    )
}

/// Those that the program headers lead to: the dynamic symbols, their names, and the notes.
fn sections<Header: FileHeader<Endian = NativeEndian>>(
    file: &Elf,
    bias: u64,
) -> Option<Vec<Section>> {
    let (bytes, endian) = (&*file.bytes, NativeEndian);
    let segments = Header::parse(bytes).ok()?.program_headers(endian, bytes).ok()?;
    let dynamic = segments.iter().find_map(|it| it.dynamic(endian, bytes).ok()?)?;
    let value = |tag| Some(dynamic.iter().find(|it| it.d_tag(endian) == tag)?.d_val(endian).into());
    // glibc's loader moves these addresses, and musl's does not.
    let address = |tag| value(tag).map(|it: u64| ElfAddress(it.checked_sub(bias).unwrap_or(it)));
    let by_gnu_hash = || {
        GnuHashTable::<Header>::parse(endian, file.loaded_from(address(elf::DT_GNU_HASH)?))
            .ok()?
            .symbol_table_length(endian)
    };
    let by_hash = || {
        Some(
            HashTable::<Header>::parse(endian, file.loaded_from(address(elf::DT_HASH)?))
                .ok()?
                .symbol_table_length(),
        )
    };
    let symbol_bytes = u64::from(by_gnu_hash().or_else(by_hash)?) * size_of::<Header::Sym>() as u64;
    let section = |kind: elf::SectionType, tag, size| {
        Some(Section { kind: kind.0, offset: file.offset_of(address(tag)?)?, size, alignment: 1 })
    };
    let mut sections = vec![
        Section::default(),
        section(elf::SHT_STRTAB, elf::DT_STRTAB, value(elf::DT_STRSZ)?)?,
        section(elf::SHT_DYNSYM, elf::DT_SYMTAB, symbol_bytes)?,
    ];
    sections.extend(segments.iter().filter(|it| it.p_type(endian) == elf::PT_NOTE).map(|notes| {
        let (offset, size) = notes.file_range(endian);
        Section { kind: elf::SHT_NOTE.0, offset, size, alignment: notes.p_align(endian).into() }
    }));
    Some(sections)
}
