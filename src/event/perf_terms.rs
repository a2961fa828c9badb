//! What to type in place of the terms of perf that perfmon lacks.

#[rustfmt::skip]
const ADVICE: &[(&str, &str)] = &[
    ("max-stack", "stack depth cannot be limited; leave it out, or turn stacks off with --call-graph none"),
    ("call-graph stack-size", "all events use the same call graph mode; choose it with --call-graph, as in --call-graph dwarf,16384"),
    ("time", "every sample has its time; leave it out"),
    ("inherit no-inherit", "descendants are always measured; leave it out"),
    ("overwrite no-overwrite", "it cannot be set per event; leave it out, and use --overwrite"),
    ("nr", "samples are not limited by number; leave it out, and bound the recording with --duration"),
    ("percore", "leave it out; --per-core gives each core's counts"),
    ("branch-type aux-output aux-sample-size", "branch records and hardware traces are not taken; use perf for them"),
];

pub fn advice(term: &str) -> Option<&'static str> {
    let term = super::generic::normalise(term);
    let found = ADVICE.iter().find(|(terms, _)| terms.split(' ').any(|known| known == term));
    found.map(|&(_, advice)| advice)
}
