//! What the filters kept, and what to try if that is nothing.

use crate::profile::{Event, NO_OWN_CODE, Profile, Stack, TimeRange};
use crate::view::notes::Note;
use crate::view::number;
use crate::view::text::listed;

pub fn of(profile: &Profile) -> impl Iterator<Item = Note> {
    let remainders = profile.events.iter().filter(|event| event.dropped_remainder > 0).map(|event| {
        let share = 100.0 * event.dropped_remainder as f64 / event.unfiltered_cost.period as f64;
        let text = format!(
            "another {} of {} is left out because its thread and time are unknown, and may belong here",
            number::percent(share),
            event.name
        );
        Note::on_part("samples of no known thread or time", share, text)
    });
    let kept = of_share_kept(profile).into_iter().chain(of_broken_patterns(profile));
    kept.map(|text| Note::on_view("the filters", text))
        .chain(remainders)
        .chain(of_own_code(profile))
}

fn of_own_code(profile: &Profile) -> Option<Note> {
    profile.filter.own_code.as_ref()?;
    let name = profile.strings.find(&NO_OWN_CODE.into());
    let is_it = |stack: Stack| Some(profile.locations[stack.location as usize].binary) == name;
    let share = Some(profile.share_with(is_it)).filter(|&it| it > 0.0)?;
    let text = format!(
        "{NO_OWN_CODE} ({}) is stacks of only libraries and runtimes, such as a garbage collector's; \
         `--focus '{NO_OWN_CODE}'` shows them, and if some are yours, name that code with --own-code=REGEX",
        number::percent(share)
    );
    Some(Note::on_part(NO_OWN_CODE, share, text))
}

fn of_share_kept(profile: &Profile) -> Option<String> {
    let is_filtered = |event: &&Event| profile.is_narrowed(event);
    let kept = profile.events.iter().filter(is_filtered).map(|event| {
        if profile.is_latency {
            return format!("{} of {}", number::counted(event.cost.samples, "sample"), event.name);
        }
        let share = number::percent(event.cost.percent_of(event.unfiltered_cost));
        format!("{share} of {}", event.name)
    });
    match kept.collect::<Vec<_>>() {
        kept if kept.is_empty() => None,
        _ if profile.buckets.is_empty() => Some(of_nothing_kept(profile)),
        kept => {
            let has_pieces = profile.sources.iter().any(|source| source.pieces.is_some());
            let of = if has_pieces && profile.filter.time.is_some() {
                " in the files that cover that time"
            } else {
                ""
            };
            Some(format!(
                "the filters keep {}{of}, and shares are of what they keep",
                listed(&kept)
            ))
        }
    }
}

fn of_nothing_kept(profile: &Profile) -> String {
    let filter = &profile.filter;
    let labels = filter.labels.iter().filter(|(_, wanted)| !wanted.is_empty());
    let keys = labels.map(|(label, _)| label.names().0);
    let keys: Vec<_> = keys
        .chain(filter.binaries.first().map(|_| "dso"))
        .chain(filter.wait.as_ref().map(|_| "wait"))
        .collect();
    let sentences = [
        Some("no sample passes the filters".into()),
        filter.time.as_ref().map(|range| time_advice(profile, range)),
        (!keys.is_empty())
            .then(|| format!("`perfmon report --sort {}` shows what there is", keys.join(","))),
        filter.focus.is_some().then(|| {
            "`perfmon report --children --full-names` lists functions for --focus".into()
        }),
        filter.ignore.is_some().then(|| {
            "--ignore drops each stack with a match anywhere in it, where --hide drops only the frame"
                .into()
        }),
    ];
    sentences.into_iter().flatten().collect::<Vec<String>>().join("; ")
}

fn time_advice(profile: &Profile, range: &TimeRange) -> String {
    let span = &profile.sampled_span;
    let length = number::duration(span.end - span.start);
    match range {
        TimeRange::SinceFirstSample(_) => {
            format!("--time counts from the first sample, and the last comes {length} later")
        }
        TimeRange::OfDay(_) => {
            let began = profile.sources.iter().find_map(|source| source.began);
            let began = began.map(|it| number::time_of_day(it.since_1970, "%F %T"));
            format!(
                "the samples span {length} from {}, in this time zone",
                began.unwrap_or_default()
            )
        }
        TimeRange::OnRecordingClock(_) => format!(
            "the samples span {length}, from {:.3} to {:.3} on the recording's clock, which is what plain \
             numbers mean; to count from the first sample, give units, as in `--time 1s..2s`",
            span.start as f64 / 1e9,
            span.end as f64 / 1e9
        ),
    }
}

fn of_broken_patterns(profile: &Profile) -> impl Iterator<Item = String> {
    let filter = &profile.filter;
    let patterns = [("focus", &filter.focus), ("ignore", &filter.ignore), ("hide", &filter.hide)];
    patterns.into_iter().filter_map(|(option, pattern)| {
        let pattern = pattern.as_ref()?;
        let fault = pattern.regex.as_ref().err()?;
        (!profile.strings.iter().any(|name| pattern.matches(name))).then(|| {
            format!(
                "--{option} '{}' matches nothing: it is in no function's name, and is not a valid regular expression ({fault})",
                pattern.text
            )
        })
    })
}
