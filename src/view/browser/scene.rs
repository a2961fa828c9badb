//! What each page holds, for one profile.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::profile::TRUNCATED;
use crate::profile::annotation::LineCost;
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::hot_lines::HotLines;
use crate::profile::listing::{Flaw, Listing};
use crate::profile::off_cpu::{self, OffCpuRows};
use crate::profile::tree::{CallTree, Node, RowCost, RowId};
use crate::profile::{Profile, StringId};
use crate::view::annotate::{self, TAB_WIDTH};
use crate::view::report::notes::Detail;
use crate::view::report::{self, short_line};

/// The source of a function for an event, and what is wrong with the files.
type Annotate<'p> = &'p dyn Fn(usize, StringId) -> (Vec<Listing>, Vec<Flaw>);

/// By name, which stays the same from one profile to the next.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    pub name: Arc<str>,
    pub binary: Arc<str>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Subject {
    Functions,
    Calls(Function),
    Source(Function),
    Help,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Own,
    Total,
    Name,
}

pub enum Entry {
    Heading(String),
    Prose(String),
    Function {
        cost: LineCost,
        function: Function,
        hottest_line: String,
    },
    /// A line of source, or the callers that truncated stacks lack.
    Text {
        cost: LineCost,
        text: String,
    },
}

impl Entry {
    pub fn cost(&self) -> LineCost {
        match self {
            Self::Function { cost, .. } | Self::Text { cost, .. } => *cost,
            Self::Heading(_) | Self::Prose(_) => LineCost::default(),
        }
    }

    pub fn function(&self) -> Option<&Function> {
        match self {
            Self::Function { function, .. } => Some(function),
            _ => None,
        }
    }

    /// `wanted` is in lower case.
    pub fn matches(&self, wanted: &str) -> bool {
        let holds = |text: &str| text.to_lowercase().contains(wanted);
        match self {
            Self::Heading(_) => true,
            Self::Prose(text) | Self::Text { text, .. } => holds(text),
            Self::Function { function, .. } => holds(&function.name) || holds(&function.binary),
        }
    }
}

pub struct Scene<'p> {
    pub profile: &'p Profile,
    pub notes: Vec<String>,
    breakdown: Breakdown<'p>,
    /// By event.
    hot_lines: Vec<HotLines>,
    annotate: Annotate<'p>,
}

impl<'p> Scene<'p> {
    pub fn new(profile: &'p Profile, inlined_rows: bool, annotate: Annotate<'p>) -> Self {
        let breakdown = Breakdown::new(profile, &[Key::Symbol, Key::Dso], inlined_rows);
        let notes = if profile.events.is_empty() {
            Vec::new()
        } else {
            report::notes::of(profile, Detail::Callers).texts()
        };
        let hot_lines = (0..profile.events.len()).map(|it| HotLines::new(&breakdown, it)).collect();
        Self { profile, notes, hot_lines, breakdown, annotate }
    }

    pub(super) fn functions(&self, event: usize, order: Order) -> Vec<Entry> {
        let rows = self.breakdown.rows().filter(|&row| self.breakdown.code(row).is_some());
        let waits = OffCpuRows::new(&self.breakdown, event);
        let with_cost = |row| {
            let off_cpu = waits.as_ref().map(|waits| waits.of(row)).unwrap_or_default();
            (row, LineCost { off_cpu, ..shown(self.breakdown.cost(event, row)) })
        };
        self.ranked(event, rows.map(with_cost), order)
    }

