//! Limits on what a command may cost.

use std::str::FromStr;
use std::time::Duration;

use super::Series;
use crate::child::Usage;
use crate::counts::{BYTES, CPU_TIME, Count, NANOSECONDS, WALL_TIME};
use crate::event::generic::{self, normalise};
use crate::event::{self, EventGroup, EventSpec, Selector};
use crate::metric::{self, Definition};
use crate::quantity;
use crate::statistics::{Growth, Summary};

/// Such as `instructions<=1.2G`.
#[derive(Clone, Debug)]
pub struct Budget {
    name: String,
    figure: Figure,
    relation: Relation,
    limit: f64,
}

#[derive(Clone, Debug)]
enum Figure {
    Event(EventSpec),
    Metric(&'static Definition),
    WallTime,
    UserTime,
    SystemTime,
    CpuTime,
    PeakMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    AtMost,
    Below,
    AtLeast,
    Above,
}

impl Relation {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::AtMost => "<=",
            Self::Below => "<",
            Self::AtLeast => ">=",
            Self::Above => ">",
        }
    }

    pub fn holds(self, value: f64, limit: f64) -> bool {
        match self {
            Self::AtMost => value <= limit,
            Self::Below => value < limit,
            Self::AtLeast => value >= limit,
            Self::Above => value > limit,
        }
    }

    /// Splits a budget into its name and its limit. Only the name can hold another `<` or `>`.
    pub fn split<'t>(text: &'t str, example: &str) -> Result<(&'t str, Self, &'t str), String> {
        let Some(position) = text.rfind(['<', '>']) else {
            return Err(format!(
                "a budget needs <=, <, >= or >, and quotes to protect it from the shell, as in '{example}'"
            ));
        };
        let (name, rest) = text.split_at(position);
        let relation = [Self::AtMost, Self::AtLeast, Self::Below]
            .into_iter()
            .find(|relation| rest.starts_with(relation.symbol()))
            .unwrap_or(Self::Above);
        Ok((name.trim(), relation, rest[relation.symbol().len()..].trim()))
    }
}

/// A figure held against its limit.
pub struct Check {
    pub name: String,
    pub unit: String,
    /// Whether it is a fraction, to be shown as a percentage.
    pub is_share: bool,
    /// `None` if it was not measured.
    pub value: Option<f64>,
    /// Whether the true value may be more, and whether it may be less.
    pub may_be_more: bool,
    pub may_be_less: bool,
    /// Whether it was scaled up from part of a run, which bounds nothing.
    pub is_estimate: bool,
    pub relation: Relation,
    pub limit: f64,
    /// The earlier value, if the limit comes from one.
    pub baseline: Option<f64>,
    /// The rise from it with its noise, and the fraction that is allowed.
    pub growth: Option<(Growth, f64)>,
}

impl Check {
    /// `None` unless the answer is the same for all that the true value could be.
    pub fn holds(&self) -> Option<bool> {
        let value = self.value.filter(|_| !self.is_estimate)?;
        if let Some((growth, allowance)) = self.growth {
            return growth.holds(allowance).filter(|&holds| !(holds && self.may_be_more));
        }
        let least = if self.may_be_less { 0.0 } else { value };
        let most = if self.may_be_more { f64::INFINITY } else { value };
        let [for_least, for_most] = [least, most].map(|it| self.relation.holds(it, self.limit));
        (for_least == for_most).then_some(for_least)
    }

    pub fn is_broken(&self) -> bool {
        self.holds() == Some(false)
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, relation, limit) = Relation::split(text, "instructions<=1.2G")?;
        let figure = Figure::named(name)?;
        let limit = figure.amount(limit)?;
        Ok(Self { name: name.to_owned(), figure, relation, limit })
    }
}

impl Figure {
    fn named(name: &str) -> Result<Self, String> {
        let normal = normalise(name);
        Ok(match &*normal {
            WALL_TIME | "duration-time" => Self::WallTime,
            "user-time" => Self::UserTime,
            "system-time" => Self::SystemTime,
            CPU_TIME => Self::CpuTime,
            "peak-rss" | "peak-memory" => Self::PeakMemory,
            _ if let Some(definition) = Definition::find(name) => Self::Metric(definition),
            ratio if ratio.ends_with("-miss-rate") || ratio.ends_with("-mpki") => {
                return Err(format!(
                    "there is no metric '{name}'; `perfmon list metric` shows them"
                ));
            }
            _ => {
                let groups = event::parse(name).map_err(|error| error.0)?;
                let mut events = groups.into_iter().flat_map(|group| group.members);
                let only =
                    events.next().filter(|first| events.next().is_none() && !first.is_pattern());
                Self::Event(only.ok_or("a budget is for one event; give --budget for each")?)
            }
        })
    }

    /// In the unit that JSON has for the figure.
    fn amount(&self, text: &str) -> Result<f64, String> {
        let is_clock = |spec| main_name(spec).is_some_and(|name| name.ends_with("-clock"));
        let text = text.trim();
        match self {
            Self::PeakMemory => Ok(quantity::size_limit(text)? as f64),
            Self::Metric(definition) if !definition.unit.is_share() => {
                quantity::count_or_fraction(text)
                    .map_err(|_| format!("'{text}' is not a ratio such as 1.5"))
            }
            Self::Metric(..) => quantity::percent_limit(text),
            // A PMU's own events can have units, such as joules, of which there are thousandths.
            Self::Event(spec) if spec.label.contains('/') && text.ends_with('m') => Err(format!(
                "the m in '{text}' could be thousandths or millions; write a fraction such as 0.005, or M"
            )),
            Self::Event(spec) if !is_clock(spec) => quantity::count_or_fraction(text),
            _ => Ok(quantity::time_limit(text)?.as_nanos() as f64),
        }
    }
}

