//! The running Linux kernel: where its code is, and what its symbols are called.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::bytes::{ByteOrder, Cursor};
use crate::sample::{BuildId, Identity, Mapping};

/// perf's name for the kernel image. In a mapping, the symbol that its offset refers to follows.
pub const IMAGE_NAME: &str = "[kernel.kallsyms]";
const NOTE_GNU_BUILD_ID: u32 = 3;

pub struct Symbol<'a> {
    pub address: u64,
    pub is_code: bool,
    pub is_global: bool,
    pub name: &'a [u8],
    pub module: Option<&'a [u8]>,
}

/// `/proc/kallsyms`: the image's symbols in address order, then those of modules.
#[derive(Default)]
pub struct SymbolList {
    /// The lines of the image's code, which never change.
    image: OnceLock<Vec<u8>>,
    /// The file at the end of those, until the next visit.
    rest: Mutex<Option<BufReader<File>>>,
    was_visited: AtomicBool,
}

impl SymbolList {
    const PATH: &str = "/proc/kallsyms";

    /// The kernel takes tens of milliseconds to write the list. This has it write the part that
    /// never changes, for all later visits.
    pub fn read_ahead(&self) {
        const END_OF_CODE: &[u8] = b" _etext\n";
        let mut rest = self.rest.lock().unwrap_or_else(PoisonError::into_inner);
        self.image.get_or_init(|| {
            let mut text = Vec::new();
            *rest = File::open(Self::PATH).ok().map(BufReader::new);
            while let Some(reader) = rest.as_mut().filter(|_| !text.ends_with(END_OF_CODE))
                && reader.read_until(b'\n', &mut text).is_ok_and(|length| length > 0)
            {}
            // Without that end, it has read those of modules too.
            if !text.ends_with(END_OF_CODE) {
                (text, *rest) = (Vec::new(), None);
            }
            text
        });
    }

    /// Where addresses are hidden from us, which makes them all zero, it visits none.
    pub fn visit(&self, mut visit: impl FnMut(Symbol) -> ControlFlow<()>) {
        // A second visit suggests more, as for each piece of a recording, so the list is cached.
        if self.was_visited.swap(true, Ordering::Relaxed) {
            self.read_ahead();
        }
        let rest = self.rest.lock().unwrap_or_else(PoisonError::into_inner).take();
        let image = self.image.get().map_or(&[][..], Vec::as_slice);
        let reopened = || {
            let mut reader = BufReader::new(File::open(Self::PATH).ok()?);
            io::copy(&mut (&mut reader).take(image.len() as u64), &mut io::sink()).ok()?;
            Some(reader)
        };
        if visit_lines(image, &mut visit).is_continue()
            && let Some(rest) = rest.or_else(reopened)
        {
            let _ = visit_lines(rest, &mut visit);
        }
    }
}

fn visit_lines(
    mut reader: impl BufRead,
    visit: &mut impl FnMut(Symbol) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        match parse_symbol(&line) {
            Some(symbol) if symbol.address == 0 && symbol.is_code => return ControlFlow::Break(()),
            Some(symbol) => visit(symbol)?,
            None => {}
        }
        line.clear();
    }
    ControlFlow::Continue(())
}

/// `ADDRESS KIND NAME`, then a tab and `[MODULE]` if it is in one.
fn parse_symbol(line: &[u8]) -> Option<Symbol<'_>> {
    const DIGITS: usize = 2 * size_of::<u32>();
    let line = line.trim_ascii_end();
    // A 32-bit program can run under a 64-bit kernel.
    let digits = if line.get(DIGITS) == Some(&b' ') { DIGITS } else { 2 * DIGITS };
    let (address, [b' ', kind, b' ', rest @ ..]) = line.split_at_checked(digits)? else {
        return None;
    };
    let add_digit = |sum: u64, &digit| Some(sum << 4 | u64::from(char::from(digit).to_digit(16)?));
    let tab = rest.ends_with(b"]").then(|| rest.iter().rposition(|&byte| byte == b'\t')).flatten();
    Some(Symbol {
        address: address.iter().try_fold(0, add_digit)?,
        is_code: matches!(kind, b't' | b'T' | b'w' | b'W'),
        is_global: *kind == b'T',
        name: &rest[..tab.unwrap_or(rest.len())],
        module: tab.map(|tab| &rest[tab + 1..]),
    })
}

