//! Narrows a profile. Every view then reads what is left, so they all agree.

use std::path::Path;

use super::pattern::Pattern;
use super::{Caller, Cost, Label, Labels, Profile, Stack, StackId, TimeRange, Value};
use super::{idle, interpreter_frames};
use crate::intern::Trie;

/// Stands for a stack of which every frame is hidden.
const HIDDEN: &str = "[hidden]";

/// An empty list, like `None`, lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub labels: Vec<(Label, Vec<Value>)>,
    pub time: Option<TimeRange>,
    /// By the binary of the sampled instruction.
    pub binaries: Vec<String>,
    /// Keeps the stacks that have a matching function.
    pub focus: Option<Pattern>,
    /// Drops the stacks that have a matching function.
    pub ignore: Option<Pattern>,
    /// Takes matching functions out of the stacks, which leaves their cost with their callers.
    pub hide: Option<Pattern>,
    /// Keeps the waits whose cause matches.
    pub wait: Option<Pattern>,
    pub keeps_interpreter_frames: bool,
    pub sets_idle_threads_aside: bool,
}

fn allows<T: PartialEq<U>, U>(list: &[T], value: U) -> bool {
    list.is_empty() || list.iter().any(|wanted| *wanted == value)
}

impl Filter {
    /// The part that is decided before any name is known.
    pub(super) fn accepts(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|(label, wanted)| match label.of(labels) {
            // A cgroup holds those beneath it.
            Value::Text(own) if *label == Label::Cgroup && !wanted.is_empty() => wanted
                .iter()
                .any(|it| matches!(it, Value::Text(it) if Path::new(&*own).starts_with(&**it))),
            own => allows(wanted, own),
        })
    }

    /// The rest. It also works out each event's cost from what is left.
    pub(super) fn apply(&self, profile: &mut Profile) {
        profile.filter = self.clone();
        if !self.keeps_interpreter_frames {
            interpreter_frames::fold(profile);
        }
        if self.sets_idle_threads_aside {
            idle::set_aside(profile);
        }
        if let Some(pattern) = &self.wait {
            let matches =
                |labels: &Labels| labels.wait.as_ref().is_some_and(|it| pattern.matches(it));
            let matching = Vec::from_iter(profile.labels.iter().map(matches));
            profile.buckets.retain(|bucket| matching[bucket.key.labels as usize]);
        }
        if !self.binaries.is_empty() {
            let binary_of = |stack: StackId| {
                profile.locations[profile.stacks[stack as usize].location as usize].binary
            };
            profile.buckets.retain(|bucket| {
                allows(&self.binaries, &*profile.strings[binary_of(bucket.key.stack) as usize])
            });
        }
        for (pattern, wanted) in [(&self.focus, true), (&self.ignore, false)] {
            if let Some(pattern) = pattern {
                let matching = matching_stacks(profile, pattern);
                profile.buckets.retain(|bucket| matching[bucket.key.stack as usize] == wanted);
            }
        }
        if let Some(pattern) = &self.hide {
            hide(profile, pattern);
        }
        profile.events.iter_mut().for_each(|event| event.cost = Cost::default());
        for bucket in &profile.buckets {
            profile.events[bucket.key.event as usize].cost += bucket.cost;
        }
    }
}

fn matching_strings(profile: &Profile, pattern: &Pattern) -> Vec<bool> {
    profile.strings.iter().map(|text| pattern.matches(text)).collect()
}

fn matching_stacks(profile: &Profile, pattern: &Pattern) -> Vec<bool> {
    let (names, mut stacks) = (matching_strings(profile, pattern), Vec::<bool>::new());
    for &Stack { caller, location } in profile.stacks.iter() {
        let above = matches!(caller, Caller::Stack(caller) if stacks[caller as usize]);
        stacks.push(
            above || profile.frames(location).iter().any(|frame| names[frame.function as usize]),
        );
    }
    stacks
}

fn hide(profile: &mut Profile, pattern: &Pattern) {
    let mut hidden = matching_strings(profile, pattern);
    // Without its frame, a wait would pass for time on the CPU, and unsampled time for hidden code.
    (0..)
        .zip(&mut hidden)
        .for_each(|(name, is_hidden)| *is_hidden &= profile.marker(name).is_none());
    let old_frames = std::mem::take(&mut profile.frames);
    for location in &mut profile.locations {
        let start = profile.frames.len();
        profile.frames.extend(
            old_frames[location.frames.clone()]
                .iter()
                .filter(|frame| !hidden[frame.function as usize]),
        );
        location.frames = start..profile.frames.len();
    }
    let nothing_left = profile.add_location(HIDDEN, HIDDEN);

    let (mut stacks, mut became) = (Trie::default(), Vec::<Caller>::new());
    for &Stack { caller, location } in profile.stacks.iter() {
        let caller = if let Caller::Stack(old) = caller { became[old as usize] } else { caller };
        let is_gone = profile.frames(location).is_empty();
        became.push(if is_gone {
            caller
        } else {
            Caller::Stack(stacks.intern(Stack { caller, location }))
        });
    }
    for bucket in &mut profile.buckets {
        bucket.key.stack = match became[bucket.key.stack as usize] {
            Caller::Stack(stack) => stack,
            caller => stacks.intern(Stack { caller, location: nothing_left }),
        };
    }
    profile.stacks = stacks;
}
