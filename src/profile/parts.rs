//! Where in the program a row's cost lies: what it was entered from, waited in, or inlined in.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::breakdown::{Breakdown, Key};
use super::hot_lines::HotLines;
use super::ranking::{DEFAULT_ROW_LIMIT, Ranking};
use super::runtime::{self, Origin, OriginCosts, OwnFrames};
use super::tree::{RowCost, RowId};
use super::{Caller, Cost, SourceLine, Stack, UNKNOWN_CAUSE, off_cpu};
use crate::sample::wait::CPU_QUEUE;

/// The same few lines would otherwise stand under every small function of an allocator.
const DEFAULT_ORIGIN_LIMIT: f64 = 3.0;
const DEFAULT_PARTS: usize = 3;
const DEFAULT_CAUSES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// The row is of the runtime, which this function entered.
    EnteredFrom,
    WaitedFor,
    WaitedIn,
    InlinedIn,
}

#[derive(Clone)]
pub enum Place {
    Function(RowId, Option<SourceLine>),
    /// The lines of [`Relation::WaitedIn`] that follow are parts of this one.
    Cause(Arc<str>),
    OtherCauses,
    /// Of waits that were recorded without one.
    NoStack,
    /// All that have no line of their own.
    Others,
}

/// Which parts are named.
#[derive(Clone, Copy)]
pub struct Cutoff {
    pub ranking: Ranking,
    /// The least share of an event. With none, only the few largest are.
    pub percent_limit: Option<f64>,
}

/// What one place has of a row's cost.
pub struct Part {
    pub relation: Relation,
    pub place: Place,
    /// By column.
    pub costs: Vec<RowCost>,
}

pub struct Parts<'b> {
    breakdown: &'b Breakdown<'b>,
    lines: &'b HotLines,
    events: &'b [usize],
    cutoff: Cutoff,
    origins: Origins,
    inlined: InlinedCosts<'b>,
    named_hosts: HashMap<RowId, Vec<RowId>>,
    /// By column, each row's cost in the hosts that are not named. Totals cannot be subtracted to
    /// find it, since one stack can pass through several hosts.
    in_other_hosts: Vec<HashMap<RowId, RowCost>>,
}

impl<'b> Parts<'b> {
    /// `events` are the table's columns.
    pub fn new(
        breakdown: &'b Breakdown,
        lines: &'b HotLines,
        events: &'b [usize],
        rows: &[RowId],
        cutoff: Cutoff,
    ) -> Self {
        let (origins, inlined) =
            (Origins::new(breakdown, events), InlinedCosts::new(breakdown, events));
        let named = |&row: &RowId| {
            (
                row,
                costliest(
                    inlined.host_shares(row, cutoff.ranking),
                    cutoff,
                    DEFAULT_ROW_LIMIT,
                    DEFAULT_PARTS,
                ),
            )
        };
        let named_hosts: HashMap<_, _> = rows.iter().map(named).collect();
        let if_unnamed =
            |row, host| (row != host && !named_hosts.get(&row)?.contains(&host)).then_some(row);
        let in_other_hosts =
            events.iter().map(|&event| breakdown.inlined_costs(event, if_unnamed)).collect();
        Self { breakdown, lines, events, cutoff, origins, inlined, named_hosts, in_other_hosts }
    }

    /// Whether the row has no code of its own on any stack.
    pub fn is_always_inlined(&self, row: RowId) -> bool {
        self.inlined.hosts.contains_key(&row) && !self.inlined.called.contains(&row)
    }

    /// The costliest functions first, and last what they leave.
    pub fn of(&self, row: RowId) -> Vec<Part> {
        let function = self.breakdown.code(row).and_then(|code| code.function);
        if function.is_some_and(|name| off_cpu::is_wait(self.breakdown.profile, name)) {
            return self.of_waits(row);
        }
        let (mut parts, rest) = if self.origins.has(row) && self.cutoff.ranking != Ranking::Total {
            let parts = self.by_origin(row, Relation::EnteredFrom, DEFAULT_ORIGIN_LIMIT);
            let rest = self.rest_of_own_cost(row, Relation::EnteredFrom, &parts);
            (parts, rest)
        } else {
            (self.by_host(row), self.rest_of_hosts(row))
        };
        if !parts.is_empty() && self.matters(&rest) {
            parts.push(rest);
        }
        parts
    }

    /// Whether the other lines would visibly fall short of their row without this one.
    fn matters(&self, part: &Part) -> bool {
        let limit = self.cutoff.percent_limit.unwrap_or(f64::MAX).min(DEFAULT_ROW_LIMIT);
        part.costs.iter().zip(self.events).any(|(&cost, &event)| {
            let cost = self.cutoff.ranking.of(cost);
            !cost.is_zero() && cost.percent_of(self.breakdown.profile.events[event].cost) >= limit
        })
    }