/// The first symbol that has one of these names, and its address.
pub fn address_of<'n>(names: &[&'n str]) -> Option<(&'n str, u64)> {
    let mut found = None;
    SymbolList::default().visit(|symbol| {
        found = names
            .iter()
            .find(|name| name.as_bytes() == symbol.name)
            .map(|name| (*name, symbol.address));
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// The image and the modules, as perf records them. Empty where their addresses are hidden.
pub fn mappings() -> Vec<Mapping> {
    let Some((symbol, start)) = address_of(&["_text", "_stext"]) else { return Vec::new() };
    let code = Mapping { executable: true, kernel: true, ..Mapping::default() };
    let image = Mapping {
        start,
        length: usize::MAX as u64 - start,
        file_offset: start,
        path: format!("{IMAGE_NAME}{symbol}").into_bytes(),
        identity: build_id(None).map_or(Identity::Unknown, Identity::BuildId),
        ..code.clone()
    };
    let modules = modules().into_iter().map(|module| Mapping {
        start: module.start,
        length: module.size,
        path: format!("[{}]", module.name).into_bytes(),
        identity: build_id(Some(&module.name)).map_or(Identity::Unknown, Identity::BuildId),
        ..code.clone()
    });
    std::iter::once(image).chain(modules).collect()
}

/// How many frames the kernel follows.
pub fn max_stack() -> Option<usize> {
    fs::read_to_string("/proc/sys/kernel/perf_event_max_stack").ok()?.trim().parse().ok()
}

pub struct Module {
    pub name: String,
    pub start: u64,
    pub size: u64,
}

/// In address order.
pub fn modules() -> Vec<Module> {
    let parse = |line: &str| {
        let fields: Vec<_> = line.split(' ').collect();
        let start = u64::from_str_radix(fields.get(5)?.strip_prefix("0x")?, 16).ok()?;
        (start != 0).then_some(Module {
            name: fields[0].to_owned(),
            start,
            size: fields[1].parse().ok()?,
        })
    };
    let mut modules: Vec<_> =
        fs::read_to_string("/proc/modules").unwrap_or_default().lines().filter_map(parse).collect();
    // A size includes the module's data, which newer kernels keep elsewhere, so it can reach into
    // the next module. In this order the next module's mapping then takes that part back.
    modules.sort_by_key(|module| module.start);
    modules
}

/// Of a module, or else of the image.
pub fn build_id(module: Option<&str>) -> Option<BuildId> {
    let path = module.map_or("/sys/kernel/notes".into(), |name| {
        format!("/sys/module/{name}/notes/.note.gnu.build-id")
    });
    let notes = fs::read(path).ok()?;
    let mut notes = Cursor::new(&notes, ByteOrder::NATIVE);
    loop {
        let (name_size, size, kind) = (notes.u32().ok()?, notes.u32().ok()?, notes.u32().ok()?);
        let name = notes.take(u64::from(name_size).next_multiple_of(4)).ok()?;
        let value = notes.take(u64::from(size).next_multiple_of(4)).ok()?;
        if kind == NOTE_GNU_BUILD_ID && name == b"GNU\0" {
            return BuildId::new(&value[..size as usize]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_of_both_widths_and_of_modules_are_read() {
        let read = |line: &'static str| {
            let Symbol { address, is_code, name, module, .. } = parse_symbol(line.as_bytes())?;
            Some((address, is_code, name, module))
        };
        assert_eq!(read("c0100000 T _text\n"), Some((0xc010_0000, true, &b"_text"[..], None)));
        assert_eq!(
            read("ffffffffc0a01040 b table\t[kvm]\n"),
            Some((0xffff_ffff_c0a0_1040, false, &b"table"[..], Some(&b"[kvm]"[..])))
        );
        assert_eq!(read("  (null) T _text\n"), None);
    }
}
