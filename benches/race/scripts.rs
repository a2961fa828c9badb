//! How many samples get their script's frames, how true the shares are, and what that costs.

use anyhow::{Context, Result};
use nix::unistd::getuid;
use serde_json::Value;

use crate::contest::{Contest, Unit};
use crate::cpython::NOBODY;
use crate::process::measure;
use crate::tools::Recorder::Perfmon;
use crate::tools::Track;

pub fn race(track: &Track) -> Result<()> {
    for program in ["ledger.py", "Ledger.java", "ledger.js", "mixed.py"] {
        track.fetch(&format!("tests/programs/{program}"))?;
    }
    track.output("javac Ledger.java")?;
    // Each spends three times as long in the first function as in the second.
    let programs = [
        ("Python", "/usr/bin/python3 ledger.py", ["Ledger.post", "Ledger.audit"]),
        ("Java", "java Ledger", ["Ledger.left", "Ledger.right"]),
        ("JavaScript", "node ledger.js", ["Ledger.post", "Ledger.audit"]),
    ];
    let columns = [("Unknown frames", Unit::Percent), ("Error of the share", Unit::Percent)];
    let mut contest = Contest::new("Scripts at 999 Hz", columns);
    let users = [("", getuid())]
        .into_iter()
        .chain(getuid().is_root().then_some((", unprivileged", NOBODY)));
    for (label, user) in users {
        for (language, program, functions) in programs {
            contest.enter(format!("{language}{label}"), move || {
                measure(track.record_as(user, Perfmon, 999, &format!("{program} shares 4")))?;
                let report: Value =
                    serde_json::from_str(&track.output("./perfmon report --json")?)?;
                let rows = report["events"][0]["rows"].as_array().context("there are no rows")?;
                let total = |name: &str| {
                    let row = rows.iter().find(|row| row["symbol"] == name);
                    row.and_then(|row| row["total"].as_f64()).unwrap_or(0.0)
                };
                let ([one, other], unknown) =
                    (functions.map(total), total(&format!("[unknown {language} frames]")));
                Ok([
                    Some(100.0 * unknown / (one + other + unknown)),
                    Some((100.0 * one / (one + other) - 75.0).abs()),
                ])
            });
        }
    }
    contest.run(3)?;

    let program = "/usr/bin/python3 mixed.py 20";
    let recorded = format!("./perfmon record -o timed.data {program}");
    let spied = format!(
        "sh -c 'py-spy record --native -r 999 -o spied.svg -- {program}; test -s spied.svg'"
    );
    let mut lines = vec![("alone", program), ("perfmon", &*recorded)];
    lines.extend(track.output("py-spy --version").is_ok().then_some(("py-spy --native", &*spied)));
    track.time("CPython from start to end, at 999 Hz", &lines, 7)
}
