//! What the place that text goes to can show.

use std::os::fd::AsFd;

/// Tables in a pipe or a file may be this wide before names are shortened.
const PIPE_WIDTH: usize = 160;
/// Prose is easier to read in short lines.
const PROSE_WIDTH: usize = 100;
const LEAST_WIDTH: usize = 40;

#[derive(Clone, Copy, Debug)]
pub struct Terminal {
    pub width: usize,
    /// In a pipe a message stays on one line, where a search can find it.
    pub prose_width: usize,
    /// Whether lines may be drawn with characters beyond ASCII.
    pub unicode: bool,
}

impl Terminal {
    pub fn behind(stream: impl AsFd) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let measured =
            terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0));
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
        }
    }

    pub fn ellipsis(self) -> &'static str {
        if self.unicode { "…" } else { ".." }
    }
}
