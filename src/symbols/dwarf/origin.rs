//! What a function is called, where it was declared, and in which scopes.
//!
//! A name is not always enough. GCC has no mangled name for lambdas or for what is in an anonymous
//! namespace, so all lambdas would be one `operator()`. And static functions, or the closures of one
//! Rust function, can share a name.

use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, DwAt, DwTag, Dwarf, Unit, UnitOffset};

use super::entries::Entries;
use super::sections::{Slice, UnitRef};
use crate::symbols::demangle;

/// Scopes and references nest far less than this in any real program.
const MAX_STEPS: usize = 32;

const SCOPES: [DwTag; 5] = [
    gimli::DW_TAG_namespace,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_subprogram,
];

#[derive(Clone, Default)]
pub struct Function {
    pub name: Option<Arc<[u8]>>,
    /// The name of a file, without its folder, and a line.
    pub declared: Option<(Arc<[u8]>, u64)>,
}

/// A file's DWARF, with the starts of its units.
pub type Indexed<'u> = (&'u Dwarf<Slice<'u>>, &'u [DebugInfoOffset]);

/// An entry in the unit that is being read, or with LTO or dwz in another: by file and by start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    unit: Option<(usize, DebugInfoOffset)>,
    offset: UnitOffset,
}

pub struct Origins<'u> {
    unit: UnitRef<'u>,
    is_cpp: bool,
    /// The unit's own file, and then the supplementary one.
    files: &'u [Indexed<'u>],
    other_units: HashMap<(usize, DebugInfoOffset), Option<Unit<Slice<'u>>>>,
    children: HashMap<Place, Vec<(UnitOffset, DwTag)>>,
    functions: HashMap<UnitOffset, Function>,
}

