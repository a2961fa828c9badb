//! Shortens names to fit a column, giving up the least telling parts first.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::text::{printable, shell_words};
use crate::symbols::name_parts::{
    OPERATOR, Syntax, bare, collapse, with_short_thunk, without_abi_tags, without_trait,
};

/// Less than this of a name says more by its start than by both its ends.
const LEAST_WIDTH_FOR_ENDS: usize = 12;
/// Less than this of a scope says nothing.
const LEAST_SCOPE_WIDTH: usize = 7;

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The paths in it lose their folders before anything else is cut.
pub fn shorten_command(words: &[String], width: usize, ellipsis: &str) -> String {
    let whole = printable(&shell_words(words)).into_owned();
    if whole.width() <= width {
        return whole;
    }
    let is_path = |word: &str| word.starts_with('/') && !word.ends_with('/') && !word.contains(' ');
    let words: Vec<_> =
        words.iter().map(|word| if is_path(word) { file_name(word) } else { word }).collect();
    shorten(&printable(&shell_words(&words)), width, ellipsis)
}

/// Drops parameters, then template arguments, then leading scopes, and only then plain characters.
pub fn shorten_function(name: &str, width: usize, ellipsis: &str) -> String {
    let steps: [&dyn Fn(&str) -> String; 6] = [
        &with_short_thunk,
        &without_abi_tags,
        &|name| collapse(name, b'(', ellipsis),
        &|name| collapse(name, b'<', ellipsis),
        &without_trait,
        &|name| name.replace(&format!("::<{ellipsis}>"), ""),
    ];
    let mut short = name.to_owned();
    for step in steps {
        if short.width() <= width {
            return short;
        }
        short = step(&short);
    }
    if short.width() <= width {
        return short;
    }
    let parts = Syntax::of(&short).parts();
    // A name such as `run` or `{closure#0}` says nothing without the scope around it.
    let least = if is_call_of_lambda(&parts) { 3 } else { 2 };
    (least..parts.len())
        .map(|kept| format!("{ellipsis}::{}", parts[parts.len() - kept..].join("::")))
        .take_while(|rest| rest.width() <= width)
        .last()
        .unwrap_or_else(|| innermost(&Syntax::of(&bare(name)).parts(), width, ellipsis))
}

fn is_call_of_lambda(parts: &[&str]) -> bool {
    matches!(parts, [.., scope, last] if scope.starts_with("{lambda") && last.starts_with("operator()"))
}

/// The last of a bare name's parts, with as much of its scope as there is room for.
fn innermost(parts: &[&str], width: usize, ellipsis: &str) -> String {
    // Every lambda is called by the same operator.
    let parts = &parts[..parts.len() - usize::from(is_call_of_lambda(parts))];
    if let [.., scope, last] = parts
        && let Some(room) = width.checked_sub(last.width() + "::".len())
        && room >= scope.width().min(LEAST_SCOPE_WIDTH)
    {
        return format!("{}::{last}", shorten_end(scope, room, ellipsis));
    }
    let telling = parts.iter().rfind(|part| !part.starts_with('{')).or(parts.last());
    let telling = telling.copied().unwrap_or_default();
    let start_says_most = width < LEAST_WIDTH_FOR_ENDS && !telling.starts_with(OPERATOR);
    let cut = if start_says_most { shorten_end } else { shorten };
    cut(telling, width, ellipsis)
}

/// Cuts off the end.
pub fn shorten_end(text: &str, width: usize, ellipsis: &str) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    fitting(text.chars(), width.saturating_sub(ellipsis.width()))
        .into_iter()
        .chain(ellipsis.chars())
        .collect()
}

fn fitting(characters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
    characters
        .take_while(|c| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some())
        .collect()
}

