//! The cost of one function, by source line and by instruction.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::{Caller, Cost, LocationId, Profile, SourceLine, StringId, off_cpu};

#[derive(Clone, Copy, Default)]
pub struct LineCost {
    /// With the code that was inlined there.
    pub own: Cost,
    /// With its calls as well.
    pub total: Cost,
    /// The part of the total that is waits.
    pub off_cpu: Cost,
}

impl AddAssign for LineCost {
    fn add_assign(&mut self, other: Self) {
        self.own += other.own;
        self.total += other.total;
        self.off_cpu += other.off_cpu;
    }
}

#[derive(Default)]
pub struct Annotation {
    pub whole: LineCost,
    /// `None` is for instructions that have no line.
    pub lines: BTreeMap<Option<SourceLine>, LineCost>,
    pub instructions: BTreeMap<LocationId, LineCost>,
}

impl Annotation {
    pub fn new(profile: &Profile, event: usize, function: StringId) -> Self {
        let mut annotation = Self::default();
        let (mut lines, mut instructions) = (Vec::new(), Vec::new());
        for bucket in profile.buckets_of(event) {
            let is_wait = off_cpu::ends_in_wait(profile, bucket.key.stack);
            let cost_if = |holds: bool| if holds { bucket.cost } else { Cost::default() };
            let add = |cost: &mut LineCost, is_own: bool| {
                *cost +=
                    LineCost { own: cost_if(is_own), total: bucket.cost, off_cpu: cost_if(is_wait) }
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

pub struct Candidate {
    pub function: StringId,
    pub has_lines: bool,
}

/// Every function on the event's stacks, those with the most self cost first, and then those that
/// waited most. A marker such as `[waiting]` is no function.
pub fn functions_by_cost(profile: &Profile, event: usize) -> Vec<Candidate> {
    #[derive(Default)]
    struct Found {
        own: Cost,
        with_inlined: Cost,
        waited: Cost,
        has_lines: bool,
    }
    let mut functions: BTreeMap<StringId, Found> = BTreeMap::new();
    let mut seen = vec![false; profile.stacks.len()];
    for bucket in profile.buckets_of(event) {
        let is_wait = off_cpu::ends_in_wait(profile, bucket.key.stack);
        let sampled = profile.locations_of(bucket.key.stack).nth(is_wait.into());
        for (depth, frame) in sampled.iter().flat_map(|&at| profile.frames(at)).enumerate() {
            let found = functions.entry(frame.function).or_default();
            if is_wait {
                found.waited += bucket.cost;
            } else {
                found.own += if depth == 0 { bucket.cost } else { Cost::default() };
                found.with_inlined += bucket.cost;
            }
        }
        let mut next = Caller::Stack(bucket.key.stack);
        while let Caller::Stack(stack) = next
            && !std::mem::replace(&mut seen[stack as usize], true)
        {
            let stack = profile.stacks[stack as usize];
            for frame in profile.frames(stack.location) {
                functions.entry(frame.function).or_default().has_lines |= frame.line.is_some();
            }
            next = stack.caller;
        }
    }
    let mut ranked: Vec<_> =
        functions.into_iter().filter(|&(function, _)| profile.marker(function).is_none()).collect();
    ranked.sort_by_key(|(_, found)| {
        std::cmp::Reverse([found.own, found.with_inlined, found.waited].map(|cost| cost.period))
    });
    ranked
        .into_iter()
        .map(|(function, found)| Candidate { function, has_lines: found.has_lines })
        .collect()
}
