//! The cost of one function, by source line and by instruction.

use std::collections::BTreeMap;

use super::tree::RowCost;
use super::{Caller, LocationId, Profile, SourceLine, StringId};

/// In both maps, `own` includes the code that was inlined there, and `total` the calls as well.
#[derive(Default)]
pub struct Annotation {
    pub whole: RowCost,
    /// `None` is for instructions that have no line.
    pub lines: BTreeMap<Option<SourceLine>, RowCost>,
    pub instructions: BTreeMap<LocationId, RowCost>,
}

impl Annotation {
    pub fn new(profile: &Profile, event: usize, function: StringId) -> Self {
        let mut annotation = Self::default();
        let (mut lines, mut instructions) = (Vec::new(), Vec::new());
        for bucket in profile.buckets_of(event) {
            let add = |cost: &mut RowCost, is_own: bool| {
                cost.total += bucket.cost;
                cost.own += if is_own { bucket.cost } else { super::Cost::default() };
            };
            // Recursion can bring a sample to one line several times, and it counts once.
            lines.clear();
            instructions.clear();
            let mut is_sampled_here = false;
            for (depth, location) in profile.locations_of(bucket.key.stack).enumerate() {
                let Some(frame) =
                    profile.frames(location).iter().find(|frame| frame.function == function)
                else {
                    continue;
                };
                is_sampled_here |= depth == 0;
                if !lines.contains(&frame.line) {
                    lines.push(frame.line);
                    add(annotation.lines.entry(frame.line).or_default(), depth == 0);
                }
                if !instructions.contains(&location) {
                    instructions.push(location);
                    add(annotation.instructions.entry(location).or_default(), depth == 0);
                }
            }
            if !lines.is_empty() {
                add(&mut annotation.whole, is_sampled_here);
            }
        }
        annotation
    }
}

/// Every function on the event's stacks, those with the most self cost first.
pub fn functions_by_cost(profile: &Profile, event: usize) -> Vec<StringId> {
    let mut periods: BTreeMap<StringId, (u64, u64)> = BTreeMap::new();
    let mut seen = vec![false; profile.stacks.len()];
    for bucket in profile.buckets_of(event) {
        let sampled = profile.frames(profile.stacks[bucket.key.stack as usize].location);
        for (depth, frame) in sampled.iter().enumerate() {
            let (own, with_inlined) = periods.entry(frame.function).or_default();
            *own = own.saturating_add(if depth == 0 { bucket.cost.period } else { 0 });
            *with_inlined = with_inlined.saturating_add(bucket.cost.period);
        }
        let mut next = Caller::Stack(bucket.key.stack);
        while let Caller::Stack(stack) = next
            && !std::mem::replace(&mut seen[stack as usize], true)
        {
            let stack = profile.stacks[stack as usize];
            profile
                .frames(stack.location)
                .iter()
                .for_each(|frame| _ = periods.entry(frame.function).or_default());
            next = stack.caller;
        }
    }
    let mut functions: Vec<_> = periods.keys().copied().collect();
    functions.sort_by_key(|function| std::cmp::Reverse(periods[function]));
    functions
}
