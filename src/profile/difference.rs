//! What changed between two profiles of one event.

use std::collections::BTreeMap;

use super::breakdown::Breakdown;
use super::tree::RowCost;
use super::{Cost, Event, off_cpu};
use crate::sample::Run;
use crate::statistics::{Growth, Measured, Noise, Summary};

/// A table has hundreds of rows, so at two deviations several would stand out by chance alone.
const DEVIATIONS: f64 = 3.0;
/// With fewer samples in each, runs differ by sampling and say nothing about the machine.
const LEAST_SAMPLES_A_RUN: u64 = 50;
/// The longest that the kernel's tick can be.
const TICK_NANOSECONDS: u64 = 10_000_000;

/// The variance that sampling gives a cost. The samples are taken as Poisson, less the share of the
/// events that they are: where each event is a sample, the cost is exact.
fn variance(cost: Cost) -> f64 {
    let period = cost.period as f64;
    period * (period / cost.samples.max(1) as f64 - 1.0).max(0.0)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub before: Cost,
    pub after: Cost,
}

impl Change {
    /// In events, never in shares: a function is not cheaper because another has grown.
    pub fn amount(self) -> i128 {
        i128::from(self.after.period) - i128::from(self.before.period)
    }

    /// `None` where there was nothing before.
    pub fn fraction(self) -> Option<f64> {
        (self.before.period > 0).then(|| self.amount() as f64 / self.before.period as f64)
    }

    /// The largest change that sampling alone would plausibly show.
    pub fn noise(self) -> f64 {
        DEVIATIONS * (variance(self.before) + variance(self.after)).sqrt()
    }

    pub fn exceeds_noise(self) -> bool {
        self.amount().unsigned_abs() as f64 > self.noise()
    }

    pub fn and(mut self, other: Self) -> Self {
        self.before += other.before;
        self.after += other.after;
        self
    }
}

/// One event of a breakdown by function.
#[derive(Clone, Copy)]
pub struct Side<'b> {
    pub breakdown: &'b Breakdown<'b>,
    pub event: usize,
}

impl Side<'_> {
    pub fn described(&self) -> &Event {
        &self.breakdown.profile.events[self.event]
    }

    fn run(&self) -> Option<&Run> {
        self.breakdown.profile.sources.first()?.run.as_ref()
    }

    fn runs(&self) -> u32 {
        self.run().map_or(1, |run| run.repeats.max(1))
    }

    fn mean_period(&self) -> u64 {
        let Event { unfiltered_cost: all, unsampled, clock_period, .. } = *self.described();
        clock_period.unwrap_or(all.period.saturating_sub(unsampled) / all.samples.max(1)).max(1)
    }

    /// A wait is one sample however long it is, and `[unsampled]` is none. Both are measured, so
    /// they are no more uncertain than the samples that would have made them up.
    fn in_periods(&self, cost: Cost) -> Cost {
        let event = self.described();
        let has_measured_time = event.unsampled > 0 || event.stats.waited > 0;
        let periods = if has_measured_time { cost.period / self.mean_period() } else { 0 };
        Cost { samples: cost.samples.max(periods), ..cost }
    }

    /// The `[unsampled]` cost that the filters have dropped for want of a stack, a thread or a time.
    fn dropped_unsampled(&self) -> u64 {
        let filter = &self.breakdown.profile.filter;
        let is_dropped = filter.focus.is_some() || !filter.binaries.is_empty();
        if is_dropped { self.described().unsampled } else { self.described().dropped_remainder }
    }

    /// What sampling gives `cost`, which is the event's own and perhaps more.
    fn variance(&self, cost: Cost) -> f64 {
        // Sampling is periodic, so the whole lacks only the last period of each thread on each CPU.
        const SQUARED_PERIODS_A_THREAD: f64 = 16.0;
        let is_whole = self.described().cost == self.described().unfiltered_cost;
        let own = self.in_periods(self.described().cost);
        let threads = self.breakdown.profile.thread_count() as f64;
        let of_whole = threads * SQUARED_PERIODS_A_THREAD * (self.mean_period() as f64).powi(2);
        let more = Cost { samples: cost.samples - own.samples, period: cost.period - own.period };
        variance(more) + if is_whole { variance(own).min(of_whole) } else { variance(own) }
    }

    /// The cost of each run, if the samples can be told apart by run.
    fn costs_of_runs(&self) -> Option<Vec<f64>> {
        let profile = self.breakdown.profile;
        let mut by_run = BTreeMap::new();
        for bucket in profile.buckets_of(self.event) {
            let run = profile.labels[bucket.key.labels as usize].run;
            *by_run.entry(run).or_insert(0.0) += bucket.cost.period as f64;
        }
        (by_run.len() == self.runs() as usize).then(|| by_run.into_values().collect())
    }

    /// As in [`Measured::deviation`].
    fn deviation_of_runs(&self) -> Option<f64> {
        let samples = self.in_periods(self.described().cost).samples / u64::from(self.runs());
        let costs = self.costs_of_runs().filter(|_| samples >= LEAST_SAMPLES_A_RUN)?;
        Some(Summary::of(&costs)?.relative_deviation().unwrap_or(0.0))
    }

    /// The most cost that no sample shows, and that may have passed the filters.
    fn unplaced(&self) -> Cost {
        let (profile, event) = (self.breakdown.profile, self.described());
        // That row has what was lost or throttled in it.
        if event.unsampled > 0 {
            return self.in_periods(Cost { samples: 0, period: self.dropped_unsampled() });
        }
        // Events share their buffers and losses come in bursts, so all may belong to this event.
        let lost = profile.stats().lost();
        // A throttled event sleeps until the next tick.
        let cpu_time = self.run().and_then(|run| run.cpu_times);
        let time = cpu_time.map(|(user, system)| user.saturating_add(system));
        let time =
            time.unwrap_or(profile.sampled_span.end.saturating_sub(profile.sampled_span.start));
        let throttles = profile.events[event.leader.unwrap_or(self.event)].stats.throttles;
        let throttled = throttles as f64 * TICK_NANOSECONDS as f64 / time.max(1) as f64;
        let samples =
            lost.saturating_add((throttled * event.unfiltered_cost.samples as f64) as u64);
        Cost { samples, period: samples.saturating_mul(self.mean_period()) }
    }

    /// Known only for the whole of a clock's samples, and needed only without an `[unsampled]` row.
    fn unsampled_kernel_time(&self) -> Option<Cost> {
        let event = self.described();
        let (_, system) = self.run()?.cpu_times?;
        // The kernel divides time between the modes by its tick.
        let lacks_it = event.is_cpu_time && event.excludes_kernel && event.unsampled == 0;
        (lacks_it && event.cost == event.unfiltered_cost)
            .then_some(Cost { samples: system / TICK_NANOSECONDS, period: system })
    }
}

