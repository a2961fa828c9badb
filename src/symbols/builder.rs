//! Assembles a [`NameTable`], demangling each name once.

use foldhash::HashMap;

use super::demangle;
use crate::intern::Interner;
use crate::sample::names::{FunctionName, Gap, NameTable, Site, SourceFrame};

pub const STUB_SUFFIX: &str = "@plt";

/// The name of a file, without its folder, and a line.
type Declaration<'a> = (&'a [u8], u64);

/// A frame as a binary gives it.
#[derive(Clone, Copy)]
pub struct RawFrame<'a> {
    pub function: RawName<'a>,
    pub declared: Option<Declaration<'a>>,
    pub file: Option<&'a str>,
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RawName<'a> {
    /// From a C, C++ or Rust compiler: perhaps mangled, perhaps with the suffix of a clone.
    Symbol(&'a [u8]),
    Verbatim(&'a [u8]),
    /// The PLT stub for a symbol.
    Stub(&'a [u8]),
    StartingAt(u64),
}

impl<'a> RawFrame<'a> {
    pub fn without_source(function: RawName<'a>) -> Self {
        Self { function, declared: None, file: None, line: 0 }
    }
}

#[derive(Default)]
pub struct TableBuilder<'a> {
    table: NameTable,
    functions: Interner<(FunctionName, Option<Declaration<'a>>)>,
    function_of: HashMap<(RawName<'a>, Option<Declaration<'a>>), u32>,
    files: Interner<&'a str>,
}

impl<'a> TableBuilder<'a> {
    /// Sites must come in ascending order, each with its frames innermost first.
    pub fn push(&mut self, site: Site, frames: impl IntoIterator<Item = RawFrame<'a>>) {
        let frames =
            frames.into_iter().map(|RawFrame { function, declared, file, line }| SourceFrame {
                function: *self
                    .function_of
                    .entry((function, declared))
                    .or_insert_with(|| self.functions.intern((readable(function), declared))),
                file: file.map(|file| self.files.intern(file)),
                line,
            });
        self.table.push(site, frames);
    }

    pub fn finish(mut self, gap: Option<Gap>) -> NameTable {
        self.table.gap = gap;
        self.table.functions = told_apart(&self.functions);
        self.table.files = self.files.iter().map(|file| without_dot_folders(file)).collect();
        self.table
    }
}

/// Functions that share a name get their file after it, and their line too if they share the file.
fn told_apart(functions: &[(FunctionName, Option<Declaration>)]) -> Vec<FunctionName> {
    let mut files_of: HashMap<&FunctionName, Vec<&[u8]>> = HashMap::default();
    for (name, declared) in functions {
        files_of.entry(name).or_default().extend(declared.map(|(file, _)| file));
    }
    let distinct = functions.iter().map(|(function, declared)| {
        match (function, *declared, &*files_of[function]) {
            (FunctionName::Named(name), Some((file, line)), files @ [_, _, ..]) => {
                let shares_file = files.iter().filter(|other| **other == file).count() > 1;
                let line = if shares_file { format!(":{line}") } else { String::new() };
                FunctionName::Named(format!("{name} [{}{line}]", String::from_utf8_lossy(file)))
            }
            _ => function.clone(),
        }
    });
    distinct.collect()
}

/// Undoes [`told_apart`], whose result depends on which other functions were named.
pub fn plain_name(name: &str) -> &str {
    name.strip_suffix(']').and_then(|name| name.rsplit_once(" [")).map_or(name, |(plain, _)| plain)
}

fn readable(name: RawName) -> FunctionName {
    FunctionName::Named(match name {
        RawName::Symbol(symbol) => demangle::readable(&String::from_utf8_lossy(symbol)),
        RawName::Verbatim(name) => String::from_utf8_lossy(name).into_owned(),
        RawName::Stub(symbol) => demangle::readable(&String::from_utf8_lossy(symbol)) + STUB_SUFFIX,
        RawName::StartingAt(offset) => return FunctionName::StartingAt(offset),
    })
}

/// Units reach one header by different routes, which must not make it two files.
fn without_dot_folders(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match (part, parts.last()) {
            (".", _) | ("", Some(_)) => {}
            ("..", Some(&last)) if last != ".." && !last.is_empty() => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_to_a_file_are_straightened() {
        assert_eq!(without_dot_folders("/src/./lib//../include/a.h"), "/src/include/a.h");
        assert_eq!(without_dot_folders("./csu/../../a.c"), "../a.c");
    }
}
