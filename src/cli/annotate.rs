//! The arguments of `annotate`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::filter::{InputArgs, ProfileArgs};
use super::perf_defaults;
use super::values::source_map;

/// Show a function's source with the cost of each line
///
/// Self is the cost of a line's own instructions and of what was inlined there, and Total adds the
/// calls that it makes. Both are percentages of the whole profile.
#[derive(Debug, Args)]
#[command(args = perf_defaults::flags(perf_defaults::ANNOTATE))]
#[command(after_long_help = "\
Examples:
  perfmon annotate
  perfmon annotate --asm parse_header
  perfmon annotate --source-map /build=$HOME/src parse_header

Exit status:
  0 on success, 1 on failure, and 2 for bad usage.")]
pub struct AnnotateArgs {
    /// The function, inlined or not, or part of its name [default: the hottest]
    function: Option<String>,

    /// The same as the FUNCTION argument
    #[arg(short, long, value_name = "FUNCTION", conflicts_with = "function", hide = true)]
    symbol: Option<String>,

    #[command(flatten)]
    pub inputs: InputArgs,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Show the disassembly, interleaved with source lines; this needs the binary
    #[arg(long)]
    pub asm: bool,

    /// The disassembler for --asm
    #[arg(long, value_name = "PROGRAM", default_value = "objdump", value_hint = ValueHint::CommandName)]
    pub objdump: String,

    /// Replace the prefix FROM with TO in source file paths; can be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = source_map)]
    pub source_map: Vec<(PathBuf, PathBuf)>,

    /// Print plain text (the default)
    #[arg(long, alias = "stdio2", hide_short_help = true)]
    stdio: bool,

    #[command(flatten)]
    pub profile: ProfileArgs,
}

impl AnnotateArgs {
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref().or(self.symbol.as_deref())
    }
}
