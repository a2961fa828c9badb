//! A command that was given as one argument, split as a shell would but without running one.

use std::ffi::OsString;

use crate::usage::{UsageError, bad_usage};

/// Refuses whatever a shell would have acted on, as passing it on would measure something else.
pub fn split(text: &str) -> Result<Vec<OsString>, UsageError> {
    let text = text.trim();
    let Some(words) = shlex::split(text) else {
        bad_usage!("the command `{text}` has an unclosed quote, or ends in a backslash")
    };
    if let Some(character) = first_for_a_shell(text) {
        bad_usage!(
            "the {character} in `{text}` needs a shell, and none is used; add --shell, or put \
             the {character} in single quotes to pass it on as it is"
        );
    }
    match words.first() {
        None => bad_usage!("one of the commands is empty"),
        Some(first) if is_assignment(first) => {
            bad_usage!("setting a variable needs a shell; write `env {text}`, or add --shell")
        }
        Some(_) => Ok(words.into_iter().map(OsString::from).collect()),
    }
}

fn first_for_a_shell(text: &str) -> Option<char> {
    let (mut characters, mut quote, mut previous) = (text.chars(), None, ' ');
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (None, '\'' | '"') => quote = Some(character),
            (_, '$' | '`') => return Some(character),
            (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '*' | '\n') => return Some(character),
            (None, '~') if previous.is_whitespace() => return Some(character),
            _ => {}
        }
        previous = character;
    }
    None
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_characters_are_text_and_bare_ones_are_refused() {
        assert_eq!(
            split(r#" grep 'a|$b' "c; \$d" e\ \* HEAD~1 x=y "#).unwrap(),
            ["grep", "a|$b", "c; $d", "e *", "HEAD~1", "x=y"]
        );
        for text in ["a | b", "a>b", "a \"$b\"", "ls *.c", "~/a", "a 'b'; c", "A=1 b", "a\nb"] {
            assert!(split(text).unwrap_err().0.contains("--shell"), "{text}");
        }
    }
}
