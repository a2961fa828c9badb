//! How well a program could be profiled, judged from its file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use object::{Object, ObjectSymbol, SymbolKind};

use super::{Bytes, Elf, Search, debug_file};
use crate::finding::Finding;
use crate::host::program;

pub struct Examined {
    /// With links followed.
    pub path: PathBuf,
    pub findings: Vec<Finding>,
}

/// `name` is a path, or a program on PATH. It is read, and never run.
pub fn examine(name: &Path, search: &Search) -> Result<Examined> {
    let context = || format!("cannot examine {}", name.display());
    let on_path = program::find(name).filter(|_| !name.exists());
    let path = on_path.as_deref().unwrap_or(name).canonicalize().with_context(context)?;
    let bytes = Bytes::read(&path).with_context(context)?;
    if bytes.starts_with(b"#!") {
        bail!("{} is a script; give its interpreter instead", name.display());
    }
    if bytes.starts_with(b"MZ") {
        bail!("{} is a Windows executable, and perfmon reads only ELF", name.display());
    }
    let elf = Elf::new(&path, bytes).with_context(|| {
        format!("{} is not an ELF program or library, or is damaged", name.display())
    })?;
    let separate = match elf.has_section(".debug_info") {
        true => None,
        false => debug_file::separate(search, &elf, &path),
    };
    let separate = separate.as_ref();
    let mut findings = match elf.is_go && super::gopclntab::Layout::find(&elf).is_some() {
        true => ["symbols", "debug-info", "unwind-tables"]
            .map(|name| Finding::ok(name, ".gopclntab provides this for its Go code"))
            .into(),
        false => {
            vec![symbols(&elf, separate), debug_info(&elf, separate), unwind_tables(&elf, separate)]
        }
    };
    findings.push(build_id(&elf));
    findings.extend(set_id(&path));
    Ok(Examined { path, findings })
}

/// Where a section is, in words that can follow what it holds.
fn whereabouts(section: &str, elf: &Elf, separate: Option<&Elf>) -> Option<String> {
    if elf.has_section(section) {
        return Some("in the file itself".into());
    }
    let separate = separate.filter(|file| file.has_section(section))?;
    Some(format!("in {}", separate.path.display()))
}

fn symbols(elf: &Elf, separate: Option<&Elf>) -> Finding {
    const NAME: &str = "symbols";
    const REMEDY: &str = "do not strip it, or install its debug package";
    if let Some(place) = whereabouts(".symtab", elf, separate) {
        return Finding::ok(NAME, format!("the symbol table is {place}"));
    }
    if elf.mini_debug_info().is_some() {
        return Finding::ok(NAME, "the symbol table is in its .gnu_debugdata");
    }
    let exports_functions = elf.object().is_some_and(|file| {
        file.dynamic_symbols()
            .any(|symbol| symbol.is_definition() && symbol.kind() == SymbolKind::Text)
    });
    match exports_functions {
        true => {
            Finding::limited(NAME, "it is stripped: only exported functions have symbols", REMEDY)
        }
        false => Finding::missing(NAME, "it is stripped: no function has a symbol", REMEDY),
    }
}

fn debug_info(elf: &Elf, separate: Option<&Elf>) -> Finding {
    const NAME: &str = "debug-info";
    if let Some(place) = whereabouts(".debug_info", elf, separate) {
        return Finding::ok(NAME, format!("source lines and inlined functions are {place}"));
    }
    let link = elf
        .object()
        .and_then(|file| Some(String::from_utf8_lossy(file.gnu_debuglink().ok()??.0).into_owned()));
    let remedy = match link {
        Some(name) => format!(
            "install its debug package, name the folder of a matching {name} with --debug-dir, or \
             record with --debuginfod"
        ),
        None => "build with -g (in Cargo, `debug = \"line-tables-only\"`), or install its debug \
                 package"
            .into(),
    };
    Finding::missing(NAME, "there are no source lines, and no inlined functions", remedy)
}

fn unwind_tables(elf: &Elf, separate: Option<&Elf>) -> Finding {
    const NAME: &str = "unwind-tables";
    let by_debug_frame = whereabouts(".debug_frame", elf, separate);
    match by_debug_frame {
        _ if elf.has_section(".eh_frame") || elf.eh_frame_header.is_some() => {
            Finding::ok(NAME, "call stacks are unwound by .eh_frame")
        }
        Some(place) => {
            Finding::ok(NAME, format!("call stacks are unwound by .debug_frame {place}"))
        }
        None => Finding::limited(
            NAME,
            "it has none, so callers must be worked out from instructions and frame pointers",
            "build with -fasynchronous-unwind-tables",
        ),
    }
}

fn build_id(elf: &Elf) -> Finding {
    const NAME: &str = "build-id";
    match &elf.build_id {
        Some(id) => Finding::ok(NAME, id.to_string()),
        None => Finding::limited(
            NAME,
            "it has none, so only file dates tell one build from another",
            "link with -Wl,--build-id",
        ),
    }
}

fn set_id(path: &Path) -> Option<Finding> {
    let mode = path.metadata().ok()?.mode();
    (mode & 0o4000 != 0 || mode & 0o2010 == 0o2010).then(|| {
        Finding::limited(
            "set-id",
            "it is set-uid or set-gid, and measuring stops when a program changes user or group",
            "run perfmon as the user and group that own it",
        )
    })
}
