//! Chooses functions by a regular expression, or by a name as a view shows it.
//!
//! `view/flame/pattern.js` follows the same rules, and the tests hold the two together.

use regex_lite::Regex;

use crate::symbols::name_parts::bare;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    pub regex: Result<Regex, regex_lite::Error>,
    shown_name: String,
}

impl Pattern {
    /// As regular expressions, these parts of names would match far more than was meant.
    pub const LITERALS: &[&str] = &[
        "[waiting]",
        "[preempted]",
        "[unsampled]",
        "[plt]",
        "[unknown]",
        "[truncated]",
        "[hidden]",
        "[other]",
        "++",
        "**",
        "()",
        "operator+",
        "operator[]",
        "operator||",
        "operator|=",
        "operator|(",
    ];

    pub fn new(text: &str) -> Self {
        let literal = |text: String, name: &&str| {
            text.replace(&format!("\\{name}"), name).replace(name, &regex_lite::escape(name))
        };
        let literals = if is_bracketed_name(text) { &[text] } else { Self::LITERALS };
        let regex = Regex::new(&literals.iter().fold(text.to_owned(), literal));
        // Where there is no Unicode, a table cuts with two dots.
        let shown_name = without_remark(text)
            .replace("<..>", "<…>")
            .replace("(..)", "(…)")
            .replace("..::", "…::");
        Self { text: text.to_owned(), regex, shown_name }
    }

    pub fn matches(&self, name: &str) -> bool {
        let is_match = match &self.regex {
            Ok(regex) => regex.is_match(name),
            Err(_) => name.contains(&self.text),
        };
        is_match
            || holds(name, &self.shown_name)
            || (name.contains(['<', '(', '[']) && holds(&bare(name), &self.shown_name))
    }
}

/// Such as `[unknown Python frames]`. Nobody means a class of letters by that.
fn is_bracketed_name(text: &str) -> bool {
    let inside = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
    inside.len() >= 3
        && inside.starts_with(|c: char| c.is_ascii_alphabetic())
        && inside.chars().all(|c| c.is_ascii_alphabetic() || " .".contains(c))
}

/// Without the "(inlined)" or "(3 deep)" that a table puts after a name.
fn without_remark(text: &str) -> &str {
    let has_remark = text.ends_with(" (inlined)") || text.ends_with(" deep)");
    text.rsplit_once(" (").filter(|_| has_remark).map_or(text, |(name, _)| name)
}

/// Whether `shown` is in `name` as whole words. Each ellipsis stands for whatever was cut there.
fn holds(name: &str, shown: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let splits_word = |at: usize| name[..at].ends_with(is_word) && name[at..].starts_with(is_word);
    let last = shown.matches('…').count();
    let find = |from: usize, (index, piece): (usize, &str)| {
        let spans =
            name[from..].match_indices(piece).map(|(at, _)| (from + at, from + at + piece.len()));
        let cuts_word = |&(start, end): &(usize, usize)| {
            start < end
                && ((index == 0 && splits_word(start)) || (index == last && splits_word(end)))
        };
        Some(spans.into_iter().find(|span| !cuts_word(span))?.1)
    };
    shown.split('…').enumerate().try_fold(0, find).is_some()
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
            ("Index::f(int)", "app::Index::f(int)", "app::BigIndex::f(int)"),
            ("map::at", "std::map<int, b>::at(int)", "std::map<int, b>::end()"),
            ("parse()", "parse()", "parse_header(int)"),
            ("operator++", "It::operator++(int)", "It::operator=(It)"),
            ("operator()", "Less::operator()(int)", "Less::operator<(int)"),
            ("[unknown Java frames]", "[unknown Java frames]", "main"),
            ("rec (inlined, 41 deep)", "rec", "record"),
        ] {
            let pattern = Pattern::new(text);
            assert!(pattern.matches(name) && !pattern.matches(neighbour), "{text}");
        }
    }
}
