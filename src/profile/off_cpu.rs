//! The part of a `--wall` profile that was spent off the CPU.
//!
//! Such a sample's innermost frame is no code but the kind of wait.

use foldhash::HashSet;

use super::breakdown::Breakdown;
use super::tree::{CallTree, RowId};
use super::{Bucket, Cost, Event, Profile, StackId, StringId, WaitCount};
use crate::sample::{Marker, WALL_CLOCK};

/// For the name of a function or of a binary.
pub fn is_wait(profile: &Profile, name: StringId) -> bool {
    profile.marker(name).is_some_and(Marker::is_wait)
}

pub fn ends_in_wait(profile: &Profile, stack: StackId) -> bool {
    let innermost = profile.locations_of(stack).next();
    innermost.is_some_and(|location| is_wait(profile, profile.locations[location as usize].binary))
}

/// Whether it was recorded by `--wall`. The user may have given it another name.
fn follows_waits(event: &Event) -> bool {
    event.stats.waited > 0 || event.name.starts_with(WALL_CLOCK)
}

fn waits(profile: &Profile, event: usize) -> Option<impl Iterator<Item = &Bucket>> {
    let buckets = profile.buckets_of(event).iter();
    follows_waits(&profile.events[event])
        .then(|| buckets.filter(|bucket| ends_in_wait(profile, bucket.key.stack)))
}

/// `None` if the event was not recorded by `--wall`.
pub fn of_event(profile: &Profile, event: usize) -> Option<Cost> {
    let mut sum = Cost::default();
    waits(profile, event)?.for_each(|bucket| sum += bucket.cost);
    Some(sum)
}

/// An event's tree of functions with the cost of its waits alone. `None` as for [`of_event`].
#[cfg_attr(not(feature = "tui"), expect(dead_code))]
pub fn tree(breakdown: &Breakdown, event: usize) -> Option<CallTree> {
    let profile = breakdown.profile;
    let function = |row| breakdown.code(row)?.function;
    let waits = |row| function(row).is_some_and(|function| is_wait(profile, function));
    follows_waits(&profile.events[event]).then(|| breakdown.trees[event].keeping(waits))
}

/// The part of each row's total that is waits.
pub struct OffCpuRows(Vec<(Cost, WaitCount)>);

impl OffCpuRows {
    /// `None` as for [`of_event`].
    pub fn new(breakdown: &Breakdown, event: usize) -> Option<Self> {
        let profile = breakdown.profile;
        let mut costs = vec![<(Cost, WaitCount)>::default(); breakdown.rows().count()];
        for bucket in waits(profile, event)? {
            let rows = profile.locations_of(bucket.key.stack).flat_map(|location| {
                let frames = breakdown.frames(location).iter();
                frames.filter_map(move |frame| breakdown.row_of(bucket, location, frame))
            });
            // A recursive function counts once.
            for row in rows.collect::<HashSet<_>>() {
                costs[row as usize].0 += bucket.cost;
                costs[row as usize].1 += bucket.waits;
            }
        }
        Some(Self(costs))
    }

    pub fn of(&self, row: RowId) -> Cost {
        self.0[row as usize].0
    }

    pub fn waits(&self, row: RowId) -> WaitCount {
        self.0[row as usize].1
    }
}
