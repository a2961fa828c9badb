//! Qualifies the names of inlined C++ functions that have no mangled name.
//!
//! GCC gives none to lambdas, to functions in anonymous namespaces, or to templates instantiated
//! with them. Without their scopes, every lambda of a program would be one `operator()`.

use gimli::{AttributeValue, DwTag, UnitOffset, UnitRef};

use super::Slice;

/// Scopes and references nest far less than this in any real program.
const MAX_STEPS: usize = 32;

/// The entries of one unit that can contain a function, ascending, each with the index of its own.
pub struct Scopes(Vec<(UnitOffset, Option<usize>)>);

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

impl Scopes {
    pub fn of(unit: UnitRef<Slice>) -> gimli::Result<Self> {
        let (mut scopes, mut open) = (Vec::new(), Vec::<(isize, usize)>::new());
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(entry) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(entry.attributes())?;
            open.truncate(open.partition_point(|scope| scope.0 < depth));
            if is_scope(entry.tag()) {
                scopes.push((offset, open.last().map(|scope| scope.1)));
                open.push((depth, scopes.len() - 1));
            }
        }
        Ok(Self(scopes))
    }

    /// The full name of the function that `entry` is an instance of.
    pub fn qualified_name(&self, unit: UnitRef<Slice>, entry: UnitOffset) -> Option<String> {
        let (mut parts, mut next) = (Vec::new(), Some(entry));
        while let Some(entry) = next.filter(|_| parts.len() < MAX_STEPS) {
            let declaration = declaration_of(unit, entry)?;
            let index = self.0.binary_search_by_key(&declaration, |scope| scope.0).ok()?;
            parts.push(own_name(unit, declaration)?);
            next = self.0[index].1.map(|parent| self.0[parent].0);
        }
        parts.reverse();
        Some(parts.join("::"))
    }
}

/// The unit's own entry for what `entry` stands for. `None` if that is in another unit.
fn declaration_of(unit: UnitRef<Slice>, mut entry: UnitOffset) -> Option<UnitOffset> {
    for _ in 0..MAX_STEPS {
        let read = unit.entry(entry).ok()?;
        match read
            .attr_value(gimli::DW_AT_abstract_origin)
            .or(read.attr_value(gimli::DW_AT_specification))
        {
            Some(AttributeValue::UnitRef(next)) => entry = next,
            Some(_) => return None,
            None => return Some(entry),
        }
    }
    None
}

fn own_name(unit: UnitRef<Slice>, entry: UnitOffset) -> Option<String> {
    let entry = unit.entry(entry).ok()?;
    if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
        return Some(unit.attr_string(name).ok()?.to_string_lossy().into_owned());
    }
    let line = entry.attr_value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value());
    Some(match (entry.tag(), line) {
        (gimli::DW_TAG_namespace, _) => "(anonymous namespace)".into(),
        (_, Some(line)) => format!("{{unnamed at line {line}}}"),
        (_, None) => "{unnamed}".into(),
    })
}