/// Cuts out the middle.
pub fn shorten(text: &str, width: usize, ellipsis: &str) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(ellipsis.width());
    let (head, tail) =
        (fitting(text.chars(), room / 2), fitting(text.chars().rev(), room - room / 2));
    head.into_iter().chain(ellipsis.chars()).chain(tail.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_telling_parts_go_first() {
        let cpp = "std::vector<int, std::allocator<int> >::push_back(int const&)";
        let rust = "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop";
        for (name, width, short) in [
            (cpp, 80, cpp),
            (cpp, 55, "std::vector<int, std::allocator<int> >::push_back(…)"),
            (cpp, 30, "std::vector<…>::push_back(…)"),
            (cpp, 17, "vector::push_back"),
            (cpp, 16, "push_back"),
            ("llvm::ModuleToPostOrderAdaptor::run(llvm::Module&)", 20, "ModuleToPostOr…::run"),
            (
                "<a::spawn<b::C>::{closure#1} as c::FnOnce<()>>::call_once",
                36,
                "a::spawn<…>::{closure#1}::call_once",
            ),
            ("rustc_interface::passes::analysis::{closure#0}", 8, "analysis"),
            ("a_very_long_plain_c_function", 8, "a_very_…"),
            (
                "<T as core::slice::SliceContains>::slice_contains",
                32,
                "…::SliceContains::slice_contains",
            ),
            (rust, 30, "alloc::vec::Vec<…>::drop"),
            (
                "(anonymous namespace)::Less::operator()(int, int) const",
                40,
                "…::Less::operator()(…) const",
            ),
            ("a_very_long_plain_c_function", 13, "a_very…nction"),
            ("漢字漢字漢字漢字", 13, "漢字漢…字漢字"),
        ] {
            assert_eq!(shorten_function(name, width, "…"), short);
        }
    }

    #[test]
    fn an_operator_keeps_its_name_at_every_width_that_has_room_for_it() {
        let signs = "[] () < << <= <<= <=> > >> >= >>= -> ->* - -- * , == && ~".split(' ');
        let words = [" new", " new[]", " delete[]", " bool", " void*", " a::Text", "\"\" _km"];
        let text = "std::basic_string<char, std::allocator<char> >";
        for own in signs.chain(words).map(|sign| format!("operator{sign}")) {
            let gap = if own.ends_with('<') { " " } else { "" };
            for (name, expected) in [
                (format!("std::map<{text}, int>::{own}({text}&&) const &"), "std::map"),
                (format!("std::{own}{gap}<{text} >({text} const&, int)"), "std"),
                (format!("a::Row::{own}[abi:cxx11]({text})"), "a::Row"),
            ] {
                assert_eq!(bare(&name), format!("{expected}::{own}"));
                for width in own.len()..name.len() {
                    let short = shorten_function(&name, width, "…");
                    assert!(short.contains(&own) && short.width() <= width, "{name}: {short}");
                }
            }
        }
    }

    #[test]
    fn lambdas_tags_and_function_types_are_not_taken_for_scopes() {
        let lambda =
            "app::Index::sort(a::Order)::{lambda(a::Row const&)#2}::operator()(a::Row) const";
        let pointer = "<fn(a::In) -> a::Out<u8> as core::ops::FnOnce<(a::In,)>>::call_once";
        for (name, width, short) in [
            (lambda, 50, "…::sort(…)::{lambda(…)#2}::operator()(…) const"),
            (lambda, 30, "sort()::{lambda()#2}"),
            ("app::Index::name[abi:cxx11](std::locale const&)", 20, "app::Index::name(…)"),
            ("std::operator< <char, std::less<char> >(a::B)", 24, "std::operator< <…>(…)"),
            ("std::operator<<char, std::less<char> >(a::B)", 24, "std::operator<<…>(…)"),
            ("a::Version::operator<=>(a::Version)", 10, "oper…or<=>"),
            ("a::Small<(N)<(4), b::C>::get(b::C)", 20, "a::Small<…>::get(…)"),
            ("a::cooperator<b::Long>::run(b::Long)", 25, "a::cooperator<…>::run(…)"),
            (
                "{virtual override thunk({offset(-16)}, a::Row::~Row())}",
                30,
                "thunk to a::Row::~Row()",
            ),
            ("a::drop<b::Map<fn(b::In) .> b::Out>>", 12, "a::drop<…>"),
            (pointer, 35, "<fn(…) -> a::Out<…>>::call_once"),
            ("a::b::call::<fn() -> a::Out, c::D>", 16, "a::b::call::<…>"),
            ("<(a::Left, a::Right) as a::Pair>::swap", 16, "(a::Left,…::swap"),
        ] {
            assert_eq!(shorten_function(name, width, "…"), short);
        }
    }

    #[test]
    fn a_long_command_keeps_its_program_and_options() {
        let words = ["/opt/toolchain/bin/rustc", "-O", "/home/me/src/lib.rs"].map(String::from);
        assert_eq!(shorten_command(&words, 20, "…"), "rustc -O lib.rs");
        assert_eq!(shorten_command(&words, 80, "…"), words.join(" "));
    }
}
