//! Which binaries lack names or lines, and how much of the profile that touches.

use std::collections::BTreeMap;

use super::{Profile, StringId};
use crate::intern::Linked;
use crate::sample::names::Gap;
use crate::symbols::is_stub;

/// Whether the linker or the compiler makes this function, and gives it no lines even with -g.
pub(super) fn is_generated(name: &str) -> bool {
    // rustc's shims pass allocations on to the program's allocator.
    let is_shim = name.trim_start_matches("__rustc::").starts_with("__rust_");
    is_shim || is_stub(name) || ["_start", "_init", "_fini"].contains(&name)
}

/// For each kind of gap, the binaries that have it, each with the percentage of the samples taken
/// in its affected code, highest first. 0 is for code that appears only among callers.
pub fn by_kind(profile: &Profile) -> BTreeMap<Gap, Vec<(StringId, f64)>> {
    let mut samples: BTreeMap<(Gap, StringId), u64> = BTreeMap::new();
    let mut is_shown = vec![false; profile.stacks.len()];
    profile.buckets.iter().for_each(|bucket| is_shown[bucket.key.stack as usize] = true);
    for (index, stack) in profile.stacks.iter().enumerate().rev() {
        if is_shown[index] {
            stack.parent().inspect(|&caller| is_shown[caller as usize] = true);
            let location = &profile.locations[stack.location as usize];
            samples.extend(location.gap.map(|gap| ((gap, location.binary), 0)));
        }
    }
    let mut all_samples = 0;
    for bucket in profile
        .buckets
        .iter()
        .filter(|bucket| profile.events[bucket.key.event as usize].leader.is_none())
    {
        let location =
            &profile.locations[profile.stacks[bucket.key.stack as usize].location as usize];
        all_samples += bucket.cost.samples;
        if let Some(gap) = location.gap {
            *samples.entry((gap, location.binary)).or_default() += bucket.cost.samples;
        }
    }
    let mut gaps: BTreeMap<Gap, Vec<(StringId, f64)>> = BTreeMap::new();
    for ((gap, binary), count) in samples {
        gaps.entry(gap)
            .or_default()
            .push((binary, 100.0 * count as f64 / all_samples.max(1) as f64));
    }
    gaps.values_mut().for_each(|binaries| binaries.sort_by(|one, other| other.1.total_cmp(&one.1)));
    gaps
}
