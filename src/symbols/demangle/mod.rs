//! Turns a linker's symbol into the name that a programmer wrote.

mod cpp;
mod d;
mod ocaml;

/// What compilers append to the pieces and specialised copies of a function.
const CLONE_SUFFIXES: [&str; 12] = [
    "cold",
    "warm",
    "part",
    "isra",
    "constprop",
    "lto_priv",
    "localalias",
    "llvm",
    "__uniq",
    "__part",
    "specialized",
    "argprom",
];

/// The pieces of one function get one name. A name that cannot be demangled is kept.
pub fn readable(symbol: &str) -> String {
    let symbol = without_suffixes(symbol);
    // glibc's name for a function when it is called from inside the library.
    let symbol = symbol.strip_prefix("__GI_").unwrap_or(symbol);
    if symbol.len() > cpp::MAX_NAME_BYTES {
        return symbol.to_owned();
    }
    let demangled = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => Some(format!("{rust:#}")),
        Err(_) => cpp::demangle(symbol)
            .or_else(|| d::demangle(symbol))
            .or_else(|| ocaml::demangle(symbol)),
    };
    demangled.filter(|name| name.len() <= cpp::MAX_NAME_BYTES).unwrap_or_else(|| symbol.to_owned())
}

pub fn can_demangle(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") && !readable(&String::from_utf8_lossy(symbol)).starts_with("_Z")
}

/// What [`readable`] leaves out of the name of a piece or a copy.
pub fn clone_suffix(symbol: &str) -> &str {
    &without_version(symbol)[without_suffixes(symbol).len()..]
}

fn without_version(symbol: &str) -> &str {
    symbol.split_once('@').map_or(symbol, |(name, _)| name)
}

fn without_suffixes(symbol: &str) -> &str {
    let unversioned = without_version(symbol);
    let starts_suffix = |&(dot, _): &(usize, &str)| {
        dot > 0
            && unversioned[dot + 1..]
                .split('.')
                .next()
                .is_some_and(|word| CLONE_SUFFIXES.contains(&word))
    };
    // Rust's legacy mangling writes `::` as `..`, so in such a name only what follows its end counts.
    let hash =
        unversioned.starts_with("_ZN").then(|| unversioned.rfind("17h")).flatten().unwrap_or(0);
    let cut = unversioned.match_indices('.').filter(|(dot, _)| *dot > hash).find(starts_suffix);
    cut.map_or(unversioned, |(dot, _)| &unversioned[..dot])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mangling_and_clone_gives_the_plain_name() {
        for (symbol, name) in [
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123456", "core::fmt::write"),
            ("_ZN25_$LT$a..part..B$u20$C$GT$1f17h0123456789abcdefE", "<a::part::B C>::f"),
            ("_RNvNtCs1234_7mycrate6module4work", "mycrate::module::work"),
            ("_ZN2ns5Shape4areaEi", "ns::Shape::area(int)"),
            ("_ZN2ns5Shape4areaEi.isra.0.cold", "ns::Shape::area(int)"),
            ("_Z3maxIiET_S0_S0_", "max<int>(int, int)"),
            ("_Z5scaleITkSt8integraliEvT_", "scale<int>(int)"),
            ("_ZN3geo4sameITkNS_5ShapeENS_3BoxEEEbRKT_S5_", "geo::same<geo::Box>"),
            ("_Z3sumITkSt14convertible_toIlEiElT_", "sum<int>(int)"),
            ("_ZW5codec4packv", "pack()"),
            ("_ZN2ioW5codecWP4wire6Reader4readEi", "io::Reader::read(int)"),
            ("camlLedger__post_271", "Ledger.post"),
            ("camlStdlib__List.map_462", "Stdlib.List.map"),
            ("camlLedger$fun_301", "Ledger.fun_301"),
            ("camlLedger__$2b$2b_12", "Ledger.++"),
            ("caml_alloc_shr", "caml_alloc_shr"),
            ("_D4shop5Order5totalMFZi", "shop.Order.total"),
            ("_D4shop__T3sumTiZQhFNaNbNiNfAiZi", "shop.sum"),
            ("_D4shop4mainFAAyaZ5innerMFZv", "shop.main.inner"),
            ("_DYNAMIC", "_DYNAMIC"),
            ("parse.constprop.3", "parse"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("main._omp_fn.0", "main._omp_fn.0"),
            ("i", "i"),
            ("_Znot mangled", "_Znot mangled"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }

    #[test]
    fn names_that_explode_or_nest_without_end_stay_mangled() {
        let substitution =
            |n: u32| format!("S{}_", char::from_digit(n, 36).unwrap().to_ascii_uppercase());
        let doublings: String = (0..34).map(|n| format!("S_I{0}{0}E", substitution(n))).collect();
        for symbol in [format!("_Z1f1AIiiE{doublings}"), format!("_Z1f{}i", "P".repeat(100_000))] {
            assert_eq!(readable(&symbol), symbol);
        }
    }
}
