//! Refuses an output that is also something which perfmon or the command reads.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::output::is_behind;
use crate::cli::Command;
use crate::host::program;
use crate::output_file::is_same_file;
use crate::usage::{UsageError, bad_usage};

/// What can stand next to a file's name within an argument, as in a script for `sh -c`.
const SEPARATORS: &[u8] = b" \t\n\"'`<>|&;(),=:@";

pub fn check(command: &Command, path: &Path) -> Result<(), UsageError> {
    let output = Output { path, existing: path.metadata().ok() };
    // Nothing is destroyed by sharing /dev/null, a FIFO, or a stream that is only added to.
    let is_shared = |file: &Metadata| {
        !(file.is_file() || file.file_type().is_block_device())
            || is_behind(io::stdout(), file)
            || is_behind(io::stderr(), file)
    };
    if output.existing.as_ref().is_some_and(is_shared) {
        return Ok(());
    }
    let (inputs, programs): (Vec<&PathBuf>, _) = match command {
        Command::Stat(args) => (args.baseline.iter().collect(), vec![args.measure.command.clone()]),
        Command::Record(args) => (Vec::new(), vec![args.measure.command.clone()]),
        Command::Calls(args) => (Vec::new(), vec![args.command.clone()]),
        // `compare` itself refuses commands that cannot be split.
        Command::Compare(args) => (Vec::new(), args.programs().unwrap_or_default()),
        Command::Report(args) => (args.inputs.input.iter().collect(), Vec::new()),
        Command::Annotate(args) => (args.inputs.input.iter().collect(), Vec::new()),
        Command::Script(args) => (args.inputs.input.iter().collect(), Vec::new()),
        Command::Diff(args) => (vec![&args.before, &args.after], Vec::new()),
        _ => return Ok(()),
    };
    let role = if inputs.iter().any(|input| output.is(input)) {
        if matches!(command, Command::Stat(_)) { "the baseline" } else { "the input" }
    } else if output.existing.as_ref().is_some_and(|file| is_behind(io::stdin(), file)) {
        "standard input"
    } else if let Some(role) = programs.iter().find_map(|words| output.role_in(words)) {
        role
    } else {
        return Ok(());
    };
    bad_usage!("-o would overwrite {}, which is {role}; give -o a different file", path.display())
}

struct Output<'a> {
    path: &'a Path,
    existing: Option<Metadata>,
}

impl Output<'_> {
    /// Through any link or spelling. One that does not exist may be made by the command.
    fn is(&self, other: &Path) -> bool {
        if let Some(existing) = &self.existing {
            return other.metadata().is_ok_and(|other| is_same_file(existing, &other));
        }
        let folder = |path: &Path| Path::new(".").join(path.parent()?).metadata().ok();
        self.path.file_name() == other.file_name()
            && folder(self.path).zip(folder(other)).is_some_and(|(a, b)| is_same_file(&a, &b))
    }

    fn role_in(&self, words: &[OsString]) -> Option<&'static str> {
        let (name, arguments) = words.split_first()?;
        let name = Path::new(name);
        // Only a name with a slash means a file in this folder.
        let is_program = match name.components().count() {
            1 if self.existing.is_none() => false,
            1 => program::find(name).is_some_and(|found| self.is(&found)),
            _ => self.is(name),
        };
        if is_program {
            return Some("the command");
        }
        let is_named = arguments.iter().any(|argument| self.is_named_by(argument.as_bytes()));
        is_named.then_some("among the command's arguments")
    }

    fn is_named_by(&self, argument: &[u8]) -> bool {
        let is = |word: &[u8]| self.is(OsStr::from_bytes(word).as_ref());
        // A script may watch the output grow, and -la may be two flags. So the words of the one and
        // the letters of the other count only if there is something to lose.
        let has_contents = self.existing.as_ref().is_some_and(|file| file.len() > 0);
        let names = |word: &[u8]| {
            // As in --input=FILE, if=FILE and -iFILE.
            let value = word.splitn(2, |&byte| byte == b'=').nth(1);
            let attached = word
                .get(2..)
                .filter(|rest| word[0] == b'-' && (has_contents || rest.contains(&b'.')));
            is(word) || value.is_some_and(is) || attached.is_some_and(is)
        };
        let is_within = || {
            argument.split(|byte| SEPARATORS.contains(byte)).any(names)
                || shlex::bytes::Shlex::new(argument).any(|word| names(&word))
        };
        names(argument) || (has_contents && is_within())
    }
}