    /// Each cost is that of the calls between the two functions.
    pub(super) fn calls(&self, event: usize, function: &Function) -> Vec<Entry> {
        let is_it = |&row: &RowId| self.function(row).as_ref() == Some(function);
        let Some(row) = self.breakdown.rows().find(is_it) else { return unsampled() };
        let (tree, waits) = (&self.breakdown.trees[event], off_cpu::tree(&self.breakdown, event));
        let costs_by = |row_of: &dyn Fn(&Node) -> Option<RowId>| {
            let sums = |tree: &CallTree| {
                tree.costs_by(self.breakdown.rows().count(), |id| row_of(&tree.nodes[id as usize]))
            };
            let mut costs: Vec<_> = sums(tree).into_iter().map(shown).collect();
            for (cost, waited) in costs.iter_mut().zip(waits.iter().flat_map(sums)) {
                cost.off_cpu = waited.total;
            }
            costs
        };
        let neighbours = |other_end: &dyn Fn(&Node, &Node) -> Option<RowId>| {
            let costs = costs_by(&|callee| other_end(&tree.nodes[callee.parent? as usize], callee));
            self.ranked(event, (0..).zip(costs), Order::Total)
        };
        let sections = [
            (
                "Function",
                vec![self.entry(event, row, costs_by(&|node| Some(node.row))[row as usize])],
            ),
            ("Callers", neighbours(&|caller, callee| (callee.row == row).then_some(caller.row))),
            ("Callees", neighbours(&|caller, callee| (caller.row == row).then_some(callee.row))),
        ];
        let sections = sections.into_iter().filter(|(_, entries)| !entries.is_empty());
        sections
            .flat_map(|(title, entries)| [Entry::Heading(title.into())].into_iter().chain(entries))
            .collect()
    }

    /// With notes on the files.
    pub(super) fn source(&self, event: usize, function: &Function) -> (Vec<Entry>, Vec<String>) {
        let Some(name) = self.profile.strings.find(&function.name) else {
            return (unsampled(), Vec::new());
        };
        if off_cpu::is_wait(self.profile, name) {
            let text = "A wait has no source, but its callers have; Enter shows them.";
            return (vec![Entry::Prose(text.into())], Vec::new());
        }
        if self.profile.marker(name).is_some() {
            let text = "No sample covers this time, so nothing is known of its code.";
            return (vec![Entry::Prose(text.into())], Vec::new());
        }
        let (listings, flaws) = (self.annotate)(event, name);
        let mut entries = Vec::new();
        for Listing { title, lines } in listings {
            let width = lines.iter().map(|line| line.place.len()).max().unwrap_or(0);
            entries.push(Entry::Heading(title));
            entries.extend(lines.into_iter().map(|line| {
                let text = line.text.replace('\t', &" ".repeat(TAB_WIDTH));
                Entry::Text { cost: line.cost, text: format!("{:>width$}  {text}", line.place) }
            }));
        }
        if entries.is_empty() {
            entries.push(Entry::Prose(
                "No source lines here; build with -g, or see `perfmon annotate --asm`.".into(),
            ));
        }
        (entries, flaws.iter().map(annotate::note).collect())
    }

    fn function(&self, row: RowId) -> Option<Function> {
        let code = self.breakdown.code(row)?;
        let text = |id: StringId| self.profile.strings[id as usize].clone();
        Some(Function { name: text(code.function?), binary: text(code.binary?) })
    }

    fn entry(&self, event: usize, row: RowId, cost: LineCost) -> Entry {
        let Some(function) = self.function(row) else {
            return Entry::Text { cost, text: TRUNCATED.into() };
        };
        let line = self.hot_lines[event].of_row(&self.breakdown, row);
        let hottest_line = line.map(|line| short_line(self.profile, line)).unwrap_or_default();
        Entry::Function { cost, function, hottest_line }
    }

    fn ranked(
        &self,
        event: usize,
        rows: impl Iterator<Item = (RowId, LineCost)>,
        order: Order,
    ) -> Vec<Entry> {
        let sampled = rows.filter(|(_, cost)| !cost.total.is_zero());
        let mut entries: Vec<_> = sampled.map(|(row, cost)| self.entry(event, row, cost)).collect();
        entries.sort_by_cached_key(|entry| {
            let LineCost { own, total, .. } = entry.cost();
            let periods = match order {
                Order::Own => (own.period, total.period),
                Order::Total => (total.period, own.period),
                Order::Name => (0, 0),
            };
            (Reverse(periods), entry.function().cloned())
        });
        entries
    }
}

fn shown(RowCost { own, total }: RowCost) -> LineCost {
    LineCost { own, total, ..LineCost::default() }
}

fn unsampled() -> Vec<Entry> {
    vec![Entry::Prose("This function has no samples at the moment.".into())]
}
