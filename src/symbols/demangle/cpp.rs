//! C++ names, through cpp_demangle, which does not know C++20's concepts and modules.

use std::fmt;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex_lite::Regex;

/// Mangled names refer back to their own parts, so a short one can expand without limit.
pub const MAX_NAME_BYTES: usize = 16 << 10;
/// A name that no program has, and that cpp_demangle accepts.
const UNKNOWN: &str = "$$";

pub fn demangle(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_return_type();
    symbol.starts_with("_Z").then_some(())?;
    parse(symbol, options).or_else(|| {
        let older = without_cpp20(symbol).filter(|older| older != symbol)?;
        let options = if older.contains(UNKNOWN) { options.no_params() } else { options };
        Some(parse(&older, options)?.replace(UNKNOWN, "?"))
    })
}

fn parse(symbol: &str, options: DemangleOptions) -> Option<String> {
    let mut name = Bounded(String::new());
    Symbol::new(symbol).ok()?.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// Drops the names of modules, and makes each concept the type of a parameter, which is not printed.
/// Both change the numbering of back references, so the later ones among those become unknown.
/// `_ZW5codec4packv` becomes `_Z4packv`.
fn without_cpp20(symbol: &str) -> Option<String> {
    // Digits that are not the length of a name belong to one of these.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:S[0-9A-Z]*_|S[a-z]|Tk|WP?|(?:T|A|fp|U[lt]|Dv)[0-9]+_|L[a-z]n?[0-9]+E|[CD][0-5]|E[0-9]_|[0-9]+|.)").unwrap()
    });
    let (mut older, mut rest) = (String::new(), symbol);
    let (mut is_renumbered, mut is_module) = (false, false);
    // The outermost namespace has the first number, whatever follows it.
    let is_first_part_kept = symbol
        .strip_prefix("_ZN")
        .is_some_and(|it| it.trim_start_matches('K').starts_with(|c: char| c.is_ascii_digit()));
    while let Some(token) = TOKEN.find(rest).map(|found| found.as_str()) {
        let name_bytes = token.parse().unwrap_or(0);
        let whole;
        (whole, rest) = rest.split_at_checked(token.len().checked_add(name_bytes)?)?;
        let was_module = std::mem::replace(&mut is_module, token.starts_with('W'));
        is_renumbered |= is_module || token == "Tk";
        match token.as_bytes() {
            _ if is_module || was_module => {}
            b"Tk" => older += "Tn",
            b"S_" if is_first_part_kept => older += whole,
            [b'S', .., b'_'] if is_renumbered => older += &format!("{}{UNKNOWN}", UNKNOWN.len()),
            _ => older += whole,
        }
    }
    Some(older)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= MAX_NAME_BYTES { Ok(()) } else { Err(fmt::Error) }
    }
}
