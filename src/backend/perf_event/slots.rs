//! Intel's `topdown-*` events from Ice Lake on, which are shares of the counter `slots`. The kernel
//! opens them only in a group that `slots` leads.

use super::resolve::Event;
use super::sysfs::Sysfs;
use crate::sample::attr::{Attr, kind};

pub const LABEL: &str = "slots";
const CONFIG: u64 = 0x400;

/// In the order in which a group's members must be opened.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Slots,
    Share,
    Neither,
}

pub fn role(sysfs: &Sysfs, attr: &Attr) -> Role {
    let role = match (attr.kind, attr.config) {
        (kind::RAW, CONFIG) => Role::Slots,
        (kind::RAW, config) if config & !0x700 == 0x8000 => Role::Share,
        _ => return Role::Neither,
    };
    let mut pmus = sysfs.core_pmus().into_iter();
    if pmus.any(|pmu| pmu.kind == kind::RAW && pmu.alias(LABEL).is_some()) {
        role
    } else {
        Role::Neither
    }
}

/// Whether it takes the one counter on some kind of core.
pub fn is_needed_by(sysfs: &Sysfs, event: &Event) -> bool {
    event.on_each_pmu().any(|event| role(sysfs, &event.attr) != Role::Neither)
}

/// What must lead a group whose first member would otherwise be `first`.
pub fn leader_for(sysfs: &Sysfs, first: &Attr) -> Option<Attr> {
    (role(sysfs, first) == Role::Share).then(|| Attr { config: CONFIG, ..first.clone() })
}