impl<'u> Origins<'u> {
    pub fn new(unit: UnitRef<'u>, files: &'u [Indexed<'u>]) -> Self {
        let root = unit.entry(unit.header.root_offset()).ok();
        let is_cpp = matches!(
            root.and_then(|root| root.attr_value(gimli::DW_AT_language)),
            Some(AttributeValue::Language(language))
                if language.static_string().is_some_and(|name| name.contains("C_plus_plus"))
        );
        let (other_units, children, functions) = Default::default();
        Self { unit, is_cpp, files, other_units, children, functions }
    }

    /// The function that an entry of the unit is an instance of.
    pub fn function(&mut self, offset: UnitOffset) -> Function {
        if let Some(known) = self.functions.get(&offset) {
            return known.clone();
        }
        let chain = self.chain(Place { unit: None, offset });
        let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
        let name = chain.iter().find_map(|&it| names.iter().find_map(|&name| self.text(it, name)));
        let lacks_scopes = self.is_cpp && name.is_some_and(|name| !demangle::can_demangle(name));
        let qualified = lacks_scopes.then(|| self.qualified_name(chain[0])).flatten();
        let name = qualified.as_deref().map(str::as_bytes).or(name).map(Arc::from);
        let function = Function { name, declared: self.declaration(&chain) };
        self.functions.insert(offset, function.clone());
        function
    }

    fn declaration(&self, chain: &[Place]) -> Option<(Arc<[u8]>, u64)> {
        let first = |name| chain.iter().find_map(|&it| Some((it, self.attribute(it, name)?)));
        let line = first(gimli::DW_AT_decl_line)?.1.udata_value()?;
        let (place, AttributeValue::FileIndex(index)) = first(gimli::DW_AT_decl_file)? else {
            return None;
        };
        let (dwarf, unit) = self.unit_of(place)?;
        let file = unit.line_program.as_ref()?.header().file(index)?;
        let path = dwarf.attr_string(unit, file.path_name()).ok()?;
        Some((path.rsplit(|&byte| byte == b'/').next()?.into(), line))
    }

    fn qualified_name(&mut self, place: Place) -> Option<String> {
        let (mut parts, mut next) = (Vec::new(), Some(place));
        while let Some(place) = next.filter(|_| parts.len() < MAX_STEPS) {
            let declaration = self.chain(place).pop()?;
            parts.push(self.own_name(declaration)?);
            next = self.scope_of(declaration)?;
        }
        parts.reverse();
        Some(parts.join("::"))
    }

    fn own_name(&self, place: Place) -> Option<String> {
        if let Some(name) = self.text(place, gimli::DW_AT_name) {
            return Some(String::from_utf8_lossy(name).into_owned());
        }
        let line = self.attribute(place, gimli::DW_AT_decl_line).and_then(|it| it.udata_value());
        Some(match (self.unit_of(place)?.1.entry(place.offset).ok()?.tag(), line) {
            (gimli::DW_TAG_namespace, _) => "(anonymous namespace)".into(),
            (_, Some(line)) => format!("{{line {line}}}"),
            (_, None) => "{unnamed}".into(),
        })
    }

    /// Descends from the unit's root, since an entry does not say what contains it.
    fn scope_of(&mut self, place: Place) -> Option<Option<Place>> {
        let mut parent = Place { offset: self.unit_of(place)?.1.header.root_offset(), ..place };
        let mut scope = None;
        for _ in 0..MAX_STEPS {
            if !self.children.contains_key(&parent) {
                self.children.insert(parent, self.children_of(parent).unwrap_or_default());
            }
            let children = &self.children[&parent];
            let &(offset, tag) =
                children[..children.partition_point(|child| child.0 <= place.offset)].last()?;
            if offset == place.offset {
                return Some(scope);
            }
            parent.offset = offset;
            scope = SCOPES.contains(&tag).then_some(parent).or(scope);
        }
        None
    }

    fn children_of(&self, parent: Place) -> Option<Vec<(UnitOffset, DwTag)>> {
        let (dwarf, unit) = self.unit_of(parent)?;
        let (mut entries, mut children) =
            (Entries::new(unit.unit_ref(dwarf), Some(parent.offset))?, Vec::new());
        entries.next()?;
        while let Some(entry) = entries.next().filter(|entry| entry.depth > 0) {
            children.extend((entry.depth == 1).then_some((entry.offset, entry.abbreviation.tag())));
            entries.skip_children(&entry);
        }
        Some(children)
    }

    /// From an instance to its definition and its declaration.
    fn chain(&mut self, place: Place) -> Vec<Place> {
        let origin = |&place: &Place| {
            let names = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            match names.into_iter().find_map(|name| self.attribute(place, name))? {
                AttributeValue::UnitRef(offset) => Some(Place { offset, ..place }),
                AttributeValue::DebugInfoRef(offset) => {
                    self.place_at(place.unit.map_or(0, |(file, _)| file), offset)
                }
                AttributeValue::DebugInfoRefSup(offset) => self.place_at(1, offset),
                _ => None,
            }
        };
        std::iter::successors(Some(place), origin).take(MAX_STEPS).collect()
    }

    fn place_at(&mut self, file: usize, offset: DebugInfoOffset) -> Option<Place> {
        let (dwarf, starts) = self.files.get(file)?;
        let start = *starts[..starts.partition_point(|start| *start <= offset)].last()?;
        let read = || dwarf.unit(dwarf.unit_header(start).ok()?).ok();
        let unit = self.other_units.entry((file, start)).or_insert_with(read).as_ref()?;
        Some(Place { unit: Some((file, start)), offset: offset.to_unit_offset(&unit.header)? })
    }

    fn unit_of(&self, place: Place) -> Option<(&'u Dwarf<Slice<'u>>, &Unit<Slice<'u>>)> {
        match place.unit {
            Some(key) => Some((self.files[key.0].0, self.other_units.get(&key)?.as_ref()?)),
            None => Some((self.unit.dwarf, self.unit.unit)),
        }
    }

    fn attribute(&self, place: Place, name: DwAt) -> Option<AttributeValue<Slice<'u>>> {
        let mut raw = self.unit_of(place)?.1.entries_raw(Some(place.offset)).ok()?;
        let all = raw.read_abbreviation().ok()??.attributes();
        let index = all.iter().position(|attribute| attribute.name() == name)?;
        raw.skip_attributes(&all[..index]).ok()?;
        Some(raw.read_attribute(all[index]).ok()?.value())
    }

    fn text(&self, place: Place, name: DwAt) -> Option<&'u [u8]> {
        let (dwarf, unit) = self.unit_of(place)?;
        Some(dwarf.attr_string(unit, self.attribute(place, name)?).ok()?.slice())
    }
}