pub struct Difference<'b> {
    pub sides: [Side<'b>; 2],
    pub whole: Change,
    /// The part of the whole that is waits, if either side recorded them.
    pub off_cpu: Option<Change>,
    /// Matched by name, largest change first.
    pub functions: Vec<(&'b str, Change)>,
}

impl<'b> Difference<'b> {
    /// `cost` picks self or total.
    pub fn new(sides: [Side<'b>; 2], cost: fn(RowCost) -> Cost) -> Self {
        let mut by_name: BTreeMap<&str, [Cost; 2]> = BTreeMap::new();
        for (index, side @ Side { breakdown, event }) in sides.into_iter().enumerate() {
            for row in breakdown.rows() {
                let cost = side.in_periods(cost(breakdown.cost(event, row)));
                if let Some(function) =
                    breakdown.code(row).and_then(|code| code.function).filter(|_| !cost.is_zero())
                {
                    by_name.entry(breakdown.profile.string(function)).or_default()[index] += cost;
                }
            }
        }
        let mut functions: Vec<_> = by_name
            .into_iter()
            .map(|(name, [before, after])| (name, Change { before, after }))
            .collect();
        functions.sort_by_key(|(_, change)| std::cmp::Reverse(change.amount().unsigned_abs()));
        let [before, after] = sides.map(|side| side.in_periods(side.described().cost));
        let off_cpu = match sides.map(|side| {
            off_cpu::of_event(side.breakdown.profile, side.event).map(|cost| side.in_periods(cost))
        }) {
            [None, None] => None,
            [before, after] => Some(Change {
                before: before.unwrap_or_default(),
                after: after.unwrap_or_default(),
            }),
        };
        Self { sides, whole: Change { before, after }, off_cpu, functions }
    }

    pub fn unsampled_kernel_time(&self) -> Option<Change> {
        let [before, after] = self.sides.map(|side| side.unsampled_kernel_time());
        Some(Change { before: before?, after: after? })
    }

    /// `change` is the whole change, or one of its bounds.
    pub fn growth(&self, change: Change) -> Growth {
        let one_sample = self.sides.map(|side| side.mean_period()).into_iter().max().unwrap_or(1);
        let measured = |side: Side, cost: Cost| {
            // No sample at all is as uncertain as half of one.
            let sampling_variance = match cost.period {
                0 => 2.0 * (1.0 - 1.0 / one_sample as f64),
                period => side.variance(cost) / (period as f64).powi(2),
            };
            let (runs, deviation) = (side.runs(), side.deviation_of_runs());
            Measured {
                mean: cost.period as f64 / f64::from(runs),
                runs,
                deviation,
                sampling_variance,
            }
        };
        Growth {
            before: measured(self.sides[0], change.before),
            after: measured(self.sides[1], change.after),
            noise: Noise::of_event(&self.sides[0].described().name),
            resolution: one_sample as f64 / f64::from(self.sides[0].runs()),
        }
    }

    /// The lowest and the highest that the whole change would have been with every cost placed.
    pub fn bounds(&self) -> [Change; 2] {
        let (mut lowest, mut highest) = (self.whole, self.whole);
        lowest.before += self.sides[0].unplaced();
        highest.after += self.sides[1].unplaced();
        [lowest, highest]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: u64, after: u64) -> Change {
        let cost = |samples| Cost { samples, period: 1000 * samples };
        Change { before: cost(before), after: cost(after) }
    }

    #[test]
    fn the_same_ratio_is_noise_in_few_samples_and_a_change_in_many() {
        assert!(!change(100, 120).exceeds_noise() && !change(0, 5).exceeds_noise());
        assert!(change(1000, 1200).exceeds_noise() && change(20, 0).exceeds_noise());
    }

    #[test]
    fn equal_costs_are_rarely_called_different() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut samples = || (0..2000).filter(|_| random.f64() < 0.02).count() as u64;
        let alarms = (0..1000).filter(|_| change(samples(), samples()).exceeds_noise()).count();
        assert!(alarms <= 10, "{alarms} in 1000");
    }
}
