//! Chooses functions by a regular expression, or by a name as a table shows it.

use regex_lite::Regex;

use crate::sample::Marker;

/// As regular expressions, these parts of names would match nearly everything.
const LITERALS: [&str; 8] = [
    "[plt]",
    "[unknown]",
    "[truncated]",
    "[hidden]",
    "[other]",
    "operator||",
    "operator|=",
    "operator|(",
];

#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    pub regex: Result<Regex, regex_lite::Error>,
    shown_name: String,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let literal = |text: String, name: &str| {
            let escaped = regex_lite::escape(name);
            text.replace(&format!("\\{name}"), &escaped).replace(name, &escaped)
        };
        let literals = Marker::ALL.map(Marker::frame_name).into_iter().chain(LITERALS);
        let regex = Regex::new(&literals.fold(text.to_owned(), literal));
        // Where there is no Unicode, a table cuts with two dots.
        let shown_name = without_remark(text)
            .replace("<..>", "<…>")
            .replace("(..)", "(…)")
            .replace("..::", "…::");
        Self { text: text.to_owned(), regex, shown_name }
    }

    pub fn matches(&self, name: &str) -> bool {
        is_shown_as(name, &self.shown_name)
            || match &self.regex {
                Ok(regex) => regex.is_match(name),
                Err(_) => name.contains(&self.text),
            }
    }
}

/// Without the "(inlined)" or "(3 deep)" that a table puts after a name.
fn without_remark(text: &str) -> &str {
    let has_remark = text.ends_with(" (inlined)") || text.ends_with(" deep)");
    text.rsplit_once(" (").filter(|_| has_remark).map_or(text, |(name, _)| name)
}

/// Each ellipsis in `shown` stands for whatever was cut there.
fn is_shown_as(name: &str, shown: &str) -> bool {
    let mut pieces = shown.split('…');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_table_matches_its_function_and_not_its_neighbour() {
        for (text, name, neighbour) in [
            ("app::Index::f(int)", "app::Index::f(int)", "app::Index::f(double)"),
            ("libl.so+0x1100", "libl.so+0x1100", "libl.so+0x11000"),
            ("operator[]", "Row::operator[](int)", "Row::operator()(int)"),
            ("f(char**)", "f(char**)", "f(char*)"),
            ("…::map<…>::at(…) (inlined)", "std::map<int, b>::at(int)", "std::map<int>::end()"),
            ("^ma.n$", "main", "domain"),
            ("[waiting]", "[waiting]", "main"),
            ("[unknown]", "[unknown]", "main"),
            ("operator||(B, B)", "operator||(B, B)", "main"),
            ("..::map<..>::at(..)", "std::map<int, b>::at(int)", "std::map<int>::end()"),
            ("rec (inlined, 41 deep)", "rec", "record"),
        ] {
            let pattern = Pattern::new(text);
            assert!(pattern.matches(name) && !pattern.matches(neighbour), "{text}");
        }
    }
}
