//! Flame graphs: a picture, and a page to explore.

pub mod page;
pub mod picture;

use serde::Serialize;

use crate::profile::Profile;
use crate::profile::breakdown::Code;
use crate::sample::{Language, Marker};

/// What decides a frame's colour.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    User,
    Script,
    Kernel,
    Wait,
    /// Of a wait.
    Cause,
    Unsampled,
    /// The callers that a truncated stack lacks.
    Neutral,
}

impl Kind {
    fn of(profile: &Profile, code: Option<&Code>) -> Self {
        let Some(&Code { function, binary: Some(binary), .. }) = code else { return Self::Neutral };
        let is_script = Language::ALL.iter().any(|it| it.binary() == profile.string(binary));
        match profile.marker(binary) {
            Some(Marker::Unsampled) => Self::Unsampled,
            Some(_) if function == Some(binary) => Self::Wait,
            Some(_) => Self::Cause,
            None if profile.is_kernel(binary) => Self::Kernel,
            None if is_script => Self::Script,
            None => Self::User,
        }
    }
}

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
