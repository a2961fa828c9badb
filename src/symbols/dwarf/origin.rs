//! Where a function was declared, and in which scopes.
//!
//! addr2line gives only a name, which is not always enough. GCC has no mangled name for lambdas or
//! for what is in an anonymous namespace, so all lambdas would be one `operator()`. And static
//! functions, or the closures of one Rust function, can share a name.

use std::cell::RefCell;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, DwTag, Dwarf, Unit, UnitOffset, UnitRef};
use typed_arena::Arena;

use super::slice::Slice;

/// Scopes and references nest far less than this in any real program.
const MAX_STEPS: usize = 32;

type Entry<'u, 'a> = (UnitRef<'u, Slice<'a>>, UnitOffset);

/// The entries of one unit that can contain a function, ascending, each with its own container.
type Scopes = Vec<(UnitOffset, Option<UnitOffset>)>;

/// The name of a file, without its folder, and a line.
pub type Declaration<'a> = (&'a [u8], u64);

/// Its maps go by the addresses of units and of sections, which stay put for `'u`.
pub struct Origins<'u, 'a> {
    storage: &'u Arena<Unit<Slice<'a>>>,
    unit_starts: RefCell<HashMap<usize, Vec<DebugInfoOffset>>>,
    units: RefCell<HashMap<(usize, DebugInfoOffset), &'u Unit<Slice<'a>>>>,
    scopes: RefCell<HashMap<usize, Scopes>>,
}

impl<'u, 'a> Origins<'u, 'a> {
    pub fn new(storage: &'u Arena<Unit<Slice<'a>>>) -> Self {
        Self {
            storage,
            unit_starts: RefCell::default(),
            units: RefCell::default(),
            scopes: RefCell::default(),
        }
    }

    pub fn declaration(&self, entry: Entry<'u, 'a>) -> Option<Declaration<'a>> {
        let attribute = |name| {
            self.chain(entry)
                .find_map(|(unit, offset)| Some((unit, unit.entry(offset).ok()?.attr_value(name)?)))
        };
        let line = attribute(gimli::DW_AT_decl_line)?.1.udata_value()?;
        let (unit, AttributeValue::FileIndex(index)) = attribute(gimli::DW_AT_decl_file)? else {
            return None;
        };
        let path =
            unit.attr_string(unit.line_program.as_ref()?.header().file(index)?.path_name()).ok()?;
        Some((path.slice().rsplit(|&byte| byte == b'/').next()?, line))
    }

    /// The full name of the function that `entry` is an instance of.
    pub fn qualified_name(&self, entry: Entry<'u, 'a>) -> Option<String> {
        let (mut parts, mut next) = (Vec::new(), Some(entry));
        while let Some(entry) = next.filter(|_| parts.len() < MAX_STEPS) {
            let (unit, declaration) = self.chain(entry).last()?;
            parts.push(own_name(unit, declaration)?);
            let mut known = self.scopes.borrow_mut();
            let scopes = known
                .entry(address(unit.unit))
                .or_insert_with(|| scopes_of(unit).unwrap_or_default());
            let index = scopes.binary_search_by_key(&declaration, |scope| scope.0).ok()?;
            next = scopes[index].1.map(|container| (unit, container));
        }
        parts.reverse();
        Some(parts.join("::"))
    }

    /// From an instance to its definition and declaration. With LTO or dwz those are in other units.
    fn chain(&self, entry: Entry<'u, 'a>) -> impl Iterator<Item = Entry<'u, 'a>> {
        let origin = |&(unit, offset): &Entry<'u, 'a>| {
            let entry = unit.entry(offset).ok()?;
            match entry
                .attr_value(gimli::DW_AT_abstract_origin)
                .or(entry.attr_value(gimli::DW_AT_specification))?
            {
                AttributeValue::UnitRef(offset) => Some((unit, offset)),
                AttributeValue::DebugInfoRef(offset) => self.entry_at(unit.dwarf, offset),
                AttributeValue::DebugInfoRefSup(offset) => self.entry_at(unit.dwarf.sup()?, offset),
                _ => None,
            }
        };
        std::iter::successors(Some(entry), origin).take(MAX_STEPS)
    }

    fn entry_at(
        &self,
        dwarf: &'u Dwarf<Slice<'a>>,
        offset: DebugInfoOffset,
    ) -> Option<Entry<'u, 'a>> {
        let mut unit_starts = self.unit_starts.borrow_mut();
        let starts = unit_starts.entry(address(dwarf)).or_insert_with(|| {
            let mut headers = dwarf.units();
            std::iter::from_fn(|| headers.next().ok()??.debug_info_offset()).collect()
        });
        let start = *starts[..starts.partition_point(|start| *start <= offset)].last()?;
        let known = self.units.borrow().get(&(address(dwarf), start)).copied();
        let unit = known.or_else(|| {
            Some(&*self.storage.alloc(dwarf.unit(dwarf.unit_header(start).ok()?).ok()?))
        })?;
        self.units.borrow_mut().insert((address(dwarf), start), unit);
        Some((UnitRef::new(dwarf, unit), offset.to_unit_offset(&unit.header)?))
    }
}

pub fn address<T>(reference: &T) -> usize {
    std::ptr::from_ref(reference).addr()
}

fn is_scope(tag: DwTag) -> bool {
    use gimli::*;
    [
        DW_TAG_namespace,
        DW_TAG_class_type,
        DW_TAG_structure_type,
        DW_TAG_union_type,
        DW_TAG_subprogram,
    ]
    .contains(&tag)
}

fn scopes_of(unit: UnitRef<Slice>) -> gimli::Result<Scopes> {
    let (mut scopes, mut open) = (Vec::new(), Vec::<(isize, UnitOffset)>::new());
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        let Some(entry) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(entry.attributes())?;
        open.truncate(open.partition_point(|scope| scope.0 < depth));
        if is_scope(entry.tag()) {
            scopes.push((offset, open.last().map(|scope| scope.1)));
            open.push((depth, offset));
        }
    }
    Ok(scopes)
}

fn own_name(unit: UnitRef<Slice>, entry: UnitOffset) -> Option<String> {
    let entry = unit.entry(entry).ok()?;
    if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
        return Some(String::from_utf8_lossy(unit.attr_string(name).ok()?.slice()).into_owned());
    }
    let line = entry.attr_value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value());
    Some(match (entry.tag(), line) {
        (gimli::DW_TAG_namespace, _) => "(anonymous namespace)".into(),
        (_, Some(line)) => format!("{{line {line}}}"),
        (_, None) => "{unnamed}".into(),
    })
}
