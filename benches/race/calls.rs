//! What `calls` costs a call, against bpftrace, and its memory as the calls grow.

use anyhow::{Context, Result};
use nix::unistd::getuid;

use crate::contest::{Contest, Unit};
use crate::tools::Track;

const PERFMON: &str = "./perfmon calls -f work ./calls";

pub fn race(track: &Track) -> Result<()> {
    track.fetch("benches/programs/calls.c")?;
    track.output("cc -O2 -g -o calls calls.c")?;
    let mut lines = vec![("perfmon", format!("{PERFMON} 200000"))];
    if getuid().is_root() {
        let as_user = "setpriv --reuid=65534 --regid=65534 --clear-groups";
        lines.push(("perfmon, unprivileged", format!("{as_user} {PERFMON} 200000")));
        let symbols = track.output("nm -S calls")?;
        let size = symbols.lines().find_map(|line| line.strip_suffix(" T work")?.split(' ').nth(1));
        let last = u64::from_str_radix(size.context("there is no work")?, 16)? - 1;
        let timed_to = |exit: &str| {
            format!(
                "bpftrace --unsafe -c './calls 200000' -e 'uprobe:./calls:work {{ @start[tid] = nsecs; }} \
                 {exit} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}'"
            )
        };
        match track.output("bpftrace --version") {
            Ok(_) => lines.extend([
                ("bpftrace, probing the ret", timed_to(&format!("uprobe:./calls:work+{last}"))),
                ("bpftrace, with a uretprobe", timed_to("uretprobe:./calls:work")),
            ]),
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