fn main_name(spec: &EventSpec) -> Option<String> {
    match &spec.selector {
        Selector::Named { name, terms } if terms.is_empty() => Some(generic::find(name)?.name),
        _ => None,
    }
}

fn position_of(wanted: &EventSpec, groups: &[EventGroup]) -> Option<usize> {
    groups.iter().flat_map(|group| &group.members).position(|spec| {
        let is_alias = main_name(spec).is_some_and(|name| Some(name) == main_name(wanted));
        normalise(&spec.label) == normalise(&wanted.label)
            || (is_alias && spec.modifiers.privilege == wanted.modifiers.privilege)
    })
}

impl Budget {
    /// Adds its event to `groups`, unless they have it.
    pub fn require_in(&self, groups: &mut Vec<EventGroup>) {
        if let Figure::Event(spec) = &self.figure
            && position_of(spec, groups).is_none()
        {
            groups.push(EventGroup { members: vec![spec.clone()] })
        }
    }

    pub fn metric(&self) -> Option<&'static Definition> {
        if let Figure::Metric(definition) = self.figure { Some(definition) } else { None }
    }

    /// `series` holds the counts of `groups`, and `metrics` come from those. The mean of several
    /// runs is what is judged. A metric is judged on each kind of core that was used.
    pub fn check(
        &self,
        groups: &[EventGroup],
        metrics: &[metric::Figure],
        series: &Series,
    ) -> Vec<Check> {
        let check = |summary: Option<Summary>, unit: &str, may_be_more| Check {
            name: self.name.clone(),
            unit: unit.to_owned(),
            is_share: false,
            value: summary.filter(|_| series.saw_the_command()).map(|summary| summary.mean),
            may_be_more,
            may_be_less: false,
            is_estimate: false,
            relation: self.relation,
            limit: self.limit,
            baseline: None,
            growth: None,
        };
        let of_usage = |time: fn(&Usage) -> Duration, is_partial| {
            check(series.of_time(time), NANOSECONDS, is_partial)
        };
        let of_metric = |figure: &metric::Figure| Check {
            name: figure.pmu.as_ref().map_or_else(|| self.name.clone(), |_| figure.label()),
            is_share: figure.definition.unit.is_share(),
            may_be_less: series.left_running() > 0,
            is_estimate: figure.is_estimate,
            ..check(figure.value.ok(), "", series.left_running() > 0)
        };
        vec![match &self.figure {
            &Figure::Metric(definition) => {
                let used =
                    metrics.iter().filter(|it| it.definition == definition && !it.is_of_idle_cores);
                match used.map(of_metric).collect::<Vec<_>>() {
                    none if none.is_empty() => check(None, "", false),
                    checks => return checks,
                }
            }
            Figure::Event(spec) => {
                position_of(spec, groups).map_or(check(None, "", false), |index| {
                    let Count { label, unit, .. } = series.mean_counts().swap_remove(index);
                    Check {
                        name: label,
                        is_estimate: series.event_is_estimate(index),
                        ..check(series.of_event(index), &unit, series.event_is_partial(index))
                    }
                })
            }
            Figure::WallTime => check(series.of_wall_time(), NANOSECONDS, false),
            Figure::UserTime => of_usage(|usage| usage.user_time, series.usage_is_partial()),
            Figure::SystemTime => of_usage(|usage| usage.system_time, series.usage_is_partial()),
            Figure::CpuTime => of_usage(
                Usage::cpu_time,
                series.runs.iter().any(|run| run.outcome.cpu_time_is_partial()),
            ),
            Figure::PeakMemory => Check {
                may_be_less: series.peak_memory_is_a_bound(),
                ..check(series.of_peak_memory(), BYTES, series.usage_is_partial())
            },
        }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_in_the_unit_of_their_figure() {
        for (text, relation, limit) in [
            ("instructions<=1.2G", Relation::AtMost, 1.2e9),
            (" cpu/event=0x3c/ < 10k\r", Relation::Below, 1e4),
            ("Task-Clock<=1.5s", Relation::AtMost, 1.5e9),
            ("wall_time > 20 ms", Relation::Above, 2e7),
            ("peak-rss<=2M", Relation::AtMost, 2_097_152.0),
            ("wall-time<=5min", Relation::AtMost, 3e11),
            ("peak-rss<=1.2G", Relation::AtMost, 1_288_490_188.0),
            ("cpu-time<2 MS", Relation::Below, 2e6),
            ("system-time>0", Relation::Above, 0.0),
            ("peak-rss<4096B", Relation::Below, 4096.0),
            ("cycles<5m", Relation::Below, 5e6),
            ("IPC>=1.5", Relation::AtLeast, 1.5),
            ("branch-miss-rate<2%", Relation::Below, 0.02),
        ] {
            let budget: Budget = text.parse().unwrap();
            assert_eq!((budget.relation, budget.limit), (relation, limit), "{text}");
        }
        for text in [
            "foo-miss-rate<2%",
            "cycles",
            "cycles<=",
            "<=5",
            "cycles<=5ms",
            "a,b<1",
            "sched:*<1",
            "cycles<nan",
            "cycles<-1",
            "wall-time<2",
            "wall-time<2M",
            "user_time<2k",
            "task-clock:u<1e9",
            "cpu-clock<1G",
            "cpu-time<0x10",
            "peak-rss<64",
            "branch-miss-rate<2",
            "cache-miss-rate<0.02",
            "ipc>50%",
            "power/energy-pkg/<5m",
        ] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }
}
