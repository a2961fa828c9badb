//! Limits on a function's calls.

use std::str::FromStr;

use super::distribution::Distribution;
use super::function::{Function, Statistic};
use crate::backend::probing::Metric;
use crate::counts::{CPU_TIME, NANOSECONDS, WALL_TIME};
use crate::event::generic::{self, normalise};
use crate::measure::stat::budget::{Check, Relation};
use crate::probe::Selector;
use crate::quantity;

const ANY_NUMBER: u64 = u64::MAX >> 8;
const EXAMPLE: &str = "handle_request.p99<5ms";

/// Such as `handle_request.p99<5ms` or `parse.page-faults.max<=25`.
#[derive(Clone, Debug)]
pub struct Budget {
    pub selector: Selector,
    /// What follows the function's name.
    suffix: String,
    figure: Figure,
    relation: Relation,
    limit: f64,
}

#[derive(Clone, Debug)]
enum Figure {
    Calls,
    Unfinished,
    Of(String, Statistic),
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, relation, limit) = Relation::split(text, EXAMPLE)?;
        let (rest, last) = name.rsplit_once('.').unwrap_or(("", name));
        let last = normalise(last.trim()).replace("median", "p50");
        let percent = last
            .strip_prefix('p')
            .and_then(|it| it.parse().ok())
            .filter(|it| (1..100).contains(it));
        let statistic = Statistic::ALL
            .iter()
            .find(|it| it.0 == last)
            .map(|it| it.1)
            .or(percent.map(Statistic::Percentile));
        // Go's names have dots too, and so do the names of a vendor's events, which go between slashes.
        let is_metric = |it: &str| {
            let name = before_colon(it);
            [WALL_TIME, CPU_TIME].contains(&&*name)
                || generic::find(&name).is_some()
                || it.ends_with('/')
                || is_tracepoint(it)
        };
        let mut splits = rest.rmatch_indices('.').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
        let split = splits
            .find(|(_, metric)| metric.matches('/').count() != 1)
            .filter(|(_, metric)| is_metric(metric));
        let (function, figure) = match (&*last, statistic, split) {
            _ if rest.is_empty() => {
                return Err(format!(
                    "a budget names a function and a statistic, as in '{EXAMPLE}'"
                ));
            }
            ("calls", ..) => (rest, Figure::Calls),
            ("unfinished", ..) => (rest, Figure::Unfinished),
            (_, Some(statistic), Some((function, metric))) => {
                (function, Figure::Of(metric.into(), statistic))
            }
            (_, Some(statistic), None) => (rest, Figure::Of(WALL_TIME.into(), statistic)),
            _ => {
                return Err(format!(
                    "there is no statistic '{last}'; use one of calls, unfinished, sum, mean, min, p50, p90, p99 and max"
                ));
            }
        };
        // A tracepoint is a count, even if it is `syscalls:sys_enter_clock_gettime`.
        let is_time =
            |metric: &str| ["-time", "-clock"].iter().any(|it| before_colon(metric).contains(it));
        let limit = match &figure {
            Figure::Of(metric, _) if is_time(metric) => {
                quantity::time_limit(limit)?.as_nanos() as f64
            }
            _ => quantity::count_or_fraction(limit)?,
        };
        Ok(Self {
            selector: function.parse()?,
            suffix: name[function.len()..].into(),
            figure,
            relation,
            limit,
        })
    }
}

/// An event's normalised name without its modifiers, or a tracepoint's subsystem.
fn before_colon(metric: &str) -> String {
    normalise(metric.split(':').next().unwrap_or_default())
}

fn is_tracepoint(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, name)| !name.contains([':', ']']))
}

impl Budget {
    /// The event that must be counted for it.
    pub fn event(&self) -> Option<&str> {
        let Figure::Of(metric, _) = &self.figure else { return None };
        (![WALL_TIME, CPU_TIME].contains(&&*normalise(metric))).then_some(metric)
    }

