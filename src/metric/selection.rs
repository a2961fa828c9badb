//! The metrics that were asked for, each tied to the counts that it needs.

use anyhow::{Context, Result, bail};

use super::definition::{Definition, TOPDOWN, Unit, formula_of};
use super::formula::{self, Step};
use super::grouping::{Grouping, Place, group_of};
use crate::backend::{Backend, CoreKind, Programming};
use crate::event::generic::normalise;
use crate::event::{self, EventGroup};
use crate::usage::UsageError;

/// What `-M` takes.
#[derive(Clone, Debug)]
pub enum Wanted {
    One(&'static Definition),
    /// Those of them that the CPU has, under the name that was typed.
    Set(String, Vec<&'static Definition>),
}

impl Wanted {
    pub fn topdown(level: u8) -> Self {
        let is_wanted = |it: &&Definition| it.set == TOPDOWN && (level > 1 || it.parent.is_none());
        Self::Set("top-down analysis".into(), Definition::all().iter().filter(is_wanted).collect())
    }

    pub fn names() -> Vec<&'static str> {
        let mut sets: Vec<_> =
            Definition::all().iter().map(|it| it.set).filter(|set| !set.is_empty()).collect();
        sets.sort_unstable();
        sets.dedup();
        sets.into_iter().chain(Definition::all().iter().map(|it| it.name)).collect()
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let normal = normalise(name);
        let set: Vec<_> =
            Definition::all().iter().filter(|it| it.set == normal && !normal.is_empty()).collect();
        // perf's names for Intel and Arm, and for AMD.
        match (&*normal.replace('-', ""), Definition::find(name)) {
            ("topdownl1" | "pipelinel1", _) => Ok(Self::topdown(1)),
            (TOPDOWN | "topdownl2" | "pipelinel2", _) => Ok(Self::topdown(2)),
            (_, Some(definition)) => Ok(Self::One(definition)),
            _ if !set.is_empty() => Ok(Self::Set(format!("the set {normal}"), set)),
            _ => Err(format!(
                "there is no such metric; {}",
                event::guess(name, Self::names())
                    .unwrap_or("`perfmon list metric` shows them".into())
            )),
        }
    }
}

/// A metric on one kind of core, or on all.
pub(super) struct Metric<T = usize> {
    pub definition: &'static Definition,
    pub core: CoreKind,
    /// With those of the metrics that it names written out.
    pub formula: Vec<Step<T>>,
    /// The events that each of those formulas has of its own.
    pub ratios: Vec<Vec<T>>,
    /// False if only a budget, or the check of level 1, needs it.
    pub is_shown: bool,
}

#[derive(Default)]
pub struct Metrics {
    pub(super) all: Vec<Metric>,
    /// By the position of each event.
    pub(super) group_of_event: Vec<usize>,
    /// How many events there were before those of the metrics.
    earlier_events: usize,
}

/// The kinds of core that have a formula for it. One without names stands for all together.
pub(super) fn cores_for(definition: &Definition, cores: &[CoreKind]) -> Vec<CoreKind> {
    match definition.generic {
        Some(_) => vec![CoreKind::default()],
        None => {
            cores.iter().filter(|it| formula_of(definition.name, it).is_some()).cloned().collect()
        }
    }
}

/// The events of its formula, and then those of each formula that it names.
pub(super) fn events_of(name: &str, core: &CoreKind) -> Vec<Vec<&'static str>> {
    let steps = formula::parse(formula_of(name, core).unwrap_or_default());
    let (mut own, mut others) = (Vec::new(), Vec::new());
    for operand in formula::operands(&steps) {
        match formula_of(operand, core) {
            Some(_) => others.extend(events_of(operand, core)),
            None if own.contains(&operand) => {}
            None => own.push(operand),
        }
    }
    [own].into_iter().chain(others).collect()
}

pub(super) fn check_events(backend: &dyn Backend, name: &str, core: &CoreKind) -> Result<()> {
    let mut sets = events_of(name, core).into_iter().filter(|names| !names.is_empty());
    sets.try_for_each(|names| backend.plan_counting(&[group_of(&names, core)?]).map(drop))
}

