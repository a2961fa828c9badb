//! What `record --wall` costs a program that switches often.

use anyhow::{Context, Result};
use nix::unistd::getuid;

use crate::contest::{Contest, Unit};
use crate::process::measure;
use crate::tools::Track;

pub fn race(track: &Track) -> Result<()> {
    track.fetch("benches/programs/pgbench.sh")?;
    // PostgreSQL refuses to run as root.
    let as_user = match getuid().is_root() {
        true => "setpriv --reuid=65534 --regid=65534 --clear-groups",
        false => "env",
    };
    if track.script("ls /usr/lib/postgresql/*/bin/pgbench || command -v initdb").is_err() {
        println!("\nPostgreSQL is not installed, so --wall is not raced");
        return Ok(());
    }
    let mut recorders = vec![
        ("alone", format!("{as_user} ./pgbench.sh")),
        (
            "--wall, unprivileged",
            format!("{as_user} ./perfmon record --wall -o user.data ./pgbench.sh"),
        ),
        (
            "without --wall, unprivileged",
            format!("{as_user} ./perfmon record -o user.data ./pgbench.sh"),
        ),
    ];
    if getuid().is_root() {
        recorders
            .push(("--wall, as root", format!("./perfmon record --wall {as_user} ./pgbench.sh")));
        recorders
            .push(("without --wall, as root", format!("./perfmon record {as_user} ./pgbench.sh")));
    }
    let mut contest = Contest::new("pgbench with four clients", [("A transaction", Unit::Seconds)]);
    for (name, line) in recorders {
        contest.enter(name, move || {
            let stderr = measure(track.command(&line))?.stderr;
            let rate = |line: &str| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok();
            let rate: f64 = stderr.lines().find_map(rate).context("pgbench gave no rate")?;
            Ok([Some(rate.recip())])
        });
    }
    contest.run(7)
}
