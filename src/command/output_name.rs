//! Refuses a name for `-o` that would destroy something, or that promises another format.

use std::path::Path;

use clap::ValueEnum;

use super::contents::Contents;
use super::output_clash;
use crate::cli::{Command, Format};
use crate::usage::{UsageError, bad_usage};
use crate::view::text::shell_words;

const PICTURES: [&str; 5] = ["png", "jpg", "jpeg", "pdf", "gif"];
/// With the pictures and `report`'s formats, these are the extensions that promise something.
const DOCUMENTS: [&str; 3] = ["md", "markdown", "tsv"];

/// Before any work is done. A command with `--format` has its extension checked as that is settled.
pub fn check(command: &Command) -> Result<(), UsageError> {
    let (path, extensions): (_, Option<&[&str]>) = match command {
        Command::Record(args) => {
            return args.path().map_or(Ok(()), |path| check_recording(command, path));
        }
        Command::Top(_) | Command::Completions(_) => return Ok(()),
        Command::Stat(args) if args.json() || args.separator().is_some() => (&args.output, None),
        Command::Stat(args) if args.is_latency() => (&args.output, Some(&["txt", "json"])),
        Command::Stat(args) => (&args.output, Some(&["txt", "json", "csv"])),
        Command::Calls(args) => (&args.output, (!args.json()).then_some(&["txt", "json"])),
        Command::List(args) => (&args.output, (!args.json()).then_some(&["txt", "json"])),
        Command::Doctor(args) => (&args.output, (!args.json()).then_some(&["txt", "json"])),
        Command::Annotate(args) => (&args.output, Some(&["txt"])),
        Command::Script(args) => (&args.output, Some(&["txt"])),
        Command::Compare(args) => (&args.output, None),
        Command::Report(args) => (&args.output, None),
        Command::Diff(args) => (&args.output, None),
    };
    let Some(path) = path.as_deref().filter(|&path| path != "-") else { return Ok(()) };
    let name = path.display();
    let remedy = match command {
        Command::Report(_) | Command::Annotate(_) | Command::Script(_) => "name it with -i",
        Command::Diff(_) => "leave out the -o before it",
        _ => "use `perfmon report -i FILE`",
    };
    match Contents::of(path) {
        Ok(Contents::Recording) => bad_usage!(
            "-o would overwrite the recording {name}; to read it, {remedy}, and to replace it, \
             remove it first"
        ),
        Ok(contents) => refuse_users_file(path, contents)?,
        Err(_) => {}
    }
    output_clash::check(command, path)?;
    extensions.map_or(Ok(()), |extensions| refuse_other_format(path, extensions))
}

fn refuse_users_file(path: &Path, contents: Contents) -> Result<(), UsageError> {
    let kind = match contents {
        Contents::Program => "program",
        Contents::Source => "source file",
        Contents::Binary => "binary file",
        Contents::Recording | Contents::Other => return Ok(()),
    };
    bad_usage!(
        "-o would overwrite the {kind} {}; give -o a different file, or remove this one first",
        path.display()
    )
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// For a `path` that picked no format. `extensions` are those that would have.
pub fn refuse_other_format(path: &Path, extensions: &[&str]) -> Result<(), UsageError> {
    let extension = extension(path);
    let is_picture = PICTURES.contains(&&*extension);
    let is_of_report = Format::from_str(&extension, true).is_ok_and(|it| it != Format::Table);
    if !(is_picture || is_of_report || DOCUMENTS.contains(&&*extension)) {
        return Ok(());
    }
    let choice = match extensions {
        [first @ .., last] if !first.is_empty() => format!("{} or .{last}", first.join(", .")),
        only => only.concat(),
    };
    let wants_a_graph = is_picture || extension.starts_with("htm");
    let graph = match wants_a_graph && extensions.contains(&"svg") {
        true => " (a flame graph goes to a .svg file)",
        false => "",
    };
    bad_usage!("this command cannot write a .{extension} file; name a .{choice} file{graph}")
}

fn check_recording(command: &Command, path: &Path) -> Result<(), UsageError> {
    if path == "-" {
        return Ok(());
    }
    // The recorder refuses whatever else is not a recording, once it holds the name.
    let contents = Contents::of(path).unwrap_or(Contents::Other);
    refuse_users_file(path, contents)?;
    output_clash::check(command, path)?;
    if contents == Contents::Recording {
        output_clash::check(command, &path.with_added_extension("old"))?;
    }
    let extension = extension(path);
    let view = match &*extension {
        known if Format::from_str(known, true).is_ok() => path.to_owned(),
        picture if PICTURES.contains(&picture) => path.with_extension("svg"),
        document if DOCUMENTS.contains(&document) => path.with_extension("txt"),
        _ => return Ok(()),
    };
    let [typed, recording, view] =
        [path, &path.with_extension("data"), &view].map(|path| path.display().to_string());
    bad_usage!(
        "record writes a recording, and not a .{extension} file; run `{}`, and then `{}`",
        command_line_with(&typed, &recording),
        shell_words(&["perfmon", "report", "-i", &recording, "-o", &view])
    )
}

/// The name may end a longer word, as in `--output=NAME`.
fn command_line_with(old_name: &str, new_name: &str) -> String {
    let mut words: Vec<_> = std::env::args_os().map(|word| word.display().to_string()).collect();
    words[0] = "perfmon".into();
    if let Some(word) = words.iter_mut().find(|word| word.ends_with(old_name)) {
        word.replace_range(word.len() - old_name.len().., new_name);
    }
    shell_words(&words)
}
