//! Every option that the installed perf lists, typed to perfmon.

use crate::harness::needs::tool;
use crate::harness::{Lab, Run};

/// Each spelling in `perf COMMAND -h`, and whether a value must follow it.
fn options(lab: &Lab, command: &str) -> Vec<(String, bool)> {
    let help = lab.command("perf").args([command, "-h"]).run();
    let mut options = Vec::new();
    for line in (help.stdout + &help.stderr).lines() {
        // Descriptions are indented further.
        let Some(line) = line
            .strip_prefix("        ")
            .or(line.strip_prefix("    "))
            .filter(|it| it.starts_with('-'))
        else {
            continue;
        };
        let flags = line.split(' ').take_while(|word| word.starts_with('-'));
        let takes_value =
            line.split(' ').nth(flags.clone().count()).is_some_and(|it| it.starts_with('<'));
        options.extend(
            flags.map(|flag| (flag.split([',', '[']).next().unwrap().to_owned(), takes_value)),
        );
    }
    assert!(options.len() > 30, "perf {command} -h gave {options:?}");
    options
}

#[test]
fn each_is_taken_in_perfs_form_or_refused_with_advice() {
    need!(tool("perf"));
    let lab = Lab::new();
    let mut flaws = Vec::new();
    for command in ["stat", "record", "report", "script", "annotate"] {
        // Nothing is measured, and there is no recording to read.
        let guard = if ["stat", "record"].contains(&command) { "--dry-run" } else { "" };
        for (flag, takes_value) in options(&lab, command) {
            let opposite = flag.strip_prefix("--").map(|name| match name.strip_prefix("no-") {
                Some(name) => format!("--{name}"),
                None => format!("--no-{name}"),
            });
            for typed in opposite.iter().chain([&flag]) {
                let run = lab.perfmon(&format!("{command} {guard} {typed}")).run();
                let says = |text| run.stderr.contains(text);
                let is_sound = if says("unexpected argument") {
                    let is_claps = says("as a value, use") || says("similar argument");
                    run.code == Some(2) && says("tip:") && !is_claps
                } else if command == "report" && ["-g", "--call-graph"].contains(&&**typed) {
                    // perf's help does not show that this value is optional.
                    !says("a value is required")
                } else if (command, &**typed) == ("script", "-d") {
                    says("--dsos")
                } else {
                    says("a value is required") == (takes_value && *typed == flag)
                };
                if !is_sound {
                    flaws.push(format!("{command} {typed}: {}", run.stderr));
                }
            }
        }
    }
    assert!(flaws.is_empty(), "{}", flaws.join("\n"));
}
