//! Shortens names to fit a column, giving up the least telling parts first.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Drops parameters, then template arguments, then leading scopes, and only then plain characters.
pub fn shorten_function(name: &str, width: usize, ellipsis: &str) -> String {
    let steps: [&dyn Fn(&str) -> String; 4] = [
        &|name| collapse(name, ('(', ')'), ellipsis),
        &|name| collapse(name, ('<', '>'), ellipsis),
        &|name| without_trait(name),
        &|name| name.replace(&format!("::<{ellipsis}>"), ""),
    ];
    let mut name = name.to_owned();
    for step in steps {
        if name.width() <= width {
            return name;
        }
        name = step(&name);
    }
    if name.width() <= width {
        return name;
    }
    let inner_scopes =
        name.match_indices("::").map(|(position, _)| format!("{ellipsis}{}", &name[position..]));
    // A closure or an operator says nothing without the scope around it.
    let telling = inner_scopes.filter(|rest| {
        rest.matches("::").count() > 1 || !(rest.contains('{') || rest.contains("operator"))
    });
    telling
        .into_iter()
        .find(|rest| rest.width() <= width)
        .unwrap_or_else(|| shorten(&name, width, ellipsis))
}

/// Replaces what is between the outermost brackets that follow a name.
fn collapse(name: &str, (open, close): (char, char), ellipsis: &str) -> String {
    let (mut short, mut inside, mut depth) = (String::new(), String::new(), 0);
    for c in name.chars() {
        let follows_name = short
            .ends_with(|last: char| last.is_alphanumeric() || "_>):".contains(last))
            && !short.ends_with("operator");
        if c == open && (depth > 0 || follows_name) {
            depth += 1;
        }
        if depth == 0 {
            short.push(c);
            continue;
        }
        // The arrow of a function type closes nothing.
        depth -= i32::from(c == close && !inside.ends_with('-'));
        inside.push(c);
        if depth == 0 {
            let collapsed = format!("{open}{ellipsis}{close}");
            short += if inside.width() < collapsed.width() { &inside } else { &collapsed };
            inside.clear();
        }
    }
    short + &inside
}

/// `<a::B as c::D>::f` becomes `a::B::f`.
fn without_trait(name: &str) -> String {
    let plain = || {
        let (qualified, method) = name.strip_prefix('<')?.split_once(">::")?;
        Some(format!(
            "{}::{method}",
            qualified.split_once(" as ").map_or(qualified, |(own_type, _)| own_type)
        ))
    };
    plain().unwrap_or_else(|| name.to_owned())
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
            (cpp, 16, "…::push_back(…)"),
            (rust, 30, "alloc::vec::Vec<…>::drop"),
            (
                "(anonymous namespace)::Less::operator()(int, int) const",
                40,
                "…::Less::operator()(…) const",
            ),
            ("a_very_long_plain_c_function", 11, "a_ver…ction"),
            ("漢字漢字漢字漢字", 9, "漢字…漢字"),
        ] {
            assert_eq!(shorten_function(name, width, "…"), short);
        }
    }
}
