//! The arguments of `completions`.

use std::ffi::OsString;

use clap::{Args, ValueEnum};

use super::cursor::Cursor;

/// Print a completion script for a shell
///
/// The script completes subcommands, options and their values, this machine's events, recordings,
/// and then the measured command with its own arguments. It asks perfmon at each Tab, so it knows
/// the options of whichever version is installed.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon completions bash > ~/.local/share/bash-completion/completions/perfmon
  perfmon completions zsh > ~/.zfunc/_perfmon
  perfmon completions fish > ~/.config/fish/completions/perfmon.fish

Exit status:
  0 on success, 1 on failure, and 2 for bad usage.")]
pub struct CompletionsArgs {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    pub shell: Shell,

    /// Used by the completion scripts: the words after `perfmon`, up to the cursor
    #[arg(last = true, hide = true)]
    words: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl CompletionsArgs {
    pub fn cursor(&self) -> Option<Cursor> {
        let words: Vec<_> = self.words.iter().map(|word| word.display().to_string()).collect();
        words.split_last().map(|(word, earlier)| Cursor::after(earlier, word))
    }
}