    /// A figure that could be on either side of the limit is marked as an estimate.
    pub fn check(&self, function: &Function, metrics: &[Metric]) -> Check {
        let count = |count: u64, unknown: u64| {
            Some((count as f64, count as f64, count.saturating_add(unknown) as f64))
        };
        let uncounted =
            if function.missed.is_none() && function.obstacle.is_none() { 0 } else { ANY_NUMBER };
        let (range, unit) = match &self.figure {
            Figure::Calls if function.may_be_overcounted => {
                (Some((function.calls as f64, 0.0, f64::INFINITY)), "")
            }
            Figure::Calls if !function.remarks.inlined_into.is_empty() => {
                (count(function.calls, ANY_NUMBER), "")
            }
            Figure::Calls => (count(function.calls, uncounted), ""),
            Figure::Unfinished => {
                (count(function.unfinished, uncounted + function.lost + function.jumped), "")
            }
            Figure::Of(name, statistic) => {
                let index = metrics.iter().position(|it| normalise(&it.name) == normalise(name));
                let range = index.and_then(|index| {
                    let (figures, scale) = (&function.figures[index], metrics[index].scale);
                    // A call that hangs must not pass for one that was quick.
                    let may_hang = |&(age, _): &(u64, u64)| {
                        metrics[index].unit != NANOSECONDS || age as f64 >= self.limit
                    };
                    let unknown = uncounted
                        + function
                            .open_at_end
                            .values()
                            .filter(may_hang)
                            .map(|(_, calls)| calls)
                            .sum::<u64>()
                        + (function.calls - function.unfinished).saturating_sub(figures.all.calls);
                    let (value, (least, most)) =
                        (statistic.of(&figures.all)?, bounds(*statistic, &figures.all, unknown));
                    let calls =
                        if *statistic == Statistic::Sum { figures.all.calls as f64 } else { 1.0 };
                    let error = calls * figures.probe_cost;
                    Some((scale * value, scale * (least - error).max(0.0), scale * (most + error)))
                });
                (range, index.map_or("", |index| &*metrics[index].unit))
            }
        };
        let (range, &Self { relation, limit, .. }) =
            (range.filter(|_| !function.is_unmeasured()), self);
        Check {
            is_share: false,
            name: format!("{}{}", function.label, self.suffix),
            unit: unit.into(),
            value: range.map(|(value, ..)| value),
            may_be_more: false,
            may_be_less: false,
            is_estimate: range.is_some_and(|(_, least, most)| {
                relation.holds(least, limit) != relation.holds(most, limit)
            }),
            relation,
            limit,
            baseline: None,
            growth: None,
        }
    }
}

/// The least and the most that it could be, with so many further calls that may have any value.
fn bounds(statistic: Statistic, known: &Distribution, unknown: u64) -> (f64, f64) {
    let (value, all) = (statistic.of(known).unwrap_or(0.0), known.calls + unknown);
    let at_rank = |rank| known.at_rank(rank).map_or(f64::INFINITY, |value| value as f64);
    match statistic {
        _ if unknown == 0 => (value, value),
        Statistic::Sum | Statistic::Max => (value, f64::INFINITY),
        Statistic::Mean => (known.sum as f64 / all as f64, f64::INFINITY),
        Statistic::Min => (0.0, value),
        Statistic::Percentile(percent) => {
            let rank = (all * percent).div_ceil(100);
            (if rank > unknown { at_rank(rank - unknown) } else { 0.0 }, at_rank(rank))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figure_is_read_from_the_end_whatever_the_name_holds() {
        for (text, function, event, limit) in [
            ("handle_request.p99<5ms", "handle_request", None, 5e6),
            (" main.(*Pool).Get.MEDIAN <= 20 us\r", "main.(*Pool).Get", None, 2e4),
            ("max<int>.calls>=10k", "max<int>", None, 1e4),
            ("Row::operator<<.cpu_time.mean<1s", "Row::operator<<", None, 1e9),
            ("parse.page-faults.mean<0.5", "parse", Some("page-faults"), 0.5),
            ("parse.instructions:u.max<=2M", "parse", Some("instructions:u"), 2e6),
            ("parse.cpu/mem_load.l1_miss/.sum<9", "parse", Some("cpu/mem_load.l1_miss/"), 9.0),
            ("parse.sched:sched_switch.max<1", "parse", Some("sched:sched_switch"), 1.0),
            ("f.syscalls:sys_enter_times.max<5", "f", Some("syscalls:sys_enter_times"), 5.0),
            ("f.task-clock:u.max<5us", "f", Some("task-clock:u"), 5e3),
            ("helper [a.c:12].p95<1ms", "helper [a.c:12]", None, 1e6),
        ] {
            let budget: Budget = text.parse().unwrap();
            assert_eq!(
                (&*budget.selector.text, budget.event(), budget.limit),
                (function, event, limit)
            );
        }
        for text in
            ["f<5ms", "p99<5ms", "f.p99", "f.p99<5", "f.p100<5ms", "f.calls<5ms", "f.mode<1"]
        {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }

    #[test]
    fn calls_that_were_not_timed_may_have_been_the_fastest_or_the_slowest() {
        let mut known = Distribution::default();
        (1..=100).for_each(|value| known.add(value));
        assert_eq!(bounds(Statistic::Percentile(50), &known, 10), (45.0, 55.0));
        assert_eq!(bounds(Statistic::Percentile(99), &known, 10), (99.0, f64::INFINITY));
        assert_eq!(bounds(Statistic::Max, &known, 0), (100.0, 100.0));
    }
}
