//! The values of metrics, or why they have none.

use super::definition::{Definition, Unit};
use super::formula;
use super::selection::{Metric, Metrics};
use crate::backend::{Caveat, Counted};
use crate::counts::{Count, NANOSECONDS, Reading, Reason};
use crate::statistics::Summary;

/// How far the vendors' approximations, and counts from different moments, may take a share of the
/// pipeline outside 0 to 1, or the sum of level 1 away from 1.
const TOLERANCE: f64 = 0.15;
/// A kind of core that ran for less of the time than this saw little more than the start-up.
const LEAST_TIME_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    NotSupported(Reason),
    NotCounted,
    /// The events of a ratio were multiplexed separately, or in different modes.
    CountedApart,
    /// The formula divides by zero, as for a kind of core on which nothing ran.
    NoEvents,
    /// The counts cannot all be right, as when a hypervisor filters some events.
    Inconsistent,
}

pub struct Figure {
    pub definition: &'static Definition,
    /// The kind of core, if the CPU has several and they differ in this.
    pub pmu: Option<String>,
    /// `:u` and the like, if its events have that.
    pub modifier: &'static str,
    /// Its mean comes from the sums of the counts, so that a run counts for as much as it did.
    pub value: Result<Summary, Gap>,
    /// Whether it rests on a count that was scaled up.
    pub is_estimate: bool,
    /// The least part of the time for which one of its events had a counter.
    pub coverage: f64,
    /// Whether it is of a kind of core that was not used, or only in passing.
    pub is_of_idle_cores: bool,
    pub is_shown: bool,
    event_to_record: Option<&'static str>,
    /// For how long that kind of core ran the subject, in nanoseconds.
    pub time: u64,
}

impl Figure {
    /// As an event's would be.
    pub fn label(&self) -> String {
        self.qualified(self.definition.name, self.modifier)
    }

    fn qualified(&self, name: &str, modifier: &str) -> String {
        match &self.pmu {
            Some(pmu) => format!("{pmu}/{name}/{}", modifier.trim_start_matches(':')),
            None => format!("{name}{modifier}"),
        }
    }

    pub fn mean(&self) -> Option<f64> {
        Some(self.value.ok()?.mean)
    }

    fn is_level_1(&self) -> bool {
        self.definition.is_level_1()
    }
}

impl Metric {
    fn counts<'r>(&self, run: &'r Counted) -> impl Iterator<Item = &'r Count> {
        formula::operands(&self.formula).map(|position| &run.counts[position])
    }

    fn value(&self, runs: &[Counted]) -> Result<f64, Gap> {
        let sum = |position: usize| runs.iter().map(|run| run.counts[position].value()).sum();
        let value = formula::evaluate(&self.formula, sum).ok_or(Gap::NoEvents)?;
        match self.definition.unit {
            Unit::Topdown if (-TOLERANCE..=1.0 + TOLERANCE).contains(&value) => {
                Ok(value.clamp(0.0, 1.0))
            }
            Unit::Topdown => Err(Gap::Inconsistent),
            _ => Ok(value),
        }
    }

    /// The clocks run in every mode.
    fn counts_by_mode<'r>(&self, run: &'r Counted) -> impl Iterator<Item = &'r Count> {
        self.counts(run).filter(|count| count.unit != NANOSECONDS)
    }
}

impl Metrics {
    /// `runs` is not empty.
    pub fn figures(&self, runs: &[Counted]) -> Vec<Figure> {
        let figure = |metric: &Metric| {
            let mode = metric
                .counts_by_mode(&runs[0])
                .next()
                .map(|count| count.privilege)
                .unwrap_or_default();
            let time = |run| match metric.counts(run).next().map(|count| count.reading) {
                Some(Reading::Ticks { enabled, .. }) if enabled > 1 => enabled,
                _ => 0,
            };
            Figure {
                definition: metric.definition,
                pmu: metric.core.pmu.clone(),
                modifier: match (mode.user, mode.kernel) {
                    (true, false) => ":u",
                    (false, true) => ":k",
                    _ => "",
                },
                value: self.summary(metric, runs),
                is_estimate: runs.iter().any(|run| metric.counts(run).any(Count::is_scaled)),
                coverage: runs
                    .iter()
                    .flat_map(|run| metric.counts(run))
                    .map(|count| count.reading.coverage().unwrap_or(0.0))
                    .fold(1.0, f64::min),
                is_of_idle_cores: false,
                is_shown: metric.is_shown,
                event_to_record: metric.definition.event_to_record(&metric.core),
                time: runs.iter().map(time).sum(),
            }
        };
        let mut figures: Vec<_> = self.all.iter().map(figure).collect();
        let mut rest = &mut *figures;
        for metrics in self.all.chunk_by(|one, other| one.core.pmu == other.core.pmu) {
            let own;
            (own, rest) = rest.split_at_mut(metrics.len());
            check_level_1(metrics, own);
            check_parts(own);
        }
        mark_idle_cores(&mut figures);
        figures
    }

    fn summary(&self, metric: &Metric, runs: &[Counted]) -> Result<Summary, Gap> {
        runs.iter().try_for_each(|run| self.check_counts(metric, run))?;
        let mean = metric.value(runs)?;
        let of_each: Vec<_> = runs.chunks(1).flat_map(|run| metric.value(run)).collect();
        Ok(Summary { mean, ..Summary::of(&of_each).ok_or(Gap::Inconsistent)? })
    }

