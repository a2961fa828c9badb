//! What has been learnt of one binary, for all the processes that map it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use object::{Architecture, Object, ObjectSymbol};

use super::body::Body;
use super::selector::{Fit, Selector};
use crate::arch::Arch;
use crate::binary::{Binary, ElfAddress};
use crate::sample::names::{FunctionName, Site};
use crate::symbols::functions::{self, FunctionSymbol, Piece};
use crate::symbols::{self, Callee, Job, Source, Stubs, plain_name};
use crate::unwind::FrameTables;

/// The starts of the names of the C library's functions that bring in further code.
const LOADING: [&str; 8] =
    ["dlopen", "dlmopen", "exec", "fexecve", "posix_spawn", "system", "popen", "wordexp"];

const LOADER_HOOK: &str = "_dl_debug_state";
const LOADER_STATE: &str = "_r_debug";

/// A function that a selector names.
pub struct Match {
    pub selector: usize,
    /// Only the matches of a selector that have its lowest rank in a process are measured.
    pub rank: (Fit, u8),
    pub name: String,
    /// Each with whether it is an IFUNC.
    pub entries: Vec<(u64, bool)>,
    pub cold: Vec<u64>,
}

pub struct Module {
    pub binary: Arc<Binary>,
    /// Of its file.
    pub name: String,
    /// `None` for code that cannot be probed.
    pub arch: Option<Arch>,
    pub matches: Rc<[Match]>,
    /// The addresses of `_dl_debug_state` and of `_r_debug`, if it is the dynamic loader.
    pub loader: Option<(u64, Option<u64>)>,
    /// Whether it can run another program or load a library.
    pub can_load_code: bool,
    tables: FrameTables,
    /// The end of each function by its start, once the tables have lacked one.
    ends: Option<BTreeMap<u64, u64>>,
    bodies: HashMap<u64, Option<Rc<Body>>>,
}

impl Module {
    pub fn new(binary: &Arc<Binary>, name: String, selectors: &[Selector]) -> Self {
        let (elf, file) = (&binary.elf, binary.elf.object());
        let arch = match file.as_ref().map(Object::architecture) {
            Some(Architecture::X86_64) => Some(Arch::X86_64),
            Some(Architecture::Aarch64) => Some(Arch::Aarch64),
            _ => None,
        };
        let (mut defined, mut loads) = (HashMap::default(), false);
        for symbol in file.iter().flat_map(|file| file.dynamic_symbols()) {
            match symbol.name().unwrap_or_default() {
                name if symbol.is_undefined() => {
                    loads |= LOADING.iter().any(|it| name.starts_with(it))
                }
                name @ (LOADER_HOOK | LOADER_STATE) => _ = defined.insert(name, symbol.address()),
                _ => {}
            }
        }
        let is_of_c_library = ["libc.so", "libc-", "ld-"].iter().any(|it| name.starts_with(it));
        Self {
            matches: find(binary, &name, is_of_c_library, selectors).into(),
            loader: defined
                .get(LOADER_HOOK)
                .map(|&hook| (hook, defined.get(LOADER_STATE).copied())),
            can_load_code: !is_of_c_library && (loads || elf.is_go),
            tables: FrameTables::new(binary.clone()),
            binary: binary.clone(),
            name,
            arch,
            ends: None,
            bodies: HashMap::default(),
        }
    }

    /// The C library can be run too.
    pub fn is_program(&self) -> bool {
        self.binary.elf.is_program && !self.name.contains(".so")
    }

    pub fn is_go(&self, address: u64) -> bool {
        self.binary.go_table().and_then(|table| table.function(ElfAddress(address))).is_some()
    }

    /// Of the function that holds `address`.
    pub fn body(&mut self, address: u64) -> Option<Rc<Body>> {
        if !self.bodies.contains_key(&address) {
            let (extent, is_go) = (self.extent(address), self.is_go(address));
            let body =
                extent.and_then(|extent| Body::read(self.arch?, &self.tables, extent, is_go));
            self.bodies.insert(address, body.map(Rc::new));
        }
        self.bodies[&address].clone()
    }

