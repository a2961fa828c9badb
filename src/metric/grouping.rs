//! Puts the events of each formula in one group, and in as few groups as the counters allow.

use anyhow::Result;

use crate::backend::{Backend, CoreKind};
use crate::event::generic::{self, normalise};
use crate::event::{self, EventGroup, EventSpec, Selector};

/// What a CPU that we do not know has free, beside the NMI watchdog.
const USUAL_COUNTERS: usize = 3;

/// A group, and a member of it.
pub type Place = (usize, usize);

struct Added {
    group: usize,
    core: &'static [&'static str],
    names: Vec<&'static str>,
}

pub struct Grouping<'g> {
    backend: &'g dyn Backend,
    /// Whether the hardware may be asked what fits.
    may_try: bool,
    pub groups: &'g mut Vec<EventGroup>,
    added: Vec<Added>,
}

/// The events as they would be typed for that kind of core.
pub fn group_of(names: &[&str], core: &CoreKind) -> Result<EventGroup> {
    let typed =
        |name: &&str| core.pmu.as_ref().map_or(name.to_string(), |pmu| format!("{pmu}/{name}/"));
    let list = names.iter().map(typed).collect::<Vec<_>>().join(",");
    Ok(event::parse(&format!("{{{list}}}"))?.remove(0))
}

impl<'g> Grouping<'g> {
    pub fn new(backend: &'g dyn Backend, may_try: bool, groups: &'g mut Vec<EventGroup>) -> Self {
        Self { backend, may_try, groups, added: Vec::new() }
    }

    /// Events that the user named are used as they are, even in separate groups.
    pub fn place(&mut self, names: &[&'static str], core: &CoreKind) -> Result<Vec<Place>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = group_of(names, core)?;
        let named = self.added.first().map_or(self.groups.len(), |first| first.group);
        let mut ranges =
            (0..self.groups.len()).map(|group| group..group + 1).chain(std::iter::once(0..named));
        if let Some(places) = ranges.find_map(|among| self.find(&wanted.members, among)) {
            return Ok(places);
        }
        let index = match (0..self.added.len()).find(|&index| self.has_room(index, names, core)) {
            Some(index) => index,
            None => {
                self.added.push(Added {
                    group: self.groups.len(),
                    core: core.names,
                    names: Vec::new(),
                });
                self.groups.push(wanted);
                self.added.len() - 1
            }
        };
        let added = &mut self.added[index];
        added.names = union(&added.names, names);
        self.groups[added.group] = group_of(&added.names, core)?;
        let members =
            names.iter().filter_map(|name| added.names.iter().position(|own| own == name));
        Ok(members.map(|member| (added.group, member)).collect())
    }

    /// All must be counted at the same privilege levels.
    fn find(&self, wanted: &[EventSpec], among: std::ops::Range<usize>) -> Option<Vec<Place>> {
        let members = |group: usize| {
            self.groups[group]
                .members
                .iter()
                .enumerate()
                .map(move |(member, spec)| ((group, member), spec))
        };
        let all: Vec<_> = among.flat_map(members).collect();
        all.iter().filter(|(_, spec)| is_same(spec, &wanted[0])).find_map(|(_, first)| {
            let is_peer = |spec: &EventSpec| spec.modifiers.privilege == first.modifiers.privilege;
            let place = |wanted| {
                Some(all.iter().find(|(_, spec)| is_peer(spec) && is_same(spec, wanted))?.0)
            };
            wanted.iter().map(place).collect()
        })
    }

    fn has_room(&self, index: usize, names: &[&'static str], core: &CoreKind) -> bool {
        let (added, is_generic) = (&self.added[index], core.names.is_empty());
        let joined = union(&added.names, names);
        let takes_a_counter =
            |name: &&&str| !core.fixed.iter().any(|start| name.starts_with(start));
        let counters = if is_generic { USUAL_COUNTERS } else { core.counters };
        let fits = |group| {
            self.backend.plan_counting(&[group]).is_ok_and(|plan| !self.may_try || plan.fits())
        };
        // Software events would lose by taking turns with the hardware's.
        let gains = !is_generic || joined.len() < added.names.len() + names.len();
        added.core == core.names
            && gains
            && joined.iter().filter(takes_a_counter).count() <= counters
            && group_of(&joined, core).is_ok_and(fits)
    }
}

fn union(first: &[&'static str], second: &[&'static str]) -> Vec<&'static str> {
    first.iter().chain(second.iter().filter(|name| !first.contains(name))).copied().collect()
}

fn is_same(one: &EventSpec, other: &EventSpec) -> bool {
    let main = |name: &str| generic::find(name).map_or_else(|| normalise(name), |it| it.name);
    match (&one.selector, &other.selector) {
        (Selector::Named { name, terms }, Selector::Named { name: other, terms: others }) => {
            terms == others && (name == other || main(name) == main(other))
        }
        _ => false,
    }
}
