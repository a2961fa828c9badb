//! Divides events among runs of the command, so that none has to share a counter.

use anyhow::Result;

use crate::backend::{Backend, Counted, CountingPlan, Programming};
use crate::counts::{Count, PartCounts, Reading};
use crate::event::{EventGroup, EventSpec};
use crate::scope::Scope;

/// A group, and the position of its first member among all the events.
type Placed = (usize, EventGroup);

struct Pass<'b> {
    groups: Vec<Placed>,
    plan: Box<dyn CountingPlan + 'b>,
}

impl<'b> Pass<'b> {
    fn new(backend: &'b dyn Backend, groups: Vec<Placed>) -> Result<Self> {
        let plain: Vec<_> = groups.iter().map(|(_, group)| group.clone()).collect();
        Ok(Self { plan: backend.plan_counting(&plain)?, groups })
    }

    fn events(&self) -> impl Iterator<Item = (usize, &EventSpec)> {
        self.groups.iter().flat_map(|(first, group)| (*first..).zip(&group.members))
    }
}

pub struct Passes<'b> {
    backend: &'b dyn Backend,
    /// Never empty.
    passes: Vec<Pass<'b>>,
    must_be_exact: bool,
}

impl<'b> Passes<'b> {
    /// All events in one run, for the kernel to multiplex if it must.
    pub fn single(backend: &'b dyn Backend, groups: &[EventGroup]) -> Result<Self> {
        Ok(Self {
            backend,
            passes: vec![Pass::new(backend, placed(groups))?],
            must_be_exact: false,
        })
    }

    /// Each group joins the first pass that has room. Unless `may_try` lets the hardware be asked,
    /// only what the backend knows beforehand is taken into account.
    pub fn exact(backend: &'b dyn Backend, groups: &[EventGroup], may_try: bool) -> Result<Self> {
        if !backend.are_independent(groups) {
            let single = Self::single(backend, groups);
            return single.map_err(|error| {
                error.context("these events depend on each other, so they must fit one run")
            });
        }
        let fitting =
            |groups| Pass::new(backend, groups).ok().filter(|pass| !may_try || pass.plan.fits());
        let mut passes = Vec::from_iter(fitting(placed(groups)));
        let mut waiting = if passes.is_empty() { placed(groups) } else { Vec::new() };
        waiting.reverse();
        while let Some(group) = waiting.pop() {
            let joined = passes.iter().enumerate().find_map(|(index, pass): (_, &Pass)| {
                Some((index, fitting(pass.groups.iter().chain([&group]).cloned().collect())?))
            });
            match joined {
                Some((index, pass)) => passes[index] = pass,
                None if group.1.members.len() > 1 && fitting(vec![group.clone()]).is_none() => {
                    waiting.extend(ungrouped(&group).into_iter().rev())
                }
                None => passes.push(Pass::new(backend, vec![group])?),
            }
        }
        Ok(Self { backend, passes, must_be_exact: true })
    }

    pub fn len(&self) -> usize {
        self.passes.len()
    }

    pub fn describe(&self, scope: &Scope) -> Result<Vec<Programming>> {
        let mut all = Vec::new();
        for (number, pass) in (1..).zip(&self.passes) {
            let title = format!("run {number} of {}", self.len());
            all.extend((self.len() > 1).then_some(Programming::Step { title, fields: Vec::new() }));
            all.extend(pass.plan.describe(scope)?);
        }
        Ok(all)
    }

    pub(super) fn plan(&self, pass: usize) -> &dyn CountingPlan {
        &*self.passes[pass].plan
    }

    /// Makes two passes of one, if counts must be exact and it has two events. Says whether it did.
    pub(super) fn divide(&mut self, pass: usize) -> Result<bool> {
        let mut groups = match &*self.passes[pass].groups {
            [only] => ungrouped(only),
            several => several.to_vec(),
        };
        if !self.must_be_exact || groups.len() < 2 {
            return Ok(false);
        }
        let second = Pass::new(self.backend, groups.split_off(groups.len() / 2))?;
        self.passes.splice(pass..=pass, [Pass::new(self.backend, groups)?, second]);
        Ok(true)
    }

    /// Joins the results of the first passes, at least one. The times are those of the very first.
    pub(super) fn merge(&self, mut results: Vec<Counted>) -> Counted {
        let counts = self.in_order(results.iter().map(|counted| &*counted.counts));
        let of_part = |(index, (part, _)): (usize, &PartCounts)| {
            let own =
                results.iter().map(|it| it.parts.get(index).map_or(&[][..], |(_, counts)| counts));
            (part.clone(), self.in_order(own))
        };
        let parts = results[0].parts.iter().enumerate().map(of_part).collect();
        let mut merged = Counted { counts, parts, ..results.remove(0) };
        for Counted { outcome, caveats, .. } in results {
            merged.outcome.left_running = merged.outcome.left_running.max(outcome.left_running);
            merged.caveats.extend(caveats);
        }
        merged
    }

    /// The counts of the first passes, in the order in which the events were named.
    fn in_order<'c>(&self, mut of_passes: impl Iterator<Item = &'c [Count]>) -> Vec<Count> {
        let mut counts = Vec::new();
        for pass in &self.passes {
            let mut own = of_passes.next().into_iter().flatten().cloned();
            for (position, spec) in pass.events() {
                counts.push((position, own.next().unwrap_or_else(|| never_run(spec))));
            }
            // What a backend adds of its own comes last.
            counts.extend(own.map(|count| (usize::MAX, count)));
        }
        counts.sort_by_key(|(position, _)| *position);
        counts.into_iter().map(|(_, count)| count).collect()
    }
}

fn placed(groups: &[EventGroup]) -> Vec<Placed> {
    let place = |next: &mut usize, group: &EventGroup| {
        Some((std::mem::replace(next, *next + group.members.len()), group.clone()))
    };
    groups.iter().scan(0, place).collect()
}

fn ungrouped((first, group): &Placed) -> Vec<Placed> {
    let alone = |spec: &EventSpec| EventGroup { members: vec![spec.clone()] };
    (*first..).zip(group.members.iter().map(alone)).collect()
}

fn never_run(spec: &EventSpec) -> Count {
    Count {
        label: spec.label.clone(),
        generic: None,
        privilege: spec.modifiers.privilege,
        unit: String::new(),
        scale: 1.0,
        reading: Reading::NOT_COUNTED,
    }
}
