//! The events that this machine has.

use super::run_time::RunTime;
use super::syscall::Target;
use super::{PerfEvent, resolve, slots};
use crate::backend::{Availability, ListedEvent, Refusal};
use crate::event::{self, generic};
use crate::sample::attr::{flag, kind};

pub fn list(backend: &PerfEvent, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent> {
    let listed = |name: String, category: &str, description: String| ListedEvent {
        name,
        aliases: Vec::new(),
        category: category.to_owned(),
        description,
        availability: Availability::NotTried,
    };
    let mut events = Vec::new();
    for event in generic::all() {
        let category = match event.kind {
            kind::HARDWARE => "hardware",
            kind::SOFTWARE => "software",
            _ => "cache",
        };
        let aliases = event.aliases.iter().map(|&alias| alias.to_owned()).collect();
        events.push(ListedEvent { aliases, ..listed(event.name, category, event.description) });
    }
    for pmu in backend.sysfs.pmus() {
        for (name, alias) in
            pmu.alias_names().iter().filter_map(|name| Some((name, pmu.alias(name)?)))
        {
            let unit =
                if alias.unit.is_empty() { String::new() } else { format!(", in {}", alias.unit) };
            events.push(listed(
                format!("{}/{name}/", pmu.name),
                "pmu",
                format!("{}{unit}", alias.terms),
            ));
        }
    }
    events.retain(wanted);
    for event in events.iter_mut().filter(|_| !backend.sysfs.is_assumed()) {
        event.availability = try_to_open(backend, &event.name);
    }
    let run_times = RunTime::ALL.map(|time| ListedEvent {
        availability: Availability::Opens,
        ..listed(time.name().into(), "tool", time.description().into())
    });
    events.extend(run_times.into_iter().filter(wanted));
    // Closing a tracepoint takes the kernel tens of milliseconds, and there are thousands.
    let tracepoints = backend
        .sysfs
        .tracepoints()
        .into_iter()
        .map(|name| listed(name, "tracepoint", String::new()));
    events.extend(tracepoints.filter(wanted));
    events
}

pub fn try_to_open(backend: &PerfEvent, name: &str) -> Availability {
    let groups =
        event::parse(name).ok().and_then(|groups| resolve::groups(&backend.sysfs, &groups).ok());
    let Some(event) = groups.iter().flatten().flatten().next() else {
        return Availability::Refused(Refusal::Invalid);
    };
    let mut attr = event.attr.clone();
    attr.flags |= flag::DISABLED;
    let home = event.cpus.iter().flatten().next().filter(|_| event.uncore);
    let target = home.map_or(Target::OURSELVES, |&cpu| Target::cpu(cpu));
    let leader = slots::leader_for(&backend.sysfs, &attr)
        .and_then(|slots| backend.open(event, slots, target, None).ok());
    match backend.open(event, attr, target, leader.as_ref().map(|slots| &slots.file)) {
        Ok(opened) if opened.user_only => Availability::OpensUserOnly,
        Ok(_) => Availability::Opens,
        Err(refusal) => Availability::Refused(refusal),
    }
}
