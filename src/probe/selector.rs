//! What `-f` is given: the name of a function, or a pattern for several.

use std::str::FromStr;

use memchr::memmem;
use regex_lite::Regex;

use crate::symbols::name_parts::{OPERATOR, Syntax, bare};
use crate::symbols::plain_name;

#[derive(Clone, Debug)]
pub struct Selector {
    /// As it was typed.
    pub text: String,
    /// What the name of the binary's file starts with.
    binary: String,
    /// With the `[file.c]` that tells apart functions of one name, if that was given.
    name: String,
    pattern: Option<Regex>,
    /// What every symbol that can fit holds, mangled or not.
    word: String,
}

/// Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Whole,
    /// The name's outer scopes were left out.
    Unqualified,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_file = |part: &str| part.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
        let (binary, name) = (text.split_once(':'))
            .filter(|(binary, name)| is_file(binary) && !name.starts_with(':'))
            .unwrap_or(("", text));
        let name = name.trim().trim_start_matches("::").trim_end_matches(" (inlined)");
        if name.is_empty() {
            return Err("the name of the function is missing".into());
        }
        let plain = plain_name(name);
        let is_regex =
            plain.contains(['^', '$', '|', '\\']) || plain.contains(".*") || plain.contains(".+");
        let is_glob = plain.contains(['*', '?']) && !plain.contains(['(', '<']);
        let pattern = match (is_regex, is_glob) {
            _ if plain.contains(OPERATOR) && !plain.contains(".*") => None,
            (true, _) => Some(plain.to_owned()),
            (_, true) => Some(format!(
                "^{}$",
                regex_lite::escape(plain).replace(r"\*", ".*").replace(r"\?", ".")
            )),
            _ => None,
        };
        let pattern = pattern.map(|it| Regex::new(&it)).transpose();
        let pattern =
            pattern.map_err(|why| format!("it is not a valid regular expression: {why}"))?;
        // Manglings abbreviate operators and the standard library's names.
        let bare = bare(plain);
        let is_spelt_out =
            pattern.is_none() && !bare.contains(OPERATOR) && !bare.starts_with("std::");
        let last =
            Syntax::of(&bare).parts().pop().filter(|it| is_spelt_out && !it.starts_with('{'));
        let mut words =
            last.unwrap_or_default().rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let word = words.find(|word| !word.is_empty()).unwrap_or_default().to_owned();
        Ok(Self { text: text.into(), binary: binary.into(), name: name.into(), pattern, word })
    }
}

impl Selector {
    pub fn name(&self) -> &str {
        plain_name(&self.name)
    }

    pub fn is_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    pub fn looks_in(&self, file_name: &str) -> bool {
        let rest = file_name.strip_prefix(&self.binary);
        self.binary.is_empty()
            || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
    }

    /// Spares most symbols from being demangled.
    pub fn may_fit(&self, symbol: &[u8]) -> bool {
        memmem::find(symbol, self.word.as_bytes()).is_some()
    }

    /// `name` is demangled.
    pub fn fits(&self, name: &str) -> bool {
        self.may_fit(name.as_bytes()) && self.fit(name).is_some()
    }

    /// `name` is demangled.
    pub fn fit(&self, name: &str) -> Option<Fit> {
        let typed = self.name();
        // Go writes the types of a generic function between square brackets.
        let without_types = name.split_once('[').zip(name.rsplit_once(']'));
        let without_types = without_types.map(|((start, _), (_, end))| start.to_owned() + end);
        let forms = [name, &bare(name), without_types.as_deref().unwrap_or(name)];
        let matches = |form: &&str| self.pattern.as_ref().is_some_and(|it| it.is_match(form));
        let ends_in_it = |form: &&str| {
            let scopes = form.strip_suffix(typed);
            scopes.is_some_and(|scopes| scopes.ends_with("::") || scopes.ends_with(['.', '/']))
        };
        match forms.contains(&typed) || forms.iter().any(matches) {
            true => Some(Fit::Whole),
            false => forms.iter().any(ends_in_it).then_some(Fit::Unqualified),
        }
    }

    /// Whether it wants the function that reports show so, among several of one name.
    pub fn wants_among_namesakes(&self, shown: &str) -> bool {
        self.name == self.name() || self.name == shown || shown == plain_name(shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_itself_and_a_pattern_what_it_matches() {
        let (whole, unqualified) = (Some(Fit::Whole), Some(Fit::Unqualified));
        for (text, name, fit) in [
            (" malloc\r", "malloc", whole),
            ("malloc", "_int_malloc", None),
            ("libc:malloc", "malloc", whole),
            ("geo::Box::area", "geo::Box::area(int) const", whole),
            ("geo::Box::area(int) const", "geo::Box::area(int) const", whole),
            ("geo::Box::area(int) const", "geo::Box::area(long) const", None),
            ("Box::area", "geo::Box::area(int) const", unqualified),
            ("area", "geo::subarea(int)", None),
            ("area", "(anonymous namespace)::area(int)", unqualified),
            ("f(char*)", "f(char**)", None),
            ("Row::operator|", "Row::operator|(Row)", whole),
            ("Row::operator*", "Row::operator*=(int)", None),
            ("a::B::drop", "<a::B<u8> as core::ops::Drop>::drop", whole),
            ("main.(*Pool).Get", "main.(*Pool).Get", whole),
            ("Get", "main.(*Pool).Get", unqualified),
            ("main.Sum", "main.Sum[go.shape.int]", whole),
            ("sqlite3_*", "sqlite3_step", whole),
            ("sqlite3_*", "my_sqlite3_step", None),
            ("^handle_(get|put)$", "handle_put", whole),
            ("parse.*", "json::parse_value(int)", whole),
            ("helper [a.c:12]", "helper", whole),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().fit(name), fit, "{text}: {name}");
        }
        assert!(["", "libc:", "^(open"].iter().all(|text| text.parse::<Selector>().is_err()));
    }

    #[test]
    fn a_binary_is_named_by_the_start_of_its_file_name() {
        let selector: Selector = "libc:malloc".parse().unwrap();
        assert!(selector.looks_in("libc.so.6") && !selector.looks_in("libcrypto.so.3"));
    }
}
