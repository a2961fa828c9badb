//! Functions and their scripts: names, and the line of each position.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::HashMap;

use super::heap::{self, Heap};
use super::positions::{Position, Positions};
use super::source::Source;
use crate::runtime::expiry::Expiry;
use crate::runtime::sites::{self, FunctionId, MAX_NAME_LENGTH, Sites};
use crate::sample::{Language, ScriptSite};

const SCRIPT_SOURCE: u64 = 8;
const SCRIPT_NAME: u64 = 16;
const SCRIPT_FIRST_LINE: u64 = 24;
const SCRIPT_ID: u64 = 64;
const SCOPE_TYPE_MASK: u64 = 15;
const MODULE_SCOPE: u64 = 5;
/// A scope with this many variables keeps their names in one table.
const HASHED_VARIABLES: u64 = 75;
const MAX_SOURCE_LENGTH: u64 = 64 << 20;
const MAX_FUNCTIONS: usize = 1 << 17;
const MAX_SCRIPTS: usize = 1 << 14;
const MAX_CACHED_LENGTH: u64 = 4 * MAX_SOURCE_LENGTH;

/// By id, name and length, as each worker numbers its own.
pub type Scripts = Mutex<HashMap<(u64, String, u64), Arc<Option<Source>>>>;

#[derive(PartialEq)]
struct Identity {
    name: String,
    script_id: u64,
    start: u32,
}

pub struct Function {
    id: FunctionId,
    source: Arc<Option<Source>>,
    first_line: i32,
    /// Of the bytecode at that address.
    positions: (u64, Positions),
}

impl Function {
    /// The line is 0 if it is not known.
    pub fn at(&self, position: Option<Position>) -> (FunctionId, u32) {
        (
            self.id,
            position
                .and_then(Position::in_script)
                .map_or(0, |it| line(&self.source, self.first_line, it)),
        )
    }

    /// `offset` is from the array's tagged address, as the interpreter has it.
    pub fn in_bytecode(&mut self, array: u64, offset: u64, heap: &mut Heap) -> Option<Position> {
        if self.positions.0 != array {
            let table = heap.field(array, heap.layout.bytecode_positions)?;
            self.positions = (array, Positions::decode(&heap.byte_array(table)?));
        }
        self.positions.1.at(offset.checked_sub(heap.layout.bytecode_start - 1)?)
    }
}

fn line(source: &Option<Source>, first_line: i32, position: u32) -> u32 {
    source
        .as_ref()
        .map_or(0, |source| (source.line_of(position) as u32 + 1).saturating_add_signed(first_line))
}

pub struct Functions {
    sites: Arc<Sites>,
    scripts: Arc<Scripts>,
    /// By `SharedFunctionInfo`. `None` for one that is built in.
    known: HashMap<u64, (Option<(Identity, Function)>, Expiry)>,
    numbered: HashMap<Vec<(FunctionId, u32)>, ScriptSite>,
}

impl Functions {
    pub fn new(sites: Arc<Sites>, scripts: Arc<Scripts>) -> Self {
        Self { sites, scripts, known: HashMap::default(), numbered: HashMap::default() }
    }

    pub fn site(&mut self, lines: Vec<(FunctionId, u32)>) -> ScriptSite {
        *self
            .numbered
            .entry(lines)
            .or_insert_with_key(|lines| self.sites.site(Language::JavaScript, lines.clone()))
    }

    /// `None` if it cannot be read, and within that if it is of no script.
    pub fn get(
        &mut self,
        shared: u64,
        now: Instant,
        heap: &mut Heap,
    ) -> Option<Option<&mut Function>> {
        let shared = shared & !2;
        if self.known.get(&shared).is_none_or(|(_, expiry)| expiry.is_due(now)) {
            if self.known.len() > MAX_FUNCTIONS {
                self.known.clear();
            }
            let script = heap
                .is(shared, heap.layout.types.shared)
                .then(|| heap.field(shared, heap.layout.shared_script))??;
            let identity = if heap.is(script, heap.layout.types.script) {
                Some(identity(shared, script, heap)?)
            } else {
                None
            };
            match self.known.get_mut(&shared) {
                Some((known, expiry)) if known.as_ref().map(|it| &it.0) == identity.as_ref() => {
                    expiry.renew(now)
                }
                _ => {
                    let function = match identity {
                        Some(identity) => Some(self.read(identity, script, heap)?),
                        None => None,
                    };
                    self.known.insert(shared, (function, Expiry::new(now)));
                }
            }
        }
        Some(self.known.get_mut(&shared)?.0.as_mut().map(|(_, function)| function))
    }

