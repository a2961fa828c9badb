//! Reads the recordings in a folder as the pieces of one, and only those that `--time` needs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::load::{Placement, add_recording};
use super::{Grain, LoadOptions};
use crate::output_file::{holds_recording, pieces};
use crate::perf_data::reader::{Damage, Reader};
use crate::profile::{Profile, Source, TimeOfDay, TimeRange};

/// A sample can be a little outside its piece, and the time of day can be adjusted.
const SLACK_NANOSECONDS: u64 = 1_000_000_000;

struct Piece {
    path: PathBuf,
    /// In nanoseconds since 1970.
    span: Range<u64>,
}

pub fn since_1970(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// A recorder may be at work: it names its latest piece, and removes its oldest.
fn open(path: &Path) -> io::Result<Option<File>> {
    let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    let renamed = |error| match pieces::published_name(path).filter(|_| is_gone(&error)) {
        Some(published) => File::open(published),
        None => Err(error),
    };
    match File::open(path).or_else(renamed) {
        Err(error) if is_gone(&error) => Ok(None),
        opened => opened.map(Some),
    }
}

fn survey(path: &Path) -> Result<Option<Piece>> {
    let Some(mut file) = open(path)? else { return Ok(None) };
    if !holds_recording(&file)? {
        return Ok(None);
    }
    let written = file.metadata()?.modified()?;
    io::Seek::rewind(&mut file)?;
    let metadata = Reader::peek(file)?;
    let end = since_1970(metadata.ended.unwrap_or(written));
    // Some recordings have their clocks from the end.
    let start = metadata.clocks.map(|it| it.since_1970).filter(|&start| start < end);
    Ok(Some(Piece { path: path.to_owned(), span: start.unwrap_or(0)..end }))
}

/// Where there are pieces, those and the ones in hand. Otherwise all its files.
fn candidates(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let names = names.collect::<io::Result<Vec<_>>>()?;
    let recordings: BTreeSet<_> =
        names.iter().filter_map(|name| pieces::recording_of(name)).collect();
    let wanted = names.iter().filter(|name| match recordings.is_empty() {
        true => !name.as_encoded_bytes().starts_with(b"."),
        false => recordings.contains(pieces::recording_of(name).unwrap_or(name)),
    });
    Ok(wanted.map(|name| folder.join(name)).filter(|path| path.is_file()).collect())
}

pub fn add(profile: &mut Profile, folder: &Path, options: &LoadOptions) -> Result<Source> {
    let within = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    let (mut all, mut skipped) = (Vec::new(), Vec::new());
    for path in candidates(folder)? {
        match survey(&path) {
            Ok(piece) => all.extend(piece),
            Err(error) => skipped.push((within(&path), error)),
        }
    }
    if all.is_empty()
        && let Some((name, error)) = skipped.pop()
    {
        return Err(error.context(name));
    }
    all.sort_by_key(|piece| (piece.span.end, piece.span.start));
    // To the nanosecond, that is a copy.
    all.dedup_by(|one, other| one.span == other.span);
    let Some(start) = all.iter().map(|it| it.span.start).filter(|&start| start > 0).min() else {
        bail!("it is a directory, and holds no recording that knows the time of day")
    };
    let recorded = start..all.last().map_or(start, |last| last.span.end);
    let window = match &options.filter.time {
        Some(TimeRange::OfDay(ends)) => {
            Some(TimeOfDay::window(*ends, &recorded, &TimeZone::system())?)
        }
        Some(TimeRange::SinceFirstSample(range)) => {
            Some(start.saturating_add(range.start)..start.saturating_add(range.end))
        }
        Some(TimeRange::OnRecordingClock(_)) | None => None,
    };
    let Range { start: from, end: to } = window.clone().unwrap_or(0..u64::MAX);
    all.retain(|Piece { span, .. }| {
        from < span.end.saturating_add(SLACK_NANOSECONDS)
            && span.start.saturating_sub(SLACK_NANOSECONDS) < to
    });

    let (origin, mut whole) = (start.max(from), None::<Source>);
    for Piece { path, span } in all {
        let Some(file) = open(&path).with_context(|| within(&path))? else { continue };
        let (placement, earlier) =
            (Placement { origin, window: window.clone() }, profile.buckets.len());
        let piece =
            add_recording(profile, &path.display().to_string(), file, Some(placement), options);
        let mut piece = piece.with_context(|| within(&path))?;
        // A flight recorder's file is empty until it is asked for.
        piece.damage.retain(|it| *it != Damage::Unfinished || profile.buckets.len() > earlier);
        for damage in &mut piece.damage {
            *damage = Damage::InPiece(within(&path), damage.clone().into());
        }
        if let Some(run) = piece.run.as_mut().filter(|_| window.is_some()) {
            (run.wall_time, run.cpu_times) =
                (span.end.min(to).saturating_sub(span.start.max(from)).min(run.wall_time), None);
        }
        // After a reboot, the recording's clock starts again.
        let clocks = whole.as_ref().and_then(|whole| whole.began).zip(piece.began);
        let shift = clocks
            .map(|(first, own)| first.monotonic_at(own.since_1970).saturating_sub(own.monotonic));
        if let Some(shift) =
            shift.filter(|&it| options.grain == Grain::Samples && it > SLACK_NANOSECONDS)
        {
            profile.buckets[earlier..]
                .iter_mut()
                .for_each(|it| it.key.time = it.key.time.saturating_add(shift));
        }
        whole = Some(match whole {
            Some(whole) => join(whole, piece),
            None => Source { name: folder.display().to_string(), pieces: Some(1), ..piece },
        });
    }
    let local = |time: u64| {
        let time = Timestamp::from_nanosecond(time.into()).unwrap_or_default();
        time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
    };
    if let Some(whole) = &mut whole {
        let unread = |(name, error): (_, anyhow::Error)| {
            Damage::InPiece(name, Damage::Stopped(error.to_string()).into())
        };
        whole.damage.extend(skipped.into_iter().map(unread));
    }
    whole.with_context(|| {
        format!(
            "it has nothing of that time; it runs from {} to {}",
            local(recorded.start),
            local(recorded.end)
        )
    })
}

fn join(mut whole: Source, later: Source) -> Source {
    whole.run = match (whole.run, later.run) {
        (Some(mut run), Some(later)) => {
            run.wall_time = run.wall_time.saturating_add(later.wall_time);
            if run.command != later.command {
                run.command = vec!["[several commands]".into()];
            }
            (run.cpu_times, run.ending) = (None, later.ending);
            Some(run)
        }
        (one, other) => one.or(other),
    };
    whole.damage.extend(later.damage);
    whole.fields.extend(later.fields);
    whole.fields.sort();
    whole.fields.dedup();
    whole.found_fields.extend(later.found_fields);
    Source {
        pieces: whole.pieces.map(|count| count + 1),
        left_running: later.left_running,
        has_hardware_trace: whole.has_hardware_trace || later.has_hardware_trace,
        has_branch_stacks: whole.has_branch_stacks || later.has_branch_stacks,
        ..whole
    }
}
