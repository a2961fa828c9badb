//! What the runs of one command measured.

use serde::Serialize;

use crate::backend::Counted;
use crate::counts::{BYTES, CPU_TIME, CountStatus, NANOSECONDS, WALL_TIME};
use crate::metric::{Definition, Gap, Metrics};
use crate::statistics::{Change, Summary};

pub const PEAK_RSS: &str = "peak-rss";

/// From the best to the worst. A series is as good as its worst run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quality {
    Counted,
    Scaled,
    /// The true value is this or less.
    UpperBound,
    /// The true value is this or more.
    LowerBound,
    NotCounted,
    NotSupported,
}

impl Quality {
    pub fn of_bounds(may_be_more: bool, may_be_less: bool) -> Self {
        match (may_be_more, may_be_less) {
            (false, false) => Self::Counted,
            (false, true) => Self::UpperBound,
            (true, false) => Self::LowerBound,
            (true, true) => Self::NotCounted,
        }
    }

    /// Of a series with runs of both qualities.
    fn and(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::UpperBound, Self::LowerBound) => Self::NotCounted,
            (_, worst) => worst,
        }
    }
}

struct Series {
    name: String,
    unit: String,
    quality: Quality,
    is_better_higher: bool,
    /// In every run so far.
    is_of_idle_cores: bool,
    /// One for each round, unless the quality says otherwise.
    values: Vec<f64>,
}

#[derive(Default)]
pub struct Measurements {
    series: Vec<Series>,
}

pub struct Metric<'t> {
    pub name: &'t str,
    /// Empty for plain occurrences.
    pub unit: &'t str,
    pub quality: Quality,
    /// As IPC is. All else is a cost.
    pub is_better_higher: bool,
    /// Empty unless every run measured it.
    pub values: &'t [f64],
    pub summary: Option<Summary>,
    pub change: Option<Change>,
}

impl Metric<'_> {
    /// The change, with a worsening as a rise.
    pub fn regression(&self) -> Option<Change> {
        self.change.map(|change| if self.is_better_higher { change.negated() } else { change })
    }
}

impl Measurements {
    /// Every run must have the same events.
    pub fn add(&mut self, run: &Counted, metrics: &Metrics) {
        let Counted { outcome, counts, .. } = run;
        let accounted = |value: Option<u128>, may_be_more, may_be_less| match value {
            Some(value) => (Some(value as f64), Quality::of_bounds(may_be_more, may_be_less)),
            None => (None, Quality::NotCounted),
        };
        let cpu_time = outcome.usage.map(|usage| usage.cpu_time().as_nanos());
        let peak = outcome.usage.map(|usage| usage.peak_rss_bytes.into());
        let is_bound = outcome.usage.is_some_and(|usage| usage.peak_is_a_bound());
        let always = [
            (WALL_TIME, NANOSECONDS, accounted(Some(outcome.wall_time.as_nanos()), false, false)),
            (CPU_TIME, NANOSECONDS, accounted(cpu_time, outcome.cpu_time_is_partial(), false)),
            (PEAK_RSS, BYTES, accounted(peak, outcome.usage_is_partial(), is_bound)),
        ];
        let named = counts.iter().enumerate().filter(|(position, _)| !metrics.has_added(*position));
        let counted = named.map(|(_, count)| {
            let quality = match count.reading.status() {
                CountStatus::Counted | CountStatus::Scaled if run.is_partial(count) => {
                    Quality::LowerBound
                }
                CountStatus::Counted => Quality::Counted,
                CountStatus::Scaled => Quality::Scaled,
                CountStatus::NotCounted => Quality::NotCounted,
                CountStatus::NotSupported => Quality::NotSupported,
            };
            (&*count.label, &*count.unit, (count.value(), quality))
        });
        let figures = metrics.figures(std::slice::from_ref(run));
        let derived = figures.into_iter().filter(|figure| figure.is_shown).map(|figure| {
            let quality = match figure.value {
                Err(Gap::NotSupported(_)) => Quality::NotSupported,
                // What is missing could move a ratio either way.
                Ok(_) if outcome.left_running > 0 => Quality::NotCounted,
                Ok(_) if figure.is_estimate => Quality::Scaled,
                Ok(_) => Quality::Counted,
                Err(_) => Quality::NotCounted,
            };
            let Definition { unit, is_better_higher, .. } = *figure.definition;
            let value = (figure.mean(), quality);
            (figure.label(), unit.name(), value, is_better_higher, figure.is_of_idle_cores)
        });
        let costs = always
            .into_iter()
            .chain(counted)
            .map(|(name, unit, value)| (name.to_owned(), unit, value, false, false));
        for (index, (name, unit, (value, quality), is_better_higher, is_of_idle_cores)) in
            costs.chain(derived).enumerate()
        {
            if index == self.series.len() {
                self.series.push(Series {
                    name,
                    unit: unit.into(),
                    quality,
                    is_better_higher,
                    is_of_idle_cores,
                    values: Vec::new(),
                });
            }
            let series = &mut self.series[index];
            series.quality = series.quality.and(quality);
            series.is_of_idle_cores &= is_of_idle_cores;
            series.values.extend(value);
        }
    }

    /// Leaves out the metrics of a kind of core on which none of the commands ran.
    pub fn drop_idle_cores(mut all: Vec<&mut Self>) {
        for index in (0..all.iter().map(|it| it.series.len()).min().unwrap_or(0)).rev() {
            if all.iter().all(|it| it.series[index].is_of_idle_cores) {
                all.iter_mut().for_each(|it| _ = it.series.remove(index));
            }
        }
    }

    /// Each with its change from the same metric of `base`, which ran in the same rounds.
    pub fn metrics<'t>(&'t self, base: Option<&Self>) -> Vec<Metric<'t>> {
        let metric = |(index, series): (usize, &'t Series)| {
            let values = series.complete_values();
            Metric {
                name: &series.name,
                unit: &series.unit,
                quality: series.quality,
                is_better_higher: series.is_better_higher,
                values,
                summary: Summary::of(values),
                change: base.and_then(|base| series.change_from(base.series.get(index)?)),
            }
        };
        self.series.iter().enumerate().map(metric).collect()
    }
}

impl Series {
    fn change_from(&self, base: &Self) -> Option<Change> {
        // A difference between two bounds, or from a part, is not one between the commands.
        let qualities = [base.quality, self.quality];
        if qualities == [Quality::UpperBound; 2] || qualities.contains(&Quality::LowerBound) {
            return None;
        }
        Change::between(base.complete_values(), self.complete_values())
    }

    /// With some missing, the rest would no longer be in pairs with another command's.
    fn complete_values(&self) -> &[f64] {
        if self.quality < Quality::NotCounted { &self.values } else { &[] }
    }
}
