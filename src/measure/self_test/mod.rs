//! `doctor --self-test`: counts loops of our own, and holds the counts against what they must be.

mod loops;

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use self::loops::{COIN_TOSSES, LINE_BYTES, Loop, PAGES, ROUNDS, SPIN, SWEPT_BYTES};
use crate::backend::{Backend, Caveat, Counted, CountingPlan};
use crate::child::Outcome;
use crate::event::{self, EventGroup};
use crate::metric::{Gap, Metrics, Wanted};
use crate::scope::Scope;

/// Whatever else runs can only add to a count, so the least of a few is taken.
const TRIES: usize = 3;

pub struct Trial {
    /// The event or the metric.
    pub name: &'static str,
    /// The loop, in words.
    pub work: &'static str,
    pub allowed: RangeInclusive<f64>,
    pub is_share: bool,
    /// The error is why it could not be measured. `None` is a figure that makes no sense.
    pub found: Result<Option<f64>>,
}

impl Trial {
    pub fn is_wrong(&self) -> bool {
        self.found.as_ref().is_ok_and(|found| !found.is_some_and(|it| self.allowed.contains(&it)))
    }
}

type Prepare = fn() -> Result<Loop>;

pub fn run(backend: &dyn Backend) -> Vec<Trial> {
    let around = |count: usize, below: f64, above: f64| count as f64 * below..=count as f64 * above;
    let (spin, lines) = (SPIN.as_nanos() as usize, SWEPT_BYTES / LINE_BYTES);
    #[rustfmt::skip]
    let counts: [(_, _, Prepare, _); _] = [
        ("instructions:u", "a loop of two instructions", loops::countdown, around(2 * ROUNDS, 1.0, 1.005)),
        ("branches:u", "the same loop", loops::countdown, around(ROUNDS, 1.0, 1.005)),
        ("branch-misses:u", "random branches", loops::coin_tosses, around(COIN_TOSSES / 2, 0.9, 1.3)),
        ("page-faults", "the first touch of new pages", loops::first_touches, around(PAGES, 1.0, 1.01)),
        ("task-clock", "a busy loop, in nanoseconds", loops::spin, around(spin, 0.9, 1.5)),
        ("l2.data_misses", "a sweep of memory", loops::sweep, around(lines, 0.9, 1.3)),
        // The bus is 64 or 32 bits wide.
        ("ddr.read_beats", "the same sweep", loops::sweep, around(SWEPT_BYTES / 8, 0.9, 2.5)),
    ];
    let counts = counts.into_iter().filter_map(|(name, work, prepare, allowed)| {
        // Each backend knows only some of these names.
        let plan = backend.plan_counting(&event::parse(name).ok()?).ok()?;
        Some(Trial { name, work, allowed, is_share: false, found: least_count(&*plan, prepare) })
    });
    #[rustfmt::skip]
    let shares: [(_, _, Prepare, _); _] = [
        ("backend-bound", "pointer chasing through memory", loops::pointer_chase, 0.4..=1.0),
        ("bad-speculation", "random branches", loops::coin_tosses, 0.1..=1.0),
    ];
    let shares = shares.into_iter().map(|(name, work, prepare, allowed)| Trial {
        name,
        work,
        allowed,
        is_share: true,
        found: share(backend, name, prepare),
    });
    counts.chain(shares).collect()
}

fn least_count(plan: &dyn CountingPlan, prepare: Prepare) -> Result<Option<f64>> {
    let mut least = f64::INFINITY;
    for _ in 0..TRIES {
        let counted = count(plan, prepare, 1)?;
        least = least.min(counted.counts[0].value().context("it never got a counter")?);
    }
    Ok(Some(least))
}

/// All of level 1 is counted, so that its sum is checked too.
fn share(backend: &dyn Backend, name: &str, prepare: Prepare) -> Result<Option<f64>> {
    /// Long enough for each group to have many turns.
    const REPEATS: usize = 10;
    let mut groups: Vec<EventGroup> = Vec::new();
    let metrics = Metrics::select(backend, &[Wanted::topdown(1)], &[], &mut groups, true)?;
    let figures = metrics.figures(&[count(&*backend.plan_counting(&groups)?, prepare, REPEATS)?]);
    let own = figures.iter().filter(|figure| figure.definition.name == name);
    match own
        .max_by_key(|figure| figure.time)
        .context("this CPU has no such top-down metric")?
        .value
    {
        Ok(summary) => Ok(Some(summary.mean)),
        Err(Gap::Inconsistent | Gap::NoEvents) => Ok(None),
        Err(_) => bail!("its events were never counted at the same time"),
    }
}

fn count(plan: &dyn CountingPlan, prepare: Prepare, repeats: usize) -> Result<Counted> {
    let (mut work, scope) = (prepare()?, Scope { starts_paused: true, ..Scope::default() });
    // We stand in for the command.
    let mut counters = plan.attach_in(&scope, Some(std::process::id().cast_signed()))?;
    let started = Instant::now();
    counters.switch(true)?;
    (0..repeats).for_each(|_| work());
    counters.switch(false)?;
    let counted = counters.read(Outcome::lasting(started.elapsed()))?;
    let refusal = counted.caveats.iter().find_map(|caveat| match caveat {
        Caveat::Unavailable { why, .. } => Some(why.clone()),
        _ => None,
    });
    refusal.map_or(Ok(counted), |why| Err(why.into()))
}