fn offered(backend: &dyn Backend, wanted: &Wanted) -> Result<Vec<(&'static Definition, CoreKind)>> {
    let (title, definitions) = match wanted {
        Wanted::One(definition) => (definition.name, std::slice::from_ref(definition)),
        Wanted::Set(title, definitions) => (&**title, &**definitions),
    };
    let (cores, mut all, mut first_error) = (backend.core_kinds(), Vec::new(), None);
    for &definition in definitions {
        for core in cores_for(definition, cores.as_deref().unwrap_or_default()) {
            match check_events(backend, definition.name, &core) {
                Ok(()) => all.push((definition, core)),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
    }
    // Some of the pipeline's shares would be taken for all.
    let must_be_whole = definitions.iter().any(|it| it.unit == Unit::Topdown);
    match (first_error, cores) {
        (Some(error), _) if all.is_empty() || must_be_whole => {
            Err(error).with_context(|| format!("cannot count the events for {title}"))
        }
        _ if !all.is_empty() => Ok(all),
        (_, Err(why)) => bail!(
            "cannot count the events for {title}: {why}; `--dry-run --cpu-model zen4` shows what a CPU would count"
        ),
        (_, Ok(_)) if must_be_whole => bail!(
            "there are no formulas for {title} on this CPU; they exist for Intel from Skylake on, \
             AMD from Zen 4 on, and Arm Neoverse; `perfmon list metric` shows the available \
             metrics"
        ),
        _ => Err(UsageError(format!(
            "this PMU lacks the events for {title}; `perfmon list metric` shows the available metrics"
        )).into()),
    }
}

fn write_out(name: &str, metric: &mut Metric<Place>, grouping: &mut Grouping) -> Result<()> {
    let names = events_of(name, &metric.core).remove(0);
    let places = grouping.place(&names, &metric.core)?;
    for step in formula::parse(formula_of(name, &metric.core).unwrap_or_default()) {
        let place = |operand| Some(places[names.iter().position(|name| *name == operand)?]);
        match step.try_map(|operand| place(operand).ok_or(operand)) {
            Ok(step) => metric.formula.push(step),
            Err(other_formula) => write_out(other_formula, metric, grouping)?,
        }
    }
    metric.ratios.push(places);
    Ok(())
}

impl Metrics {
    /// Adds to `groups` the events that they lack. Those of `for_budgets` are judged but not shown.
    /// `may_try` lets the hardware be asked which events fit together.
    pub fn select(
        backend: &dyn Backend,
        wanted: &[Wanted],
        for_budgets: &[&'static Definition],
        groups: &mut Vec<EventGroup>,
        may_try: bool,
    ) -> Result<Self> {
        let earlier_events = groups.iter().map(|group| group.members.len()).sum();
        let mut placed: Vec<Metric<Place>> = Vec::new();
        // No share is believed unless all of level 1 adds up.
        let alone = wanted.iter().filter_map(|it| match it {
            Wanted::One(definition) => Some(definition),
            Wanted::Set(..) => None,
        });
        let has_share = alone.chain(for_budgets).any(|it| it.unit == Unit::Topdown);
        let level_1 = has_share.then(|| Wanted::topdown(1));
        let hidden =
            for_budgets.iter().copied().map(Wanted::One).chain(level_1).map(|it| (it, false));
        for (wanted, is_shown) in wanted.iter().cloned().map(|it| (it, true)).chain(hidden) {
            for (definition, core) in offered(backend, &wanted)? {
                if !placed.iter().any(|it| it.definition == definition && it.core.pmu == core.pmu) {
                    placed.push(Metric {
                        definition,
                        core,
                        formula: Vec::new(),
                        ratios: Vec::new(),
                        is_shown,
                    });
                }
            }
        }
        // Level 1 comes first, so that its shares are of the same moments where they can be.
        let (mut by_level, mut grouping) =
            (Vec::from_iter(&mut placed), Grouping::new(backend, may_try, groups));
        by_level.sort_by_key(|metric| metric.definition.parent.is_some());
        by_level.into_iter().try_for_each(|it| write_out(it.definition.name, it, &mut grouping))?;
        placed.sort_by_key(|it| it.core.pmu.as_ref().map(|pmu| (pmu != "cpu_core", pmu.clone())));

        let sizes = groups.iter().map(|group| group.members.len()).enumerate();
        let group_of_event: Vec<_> = sizes.flat_map(|(group, size)| vec![group; size]).collect();
        let position =
            |(group, member): Place| group_of_event.partition_point(|&it| it < group) + member;
        let positioned = |Metric { definition, core, formula, ratios, is_shown }: Metric<Place>| {
            let formula =
                formula.into_iter().flat_map(|step| step.try_map(|it| Ok::<_, ()>(position(it))));
            let ratios =
                ratios.into_iter().map(|places| places.into_iter().map(position).collect());
            Metric {
                definition,
                core,
                formula: formula.collect(),
                ratios: ratios.collect(),
                is_shown,
            }
        };
        Ok(Self {
            all: placed.into_iter().map(positioned).collect(),
            group_of_event,
            earlier_events,
        })
    }

    pub fn names<'n>(&self) -> impl Iterator<Item = &'n str> {
        self.all.iter().filter(|metric| metric.is_shown).map(|metric| metric.definition.name)
    }

    /// Whether the event at `position` is counted for metrics alone.
    pub fn has_added(&self, position: usize) -> bool {
        (self.earlier_events..self.group_of_event.len()).contains(&position)
    }

    /// Whether the event at `position` is counted for top-down analysis alone.
    pub fn is_for_topdown(&self, position: usize) -> bool {
        let mut users =
            self.all.iter().filter(|it| it.ratios.iter().any(|ratio| ratio.contains(&position)));
        self.has_added(position) && users.all(|metric| metric.definition.unit == Unit::Topdown)
    }

    /// For each kind of core, the formulas, with the terms that they share.
    pub fn describe(&self) -> Vec<Programming> {
        fn add(name: &str, core: &CoreKind, fields: &mut Vec<(String, String)>) {
            if let Some(text) =
                formula_of(name, core).filter(|_| !fields.iter().any(|it| it.0 == name))
            {
                fields.push((name.into(), text.into()));
                formula::operands(&formula::parse(text)).for_each(|it| add(it, core, fields));
            }
        }
        let of_one_kind = |metrics: &[Metric]| {
            let mut fields = Vec::new();
            metrics.iter().for_each(|it| add(it.definition.name, &it.core, &mut fields));
            let place = metrics[0].core.pmu.as_ref().map(|pmu| format!(" on {pmu}"));
            Programming::Step { title: format!("formulas{}", place.unwrap_or_default()), fields }
        };
        self.all.chunk_by(|one, other| one.core.pmu == other.core.pmu).map(of_one_kind).collect()
    }
}
