//! Matches the events of a recording with those already in the profile.

use crate::event::generic;
use crate::profile::{Cost, Event, Unit};
use crate::sample::attr::{Attr, DUMMY_CONFIG, field, flag, kind, read};
use crate::sample::{EventDescription, SampleStats};

/// What one recording holds of one of its events.
#[derive(Clone, Default)]
pub struct Seen {
    pub cost: Cost,
    pub unsampled: u64,
    pub dropped_remainder: u64,
    pub stats: SampleStats,
    pub leader: Option<usize>,
}

/// Adds a recording's events to `events`, and says where each went. Events of one name and unit are one
/// event, except within a recording. `None` is for perf's dummy event, which counts nothing.
pub fn merge(
    events: &mut Vec<Event>,
    described: &[EventDescription],
    seen: &[Seen],
) -> Vec<Option<usize>> {
    let mut placed: Vec<Option<usize>> = Vec::new();
    let mut is_free = vec![true; events.len()];
    let mut unowned = SampleStats::default();
    let has_losses_by_event = seen.iter().any(|event| event.stats.lost_samples > 0);
    for (description @ EventDescription { name, attr, .. }, seen) in described.iter().zip(seen) {
        let mut stats = seen.stats.clone();
        // perf 6.1 and later report each loss twice: when it happens, and by event at the end.
        if attr.read_format & read::LOST != 0 && has_losses_by_event {
            stats.lost_records = 0;
        }
        if (attr.kind, attr.config) == (kind::SOFTWARE, DUMMY_CONFIG) && seen.cost.samples == 0 {
            unowned.merge(&stats);
            placed.push(None);
            continue;
        }
        let name = if name.is_empty() { name_from_encoding(attr) } else { name.clone() };
        let unit = unit_of(description, seen.cost);
        let existing = (0..is_free.len()).find(|&index| {
            (&events[index].name, events[index].unit) == (&name, unit)
                && std::mem::take(&mut is_free[index])
        });
        let index = existing.unwrap_or_else(|| {
            // A leader comes before its members, and follows nothing itself.
            let leader = seen.leader.and_then(|leader| *placed.get(leader)?);
            let leader = leader.filter(|&leader| events[leader].leader.is_none());
            let is_clock = attr.is_clock() && unit == Unit::Nanoseconds;
            events.push(Event {
                name,
                unit,
                clock_period: attr.fixed_period(is_clock).filter(|_| is_clock),
                is_cpu_time: generic::is_cpu_time(attr),
                is_machine_wide: attr.kind == kind::DEVICE,
                excludes_kernel: attr.has(flag::EXCLUDE_KERNEL),
                leader,
                read_at: leader.map(|leader| events[leader].name.clone()),
                ..Event::default()
            });
            events.len() - 1
        });
        events[index].has_stacks |= attr.samples(field::CALLCHAIN | field::STACK_USER)
            || attr.samples_call_stack()
            || description.is_off_cpu();
        events[index].stack_copy_bytes = events[index].stack_copy_bytes.max(attr.user_stack_bytes);
        events[index].unfiltered_cost += seen.cost;
        events[index].unsampled = events[index].unsampled.saturating_add(seen.unsampled);
        events[index].dropped_remainder =
            events[index].dropped_remainder.saturating_add(seen.dropped_remainder);
        events[index].stats.merge(&stats);
        placed.push(Some(index));
    }
    if let Some(&first) = placed.iter().flatten().next() {
        events[first].stats.merge(&unowned);
    }
    placed
}

fn unit_of(event: &EventDescription, cost: Cost) -> Unit {
    if event.is_off_cpu() {
        Unit::Nanoseconds
    } else if cost.samples > 0 && cost.period == cost.samples {
        // No timer fires every nanosecond, but old kernels give each of its samples a period of 1.
        Unit::Count
    } else {
        Unit::of(&event.attr)
    }
}

fn name_from_encoding(attr: &Attr) -> String {
    let name = match (generic::with_encoding(attr.kind, attr.config), attr.kind) {
        (Some(event), _) => event.name,
        (None, kind::RAW) => format!("r{:x}", attr.config),
        (None, kind::TRACEPOINT) => format!("tracepoint {}", attr.config),
        (None, other) => format!("event {:#x} of PMU {other}", attr.config),
    };
    match (attr.has(flag::EXCLUDE_KERNEL), attr.has(flag::EXCLUDE_USER)) {
        (true, false) => name + ":u",
        (false, true) => name + ":k",
        _ => name,
    }
}
