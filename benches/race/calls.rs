//! What `calls` costs a call, against bpftrace, and its memory as the calls grow.

use anyhow::Result;
use nix::unistd::getuid;

use crate::contest::{Contest, Unit};
use crate::tools::Track;

const PERFMON: &str = "./perfmon calls -f work ./calls";
const BPFTRACE: &str = "bpftrace -c './calls 200000' -e 'uprobe:./calls:work { @start[tid] = nsecs; } \
    uretprobe:./calls:work /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }'";

pub fn race(track: &Track) -> Result<()> {
    track.fetch("benches/programs/calls.c")?;
    track.output("cc -O2 -g -o calls calls.c")?;
    let mut lines = vec![("perfmon", format!("{PERFMON} 200000"))];
    if getuid().is_root() {
        let as_user = "setpriv --reuid=65534 --regid=65534 --clear-groups";
        lines.push(("perfmon, unprivileged", format!("{as_user} {PERFMON} 200000")));
        match track.output("bpftrace --version") {
            Ok(_) => lines.push(("bpftrace", BPFTRACE.into())),
            Err(_) => println!("\nbpftrace is not installed, so it is not raced"),
        }
    }
    contest(track, "Timing an empty function", lines, 7)
}

/// It takes a quarter of an hour.
pub fn memory(track: &Track) -> Result<()> {
    track.fetch("benches/programs/calls.c")?;
    track.output("cc -O2 -g -o calls calls.c")?;
    let lines =
        ["1000000", "10000000", "100000000"].map(|calls| (calls, format!("{PERFMON} {calls}")));
    contest(track, "Timing so many calls", lines.into(), 1)
}

fn contest(track: &Track, title: &str, lines: Vec<(&str, String)>, rounds: usize) -> Result<()> {
    let mut contest =
        Contest::new(title, [("A call", Unit::Seconds), ("Peak memory", Unit::Bytes)]);
    for (name, line) in lines {
        contest.enter(name, move || {
            let printed = track.output(&line)?;
            let figure = |name| printed.lines().find_map(|it| it.strip_prefix(name)?.parse().ok());
            Ok([figure("each = "), figure("peak = ")])
        });
    }
    contest.run(rounds)
}
