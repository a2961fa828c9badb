//! The metrics that a backend offers.

use super::definition::Definition;
use super::selection::{check_events, cores_for, events_of};
use crate::backend::{Availability, Backend, CoreKind, ListedEvent};

/// Each is listed as an event is, and opens if all its events do.
pub fn list(backend: &dyn Backend, wanted: &dyn Fn(&ListedEvent) -> bool) -> Vec<ListedEvent> {
    let cores = backend.core_kinds().unwrap_or_default();
    let offered = Definition::all().iter().filter_map(|definition| {
        let metric = ListedEvent {
            name: definition.name.into(),
            aliases: Vec::new(),
            category: format!("metric {}", definition.set).trim_end().into(),
            description: definition.description.into(),
            availability: Availability::NotTried,
        };
        let mut cores = if wanted(&metric) { cores_for(definition, &cores) } else { Vec::new() };
        cores.retain(|core| check_events(backend, definition.name, core).is_ok());
        let names = |core: &CoreKind| events_of(definition.name, core).concat();
        (!cores.is_empty()).then(|| (metric, Vec::from_iter(cores.iter().flat_map(names))))
    });
    let offered: Vec<_> = offered.collect();
    if offered.is_empty() {
        return Vec::new();
    }
    let is_among = |event: &ListedEvent, names: &[&str]| {
        names.contains(&event.name.split('/').nth(1).unwrap_or(&event.name))
    };
    let events = backend.list(&|event| offered.iter().any(|(_, names)| is_among(event, names)));
    let with_availability = |(metric, names): (ListedEvent, Vec<&str>)| {
        let own =
            events.iter().filter(|event| is_among(event, &names)).map(|event| &event.availability);
        let worst = own.max_by_key(|availability| match availability {
            Availability::Opens => 0,
            Availability::OpensUserOnly => 1,
            Availability::NotTried => 2,
            Availability::Refused(_) => 3,
        });
        ListedEvent { availability: worst.cloned().unwrap_or(Availability::NotTried), ..metric }
    };
    offered.into_iter().map(with_availability).collect()
}
