//! What continuous profiling costs, while processes come and go.

use anyhow::Result;

use crate::contest::{Contest, Unit};
use crate::tools::Track;

/// 50,000 in half an hour.
const PROCESSES_A_MINUTE: u32 = 1667;
const MINUTES_A_DAY: f64 = 1440.0;

pub fn race(track: &Track, minutes: u32) -> Result<()> {
    track.fetch("benches/programs/churn.py")?;
    track.output("python3 churn.py")?;
    let columns = [
        ("Of a core", Unit::Percent),
        ("Memory at a third", Unit::Bytes),
        ("Files open", Unit::Count),
        ("At two thirds", Unit::Bytes),
        ("Files open", Unit::Count),
        ("At the end", Unit::Bytes),
        ("Files open", Unit::Count),
        ("Written in a day", Unit::Bytes),
    ];
    let mut contest =
        Contest::new(format!("{minutes} minutes at -F 19, in pieces of 10 s"), columns);
    let (seconds, processes) = (60 * minutes, PROCESSES_A_MINUTE * minutes);
    for (name, recorder) in
        [("perfmon", "./perfmon record"), ("perf", "perf record -N --call-graph dwarf -z")]
    {
        contest.enter(name, move || {
            let printed = track.script(&format!(
                "rm -rf pieces; mkdir pieces
                {recorder} -e cpu-clock -F 19 --switch-output=10s -o pieces/p -- python3 churn.py {seconds} {processes}
                cat pieces/* | wc -c"
            ))?;
            let mut words = printed.split_whitespace().map(|word| word.parse::<f64>().ok());
            let mut figures: [_; 8] = std::array::from_fn(|_| words.next().flatten());
            figures[0] = figures[0].map(|cpu| 100.0 * cpu / f64::from(seconds));
            figures[7] = figures[7].map(|bytes| bytes * MINUTES_A_DAY / f64::from(minutes));
            Ok(figures)
        });
    }
    contest.run(1)
}
