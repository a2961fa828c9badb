//! Every sample with its stack, in the text form of `perf script`.

use std::io::{self, Write};

use super::text::printable;
use crate::profile::{Bucket, LocationId, Profile};

/// The profile must have been loaded with exact times.
pub fn write(out: &mut dyn Write, profile: &Profile, inlined: bool) -> io::Result<()> {
    let frames: Vec<String> = (0..profile.locations.len() as LocationId)
        .map(|location| frame_lines(profile, location, inlined))
        .collect();
    let mut samples: Vec<&Bucket> = profile.buckets.iter().collect();
    samples.sort_by_key(|bucket| bucket.key.time);
    for &Bucket { key, cost } in samples {
        let thread = &profile.threads[key.thread as usize];
        let cpu = key.cpu.map(|cpu| format!(" [{cpu:03}]")).unwrap_or_default();
        let (seconds, microseconds) = (key.time / 1_000_000_000, key.time % 1_000_000_000 / 1000);
        let event = printable(&profile.events[key.event as usize].name);
        writeln!(
            out,
            "{} {:5}{cpu} {seconds:5}.{microseconds:06}: {:10} {event}: ",
            printable(&thread.name),
            thread.tid,
            cost.period
        )?;
        profile
            .locations_of(key.stack)
            .try_for_each(|location| out.write_all(frames[location as usize].as_bytes()))?;
        if profile.is_truncated(key.stack) {
            writeln!(out, "\t{:16x} [truncated] ([unknown])", 0)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn frame_lines(profile: &Profile, id: LocationId, inlined: bool) -> String {
    let location = &profile.locations[id as usize];
    let path = profile
        .module(location)
        .map_or("[unknown]".into(), |module| String::from_utf8_lossy(&module.path));
    let line = |frame: &crate::profile::Frame, binary: &str| {
        format!(
            "\t{:16x} {} ({})\n",
            location.offset,
            printable(profile.string(frame.function)),
            printable(binary)
        )
    };
    let Some((outermost, inner)) = profile.frames(id).split_last() else { return String::new() };
    inner
        .iter()
        .filter(|_| inlined)
        .map(|frame| line(frame, "inlined"))
        .chain([line(outermost, &path)])
        .collect()
}