    fn by_origin(&self, row: RowId, relation: Relation, default_limit: f64) -> Vec<Part> {
        let part = |origin: Origin| {
            let place = Place::Function(origin.row, origin.line);
            Part::of_own_costs(relation, place, self.origins.costs(row, origin))
        };
        costliest(self.origins.shares(row), self.cutoff, default_limit, DEFAULT_PARTS)
            .into_iter()
            .map(part)
            .collect()
    }

    /// The main causes, each with the places at which it was waited for. Where the causes say no more than
    /// the row does, the places alone.
    fn of_waits(&self, row: RowId) -> Vec<Part> {
        let (breakdown, profile) = (self.breakdown, self.breakdown.profile);
        let mut own_frames = OwnFrames::new(profile, breakdown.inlined_rows);
        // `None` is for no stack, and `Some(None)` for a stack of the runtime alone.
        let mut causes = HashMap::<&Arc<str>, HashMap<Option<Option<Origin>>, Cost>>::default();
        for bucket in profile.buckets_of(self.events[0]) {
            let Stack { caller, location } = profile.stacks[bucket.key.stack as usize];
            let is_of_row = || {
                breakdown
                    .frames(location)
                    .first()
                    .and_then(|it| breakdown.row_of(bucket, location, it))
                    == Some(row)
            };
            if let Some(cause) =
                profile.labels[bucket.key.labels as usize].wait.as_ref().filter(|_| is_of_row())
            {
                let origin = own_frames
                    .preferring_scripts(profile.locations_of(bucket.key.stack))
                    .and_then(|(location, frame)| {
                        Some(Origin {
                            row: breakdown.row_of(bucket, location, frame)?,
                            line: frame.line,
                        })
                    });
                *causes
                    .entry(cause)
                    .or_default()
                    .entry(matches!(caller, Caller::Stack(_)).then_some(origin))
                    .or_default() += bucket.cost;
            }
        }
        let whole = profile.events[self.events[0]].cost;
        let part = |relation, place, cost| {
            Part::of_own_costs(
                relation,
                place,
                self.events
                    .iter()
                    .enumerate()
                    .map(move |(column, _)| if column == 0 { cost } else { Cost::default() }),
            )
        };
        let is_plain = causes.len() == 1
            && causes.keys().all(|cause| [CPU_QUEUE, UNKNOWN_CAUSE].contains(&&***cause));
        let shares =
            causes.iter().map(|(&cause, places)| (cause, sum(places.values()).percent_of(whole)));
        let mut parts = Vec::new();
        for cause in costliest(shares, self.cutoff, DEFAULT_ROW_LIMIT, DEFAULT_CAUSES) {
            let mut places = causes.remove(cause).unwrap_or_default();
            parts.extend((!is_plain).then(|| {
                part(Relation::WaitedFor, Place::Cause(cause.clone()), sum(places.values()))
            }));
            let shares =
                places.iter().filter_map(|(&place, cost)| Some((place??, cost.percent_of(whole))));
            let (most, before) =
                (if is_plain { DEFAULT_PARTS } else { DEFAULT_PARTS - 1 }, parts.len());
            for origin in costliest(shares, self.cutoff, DEFAULT_ROW_LIMIT, most) {
                let cost = places.remove(&Some(Some(origin))).unwrap_or_default();
                parts.push(part(
                    Relation::WaitedIn,
                    Place::Function(origin.row, origin.line),
                    cost,
                ));
            }
            parts.extend(
                places
                    .remove(&None)
                    .map(|it| part(Relation::WaitedIn, Place::NoStack, it))
                    .filter(|it| self.matters(it)),
            );
            let others = part(Relation::WaitedIn, Place::Others, sum(places.values()));
            parts.extend(Some(others).filter(|it| parts.len() > before && self.matters(it)));
        }
        let others = part(
            Relation::WaitedFor,
            Place::OtherCauses,
            sum(causes.values().flat_map(HashMap::values)),
        );
        parts.extend(Some(others).filter(|it| !parts.is_empty() && self.matters(it)));
        parts
    }

    fn rest_of_own_cost(&self, row: RowId, relation: Relation, parts: &[Part]) -> Part {
        let in_column = |(column, &event): (usize, &usize)| {
            let less = |rest: Cost, part: &Part| Cost {
                samples: rest.samples.saturating_sub(part.costs[column].own.samples),
                period: rest.period.saturating_sub(part.costs[column].own.period),
            };
            parts.iter().fold(self.breakdown.cost(event, row).own, less)
        };
        Part::of_own_costs(relation, Place::Others, self.events.iter().enumerate().map(in_column))
    }

    fn by_host(&self, row: RowId) -> Vec<Part> {
        let part = |&host: &RowId| {
            let codes = self.breakdown.code(row).zip(self.breakdown.code(host));
            let line = codes.and_then(|(code, host)| self.lines.within(code, host));
            Part {
                relation: Relation::InlinedIn,
                place: Place::Function(host, line),
                costs: self.inlined.costs(row, host).collect(),
            }
        };
        self.named_hosts.get(&row).into_iter().flatten().map(part).collect()
    }

