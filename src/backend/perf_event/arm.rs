//! Generic events on Arm's big.LITTLE before Linux 6.6, where they cannot name a kind of core.

use super::resolve::Event;
use super::sysfs::Sysfs;
use crate::sample::attr::{Attr, kind};

/// The architecture's event that the kernel would choose for each, as sysfs names it.
const NATIVE_NAMES: [(&str, &str); 9] = [
    ("cycles", "cpu_cycles"),
    ("instructions", "inst_retired"),
    ("cache-references", "l1d_cache"),
    ("cache-misses", "l1d_cache_refill"),
    ("branches", "br_retired"),
    ("branch-misses", "br_mis_pred"),
    ("bus-cycles", "bus_cycles"),
    ("stalled-cycles-frontend", "stall_frontend"),
    ("stalled-cycles-backend", "stall_backend"),
];

/// `refused` in the terms of the PMU that it names, if that is Arm's and has the event.
pub fn native_form(sysfs: &Sysfs, event: &Event, refused: &Attr) -> Option<Attr> {
    let generic = event.generic.as_deref().filter(|_| refused.kind == kind::HARDWARE)?;
    let (_, native) = NATIVE_NAMES.iter().find(|(name, _)| *name == generic)?;
    let mut pmus = sysfs.core_pmus().into_iter().filter(|pmu| pmu.name.starts_with("armv"));
    let pmu = pmus.find(|pmu| u64::from(pmu.kind) == refused.config >> 32)?;
    let terms = pmu.alias(native)?.terms;
    let config = u64::from_str_radix(terms.strip_prefix("event=0x")?, 16).ok()?;
    Some(Attr { kind: pmu.kind, config, ..refused.clone() })
}
