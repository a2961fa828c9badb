//! The cache and TLB events that `-d` adds.

use anyhow::Result;

use crate::backend::Backend;
use crate::event::generic::normalise;
use crate::event::{self, EventGroup};
use crate::usage::bad_usage;

/// What each further `-d` adds. Accesses are grouped with their misses, to keep the rate true.
const LEVELS: [&str; 3] = [
    "{L1-dcache-loads,L1-dcache-load-misses},{LLC-loads,LLC-load-misses},{dTLB-loads,dTLB-load-misses}",
    "{L1-icache-loads,L1-icache-load-misses},{iTLB-loads,iTLB-load-misses}",
    "{L1-dcache-prefetches,L1-dcache-prefetch-misses}",
];

/// Those up to `level` that the backend has a name for, and that are not `chosen` already.
pub fn events(backend: &dyn Backend, level: u8, chosen: &[EventGroup]) -> Result<Vec<EventGroup>> {
    let mut groups = Vec::new();
    for list in LEVELS.iter().take(level.into()) {
        groups.extend(event::parse(list)?);
    }
    let keep = |groups: &mut Vec<EventGroup>, is_wanted: &dyn Fn(&event::EventSpec) -> bool| {
        groups.iter_mut().for_each(|group| group.members.retain(is_wanted));
        groups.retain(|group| !group.members.is_empty());
    };
    keep(&mut groups, &|spec| {
        backend.plan_counting(&[EventGroup { members: vec![spec.clone()] }]).is_ok()
    });
    if level > 0 && groups.is_empty() {
        bad_usage!(
            "{} has no generic cache or TLB events for -d to add; `perfmon list` shows its events",
            backend.name()
        );
    }
    keep(&mut groups, &|spec| {
        let mut others = chosen.iter().flat_map(|group| &group.members);
        !others.any(|other| normalise(&other.label) == normalise(&spec.label))
    });
    Ok(groups)
}
