//! Rules that hold over the whole set of commands and flags.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Arg, Command, CommandFactory, ValueHint};

use super::Cli;
use super::perf_hints::HINTS;
use crate::event;

fn root() -> Command {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    root
}

fn find<'c>(command: &'c Command, flag: &str) -> Option<&'c Arg> {
    command.get_arguments().find(|arg| {
        let mut longs = arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default());
        longs.any(|long| format!("--{long}") == flag)
            || arg.get_short().is_some_and(|short| format!("-{short}") == flag)
    })
}

fn value_name(arg: &Arg) -> Option<String> {
    arg.get_value_names()
        .filter(|_| arg.get_action().takes_values())
        .map(|names| names[0].to_string())
}

/// The keys that go with more than one value, among the listed options of all commands.
fn ambiguous<V: Ord>(pair: impl Fn(&Arg) -> Option<(String, V)>) -> Vec<String> {
    let (root, mut values) = (root(), BTreeMap::<_, BTreeSet<V>>::new());
    let args = root.get_subcommands().flat_map(Command::get_arguments);
    for (key, value) in args.filter(|arg| !arg.is_hide_set()).filter_map(pair) {
        values.entry(key).or_default().insert(value);
    }
    values.into_iter().filter(|(_, values)| values.len() > 1).map(|(key, _)| key).collect()
}

#[test]
fn a_name_means_one_thing_except_where_perf_has_it_otherwise() {
    let long = |arg: &Arg| arg.get_long().map(str::to_owned);
    assert_eq!(
        ambiguous(|arg| Some((long(arg)?, value_name(arg)))),
        ["call-graph", "cgroup", "event", "latency"]
    );
    assert_eq!(ambiguous(|arg| Some((long(arg)?, arg.get_short()?))), [""; 0]);
    assert_eq!(
        ambiguous(|arg| Some((arg.get_short()?.to_string(), long(arg)?))),
        ["F", "G", "c", "d"]
    );
}

#[test]
fn every_argument_is_described_and_every_path_completes() {
    for command in root().get_subcommands() {
        for arg in command.get_arguments() {
            let name = format!("{} {}", command.get_name(), arg.get_id());
            let help = arg.get_help().unwrap_or_else(|| panic!("{name} has no help")).to_string();
            assert!(help.starts_with(char::is_uppercase) && !help.ends_with('.'), "{name}: {help}");
            match value_name(arg).as_deref() {
                Some("DIR") => assert_eq!(arg.get_value_hint(), ValueHint::DirPath, "{name}"),
                Some("FILE" | "PATH") => {
                    assert_eq!(arg.get_value_hint(), ValueHint::FilePath, "{name}")
                }
                _ => {}
            }
        }
    }
}

#[test]
fn output_is_asked_for_in_one_way() {
    for command in root().get_subcommands() {
        let name = command.get_name();
        let long = |short| find(command, short).and_then(Arg::get_long);
        if !["top", "completions"].contains(&name) {
            assert_eq!(long("-o"), Some("output"), "{name}");
        }
        if find(command, "--format").or(find(command, "--json")).is_some() {
            assert_eq!(long("-j"), Some("json"), "{name}");
        }
    }
}

#[test]
fn short_help_is_short_and_long_help_has_examples_and_the_exit_status() {
    let root = root();
    for command in root.get_subcommands().chain([&root]) {
        let mut command = command.clone().term_width(100);
        let (short, long) =
            (command.render_help().to_string(), command.render_long_help().to_string());
        assert!(short.lines().count() <= 45 && !short.contains("Examples:"), "{short}");
        assert!(long.contains("\nExamples:\n") && long.contains("\nExit status:\n"), "{long}");
    }
}

#[test]
fn every_example_parses() {
    let root = root();
    let helps = root.get_subcommands().chain([&root]).filter_map(Command::get_after_long_help);
    let mut text: String = helps.map(|help| format!("{help}\n")).collect();
    text += &include_str!("../../man/perfmon-events.7").replace(r"\-", "-").replace(r"\(aq", "'");
    let examples = text.lines().map(str::trim).filter(|line| line.starts_with("perfmon "));
    let examples: Vec<_> =
        examples.filter(|line| !line.ends_with('.') || line.ends_with("..")).collect();
    assert!(examples.len() > 40);
    for example in examples {
        let words = shlex::split(example).unwrap();
        let words: Vec<_> =
            words.into_iter().take_while(|word| word != "|" && word != ">").collect();
        root.clone()
            .try_get_matches_from(&words)
            .unwrap_or_else(|error| panic!("{example}: {error}"));
        for pair in words.windows(2).filter(|pair| pair[0] == "-e") {
            event::parse(&pair[1]).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}

#[test]
fn hints_are_for_what_is_missing_and_advise_what_exists() {
    let root = root();
    for &(commands, words, advice) in HINTS {
        for name in commands.split(' ') {
            let command = root.find_subcommand(name).unwrap_or(&root);
            for word in words.split(' ') {
                assert!(find(command, word).is_none(), "{name} has {word}");
                assert!(command.find_subcommand(word).is_none(), "{word} exists");
                assert_eq!(super::perf_hints::find(name, word), Some(advice), "{name} {word}");
            }
            // Between backticks is a whole command; a flag outside them is this command's.
            for (piece, is_quoted) in advice.split('`').zip([false, true].into_iter().cycle()) {
                let owner = match piece.strip_prefix("perfmon ") {
                    Some(rest) => {
                        root.find_subcommand(rest.split(' ').next().unwrap()).unwrap_or(&root)
                    }
                    None if is_quoted => continue,
                    None => command,
                };
                let ours = piece.split("$(").next().unwrap();
                for flag in ours.split([' ', ',', ';']).filter(|word| word.starts_with('-')) {
                    assert!(find(owner, flag).is_some(), "{name}: no {flag}, in \"{advice}\"");
                }
            }
        }
    }
}
