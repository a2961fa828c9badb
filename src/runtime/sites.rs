//! Numbers the functions and lines that stacks have been seen at, and names them in the end.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::intern::Interner;
use crate::sample::names::{Gap, NameTable, Site};
use crate::sample::{Language, ScriptSite};
use crate::symbols::{RawFrame, RawName, TableBuilder};

/// Of a name or a path, in characters.
pub const MAX_NAME_LENGTH: u64 = 4096;
/// A program can make new functions without end.
const MAX_BYTES: usize = 128 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// Empty if it has none.
    pub file: String,
    pub first_line: u32,
    /// Whether its name has yet to get those of the classes and functions around it.
    pub lacks_scopes: bool,
}

pub type FunctionId = u32;

#[derive(Default)]
pub struct Sites(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    functions: Interner<Function>,
    /// Functions and lines, innermost first. A site's number is one more than its index.
    sites: Interner<Vec<(FunctionId, u32)>>,
    bytes: usize,
    gaps: Vec<(Language, Gap)>,
}

impl Sites {
    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` once there are too many.
    pub fn function(&self, function: Function) -> Option<FunctionId> {
        let Tables { functions, bytes, .. } = &mut *self.tables();
        functions.find(&function).or_else(|| {
            *bytes = bytes
                .saturating_add(size_of::<Function>() + function.name.len() + function.file.len());
            (*bytes < MAX_BYTES).then(|| functions.intern(function))
        })
    }

    pub fn site(&self, language: Language, lines: Vec<(FunctionId, u32)>) -> ScriptSite {
        let Tables { sites, bytes, .. } = &mut *self.tables();
        let index = sites.find(&lines).or_else(|| {
            *bytes = bytes.saturating_add(size_of_val(&lines) + size_of_val(&*lines));
            (*bytes < MAX_BYTES).then(|| sites.intern(lines))
        });
        ScriptSite { language, number: index.map_or(0, |index| index + 1) }
    }

    pub fn note_gap(&self, language: Language, gap: Gap) {
        let gaps = &mut self.tables().gaps;
        gaps.extend((!gaps.contains(&(language, gap))).then_some((language, gap)));
    }

    pub fn names(
        &self,
        language: Language,
        numbers: &[u64],
        qualify: fn(&mut [Function]),
    ) -> NameTable {
        let mut numbers = numbers.to_vec();
        numbers.sort_unstable();
        let (mut functions, sites) = {
            let tables = self.tables();
            let lines =
                |number: &u64| Some(tables.sites.get(number.checked_sub(1)? as usize)?.clone());
            (tables.functions.to_vec(), Vec::from_iter(numbers.iter().map(lines)))
        };
        qualify(&mut functions);
        let unknown = format!("[unknown {} frames]", language.name());
        let frame = |(function, line): (FunctionId, u32)| {
            let Function { name, file, first_line, .. } = &functions[function as usize];
            let file = Some(&**file).filter(|file| !file.is_empty());
            let declared = file.map(|file| (short_path(file).as_bytes(), u64::from(*first_line)));
            RawFrame { function: RawName::Verbatim(name.as_bytes()), declared, file, line }
        };
        let mut builder = TableBuilder::default();
        for (number, lines) in numbers.into_iter().zip(sites) {
            match lines {
                Some(lines) => builder.push(Site::at(number), lines.into_iter().map(frame)),
                None => builder.push(
                    Site::at(number),
                    [RawFrame::without_source(RawName::Verbatim(unknown.as_bytes()))],
                ),
            }
        }
        builder
            .finish(self.tables().gaps.iter().find(|(of, _)| *of == language).map(|(_, gap)| *gap))
    }
}

/// With its folder, since every package has an `__init__.py` or an `index.js`.
fn short_path(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(index, _)| &path[index + 1..])
}
