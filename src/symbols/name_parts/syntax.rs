//! Finds the brackets and scopes of a demangled name, where `<` and `(` can also spell an operator.

use std::ops::Range;

pub const OPERATOR: &str = "operator";
/// Those that hold a bracket, longest first.
const OPERATOR_SIGNS: [&str; 13] =
    ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"];

pub struct Syntax<'n> {
    name: &'n str,
    /// The name with `_` in place of each sign that is no bracket.
    masked: Vec<u8>,
    /// Each pair of brackets with what it holds, by where it starts.
    groups: Vec<Range<usize>>,
}

impl<'n> Syntax<'n> {
    pub fn of(name: &'n str) -> Self {
        let masked = masked(name);
        Self { name, groups: groups(&masked), masked }
    }

    /// The outermost lists of parameters, if `open` is `(`, or of template arguments, if it is `<`.
    pub fn lists(&self, open: u8) -> impl Iterator<Item = Range<usize>> {
        let follows_name = |at: usize| {
            let ends_name = |last: &u8| {
                last.is_ascii_alphanumeric() || !last.is_ascii() || b"_>)]:*&".contains(last)
            };
            self.masked[..at].last().is_some_and(ends_name)
        };
        let mut end = 0;
        let lists = self.groups.iter().filter(move |group| {
            let is_list =
                group.start >= end && self.masked[group.start] == open && follows_name(group.start);
            end = if is_list { group.end } else { end };
            is_list
        });
        lists.cloned()
    }

    /// What is between the `<` that the name starts with and its `>`, and what follows that.
    pub fn qualifier(&self) -> Option<(&'n str, &'n str)> {
        let end = self.groups.first().filter(|it| it.start == 0 && self.masked[0] == b'<')?.end;
        Some((&self.name[1..end - 1], &self.name[end..]))
    }

    /// Where `text` is found outside all brackets.
    pub fn find_outside(&self, text: &str) -> Vec<usize> {
        let (mut groups, mut end) = (self.groups.iter().peekable(), 0);
        let is_outside = |&at: &usize| {
            while let Some(group) = groups.next_if(|group| group.start < at) {
                end = end.max(group.end);
            }
            at >= end
        };
        self.name.match_indices(text).map(|(at, _)| at).filter(is_outside).collect()
    }

    /// The scopes from the outermost in, and then the function itself.
    pub fn parts(&self) -> Vec<&'n str> {
        let (mut parts, mut start) = (Vec::new(), 0);
        for at in self.find_outside("::") {
            let part = &self.name[start..at];
            // The type that a conversion gives is part of its name.
            if !part.starts_with("operator ") || part.trim_end_matches(" const").ends_with(')') {
                parts.push(part);
                start = at + "::".len();
            }
        }
        parts.push(&self.name[start..]);
        parts
    }
}

fn masked(name: &str) -> Vec<u8> {
    let mut masked = name.as_bytes().to_vec();
    // Rust's legacy mangling has a dot for the dash.
    for (at, arrow) in name.match_indices("->").chain(name.match_indices(" .> ")) {
        masked[at..at + arrow.len()].fill(b'_');
    }
    for (at, _) in name.match_indices(OPERATOR) {
        if !name[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_') {
            let start = at + OPERATOR.len();
            masked[start..start + sign_length(&name[start..])].fill(b'_');
        }
    }
    masked
}

/// Of the operator's sign that `text` starts with, and of any space before its template arguments.
fn sign_length(text: &str) -> usize {
    let is_whole = |rest: &&str| rest.is_empty() || rest.starts_with(|c| "(<[ ,>):@".contains(c));
    let rest = OPERATOR_SIGNS.iter().find_map(|sign| text.strip_prefix(sign).filter(is_whole));
    let rest = rest.unwrap_or_else(|| text.trim_start_matches(|c| "+-*/%^&|~!=,".contains(c)));
    text.len() - rest.len() + usize::from(rest.starts_with(" <"))
}

fn groups(masked: &[u8]) -> Vec<Range<usize>> {
    let (mut groups, mut open) = (Vec::new(), Vec::<usize>::new());
    for (at, &sign) in masked.iter().enumerate() {
        let opener = match sign {
            // A template argument can compare or shift, as in `(N)<(4)`.
            b'<' if masked[..at].ends_with(b")") || masked[..at].ends_with(b")<") => continue,
            b'>' if masked[at + 1..].starts_with(b"=") => continue,
            b'<' | b'(' | b'[' | b'{' => {
                open.push(at);
                continue;
            }
            b'>' => b'<',
            b')' => b'(',
            b']' => b'[',
            b'}' => b'{',
            _ => continue,
        };
        while opener != b'<' && open.pop_if(|start| masked[*start] == b'<').is_some() {}
        groups.extend(open.pop_if(|start| masked[*start] == opener).map(|start| start..at + 1));
    }
    groups.sort_unstable_by_key(|group| group.start);
    groups
}
