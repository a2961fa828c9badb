//! `perfmon list`

use anyhow::{Result, ensure};

use super::output::Output;
use crate::backend::{Backend, ListedEvent};
use crate::cli::ListArgs;
use crate::event::generic::normalise;
use crate::event::names_tracepoint;
use crate::metric::{Wanted, catalog};
use crate::view::list;

pub fn run(args: &ListArgs) -> Result<()> {
    let backend = args.backend.selection().backend_to_describe()?;
    let wanted = |event: &ListedEvent| {
        args.filter.is_empty() || args.filter.iter().any(|filter| matches(event, filter))
    };
    let (events, metrics) = (backend.list(&wanted), catalog::list(&*backend, &wanted));
    ensure!(
        args.json() || !events.is_empty() || !metrics.is_empty(),
        "no event matches '{}'; {}",
        args.filter.join("' or '"),
        remedy(&*backend, &args.filter)
    );
    Output::file_or_stdout(args.output.as_deref())?.write(|out, terminal| match args.json() {
        true => list::write_document(out, backend.name(), &events, &metrics),
        false => list::write_table(out, &events, &metrics, terminal),
    })
}

fn remedy(backend: &dyn Backend, filters: &[String]) -> String {
    let wants_tracepoints = |it: &String| names_tracepoint(it) || normalise(it) == "tracepoint";
    let is_tracepoint = |event: &ListedEvent| event.category == "tracepoint";
    if filters.iter().any(wants_tracepoints) && backend.list(&is_tracepoint).is_empty() {
        return "no tracepoints can be listed here, and `perfmon doctor` says why".into();
    }
    if filters.iter().any(|it| Wanted::named(it).is_ok()) {
        return "this PMU lacks its events, and `perfmon list metric` shows the available metrics"
            .into();
    }
    match filters.iter().filter(|it| !names_tracepoint(it)).find_map(|it| it.split_once(':')) {
        Some((name, _)) => format!("events are listed without modifiers: `perfmon list {name}`"),
        None => "`perfmon list` shows them all".into(),
    }
}

fn matches(event: &ListedEvent, filter: &str) -> bool {
    let pattern = match &*normalise(filter) {
        // perf's names for the kinds.
        "hw" => return event.category == "hardware",
        "sw" => return event.category == "software",
        "hwcache" => return event.category == "cache",
        "metric" | "metrics" | "metricgroup" => return event.category.starts_with("metric"),
        other => other.to_owned(),
    };
    let contains = |text: &String| {
        let text = normalise(text);
        pattern.split('*').try_fold(&*text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    };
    [&event.name, &event.category, &event.description]
        .into_iter()
        .chain(&event.aliases)
        .any(contains)
}
