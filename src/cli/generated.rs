//! Keeps `man/` and `completions/` in step with the definitions.
//! `PERFMON_REGENERATE=1 cargo test generated` rewrites them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

fn man_page(command: &clap::Command) -> String {
    // The sections after the options are written out below, as sections of their own.
    let trailer = command.get_after_long_help().map(ToString::to_string).unwrap_or_default();
    let name = command.get_display_name().unwrap_or(command.get_name()).to_uppercase();
    let manual = clap_mangen::Man::new(command.clone().after_long_help(None))
        .title(name)
        .date("2026-12-25")
        .source(concat!("perfmon ", env!("CARGO_PKG_VERSION")))
        .manual("perfmon manual");
    let mut page = Vec::new();
    manual.render(&mut page).unwrap();
    // mandoc objects to the breaks that clap_mangen puts around an empty line.
    let mut page = String::from_utf8(page).unwrap().replace(".br\n\n.br\n", ".sp\n");
    for section in trailer.split("\n\n") {
        let (title, body) = section.split_once(":\n").unwrap();
        let body: Vec<_> = body
            .lines()
            .map(|line| line.trim().replace('-', r"\-").replace('\'', r"\(aq"))
            .collect();
        let (before, after) = if title == "Examples" { (".nf\n", ".fi\n") } else { ("", "") };
        page += &format!(".SH \"{}\"\n{before}{}\n{after}", title.to_uppercase(), body.join("\n"));
    }
    page.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn generated_files() -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    files.insert("man/perfmon.1".into(), man_page(&root));
    for command in root.get_subcommands() {
        files.insert(format!("man/perfmon-{}.1", command.get_name()), man_page(command));
    }
    for (shell, name) in
        [(Shell::Bash, "perfmon.bash"), (Shell::Zsh, "_perfmon"), (Shell::Fish, "perfmon.fish")]
    {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "perfmon", &mut script);
        files.insert(format!("completions/{name}"), String::from_utf8(script).unwrap());
    }
    files
}

#[test]
fn man_pages_and_completions_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let expected = generated_files();
    if std::env::var_os("PERFMON_REGENERATE").is_some() {
        expected.iter().for_each(|(name, text)| fs::write(root.join(name), text).unwrap());
    }
    let mut stale: Vec<String> = Vec::new();
    for folder in ["man", "completions"] {
        let names = fs::read_dir(root.join(folder))
            .unwrap()
            .map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()));
        stale.extend(names.filter(|name| !expected.contains_key(name)));
    }
    let differs = |(name, text): &(&String, &String)| {
        fs::read_to_string(root.join(name)).ok().as_ref() != Some(text)
    };
    stale.extend(expected.iter().filter(differs).map(|(name, _)| name.clone()));
    assert!(stale.is_empty(), "{stale:?} are stale; run PERFMON_REGENERATE=1 cargo test generated");
}
