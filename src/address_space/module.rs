//! The things that code is mapped from.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::host::kernel::IMAGE_NAME;
use crate::sample::{BuildId, Identity, Language, Mapping, Pid};

/// How the kernel names executable memory that no file backs.
const ANONYMOUS_PREFIXES: [&str; 8] =
    ["//anon", "[anon", "[heap]", "[stack", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:"];
/// The name of the command, binary and function of samples outside the profiled command.
pub const OTHER: &str = "[other]";
const DELETED_SUFFIX: &[u8] = b" (deleted)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub(super) u32);

impl ModuleId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: Vec<u8>,
    pub identity: Identity,
    pub kind: ModuleKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    File,
    Vdso {
        below_4_gib: bool,
    },
    /// All the anonymous executable memory of a process.
    Jit {
        pid: Pid,
    },
    /// The functions of all scripts in one language. Its offsets are the numbers of their sites.
    Script(Language),
    /// With a symbol and its address in the recorded boot, if the recording has them.
    KernelImage {
        anchor: Option<(String, u64)>,
    },
    KernelModule,
    Unmapped,
    /// No code of the command: whatever ran on the machine while it did not, or a marker.
    Other,
}

impl Module {
    pub fn of(pid: Pid, mapping: &Mapping) -> Self {
        let Mapping { path, identity, .. } = mapping;
        let has_build_id = matches!(identity, Identity::BuildId(_));
        let kind = if let Some(symbol) =
            path.strip_prefix(IMAGE_NAME.as_bytes()).filter(|_| mapping.kernel)
        {
            let anchor = (String::from_utf8_lossy(symbol).into_owned(), mapping.file_offset);
            let kind = ModuleKind::KernelImage {
                anchor: (!symbol.is_empty() && anchor.1 != 0).then_some(anchor),
            };
            return Self { path: IMAGE_NAME.into(), identity: identity.clone(), kind };
        } else if mapping.kernel {
            ModuleKind::KernelModule
        } else if path == b"[vdso]" {
            ModuleKind::Vdso { below_4_gib: mapping.start <= u32::MAX.into() }
        } else if !has_build_id
            && (path.is_empty()
                || ANONYMOUS_PREFIXES.iter().any(|prefix| path.starts_with(prefix.as_bytes())))
        {
            return Self::jit(pid);
        } else {
            ModuleKind::File
        };
        Self {
            path: path.strip_suffix(DELETED_SUFFIX).unwrap_or(path).to_vec(),
            identity: identity.clone(),
            kind,
        }
    }

    pub(super) fn jit(pid: Pid) -> Self {
        let path = format!("/tmp/perf-{pid}.map").into_bytes();
        Self { path, identity: Identity::Unknown, kind: ModuleKind::Jit { pid } }
    }

    pub(super) fn script(language: Language) -> Self {
        Self { kind: ModuleKind::Script(language), ..Self::other(language.binary()) }
    }

    pub(super) fn unmapped() -> Self {
        Self { path: b"[unknown]".into(), identity: Identity::Unknown, kind: ModuleKind::Unmapped }
    }

    pub(super) fn other(name: &str) -> Self {
        Self { path: name.into(), identity: Identity::Unknown, kind: ModuleKind::Other }
    }

    pub(super) fn unmapped_kernel() -> Self {
        Self {
            path: IMAGE_NAME.into(),
            identity: Identity::Unknown,
            kind: ModuleKind::KernelImage { anchor: None },
        }
    }

    pub(super) fn is_addressed_absolutely(&self) -> bool {
        matches!(self.kind, ModuleKind::Jit { .. } | ModuleKind::KernelImage { .. })
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self.kind, ModuleKind::KernelImage { .. } | ModuleKind::KernelModule)
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    pub fn build_id(&self) -> Option<&BuildId> {
        match &self.identity {
            Identity::BuildId(id) => Some(id),
            _ => None,
        }
    }

    /// The short name that reports show.
    pub fn name(&self) -> String {
        let file_name = String::from_utf8_lossy(file_name(&self.path));
        match (&self.kind, file_name.split_once(".ko")) {
            (ModuleKind::Jit { .. }, _) => "[jit]".into(),
            (ModuleKind::KernelModule, Some((stem, _))) => format!("[{}]", stem.replace('-', "_")),
            _ => file_name.into_owned(),
        }
    }
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// A JIT compiler maps its dump file for no other reason than to get it into the recording.
pub(super) fn is_jit_dump(path: &[u8]) -> bool {
    file_name(path).starts_with(b"jit-") && path.ends_with(b".dump")
}
