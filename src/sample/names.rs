//! The functions, files and lines at the sampled addresses of one binary.

use serde::{Deserialize, Serialize};

use super::record::Identity;

/// Iterator chains in Rust and expression templates in C++ reach a hundred or so.
pub const MAX_INLINE_DEPTH: usize = 1024;

/// A place in a binary. `since` tells apart pieces of JIT code that had the same address at
/// different times, and is 0 for everything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// From the start of the file; the address itself for the kernel and for JIT code.
    pub offset: u64,
    pub since: u64,
}

impl Site {
    pub fn at(offset: u64) -> Self {
        Self { offset, since: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FunctionName {
    /// Demangled.
    Named(String),
    /// A function that only the unwind tables know of, by the offset of its start.
    StartingAt(u64),
}

/// One function at a site. Indices refer to the table's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFrame {
    pub function: u32,
    pub file: Option<u32>,
    /// 0 where unknown. In a caller of inlined code, the line of the call.
    pub line: u32,
}

/// Why names or lines are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Gap {
    FileMissing,
    /// The file at that path is not the one that was mapped.
    FileChanged,
    FileUnreadable,
    Stripped,
    NoDebugInfo,
    /// The `.dwo` or `.dwp` files, which hold the inlined frames, were not found.
    SplitDebugInfoMissing,
    KernelSymbolsHidden,
    OtherKernel,
    NoJitMap,
    /// The address lies in no known mapping.
    Unmapped,
    /// Or too damaged to read.
    NotElf,
    /// The recording has lost the names of a script's frames.
    NoScriptNames,
    /// A JVM says what it has inlined only at its safepoints.
    OnlySafepoints,
}

impl Gap {
    /// Higher for more that is missing.
    pub fn severity(self) -> u8 {
        match self {
            Self::SplitDebugInfoMissing | Self::OnlySafepoints => 0,
            Self::NoDebugInfo => 1,
            Self::Stripped => 2,
            _ => 3,
        }
    }

    pub fn hides_names(self) -> bool {
        self.severity() >= Self::Stripped.severity()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Columns", into = "Columns")]
pub struct NameTable {
    pub gap: Option<Gap>,
    pub functions: Vec<FunctionName>,
    pub files: Vec<String>,
    /// Ascending, each with the end of its run in `frames`.
    sites: Vec<(Site, usize)>,
    frames: Vec<SourceFrame>,
}

impl NameTable {
    pub fn missing(gap: Gap) -> Self {
        Self { gap: Some(gap), ..Self::default() }
    }

    /// Adds a site above all earlier ones, with its frames innermost first.
    pub fn push(&mut self, site: Site, frames: impl IntoIterator<Item = SourceFrame>) {
        let start = self.frames.len();
        self.frames.extend(frames);
        self.frames.drain(start..self.frames.len().saturating_sub(MAX_INLINE_DEPTH).max(start));
        self.sites.push((site, self.frames.len()));
    }

    /// Innermost first, so all but the last were inlined. Empty for a site without a name.
    pub fn frames(&self, site: Site) -> &[SourceFrame] {
        let Ok(index) = self.sites.binary_search_by_key(&site, |entry| entry.0) else { return &[] };
        let start = index.checked_sub(1).map_or(0, |before| self.sites[before].1);
        &self.frames[start..self.sites[index].1]
    }

    /// The site that `offset` was at the given time.
    pub fn site_at(&self, offset: u64, time: u64) -> Site {
        let after = self.sites.partition_point(|entry| entry.0 <= Site { offset, since: time });
        let latest = self.sites[..after].last().map(|entry| entry.0);
        latest.filter(|site| site.offset == offset).unwrap_or(Site::at(offset))
    }
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedBinary {
    pub path: Vec<u8>,
    pub identity: Identity,
    pub names: NameTable,
}

/// The stored form: a column per field and offsets as differences, which compresses far better.
#[derive(Serialize, Deserialize)]
struct Columns {
    gap: Option<Gap>,
    functions: Vec<FunctionName>,
    files: Vec<String>,
    offset_steps: Vec<u64>,
    since: Vec<u64>,
    frame_counts: Vec<usize>,
    frames: Vec<SourceFrame>,
}

impl From<NameTable> for Columns {
    fn from(NameTable { gap, functions, files, sites, frames }: NameTable) -> Self {
        let before = || std::iter::once(&(Site { offset: 0, since: 0 }, 0)).chain(&sites);
        Self {
            gap,
            functions,
            files,
            offset_steps: sites
                .iter()
                .zip(before())
                .map(|(this, last)| this.0.offset - last.0.offset)
                .collect(),
            since: sites.iter().map(|entry| entry.0.since).collect(),
            frame_counts: sites.iter().zip(before()).map(|(this, last)| this.1 - last.1).collect(),
            frames,
        }
    }
}

impl TryFrom<Columns> for NameTable {
    type Error = &'static str;

    fn try_from(columns: Columns) -> Result<Self, Self::Error> {
        let Columns { gap, functions, files, offset_steps, since, frame_counts, frames } = columns;
        let (mut offset, mut end) = (0u64, 0usize);
        let mut sites = Vec::new();
        for ((step, since), count) in offset_steps.into_iter().zip(since).zip(frame_counts) {
            if count > MAX_INLINE_DEPTH {
                return Err("too many functions are inlined at one address");
            }
            (offset, end) = (offset.saturating_add(step), end.saturating_add(count));
            sites.push((Site { offset, since }, end));
        }
        let in_range = |frame: &SourceFrame| {
            (frame.function as usize) < functions.len()
                && frame.file.is_none_or(|file| (file as usize) < files.len())
        };
        if end != frames.len() || !frames.iter().all(in_range) {
            return Err("a stored symbol has an invalid reference");
        }
        Ok(Self { gap, functions, files, sites, frames })
    }
}
