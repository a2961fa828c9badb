//! Turns a command line that did not parse into help, or an error with its remedy.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ColorChoice, Command, CommandFactory, Error, ValueEnum};

use super::{Cli, perf_hints};

pub fn explain(error: Error) -> Error {
    let words: Vec<_> = std::env::args_os().map(|word| word.display().to_string()).collect();
    let mut root = Cli::command().color(colour(&words));
    // The first attempt defined one command at most, and help describes them all.
    root.build();
    let mut error = root.try_get_matches_from_mut(std::env::args_os()).err().unwrap_or(error);
    let command = words.iter().skip(1).find_map(|word| root.find_subcommand(word));
    if let Some(advice) = advice(&error, command) {
        // clap's guesses go by spelling, and would mislead beside the real answer.
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::Usage);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![advice.into()]));
    }
    error
}

/// `--color` counts although parsing stopped short.
fn colour(words: &[String]) -> ColorChoice {
    let mut values = words.iter().enumerate().filter_map(|(index, word)| match &**word {
        "--color" => words.get(index + 1).map(String::as_str),
        _ => word.strip_prefix("--color="),
    });
    values.find_map(|value| ColorChoice::from_str(value, true).ok()).unwrap_or_default()
}

fn advice(error: &Error, command: Option<&Command>) -> Option<String> {
    let blamed = |kind| Some(error.get(kind)?.to_string());
    let hint = |word: &str| {
        perf_hints::find(command.map_or("", Command::get_name), word).map(String::from)
    };
    if error.kind() == ErrorKind::InvalidSubcommand {
        return perf_hints::find("", &blamed(ContextKind::InvalidSubcommand)?).map(String::from);
    }
    let word = blamed(ContextKind::InvalidArg)?;
    match error.kind() {
        ErrorKind::UnknownArgument if word.starts_with('-') => {
            hint(&word).or_else(|| other_spelling(command?, &word))
        }
        ErrorKind::UnknownArgument => hint(&word).or_else(|| hint(perf_hints::OPERAND)),
        ErrorKind::MissingRequiredArgument => hint(&word),
        ErrorKind::TooManyValues => hint(&format!("{}=", word.trim_end_matches('.'))),
        _ => None,
    }
}

/// perf takes the start of a long option for the whole, and turns any of them round with `no-`.
fn other_spelling(command: &Command, word: &str) -> Option<String> {
    let name = word.strip_prefix("--")?;
    let longs = || command.get_arguments().filter_map(Arg::get_long);
    let aliases = || command.get_arguments().filter_map(Arg::get_all_aliases).flatten();
    let own = || longs().chain(aliases());
    let hinted = || {
        let hints = perf_hints::of(command.get_name());
        hints.filter_map(|(flag, advice)| Some((flag.strip_prefix("--")?, advice)))
    };
    let opposite = name.strip_prefix("no-").map_or_else(|| format!("no-{name}"), String::from);
    if own().chain(hinted().map(|(long, _)| long)).any(|long| long == opposite) {
        return Some(format!(
            "unlike perf, perfmon has no opposite of --{opposite}; leave out both"
        ));
    }
    let whole: Vec<_> = own().filter(|long| long.starts_with(name)).collect();
    if !whole.is_empty() {
        return Some(format!("options are written in full: --{}", whole.join(" or --")));
    }
    let (long, advice) = hinted().find(|(long, _)| long.starts_with(name))?;
    Some(format!("if this is perf's --{long}: {advice}"))
}
