//! Takes parameters, template arguments and traits out of a demangled name.

mod syntax;

use unicode_width::UnicodeWidthStr;

pub use syntax::{OPERATOR, Syntax};

/// With nothing left of its parameters, template arguments and trait.
pub fn bare(name: &str) -> String {
    let name = without_abi_tags(&with_short_thunk(name));
    let name = collapse(&collapse(&name, b'(', ""), b'<', "");
    let mut name = without_trait(&name);
    if let Some(parameters) = Syntax::of(&name).lists(b'(').last()
        && name[parameters.end..]
            .split(' ')
            .all(|word| ["", "const", "volatile", "&", "&&"].contains(&word))
    {
        name.truncate(parameters.start);
    }
    name.replace("::<>", "").replace(" <>", "").replace("<>", "")
}

/// Replaces what is between the outermost brackets that follow a name and start with `open`.
pub fn collapse(name: &str, open: u8, ellipsis: &str) -> String {
    let (mut short, mut copied) = (String::new(), 0);
    for list in Syntax::of(name).lists(open) {
        let inside = list.start + 1..list.end - 1;
        if name[inside.clone()].width() >= ellipsis.width() {
            short.extend([&name[copied..inside.start], ellipsis]);
            copied = inside.end;
        }
    }
    short + &name[copied..]
}

/// The demangler puts the function that a thunk leads to where parameters would be.
pub fn with_short_thunk(name: &str) -> String {
    let short = || {
        let inside = name.strip_prefix("{virtual override thunk(")?.strip_suffix(")}")?;
        Some(format!("thunk to {}", inside.rsplit_once(")}, ")?.1))
    };
    short().unwrap_or_else(|| name.to_owned())
}

pub fn without_abi_tags(name: &str) -> String {
    let mut pieces = name.split("[abi:");
    let first = pieces.next().into_iter();
    first.chain(pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest))).collect()
}

/// `<a::B as c::D>::f` becomes `a::B::f`.
pub fn without_trait(name: &str) -> String {
    let plain = || {
        let (qualified, rest) = Syntax::of(name).qualifier()?;
        let method = rest.strip_prefix("::")?;
        let own_type = match Syntax::of(qualified).find_outside(" as ").last() {
            // A type parameter says nothing.
            Some(1) => &qualified["T as ".len()..],
            Some(&end) => &qualified[..end],
            None => qualified,
        };
        // Without brackets, the method would seem to be that of a function's result.
        Some(match Syntax::of(own_type).find_outside(" -> ").is_empty() {
            true => format!("{own_type}::{method}"),
            false => format!("<{own_type}>::{method}"),
        })
    };
    plain().unwrap_or_else(|| name.to_owned())
}
