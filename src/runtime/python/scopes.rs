//! Before 3.11 a code object has only its own name. Its source has the classes and functions around it.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;

use crate::binary::Bytes;
use crate::runtime::sites::Function;

const MAX_SOURCE_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 100;
const MAX_OWN_NAME_BYTES: usize = 256;

/// A function whose source is gone or has changed keeps its own name.
pub fn qualify_names(functions: &mut [Function]) {
    let mut files = HashMap::default();
    for Function { name, file, first_line, .. } in functions.iter_mut().filter(|it| it.lacks_scopes)
    {
        let names = files.entry(file.clone()).or_insert_with(|| {
            let source =
                Bytes::read(Path::new(file)).ok().filter(|source| source.len() <= MAX_SOURCE_BYTES);
            source.map(|source| definitions(&String::from_utf8_lossy(&source))).unwrap_or_default()
        });
        let found = match name.as_str() {
            "<module>" => None,
            // A lambda or a comprehension.
            _ if name.starts_with('<') => names
                .scopes
                .range(..=*first_line)
                .next_back()
                .map(|(_, scope)| format!("{scope}{name}")),
            _ => names
                .by_line
                .get(first_line)
                .filter(|found| found.rsplit('.').next() == Some(name))
                .cloned(),
        };
        *name = found.unwrap_or(std::mem::take(name));
    }
}

#[derive(Default)]
pub struct Definitions {
    /// Qualified names, by the line at which each definition or its first decorator stands.
    by_line: HashMap<u32, String>,
    /// What goes before the names that are defined from each line on.
    scopes: BTreeMap<u32, String>,
}

pub fn definitions(source: &str) -> Definitions {
    // The scopes that are open, each with its indentation and what it puts before a name.
    let (mut open, mut names) = (Vec::<(usize, String)>::new(), Definitions::default());
    let (mut decorated_at, mut lexer) = (None, Lexer::default());
    for (number, line) in (1..).zip(source.lines()) {
        let (is_continued, text) = (lexer.is_within_statement(), line.trim_start());
        lexer.pass(text);
        if is_continued || text.is_empty() || text.starts_with('#') {
            continue;
        }
        let indentation = line.len() - text.len();
        while open.pop_if(|(outer, _)| *outer >= indentation).is_some() {}
        // Python itself allows no deeper nesting.
        open.truncate(MAX_DEPTH);
        let first_line = decorated_at.take().unwrap_or(number);
        let mut words = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !["", "async"].contains(word));
        match (words.next(), words.next()) {
            _ if text.starts_with('@') => decorated_at = Some(first_line),
            (Some(keyword @ ("def" | "class")), Some(name)) if name.len() < MAX_OWN_NAME_BYTES => {
                let name = format!("{}{name}", open.last().map_or("", |(_, prefix)| prefix));
                open.push((
                    indentation,
                    name.clone() + if keyword == "def" { ".<locals>." } else { "." },
                ));
                names.by_line.insert(first_line, name);
            }
            _ => {}
        }
        let scope = open.last().map_or("", |(_, prefix)| prefix);
        if names.scopes.last_key_value().is_none_or(|(_, last)| last != scope) {
            names.scopes.insert(number, scope.into());
        }
    }
    names
}

/// Knows only enough to tell where statements begin.
#[derive(Default)]
struct Lexer {
    brackets: u32,
    quote: Option<&'static str>,
    is_joined: bool,
}

impl Lexer {
    fn is_within_statement(&self) -> bool {
        self.brackets > 0 || self.quote.is_some() || self.is_joined
    }

    fn pass(&mut self, line: &str) {
        let mut rest = line.as_bytes();
        self.is_joined = false;
        while let Some(&first) = rest.first() {
            let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| {
                rest.starts_with(quote.as_bytes()) && self.quote.is_none_or(|open| open == *quote)
            });
            match (first, quote) {
                (b'\\', _) => self.is_joined = rest.len() == 1,
                (_, Some(quote)) => self.quote = self.quote.xor(Some(quote)),
                _ if self.quote.is_some() => {}
                (b'#', _) => return,
                (b'(' | b'[' | b'{', _) => self.brackets += 1,
                (b')' | b']' | b'}', _) => self.brackets = self.brackets.saturating_sub(1),
                _ => {}
            }
            rest = rest
                .get(quote.map_or(1 + usize::from(first == b'\\'), str::len)..)
                .unwrap_or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_qualname() {
        let source = "class A:\n  '''\nclass Quoted:\n'''\n  @one(\n1)\n  @two\n  async def f(\n):\n    def g(): '('\n# def\n  if x:\n    def h(): 0\ndef top(): 0\n";
        let Definitions { by_line, scopes } = definitions(source);
        assert_eq!([&scopes[&10], &scopes[&12]], ["A.f.<locals>.g.<locals>.", "A."]);
        let mut names = Vec::from_iter(by_line);
        names.sort();
        let expected = [(1, "A"), (5, "A.f"), (10, "A.f.<locals>.g"), (13, "A.h"), (14, "top")];
        assert_eq!(names, expected.map(|(line, name)| (line, name.to_owned())));
    }
}
