//! The arguments that say where debug data is.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::binary::Search;

#[derive(Debug, Args)]
#[command(next_help_heading = "Symbols and stacks")]
pub struct DebugDataArgs {
    /// Look for debug files in DIR as well as in /usr/lib/debug
    ///
    /// Files are looked up by name and under DIR/.build-id. The option can be repeated.
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, hide_short_help = true)]
    debug_dir: Vec<PathBuf>,

    /// Download missing debug files from the servers in DEBUGINFOD_URLS
    #[arg(long, hide_short_help = true)]
    debuginfod: bool,
}

impl DebugDataArgs {
    pub fn search(&self, root: Option<PathBuf>) -> anyhow::Result<Search> {
        let search =
            Search { root, debug_folders: self.debug_dir.clone(), debuginfod: self.debuginfod };
        search.check().map(|()| search)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Symbols and stacks")]
pub struct SearchArgs {
    #[command(flatten)]
    debug_data: DebugDataArgs,

    /// Leave out the callers that perfmon 0.1 guessed for truncated stacks
    ///
    /// Newer recordings have no guessed callers. A stack deeper than the copied bytes is marked as
    /// truncated.
    #[arg(long, hide_short_help = true)]
    pub no_stack_completion: bool,
}

impl SearchArgs {
    pub fn search(&self, root: Option<PathBuf>) -> anyhow::Result<Search> {
        self.debug_data.search(root)
    }
}