    fn extent(&mut self, address: u64) -> Option<Range<u64>> {
        if let Some(extent) = self.tables.function_extent(ElfAddress(address)) {
            return Some(extent.start.0..extent.end.0);
        }
        let ends = self.ends.get_or_insert_with(|| {
            let sized = functions::all(&self.binary).into_iter().filter(|it| !it.extent.is_empty());
            sized.map(|function| (function.extent.start.0, function.extent.end.0)).collect()
        });
        let (&start, &end) = ends.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    /// As [`Stubs::slot_of`].
    pub fn slot_of_stub(&self, address: u64) -> Option<Option<u64>> {
        let elf = &self.binary.elf;
        Stubs::new(elf, &elf.object()?).slot_of(ElfAddress(address))
    }
}

/// By slot.
pub fn callees(binary: &Binary) -> HashMap<u64, Callee<'_>> {
    binary.elf.object().map(|file| Stubs::new(&binary.elf, &file).callees()).unwrap_or_default()
}

fn find(
    binary: &Arc<Binary>,
    file_name: &str,
    is_of_c_library: bool,
    selectors: &[Selector],
) -> Vec<Match> {
    let mut found = BTreeMap::<(usize, String), Match>::new();
    let all = functions::all(binary);
    for (index, selector) in selectors.iter().enumerate().filter(|(_, it)| it.looks_in(file_name)) {
        let fitting = |symbol: &FunctionSymbol| {
            let name = symbol.name();
            let is_symbol = symbol.symbol == selector.name().as_bytes();
            // The C library has a function of its own for many a short name.
            let standing = if is_of_c_library { 1 + u8::from(symbol.is_local) } else { 0 };
            Some((
                (is_symbol.then_some(Fit::Whole).or_else(|| selector.fit(&name))?, standing),
                name,
            ))
        };
        let candidates = all.iter().filter(|symbol| selector.may_fit(symbol.symbol));
        let mut pieces: Vec<_> = candidates.filter_map(|it| Some((fitting(it)?, it))).collect();
        // Of a function's aliases, the one that looks most public.
        pieces.sort_by_key(|((rank, name), it)| {
            (it.extent.start, *rank, name.starts_with('_'), name.len())
        });
        pieces.dedup_by_key(|(_, symbol)| symbol.extent.start);
        tell_namesakes_apart(binary, &mut pieces);
        pieces.retain(|((_, name), _)| selector.wants_among_namesakes(name));
        let whole = pieces.iter().filter(|(_, symbol)| symbol.piece() == Piece::Whole);
        let whole: HashSet<_> = whole.map(|((_, name), _)| name.clone()).collect();
        for ((rank, name), symbol) in pieces {
            let (start, entries, cold) = (symbol.extent.start.0, Vec::new(), Vec::new());
            let new = Match { selector: index, rank, name: name.clone(), entries, cold };
            let function = found.entry((index, name.clone())).or_insert(new);
            match symbol.piece() {
                Piece::Cold => function.cold.push(start),
                // The whole function calls it, and one call must not count twice.
                Piece::Remainder if whole.contains(&name) => {}
                Piece::Whole | Piece::Remainder => function.entries.push((start, symbol.is_ifunc)),
            }
        }
    }
    found.into_values().filter(|function| !function.entries.is_empty()).collect()
}

/// Gives functions that share a name the names that reports do.
fn tell_namesakes_apart<R>(binary: &Arc<Binary>, pieces: &mut [((R, String), &FunctionSymbol)]) {
    let mut seen = HashSet::default();
    let mut whole = pieces.iter().filter(|(_, symbol)| symbol.piece() == Piece::Whole);
    if whole.all(|((_, name), _)| seen.insert(name)) {
        return;
    }
    let offset_of = |symbol: &FunctionSymbol| binary.elf.offset_of(symbol.extent.start);
    let offsets = pieces.iter().filter_map(|(_, symbol)| offset_of(symbol)).collect();
    let table = symbols::resolve(&[Job::new(Source::Binary(binary.clone()), offsets)]).remove(0);
    for ((_, name), symbol) in pieces {
        let outermost = offset_of(symbol).and_then(|offset| table.frames(Site::at(offset)).last());
        if let Some(FunctionName::Named(shown)) =
            outermost.map(|it| &table.functions[it.function as usize])
            && plain_name(shown) == name
        {
            name.clone_from(shown);
        }
    }
}