    fn rest_of_hosts(&self, row: RowId) -> Part {
        let costs = self.in_other_hosts.iter().map(|it| it.get(&row).copied().unwrap_or_default());
        Part { relation: Relation::InlinedIn, place: Place::Others, costs: costs.collect() }
    }
}

impl Part {
    fn of_own_costs(relation: Relation, place: Place, costs: impl Iterator<Item = Cost>) -> Self {
        Self { relation, place, costs: costs.map(|own| RowCost { own, total: own }).collect() }
    }
}

/// Where in the program the self cost of the runtime's functions comes from.
struct Origins {
    /// By column, each with its event's whole cost.
    columns: Vec<(OriginCosts, Cost)>,
}

impl Origins {
    fn new(breakdown: &Breakdown, events: &[usize]) -> Self {
        let of_event = |&event: &usize| {
            (runtime::origins(breakdown, event), breakdown.profile.events[event].cost)
        };
        Self {
            columns: events.iter().filter(|_| breakdown.has(Key::Symbol)).map(of_event).collect(),
        }
    }

    fn has(&self, row: RowId) -> bool {
        self.columns.iter().any(|(by_row, _)| by_row.contains_key(&row))
    }

    fn costs(&self, row: RowId, origin: Origin) -> impl Iterator<Item = Cost> {
        let cost = move |by_row: &OriginCosts| by_row.get(&row)?.get(&origin).copied();
        self.columns.iter().map(move |(by_row, _)| cost(by_row).unwrap_or_default())
    }

    /// Each origin's highest in any column.
    fn shares(&self, row: RowId) -> HashMap<Origin, f64> {
        let mut shares = HashMap::<Origin, f64>::default();
        for (by_row, whole) in &self.columns {
            for (&origin, cost) in by_row.get(&row).into_iter().flatten() {
                let highest = shares.entry(origin).or_default();
                *highest = highest.max(cost.percent_of(*whole));
            }
        }
        shares
    }
}

/// The cost of inlined functions within each function that holds their code.
struct InlinedCosts<'b> {
    breakdown: &'b Breakdown<'b>,
    events: &'b [usize],
    /// By column, then by the inlined row and its host.
    costs: Vec<HashMap<(RowId, RowId), RowCost>>,
    hosts: HashMap<RowId, Vec<RowId>>,
    /// The rows that are somewhere on a stack without being inlined.
    called: HashSet<RowId>,
}

impl<'b> InlinedCosts<'b> {
    fn new(breakdown: &'b Breakdown, events: &'b [usize]) -> Self {
        let of_event = |&event| {
            if breakdown.has(Key::Symbol) {
                breakdown.inlined_costs(event, |row, host| Some((row, host)))
            } else {
                HashMap::default()
            }
        };
        let costs: Vec<_> = events.iter().map(of_event).collect();
        let mut hosts: HashMap<RowId, Vec<RowId>> = HashMap::default();
        // Part of a function inlined into the function itself is nothing to tell.
        for &(row, host) in costs[0].keys().filter(|(row, host)| row != host) {
            hosts.entry(row).or_default().push(host);
        }
        let called = breakdown.trees[events[0]]
            .nodes
            .iter()
            .filter(|node| !node.inlined)
            .map(|node| node.row)
            .collect();
        Self { breakdown, events, costs, hosts, called }
    }

    fn costs(&self, row: RowId, host: RowId) -> impl Iterator<Item = RowCost> {
        self.costs.iter().map(move |costs| costs.get(&(row, host)).copied().unwrap_or_default())
    }

    /// Each host's highest in any column.
    fn host_shares(&self, row: RowId, ranking: Ranking) -> Vec<(RowId, f64)> {
        let share = |host: RowId| {
            let in_column = |(cost, &event): (RowCost, &usize)| {
                ranking.of(cost).percent_of(self.breakdown.profile.events[event].cost)
            };
            self.costs(row, host).zip(self.events).map(in_column).fold(0.0, f64::max)
        };
        self.hosts.get(&row).into_iter().flatten().map(|&host| (host, share(host))).collect()
    }
}

fn sum<'c>(costs: impl Iterator<Item = &'c Cost>) -> Cost {
    let mut sum = Cost::default();
    costs.for_each(|&cost| sum += cost);
    sum
}

/// All that reach the limit that was given, or else the first few that reach `default_limit`.
fn costliest<T: Ord>(
    shares: impl IntoIterator<Item = (T, f64)>,
    cutoff: Cutoff,
    default_limit: f64,
    default_count: usize,
) -> Vec<T> {
    let (limit, most) =
        cutoff.percent_limit.map_or((default_limit, default_count), |limit| (limit, usize::MAX));
    let mut shares: Vec<_> = shares.into_iter().filter(|(_, share)| *share >= limit).collect();
    shares.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    shares.into_iter().take(most).map(|(part, _)| part).collect()
}
