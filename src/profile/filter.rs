//! Narrows a profile. Every view then reads what is left, so they all agree.

use std::path::Path;

use super::pattern::Pattern;
use super::{Caller, Cost, Label, Labels, Profile, Stack, StackId, TRUNCATED, TimeRange, Value};
use super::{NO_OWN_CODE, OwnCode};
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
    /// Takes all other code out of the stacks in the same way.
    pub own_code: Option<OwnCode>,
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
        let mut other_frames = self.own_code.as_ref().map(|it| it.other_frames(profile));
        for (pattern, wanted) in [(&self.focus, true), (&self.ignore, false)] {
            let Some(pattern) = pattern else { continue };
            let mut matching = matching_stacks(profile, pattern);
            if let Some(others) =
                other_frames.as_ref().filter(|_| pattern.text.contains(NO_OWN_CODE))
            {
                let lacking = stacks_without_own_code(profile, others);
                matching.iter_mut().zip(lacking).for_each(|(matches, lacks)| *matches |= lacks);
                // Whoever picks that row wants to see what it holds.
                other_frames.take_if(|_| wanted);
            }
            profile.buckets.retain(|bucket| matching[bucket.key.stack as usize] == wanted);
        }
        if let Some(others) = other_frames {
            hide(profile, &others, NO_OWN_CODE);
        }
        if let Some(pattern) = &self.hide {
            let names = matching_strings(profile, pattern);
            let is_hidden = profile.frames.iter().map(|frame| names[frame.function as usize]);
            hide(profile, &is_hidden.collect::<Vec<_>>(), HIDDEN);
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
    let names = matching_strings(profile, pattern);
    // Only by its whole name, or `--focus run` would take it for a function.
    let wants_truncated = pattern.text.contains(TRUNCATED);
    profile.stacks_with(|Stack { caller, location }| {
        (wants_truncated && caller == Caller::Truncated)
            || profile.frames(location).iter().any(|frame| names[frame.function as usize])
    })
}

/// Those that have code, and none that is the program's.
fn stacks_without_own_code(profile: &Profile, other_frames: &[bool]) -> Vec<bool> {
    let location = |stack: Stack| &profile.locations[stack.location as usize];
    let is_code = |stack| profile.marker(location(stack).binary).is_none();
    let is_own =
        |stack| is_code(stack) && location(stack).frames.clone().any(|it| !other_frames[it]);
    let both = profile.stacks_with(is_code).into_iter().zip(profile.stacks_with(is_own));
    both.map(|(has_code, has_own)| has_code && !has_own).collect()
}

/// `is_hidden` goes by the profile's frames. `remainder` stands for a stack of which no code is left.
fn hide(profile: &mut Profile, is_hidden: &[bool], remainder: &str) {
    // Without its frame, a wait would pass for time on the CPU, and unsampled time for hidden code.
    let is_marker = profile.locations.iter().map(|it| profile.marker(it.binary).is_some());
    let is_marker: Vec<_> = is_marker.collect();
    let old_frames = std::mem::take(&mut profile.frames);
    for (location, &is_marker) in profile.locations.iter_mut().zip(&is_marker) {
        let start = profile.frames.len();
        let kept = location.frames.clone().filter(|&frame| is_marker || !is_hidden[frame]);
        profile.frames.extend(kept.map(|frame| old_frames[frame]));
        location.frames = start..profile.frames.len();
    }
    let nothing_left = profile.add_location(remainder, remainder);

    let (mut stacks, mut became) = (Trie::default(), Vec::<Caller>::new());
    let filled = |stacks: &mut Trie<Stack>, caller| match caller {
        Caller::Stack(stack) => stack,
        caller => stacks.intern(Stack { caller, location: nothing_left }),
    };
    for &Stack { caller, location } in profile.stacks.iter() {
        let caller = match caller {
            Caller::Stack(old) if is_marker[location as usize] => {
                Caller::Stack(filled(&mut stacks, became[old as usize]))
            }
            Caller::Stack(old) => became[old as usize],
            root => root,
        };
        became.push(match profile.frames(location) {
            [] => caller,
            _ => Caller::Stack(stacks.intern(Stack { caller, location })),
        });
    }
    for bucket in &mut profile.buckets {
        bucket.key.stack = filled(&mut stacks, became[bucket.key.stack as usize]);
    }
    profile.stacks = stacks;
}
