//! One ELF file.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{CompressionFormat, Object, ObjectKind, ObjectSection, SectionKind, elf};

use super::bytes::Bytes;
use crate::sample::BuildId;

/// No real section compresses better, and deflate cannot.
const MAX_COMPRESSION_RATIO: u64 = 1100;
const MAX_SECTION_BYTES: u64 = 4 << 30;

/// An address as the file's own tables give it, before the loader has moved it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ElfAddress(pub u64);

struct Segment {
    offsets: Range<u64>,
    address: u64,
    executable: bool,
}

pub struct Elf {
    pub path: PathBuf,
    pub(super) bytes: Bytes,
    /// The executable ones first, since segments can share a page of the file.
    segments: Vec<Segment>,
    pub build_id: Option<BuildId>,
    pub entry: ElfAddress,
    pub eh_frame_header: Option<ElfAddress>,
    pub endian: gimli::RunTimeEndian,
    pub word_bytes: u8,
    pub is_go: bool,
    /// As opposed to a library, which can be unloaded.
    pub is_program: bool,
}

impl Elf {
    pub fn new(path: &Path, bytes: Bytes) -> Option<Self> {
        let file = object::File::parse(&*bytes).ok()?;
        let (mut segments, eh_frame_header) = match &file {
            object::File::Elf32(file) => program_headers(file),
            object::File::Elf64(file) => program_headers(file),
            _ => return None,
        };
        segments.sort_by_key(|segment| !segment.executable);
        Some(Self {
            path: path.to_owned(),
            segments,
            build_id: file.build_id().ok().flatten().and_then(BuildId::new),
            entry: ElfAddress(file.entry()),
            eh_frame_header,
            endian: if file.is_little_endian() {
                gimli::RunTimeEndian::Little
            } else {
                gimli::RunTimeEndian::Big
            },
            word_bytes: if file.is_64() { 8 } else { 4 },
            is_go: file.section_by_name(".go.buildinfo").is_some(),
            is_program: file.kind() == ObjectKind::Executable
                || file.section_by_name(".interp").is_some(),
            bytes,
        })
    }

    pub fn open(path: &Path) -> Option<Self> {
        Self::new(path, Bytes::read(path).ok()?)
    }

    /// `None` if the file has been overwritten since it was opened.
    pub fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    /// The lowest address that holds code.
    pub fn code_start(&self) -> ElfAddress {
        let of_sections = || {
            self.object()?
                .sections()
                .filter(|section| section.kind() == SectionKind::Text)
                .map(|section| section.address())
                .min()
        };
        ElfAddress(of_sections().unwrap_or(0))
    }

    pub fn address_of(&self, offset: u64) -> Option<ElfAddress> {
        let segment = self.segments.iter().find(|segment| segment.offsets.contains(&offset))?;
        Some(ElfAddress(segment.address.wrapping_add(offset - segment.offsets.start)))
    }

    /// What a process adds to the file's addresses, if it maps `offset` at `start`. A mapping can
    /// begin a little before its segment does.
    pub fn load_bias(&self, start: u64, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| segment.offsets.end > offset)?;
        let address = segment.address.wrapping_add(offset).wrapping_sub(segment.offsets.start);
        Some(start.wrapping_sub(address))
    }

    /// The file offsets from `address` to the end of its segment.
    fn offsets_from(&self, ElfAddress(address): ElfAddress) -> Option<Range<u64>> {
        self.segments.iter().find_map(|Segment { offsets, address: start, .. }| {
            let offset = offsets.start.checked_add(address.checked_sub(*start)?)?;
            offsets.contains(&offset).then_some(offset..offsets.end)
        })
    }

    pub fn offset_of(&self, address: ElfAddress) -> Option<u64> {
        self.offsets_from(address).map(|offsets| offsets.start)
    }

    /// What is loaded from `address` to the end of its segment; empty if nothing is.
    pub fn loaded_from(&self, address: ElfAddress) -> &[u8] {
        let slice = |offsets: Range<u64>| {
            self.bytes.get(offsets.start.try_into().ok()?..offsets.end.try_into().ok()?)
        };
        self.offsets_from(address).and_then(slice).unwrap_or_default()
    }

    pub(super) fn has_same_code(&self, other: &Self) -> bool {
        // The first segment can hold the header too, which stripping changes.
        fn code(elf: &Elf) -> Option<&[u8]> {
            elf.segments().next()?.1.get(size_of::<elf::FileHeader64<object::NativeEndian>>()..)
        }
        std::ptr::eq(self, other) || code(self) == code(other)
    }

    /// All that is loaded, with the code first.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = (ElfAddress, &[u8])> {
        self.segments
            .iter()
            .map(|it| (ElfAddress(it.address), self.loaded_from(ElfAddress(it.address))))
    }

    /// The addresses of a section that has contents in this file.
    pub fn section_addresses(&self, name: &str) -> Option<Range<ElfAddress>> {
        let file = self.object()?;
        let section =
            file.section_by_name(name).filter(|section| section.file_range().is_some())?;
        Some(
            ElfAddress(section.address())
                ..ElfAddress(section.address().saturating_add(section.size())),
        )
    }

    /// A section's contents, inflated if need be. `.zdebug_*` sections answer to their plain names.
    pub fn section(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        let stored = self.object()?.section_by_name(name)?.compressed_data().ok()?;
        let believable =
            (stored.data.len() as u64).saturating_mul(MAX_COMPRESSION_RATIO).min(MAX_SECTION_BYTES);
        let contents = match stored.format {
            CompressionFormat::None => Cow::Borrowed(stored.data),
            _ if stored.uncompressed_size > believable => return None,
            // The C library is several times faster than the decoder in `object`.
            CompressionFormat::Zstandard => {
                zstd::bulk::decompress(stored.data, stored.uncompressed_size.try_into().ok()?)
                    .ok()?
                    .into()
            }
            _ => stored.decompress().ok()?,
        };
        (!contents.is_empty()).then_some(contents)
    }

    /// Stops what has been read from counting as our memory. It can still be read again.
    pub fn release_pages(&self) {
        self.bytes.release_pages();
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.section_addresses(name).is_some_and(|addresses| !addresses.is_empty())
    }
}

fn program_headers<Header: FileHeader>(
    file: &ElfFile<Header>,
) -> (Vec<Segment>, Option<ElfAddress>) {
    let (endian, headers) = (file.endian(), file.elf_program_headers());
    let of_type = |wanted| headers.iter().filter(move |header| header.p_type(endian) == wanted);
    let segments = of_type(elf::PT_LOAD).map(|header| {
        let (offset, size) = header.file_range(endian);
        Segment {
            offsets: offset..offset.saturating_add(size),
            address: header.p_vaddr(endian).into(),
            executable: header.p_flags(endian).contains(elf::PF_X),
        }
    });
    let eh_frame_header = of_type(elf::PT_GNU_EH_FRAME)
        .next()
        .map(|header| ElfAddress(header.p_vaddr(endian).into()));
    (segments.collect(), eh_frame_header)
}