    fn check_counts(&self, metric: &Metric, run: &Counted) -> Result<(), Gap> {
        for count in metric.counts(run) {
            if let Reading::NotSupported(reason) = count.reading {
                return Err(Gap::NotSupported(reason));
            }
        }
        if metric.counts(run).any(|count| count.value().is_none()) {
            return Err(Gap::NotCounted);
        }
        let modes = || metric.counts_by_mode(run).map(|count| count.privilege);
        if modes().zip(modes().skip(1)).any(|(one, next)| one != next)
            || metric.ratios.iter().any(|ratio| self.is_apart(ratio, run))
        {
            return Err(Gap::CountedApart);
        }
        Ok(())
    }

    fn is_apart(&self, ratio: &[usize], run: &Counted) -> bool {
        let has_left = |&position: &usize| {
            let label = &run.counts[position].label;
            run.caveats
                .iter()
                .any(|it| matches!(it, Caveat::LeftGroup { event } if label.starts_with(event)))
                || self.group_of_event[position] != self.group_of_event[ratio[0]]
        };
        ratio.iter().any(|&position| run.counts[position].is_scaled()) && ratio.iter().any(has_left)
    }
}

/// Level 1 must make up the whole pipeline. Where one share is what the others leave, that always
/// holds, so events that count nothing show only in that nothing retires, or one share is all.
fn check_level_1(metrics: &[Metric], figures: &mut [Figure]) {
    let level_1 = || figures.iter().filter(|figure| figure.is_level_1());
    let Some(core) =
        metrics.iter().find(|it| it.definition.unit == Unit::Topdown).map(|it| &it.core)
    else {
        return;
    };
    let is_whole = level_1().count() == Definition::level_1_of(core).count();
    let sum: Option<f64> = level_1().map(Figure::mean).sum();
    let is_impossible = |it: &Figure| {
        it.value == Err(Gap::Inconsistent)
            || it.mean() == Some(1.0)
            || it.mean() == Some(0.0) && it.definition.name == "retiring"
    };
    if level_1().any(is_impossible)
        || is_whole && sum.is_some_and(|sum| (sum - 1.0).abs() > TOLERANCE)
    {
        let shares = figures.iter_mut().filter(|it| it.definition.unit == Unit::Topdown);
        shares.for_each(|figure| figure.value = Err(Gap::Inconsistent));
    }
}

/// One part is often what the other leaves, so they stand or fall together.
fn check_parts(figures: &mut [Figure]) {
    let is_wrong = |part: &&Figure| {
        let parent = figures.iter().find(|it| Some(it.definition.name) == part.definition.parent);
        let shares = part.mean().zip(parent.and_then(Figure::mean));
        part.value == Err(Gap::Inconsistent)
            || shares.is_some_and(|(part, whole)| part > whole + TOLERANCE)
    };
    let parents: Vec<_> =
        figures.iter().filter(is_wrong).filter_map(|it| it.definition.parent).collect();
    for figure in figures {
        if figure.definition.parent.is_some_and(|parent| parents.contains(&parent)) {
            figure.value = Err(Gap::Inconsistent);
        }
    }
}

fn mark_idle_cores(figures: &mut [Figure]) {
    let of_a_kind = || figures.iter().filter(|it| it.pmu.is_some());
    let longest = of_a_kind().map(|it| it.time).max().unwrap_or(0);
    for figure in figures.iter_mut().filter(|it| it.pmu.is_some()) {
        let was_counted = !matches!(figure.value, Err(Gap::NotSupported(_) | Gap::NotCounted));
        figure.is_of_idle_cores =
            was_counted && figure.time as f64 <= LEAST_TIME_SHARE * longest as f64;
    }
}

/// What top-down analysis points to.
pub struct Advice<'f> {
    pub largest: &'f Figure,
    /// The largest part of that, if it is known.
    pub part: Option<&'f Figure>,
}

impl<'f> Advice<'f> {
    /// For the kind of core that ran the longest. `None` unless the largest share is beyond doubt.
    pub fn of(figures: &'f [Figure]) -> Option<Self> {
        let shown = || figures.iter().filter(|figure| figure.is_shown);
        let pmu = &shown().filter(|figure| figure.is_level_1()).max_by_key(|it| it.time)?.pmu;
        let largest_of = |whole: f64, is_part: &dyn Fn(&Figure) -> bool| {
            let parts = shown().filter(|it| it.pmu == *pmu && is_part(it));
            let known: Vec<_> = parts.filter_map(|it| Some((it, it.mean()?))).collect();
            let unknown = whole - known.iter().map(|(_, share)| share).sum::<f64>();
            let (largest, share) =
                known.into_iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
            (share > unknown).then_some(largest)
        };
        let largest = largest_of(1.0, &Figure::is_level_1)?;
        let part = largest_of(largest.mean()?, &|it| {
            it.definition.parent == Some(largest.definition.name)
        });
        Some(Self { largest, part })
    }

    pub fn meaning(&self) -> &'static str {
        self.part.unwrap_or(self.largest).definition.description
    }

    /// On the kind of core, and in the mode, of the share.
    pub fn event_to_record(&self) -> Option<String> {
        let figure = self.part.unwrap_or(self.largest);
        // `record` falls back to user mode by itself.
        Some(figure.qualified(figure.event_to_record?, figure.modifier.trim_end_matches(":u")))
    }
}
