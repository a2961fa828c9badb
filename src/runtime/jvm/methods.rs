//! Methods: their names, and the line of each bytecode.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::compressed::Stream;
use super::structs::Vm;
use crate::runtime::expiry::Expiry;
use crate::runtime::sites::{Function, FunctionId, Sites};

const MAX_METHOD_BYTES: u64 = 1 << 20;
const MAX_METHODS: usize = 1 << 18;
const HAS_LINES: u64 = 1;

pub struct Method {
    pub function: FunctionId,
    /// Empty for a native method.
    pub bytecode: Range<u64>,
    /// Indices of bytecodes with their lines, ascending.
    lines: Vec<(u32, u32)>,
}

impl Method {
    /// 0 if it is not known.
    pub fn line(&self, index: u32) -> u32 {
        self.lines[..self.lines.partition_point(|entry| entry.0 <= index)]
            .last()
            .map_or(0, |entry| entry.1)
    }
}

pub struct Methods {
    pub sites: Arc<Sites>,
    /// By address, each with its [`identity`].
    known: HashMap<u64, (Method, [u64; 3], Expiry)>,
}

impl Methods {
    pub fn new(sites: Arc<Sites>) -> Self {
        Self { sites, known: HashMap::default() }
    }

    pub fn get(&mut self, address: u64, now: Instant, vm: &mut Vm) -> Option<&Method> {
        // Once the process has exited nothing can be read, so the cached entry is kept.
        if self.known.get(&address).is_none_or(|(.., expiry)| expiry.is_due(now))
            && let Some(identity) = identity(address, vm)
        {
            if self.known.len() > MAX_METHODS {
                self.known.clear();
            }
            match self.known.get_mut(&address).filter(|(_, known, _)| *known == identity) {
                Some((.., expiry)) => expiry.renew(now),
                None => {
                    _ = self
                        .known
                        .insert(address, (self.read(identity, vm)?, identity, Expiry::new(now)))
                }
            }
        }
        self.known.get(&address).map(|(method, ..)| method)
    }

    fn read(&self, [constant, name, class_name]: [u64; 3], vm: &mut Vm) -> Option<Method> {
        let pool = vm.get(constant, "ConstMethod::_constants")?;
        let class = vm.get(pool, "ConstantPool::_pool_holder")?;
        let file = vm.get(pool, "ConstantPool::_source_file_name_index");
        let file = file.or_else(|| vm.get(class, "InstanceKlass::_source_file_name_index"))?;
        let file = (file != 0).then(|| text(symbol(pool, file, vm)?, vm)).flatten();
        let class = text(class_name, vm)?;
        let package = &class[..class.rfind('/').map_or(0, |slash| slash + 1)];

        let start = constant.checked_add(vm.size("ConstMethod")?)?;
        let bytecode = start..vm.relative(start, constant, "ConstMethod::_code_size")?;
        let end = constant.checked_add(8 * vm.get(constant, "ConstMethod::_constMethod_size")?)?;
        let flags = vm.either(constant, "ConstMethod::_flags", "ConstMethod::_flags._flags")?;
        let length = if flags & HAS_LINES == 0 { 0 } else { end.checked_sub(bytecode.end)? };
        let table = vm.memory.bytes(bytecode.end, 0, length, MAX_METHOD_BYTES)?;
        let lines = decode_lines(Stream::new(&table, vm.version));
        let function = Function {
            name: format!("{}.{}", without_address(&class).replace('/', "."), text(name, vm)?),
            file: file.map(|file| format!("{package}{file}")).unwrap_or_default(),
            first_line: lines.first().map_or(0, |entry| entry.1),
            lacks_scopes: false,
        };
        Some(Method { function: self.sites.function(function)?, bytecode, lines })
    }
}

/// Its `ConstMethod`, and the symbols of its name and its class's.
fn identity(method: u64, vm: &mut Vm) -> Option<[u64; 3]> {
    let constant = vm.get(method, "Method::_constMethod")?;
    let pool = vm.get(constant, "ConstMethod::_constants")?;
    let name = symbol(pool, vm.get(constant, "ConstMethod::_name_index")?, vm)?;
    let class = vm.get(pool, "ConstantPool::_pool_holder")?;
    Some([constant, name, vm.get(class, "Klass::_name")?])
}

fn symbol(pool: u64, index: u64, vm: &mut Vm) -> Option<u64> {
    vm.memory.u64(pool, vm.size("ConstantPool")?.checked_add(8 * index)?)
}

fn text(symbol: u64, vm: &mut Vm) -> Option<String> {
    let length = vm.get(symbol, "Symbol::_length")?;
    let bytes = vm.memory.bytes(symbol, vm.offset("Symbol::_body")?, length, u16::MAX.into())?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The classes of lambdas are named by numbers that differ from run to run.
fn without_address(class: &str) -> &str {
    let end = class.find("$$Lambda").map(|start| start + "$$Lambda".len());
    &class[..end.or_else(|| class.find("+0x")).or_else(|| class.find("/0x")).unwrap_or(class.len())]
}

pub fn decode_lines(mut stream: Stream) -> Vec<(u32, u32)> {
    let (mut index, mut line) = (0u32, 0u32);
    let next = || {
        let steps = match stream.byte()? {
            0 => return None,
            0xff => (stream.signed()?, stream.signed()?),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (index, line) = (index.wrapping_add_signed(steps.0), line.wrapping_add_signed(steps.1));
        Some((index, line))
    };
    let mut lines = Vec::from_iter(std::iter::from_fn(next));
    lines.sort_by_key(|entry| entry.0);
    lines
}
