//! OCaml's names: `caml`, the path of modules, the function, and a number that makes it unique.

pub fn demangle(symbol: &str) -> Option<String> {
    let path = symbol
        .strip_prefix("caml")
        .filter(|it| it.starts_with(|c: char| c.is_ascii_uppercase()))?;
    let path = match path.rsplit_once('_') {
        // Anonymous functions have nothing else to tell them apart.
        Some((name, number)) if number.parse::<u32>().is_ok() && !is_anonymous(name) => name,
        _ => path,
    };
    // `$` begins the code of a character that no identifier has. Since 5.3 it also follows the module.
    let path = path.replace("__", ".");
    let mut pieces = path.split('$');
    let mut name = String::from(pieces.next()?);
    for piece in pieces {
        let code = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match code.filter(u8::is_ascii_punctuation) {
            Some(code) => name.extend([char::from(code)].into_iter().chain(piece[2..].chars())),
            None if piece.is_empty() => {}
            None => name.extend(['.'].into_iter().chain(piece.chars())),
        }
    }
    Some(name)
}

fn is_anonymous(name: &str) -> bool {
    name.strip_suffix("fun").is_some_and(|path| path.ends_with(['.', '$']) || path.ends_with("__"))
}