    fn read(
        &self,
        identity: Identity,
        script: u64,
        heap: &mut Heap,
    ) -> Option<(Identity, Function)> {
        let file =
            heap.field(script, SCRIPT_NAME).and_then(|name| text(name, heap)).unwrap_or_default();
        let (text, first_line) = (
            heap.field(script, SCRIPT_SOURCE)?,
            heap::smi(heap.field(script, SCRIPT_FIRST_LINE)?)?,
        );
        let key = (identity.script_id, file.clone(), heap.length_of_string(text).unwrap_or(0));
        let known = self.scripts.lock().ok()?.get(&key).cloned();
        let source = known.or_else(|| {
            let source =
                Arc::new(heap.string(text, MAX_SOURCE_LENGTH).map(|text| Source::new(&text)));
            let mut scripts = self.scripts.lock().ok()?;
            if scripts.len() > MAX_SCRIPTS
                || scripts.keys().map(|key| key.2).sum::<u64>() > MAX_CACHED_LENGTH
            {
                scripts.clear();
            }
            Some(scripts.entry(key).or_insert(source).clone())
        })?;

        let class = source
            .as_ref()
            .as_ref()
            .and_then(|source| source.class_of(source.line_of(identity.start)));
        let name = match (&*identity.name, class) {
            ("", _) if identity.start == 0 => "(top level)".into(),
            ("", _) => "(anonymous)".into(),
            (name, Some(class)) if name != class => format!("{class}.{name}"),
            (name, _) => name.into(),
        };
        let function = sites::Function {
            name,
            file: path_of(file),
            first_line: line(&source, first_line, identity.start),
            lacks_scopes: false,
        };
        Some((
            identity,
            Function {
                id: self.sites.function(function)?,
                source,
                first_line,
                positions: Default::default(),
            },
        ))
    }
}

fn text(string: u64, heap: &mut Heap) -> Option<String> {
    heap.string(string, MAX_NAME_LENGTH).map(|units| String::from_utf16_lossy(&units))
}

/// A module's name is a URL.
fn path_of(name: String) -> String {
    let Some(url) = name.strip_prefix("file://") else { return name };
    percent_encoding::percent_decode_str(url).decode_utf8_lossy().into_owned()
}

/// A function that has run has a `ScopeInfo`. After its variables that has the function's name, a slot's
/// number, perhaps a name that the parser has inferred, and before V8 13 the function's position.
fn identity(shared: u64, script: u64, heap: &mut Heap) -> Option<Identity> {
    let layout = heap.layout;
    let scope =
        heap.field(shared, layout.shared_name).filter(|&it| heap.is(it, layout.types.scope))?;
    let mut slot = |index: u64| heap.field(scope, 8 + 8 * index);
    let variables = u64::try_from(heap::smi(slot(2)?)?).ok()?;
    let is_module = layout.major >= 13 && slot(0)? & SCOPE_TYPE_MASK == MODULE_SCOPE;
    let first = layout.first_scope_variable
        + u64::from(is_module)
        + variables
        + if variables < HASHED_VARIABLES { variables } else { 1 };
    let (name, inferred) = (slot(first)?, slot(first + 2).filter(|&it| heap::is_object(it)));
    let start =
        slot(if layout.major >= 13 { 3 } else { first + 2 + u64::from(inferred.is_some()) })?;
    let name = [Some(name), inferred]
        .into_iter()
        .find_map(|name| text(name?, heap).filter(|name| !name.is_empty()));
    Some(Identity {
        name: name.unwrap_or_default(),
        script_id: heap.field(script, SCRIPT_ID)?,
        start: heap::smi(start)?.try_into().ok()?,
    })
}
