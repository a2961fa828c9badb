//! Flame graphs: a picture, and a page to explore.

pub mod page;
pub mod picture;

/// For text and attributes in HTML and XML.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(c)),
        // XML forbids these two.
        '\u{fffe}' | '\u{ffff}' => '\u{fffd}'.to_string(),
        _ => c.to_string(),
    };
    super::text::printable(text).chars().map(escape).collect()
}
