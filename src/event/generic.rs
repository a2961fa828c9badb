//! The event names that mean the same on every CPU, with their perf_event encodings.

use crate::sample::attr::{Attr, flag, kind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generic {
    pub name: String,
    pub aliases: &'static [&'static str],
    pub kind: u32,
    pub config: u64,
    pub description: String,
}

type Row = (u64, &'static str, &'static [&'static str], &'static str);

#[rustfmt::skip]
const HARDWARE: &[Row] = &[
    (0, "cycles", &["cpu-cycles"], "CPU cycles, at whatever frequency the core runs"),
    (1, "instructions", &[], "Instructions retired"),
    (2, "cache-references", &[], "Cache accesses, usually of the last level"),
    (3, "cache-misses", &[], "Cache misses, usually of the last level"),
    (4, "branches", &["branch-instructions"], "Branch instructions retired"),
    (5, "branch-misses", &[], "Mispredicted branches"),
    (6, "bus-cycles", &[], "Cycles of the bus clock"),
    (7, "stalled-cycles-frontend", &["idle-cycles-frontend"], "Cycles stalled on fetching or decoding"),
    (8, "stalled-cycles-backend", &["idle-cycles-backend"], "Cycles stalled on execution or memory"),
    (9, "ref-cycles", &[], "Cycles at a constant reference frequency"),
];

#[rustfmt::skip]
const SOFTWARE: &[Row] = &[
    (0, "cpu-clock", &[], "Time on a CPU, by a high-resolution timer"),
    (1, "task-clock", &[], "Time on a CPU, by the scheduler's clock"),
    (2, "page-faults", &["faults"], "Page faults"),
    (3, "context-switches", &["cs"], "Times a thread was taken off a CPU"),
    (4, "cpu-migrations", &["migrations"], "Moves of a thread to another CPU"),
    (5, "minor-faults", &[], "Page faults served from memory"),
    (6, "major-faults", &[], "Page faults that waited for storage"),
    (7, "alignment-faults", &[], "Unaligned accesses that the kernel fixed up"),
    (8, "emulation-faults", &[], "Instructions that the kernel emulated"),
    (11, "cgroup-switches", &[], "Context switches to another cgroup"),
];

/// By id: the name, what it is, and which of [`OPERATIONS`] apply to it.
const CACHES: &[(&str, &str, &[u64])] = &[
    ("L1-dcache", "level 1 data cache", &[0, 1, 2]),
    ("L1-icache", "level 1 instruction cache", &[0, 2]),
    ("LLC", "last-level cache", &[0, 1, 2]),
    ("dTLB", "data TLB", &[0, 1, 2]),
    ("iTLB", "instruction TLB", &[0]),
    ("branch", "branch predictor", &[0]),
    ("node", "local NUMA node", &[0, 1, 2]),
];
const OPERATIONS: [(&str, &str, &str); 3] = [
    ("load", "loads", "Loads"),
    ("store", "stores", "Stores"),
    ("prefetch", "prefetches", "Prefetches"),
];

pub fn all() -> impl Iterator<Item = Generic> {
    let rows = |kind, rows: &'static [Row]| {
        rows.iter().map(move |&(config, name, aliases, description)| Generic {
            name: name.into(),
            aliases,
            kind,
            config,
            description: description.into(),
        })
    };
    rows(kind::HARDWARE, HARDWARE).chain(rows(kind::SOFTWARE, SOFTWARE)).chain(cache_events())
}

fn cache_events() -> impl Iterator<Item = Generic> {
    (0u64..).zip(CACHES).flat_map(|(id, &(cache, what, operations))| {
        operations.iter().flat_map(move |&operation| {
            let (singular, plural, title) = OPERATIONS[operation as usize];
            let event = move |miss: u64, name, description| Generic {
                name,
                aliases: &[],
                kind: kind::CACHE,
                config: id | operation << 8 | miss << 16,
                description,
            };
            [
                event(0, format!("{cache}-{plural}"), format!("{title} that use the {what}")),
                event(
                    1,
                    format!("{cache}-{singular}-misses"),
                    format!("{title} that miss the {what}"),
                ),
            ]
        })
    })
}

/// Names compare without regard to letter case, and with `_` for `-`.
pub fn normalise(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}

pub fn find(name: &str) -> Option<Generic> {
    let wanted = normalise(name);
    let exact = |wanted: &str| {
        all().find(|event| {
            event.name.eq_ignore_ascii_case(wanted) || event.aliases.contains(&wanted)
        })
    };
    // perf takes L1-dcache-misses for L1-dcache-load-misses.
    exact(&wanted).or_else(|| exact(&format!("{}-load-misses", wanted.strip_suffix("-misses")?)))
}

pub fn with_encoding(kind: u32, config: u64) -> Option<Generic> {
    // On hybrid CPUs the upper half of a hardware or cache event's config names the core type.
    all().find(|event| event.kind == kind && event.config == config & u64::from(u32::MAX))
}

/// Whether an event's samples should add up to the CPU time, or with `:u` to the user time.
pub fn is_cpu_time(attr: &Attr) -> bool {
    attr.is_clock() && attr.period > 0 && !attr.has(flag::EXCLUDE_USER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_have_the_kernels_encodings() {
        let encoding = |name| find(name).map(|event| (event.kind, event.config));
        assert_eq!(encoding("CPU_Cycles"), Some((0, 0)));
        assert_eq!(encoding("cs"), Some((1, 3)));
        assert_eq!(encoding("branch-misses"), Some((0, 5)));
        assert_eq!(encoding("l1-dcache-load-misses"), Some((3, 0x1_0000)));
        assert_eq!(encoding("LLC-stores"), Some((3, 0x102)));
        assert_eq!(encoding("dTLB-misses"), Some((3, 0x1_0003)));
        assert_eq!(encoding("iTLB-stores"), None);
    }
}
