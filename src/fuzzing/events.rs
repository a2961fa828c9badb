//! The event syntax, the numbers in it, and the plans that the device backends make of it.

use crate::backend::{CallGraph, SamplingRequest, Selection};
use crate::scope::Scope;
use crate::{event, quantity};

/// Planning for these touches no hardware.
const MODELS: [&str; 4] = ["mpc8540", "p5mmx", "piii", "k7"];

/// The input is what follows `-e`.
pub fn events(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let _ = (quantity::bytes(text), quantity::duration(text, "ms"), quantity::percent(text));
    if let Ok(count) = quantity::count(text) {
        assert_eq!(quantity::count(&count.to_string()), Ok(count));
    }
    let Ok(groups) = event::parse(text) else { return };
    assert!(groups.iter().all(|group| !group.members.is_empty()));

    let request = SamplingRequest {
        groups,
        scope: Scope::default(),
        rate: None,
        call_graph: CallGraph::None,
        buffer_bytes: None,
        takes_addresses: false,
    };
    // The length chooses, so that every input is plain text.
    let cpu_model = Some(MODELS[input.len() % MODELS.len()].to_owned());
    let backend = Selection { cpu_model, ..Selection::default() }.backend_to_describe().unwrap();
    let _ = backend.plan_counting(&request.groups).and_then(|plan| plan.describe(&request.scope));
    let _ = backend.plan_sampling(&request).and_then(|plan| plan.describe());
    let _ = backend.plan_latency(&request.groups[0].members[0], &[]);
}
