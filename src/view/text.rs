//! Keeps names from binaries and recordings as plain text, wherever they are written.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

/// Escapes whatever a terminal would act on, and the marks that reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Spreadsheets run a cell that starts like a formula, unless an apostrophe marks it as text.
pub fn spreadsheet_cell(text: &str) -> String {
    let mark = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{mark}{}", printable(text))
}

/// A command as it could be typed into a shell.
pub fn shell_words<S: AsRef<str>>(words: &[S]) -> String {
    let quote = |word: &S| {
        let word = word.as_ref();
        let is_plain = !word.is_empty()
            && word.chars().all(|c| c.is_alphanumeric() || "_-+=./:,@%".contains(c));
        if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// "a", "a and b", "a, b and c".
pub fn listed<S: AsRef<str>>(items: &[S]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, first @ [_, ..])) => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

/// Wraps `text` under a hanging `label`. What is between backticks stays on one line, to be copied.
pub fn paragraph(label: &str, text: &str, width: usize) -> String {
    let (mut wrapped, mut column, mut in_code) = (label.to_owned(), label.width(), false);
    let text = printable(text);
    let words = text.split(|c| {
        in_code ^= c == '`';
        c == ' ' && !in_code
    });
    for word in words {
        if column > label.width() && column + 1 + word.width() > width {
            column = label.width();
            wrapped += &format!("\n{:column$}", "");
        } else if column > label.width() {
            wrapped.push(' ');
            column += 1;
        }
        wrapped += word;
        column += word.width();
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_names_stay_text() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), r"a\u{1b}[2J\nb\u{202e}é");
        assert_eq!(spreadsheet_cell("=cmd|'/C calc'!A0"), "'=cmd|'/C calc'!A0");
        assert_eq!(spreadsheet_cell("operator="), "operator=");
        assert_eq!(shell_words(&["sh", "-c", "echo '$x'", ""]), r"sh -c 'echo '\''$x'\''' ''");
    }

    #[test]
    fn a_paragraph_hangs_and_keeps_commands_whole() {
        assert_eq!(
            paragraph("note: ", "one two three `a b c` four", 20),
            "note: one two three\n      `a b c` four"
        );
    }
}
