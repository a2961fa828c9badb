//! `perfmon diff`

use std::slice;

use anyhow::{Result, ensure};

use super::output::{self, Output};
use super::{input, regression};
use crate::cli::{DiffArgs, DiffFormat, EARLIER_RECORDING};
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::build::Grain;
use crate::profile::difference::{Difference, Side};
use crate::profile::{Event, Profile};
use crate::progress::Step;
use crate::view::notes::{Note, Notes};
use crate::view::report::notes::Detail;
use crate::view::text::listed;
use crate::view::{diff, flame, report};

pub fn run(args: &DiffArgs) -> Result<u8> {
    let path = args.output.as_deref();
    let format = output::format(args.format(), path)?.unwrap_or_default();
    ensure!(
        args.before != *EARLIER_RECORDING || args.before.exists(),
        "there is no {EARLIER_RECORDING} here; run `perfmon record` before and after a change, or name two recordings"
    );
    let load = |recording, time: &Option<_>| {
        let mut options = args.profile.load_options(Grain::Stacks)?;
        options.filter.time = time.clone().or(options.filter.time);
        input::load_with(slice::from_ref(recording), &args.profile, &options)
    };
    let profiles = [load(&args.before, &args.before_time)?, load(&args.after, &None)?];
    let step = Step::begin("adding up the stacks", None);
    let [before, after] = profiles
        .each_ref()
        .map(|profile| Breakdown::new(profile, &[Key::Symbol], args.profile.code.shows_inlined()));
    drop(step);

    let difference = |(earlier, later)| {
        let sides =
            [Side { breakdown: &before, event: earlier }, Side { breakdown: &after, event: later }];
        Difference::new(sides, if args.children { |cost| cost.total } else { |cost| cost.own })
    };
    let differences: Vec<_> = shared_events(&profiles)?.into_iter().map(difference).collect();
    let mut notes = notes_of_both(&profiles, args.children || format == DiffFormat::Svg);
    notes
        .extend(report::notes::of_single_event(&profiles[1]).filter(|_| format == DiffFormat::Svg));

    Output::file_or_stdout(path)?.write_with_progress(|out, terminal| match format {
        DiffFormat::Table => {
            let terminal = terminal.keeping_names_whole(args.full_names);
            for (index, difference) in differences.iter().enumerate() {
                out.write_all(if index > 0 { b"\n" } else { b"" })?;
                diff::write_table(out, difference, args.percent_limit, terminal)?;
            }
            notes.write_after_table(out, args.profile.code.verbose, terminal)
        }
        DiffFormat::Json => {
            diff::write_document(out, &differences, args.percent_limit, &notes.texts())
        }
        DiffFormat::Svg => flame::picture::write_difference(
            out,
            &differences[0],
            args.percent_limit,
            &notes.texts(),
        ),
    })?;
    args.max_regression.map_or(Ok(0), |limit| regression::check(&profiles, &differences, limit))
}

/// What holds for both recordings is said once, and the rest under its recording's name.
fn notes_of_both(profiles: &[Profile; 2], shows_stacks: bool) -> Notes {
    let [before, after] =
        profiles.each_ref().map(|it| report::notes::of(it, Detail::with_callers(shows_stacks)));
    let is_in = |notes: &Notes, note: &Note| notes.all().iter().any(|it| it.text == note.text);
    let repeats = regression::unlike_repeats(profiles).map(|text| Note::on_whole("--repeat", text));
    let shared = before.all().iter().filter(|note| is_in(&after, note)).cloned();
    let mut notes: Vec<_> = repeats.into_iter().chain(shared).collect();
    for (profile, own, other) in [(&profiles[0], &before, &after), (&profiles[1], &after, &before)]
    {
        for mut note in own.all().iter().filter(|note| !is_in(other, note)).cloned() {
            note.text = format!("{}: {}", profile.sources[0].name, note.text);
            notes.push(note);
        }
    }
    // What one recording lacks can pass for a change, which `record` could not have said.
    notes.into_iter().map(|note| note.known(false)).collect()
}

/// The events that both recordings have and either sampled, by their indices in each.
fn shared_events([before, after]: &[Profile; 2]) -> Result<Vec<(usize, usize)>> {
    let is_sampled = |event: &Event| event.unfiltered_cost.samples > 0;
    for profile in [before, after] {
        ensure!(
            profile.events.iter().any(is_sampled),
            "{} has no samples; record a longer run, or at a higher rate (-F, -c)",
            profile.sources[0].name
        );
    }
    let matching = |(index, earlier): (usize, &Event)| {
        let is_match = |later: &Event| {
            later.name == earlier.name && (is_sampled(earlier) || is_sampled(later))
        };
        Some((index, after.events.iter().position(is_match)?))
    };
    let shared: Vec<_> = before.events.iter().enumerate().filter_map(matching).collect();
    let names = |profile: &Profile| {
        listed(&profile.events.iter().map(|event| &event.name).collect::<Vec<_>>())
    };
    ensure!(
        !shared.is_empty(),
        "the recordings share no event: one has {} and the other {}; record both the same way",
        names(before),
        names(after)
    );
    Ok(shared)
}
