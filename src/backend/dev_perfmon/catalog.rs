//! The events of each CPU, and the generic names that stand for some of them.
//!
//! In `events.tsv`, unit masks joined by `|` can be combined, and those joined by `,` exclude one
//! another.

use std::sync::LazyLock;

use super::cpu::{Family, Model};
use crate::backend::{Availability, ListedEvent};
use crate::event::generic::{self, normalise};

/// The time-stamp counter, which is read like an event but takes no counter.
pub const TSC: &str = "tsc";
const TSC_DESCRIPTION: &str =
    "The time-stamp counter, which runs in every mode and needs no counter";
const DURATION_MARK: &str = " [duration]";

static ROWS: LazyLock<Vec<Row>> =
    LazyLock::new(|| include_str!("events.tsv").lines().skip(1).filter_map(Row::parse).collect());

pub struct Row {
    models: Vec<&'static str>,
    pub name: &'static str,
    pub code: u8,
    pub unit_masks: Vec<(&'static str, u8)>,
    pub masks_combine: bool,
    pub default_unit_mask: u8,
    pub counters: Vec<usize>,
    /// Whether a P5 is to count the cycles that the event lasts.
    pub is_duration: bool,
    description: &'static str,
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let byte = |text: &str| u8::from_str_radix(text.strip_prefix("0x")?, 16).ok();
        let fields: Vec<_> = line.split('\t').collect();
        let [models, name, code, masks, default, counters, description] = fields[..] else {
            return None;
        };
        let named_masks = masks.split(['|', ',']).filter_map(|mask| mask.split_once('='));
        Some(Self {
            models: models.split(',').collect(),
            name,
            code: byte(code)?,
            unit_masks: named_masks
                .map(|(name, value)| Some((name, byte(value)?)))
                .collect::<Option<_>>()?,
            masks_combine: masks.contains('|'),
            default_unit_mask: byte(default)?,
            counters: counters
                .split(',')
                .map(|number| number.parse().ok())
                .collect::<Option<_>>()?,
            is_duration: description.ends_with(DURATION_MARK),
            description: description.trim_end_matches(DURATION_MARK),
        })
    }

    fn summary(&self, family: Family) -> String {
        let mut text = format!("{}; code {:#04x}", self.description, self.code);
        if let [only] = self.counters[..] {
            text += &format!(", counter {only} only");
        }
        if family == Family::P5 && self.is_duration {
            text += ", a duration";
        }
        if !self.unit_masks.is_empty() {
            let names: Vec<_> = self.unit_masks.iter().map(|mask| mask.0).collect();
            let names = names.join(if self.masks_combine { "+" } else { " or " });
            text += &format!("; umask {names}, by default {:#04x}", self.default_unit_mask);
        }
        text
    }
}

pub fn rows(model: Model) -> impl Iterator<Item = &'static Row> {
    ROWS.iter().filter(move |row| row.models.contains(&model.name()))
}

/// In its normal form, and without the prefix that the header gives it.
pub fn bare_name(model: Model, typed: &str) -> String {
    let name = normalise(typed);
    name.strip_prefix(&normalise(model.family().header_prefix())).unwrap_or(&name).to_owned()
}

pub fn find(model: Model, name: &str) -> Option<&'static Row> {
    let bare = bare_name(model, name);
    rows(model).find(|row| normalise(row.name) == bare)
}

/// A generic name, and the event that it stands for on the P5, the P6 and the K7. A unit mask may
/// follow a dot.
#[rustfmt::skip]
const GENERIC: &[(&str, [&str; 3])] = &[
    ("cycles", [TSC, "cpu_clk_unhalted", "cpu_clk_unhalted"]),
    ("instructions", ["inst_executed", "inst_retired", "fr_ret_inst"]),
    ("cache-references", ["", "l2_rqsts", ""]),
    ("cache-misses", ["", "l2_rqsts.i", ""]),
    ("branches", ["branches", "br_inst_retired", "fr_ret_branch"]),
    ("branch-misses", ["mispredict_flush", "br_miss_pred_retired", "fr_ret_misbranch"]),
    ("L1-dcache-loads", ["data_rw", "data_mem_refs", "dc_accesses"]),
    ("L1-dcache-load-misses", ["data_rw_miss", "dcu_lines_in", "dc_misses"]),
    ("L1-icache-loads", ["inst_read", "ifu_ifetch", "pc_ifetch"]),
    ("L1-icache-load-misses", ["inst_cache_miss", "ifu_ifetch_miss", "pc_ifetch_miss"]),
    ("dTLB-load-misses", ["data_tlb_miss", "", "dc_l1miss_l2miss"]),
    ("iTLB-load-misses", ["inst_tlb_miss", "itlb_miss", "pc_itlb_miss"]),
];

/// The generic names that this CPU has, each with what it stands for.
pub fn generics(model: Model) -> impl Iterator<Item = (&'static str, &'static str)> {
    let exists = move |native: &str| {
        native == TSC || find(model, native.split('.').next().unwrap_or(native)).is_some()
    };
    let of_family = GENERIC.iter().map(move |(name, by)| (*name, by[model.family() as usize]));
    of_family.filter(move |(_, native)| exists(native))
}

pub fn listed(model: Model) -> impl Iterator<Item = ListedEvent> {
    let event = |name: &str, aliases, category: &str, description| ListedEvent {
        name: name.to_owned(),
        aliases,
        category: category.to_owned(),
        description,
        availability: Availability::NotTried,
    };
    let generics = generics(model).filter_map(move |(name, native)| {
        let aliases = generic::find(name)?.aliases.iter().map(|&alias| alias.to_owned()).collect();
        let category = if name.contains("-load") { "cache" } else { "hardware" };
        let what = find(model, native)
            .map_or(generic::find(name)?.description, |row| row.description.to_owned());
        Some(event(name, aliases, category, format!("{what}; counted as {native}")))
    });
    let own = rows(model)
        .map(move |row| event(row.name, Vec::new(), model.name(), row.summary(model.family())));
    generics.chain([event(TSC, Vec::new(), model.name(), TSC_DESCRIPTION.into())]).chain(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_read_and_every_generic_name_leads_somewhere() {
        assert_eq!(ROWS.len(), include_str!("events.tsv").lines().count() - 1);
        for (family, model) in [Model::PentiumMmx, Model::PentiumPro, Model::K7].iter().enumerate()
        {
            let named = GENERIC.iter().filter(|(_, by)| !by[family].is_empty());
            assert_eq!(generics(*model).count(), named.count());
        }
    }
}
