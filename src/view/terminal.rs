//! What the place that text goes to can show.

use std::io::IsTerminal;
use std::os::fd::AsFd;

use super::text::paragraph;
use super::tint::Tint;

/// Tables in a pipe or a file may be this wide before names are shortened.
const PIPE_WIDTH: usize = 160;
/// Prose is easier to read in short lines.
const PROSE_WIDTH: usize = 100;
const LEAST_WIDTH: usize = 40;

/// When to use it.
#[derive(Clone, Copy, Debug, Default)]
pub enum Colour {
    /// On a terminal, unless `NO_COLOR` is set.
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug)]
pub struct Terminal {
    pub width: usize,
    /// In a pipe a message stays on one line, where a search can find it.
    pub prose_width: usize,
    /// Whether lines may be drawn with characters beyond ASCII.
    pub unicode: bool,
    pub has_colour: bool,
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// Whether the stream is a terminal that obeys escape sequences.
pub fn is_capable(stream: impl AsFd) -> bool {
    stream.as_fd().is_terminal() && variable("TERM").is_none_or(|name| name != "dumb")
}

impl Terminal {
    pub fn behind(stream: impl AsFd, colour: Colour) -> Self {
        let measured =
            terminal_size::terminal_size_of(&stream).map(|(width, _)| usize::from(width.0));
        let width = measured
            .or_else(|| variable("COLUMNS")?.parse().ok())
            .map(|width: usize| width.max(LEAST_WIDTH));
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .into_iter()
            .find_map(variable)
            .unwrap_or_default()
            .to_lowercase();
        Self {
            width: width.unwrap_or(PIPE_WIDTH),
            prose_width: width.map_or(usize::MAX, |width| width.min(PROSE_WIDTH)),
            unicode: locale.contains("utf-8") || locale.contains("utf8"),
            has_colour: match colour {
                Colour::Auto => variable("NO_COLOR").is_none() && is_capable(&stream),
                Colour::Always => true,
                Colour::Never => false,
            },
        }
    }

    /// Only tables lose their limit. Notes still wrap.
    pub fn keeping_names_whole(self, is_wanted: bool) -> Self {
        Self { width: if is_wanted { usize::MAX } else { self.width }, ..self }
    }

    pub fn ellipsis(self) -> &'static str {
        if self.unicode { "…" } else { ".." }
    }

    /// So many columns long. However short, it can be seen.
    pub fn bar(self, length: f64) -> String {
        if !self.unicode {
            return "#".repeat((length.round() as usize).max(1));
        }
        let eighths = ((8.0 * length).round() as usize).max(1);
        "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
    }

    /// Do this last: painted text can no longer be measured or cut.
    pub fn paint(self, tint: Tint, text: &str) -> String {
        match tint.code().filter(|_| self.has_colour && !text.trim().is_empty()) {
            Some(code) => format!("\x1b[{code}m{text}\x1b[0m"),
            None => text.to_owned(),
        }
    }

    /// `text`, wrapped under a label such as "note: ".
    pub fn message(self, tint: Tint, label: &str, text: &str) -> String {
        self.paint(tint, label) + &paragraph(label, text, self.prose_width)[label.len()..]
    }
}
