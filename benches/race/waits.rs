//! What `record --wall` costs a program that switches often, and how right its causes are.

use anyhow::{Context, Result};
use nix::unistd::getuid;

use crate::contest::{Contest, Unit};
use crate::process::measure;
use crate::tools::Track;

/// The functions of `causes.c`, each with what it waits for.
const CAUSES: [(&str, &str); 6] = [
    ("read_order", "read orders.fifo"),
    ("query", "recv tcp"),
    ("post_entry", "lock ledger_lock"),
    ("update_cache", "lock 0x"),
    ("back_off", "sleep"),
    ("run_child", "child sleep"),
];

pub fn race(track: &Track) -> Result<()> {
    causes(track)?;
    let postgres = "ls /usr/lib/postgresql/*/bin/pgbench || command -v initdb";
    throughput(track, "pgbench with four clients", "pgbench.sh", postgres)?;
    throughput(track, "redis-benchmark with 50 clients", "redis.sh", "command -v redis-server")
}

fn as_user() -> &'static str {
    match getuid().is_root() {
        true => "setpriv --reuid=65534 --regid=65534 --clear-groups",
        false => "env",
    }
}

/// Each with its name, the start of its command line and its file. PostgreSQL refuses to run as root.
fn recorders(options: &str) -> Vec<(&'static str, String, &'static str)> {
    let (user, record) = (as_user(), format!("./perfmon record {options} -o"));
    let mut all = vec![("unprivileged", format!("{user} {record} user.data"), "user.data")];
    if getuid().is_root() {
        all.push(("as root", format!("{record} root.data {user}"), "root.data"));
    }
    all
}

fn causes(track: &Track) -> Result<()> {
    track.fetch("tests/programs/causes.c")?;
    track.fetch("tests/programs/clocks.h")?;
    track.output("cc -O2 -g -pthread -o causes causes.c")?;
    let title = "The part of the program's own figure that has its cause, in waits of 5 ms";
    let mut contest = Contest::new(title, CAUSES.map(|(_, cause)| (cause, Unit::Percent)));
    for (name, recorder, file) in recorders("--wall") {
        contest.enter(name, move || {
            let printed = track.output(&format!("{recorder} ./causes 100 5000"))?;
            Ok(CAUSES.map(|(function, cause)| {
                let own = |line: &str| line.strip_prefix(function)?.trim().parse::<f64>().ok();
                let filters = format!("--focus ^{function}$ --wait '^{cause}'");
                let json = track.output(&format!("./perfmon report -i {file} --json {filters}"));
                let json: serde_json::Value = serde_json::from_str(&json.ok()?).ok()?;
                Some(json["events"][0]["period"].as_f64()? / 1e4 / printed.lines().find_map(own)?)
            }))
        });
    }
    contest.run(3)
}

fn throughput(track: &Track, title: &str, script: &str, check: &str) -> Result<()> {
    if track.script(check).is_err() {
        println!("\n{title}: it is not installed");
        return Ok(());
    }
    track.fetch(&format!("benches/programs/{script}"))?;
    let mut lines = vec![("alone".into(), as_user().into())];
    for options in ["--wall", ""] {
        let named =
            |(user, line, _)| (format!("record {options}").trim().to_owned() + ", " + user, line);
        lines.extend(recorders(options).into_iter().map(named));
    }
    let mut contest = Contest::new(title, [("A transaction", Unit::Seconds)]);
    for (name, line) in lines {
        contest.enter(&name, move || {
            let stderr = measure(track.command(&format!("{line} ./{script}")))?.stderr;
            let rate = |line: &str| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok();
            let rate: f64 = stderr.lines().find_map(rate).context("it gave no rate")?;
            Ok([Some(rate.recip())])
        });
    }
    contest.run(7)
}
