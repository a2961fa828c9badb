//! Where in the source each function's cost is, in one event.

use super::breakdown::{Breakdown, Code};
use super::tree::RowId;
use super::{Profile, SourceLine};
use crate::intern::{Interner, Linked};

/// A function, or a function as inlined into another, by the numbers of their codes.
type Subject = (u32, Option<u32>);

/// Below this, a function's own cost is a few stray samples, and its calls say more.
const LEAST_OWN_FRACTION: f64 = 0.03;

pub struct HotLines {
    codes: Interner<Code>,
    /// Ascending.
    lines: Vec<(Subject, SourceLine)>,
}

/// The periods of one line of a subject.
struct Weight {
    subject: Subject,
    line: SourceLine,
    own: f64,
    total: f64,
}

impl HotLines {
    pub fn new(breakdown: &Breakdown, event: usize) -> Self {
        let (mut codes, mut weights) = (Interner::default(), Vec::new());
        for (location, (own, total)) in (0..).zip(by_location(breakdown.profile, event)) {
            let frames = breakdown.frames(location).split_last();
            let Some((host, inlined)) = frames.filter(|_| total > 0.0) else { continue };
            let mut add = |subject, line: Option<SourceLine>, depth| {
                let own = if depth == 0 { own } else { 0.0 };
                weights.extend(line.map(|line| Weight { subject, line, own, total }));
            };
            let host_code = codes.intern(breakdown.code_of(location, host));
            add((host_code, None), host.line, inlined.len());
            for (depth, frame) in inlined.iter().enumerate() {
                let code = codes.intern(breakdown.code_of(location, frame));
                add((code, None), frame.line, depth);
                add((code, Some(host_code)), host.line, depth);
            }
        }
        weights.sort_unstable_by_key(|weight| (weight.subject, weight.line));
        let subjects = weights.chunk_by(|one, next| one.subject == next.subject);
        let whole = breakdown.profile.events[event].cost.period as f64;
        Self { codes, lines: subjects.filter_map(|it| heaviest(it, whole)).collect() }
    }

    /// The line with the most cost of its own, or failing that the costliest call.
    pub fn of_row(&self, breakdown: &Breakdown, row: RowId) -> Option<SourceLine> {
        let code =
            breakdown.code(row).filter(|code| code.function.is_some() || code.line.is_some())?;
        self.of(code)
    }

    pub fn of(&self, code: &Code) -> Option<SourceLine> {
        self.find((self.codes.find(code)?, None))
    }

    /// The line of `host` at which the costliest inlined copy of `code` is.
    pub fn within(&self, code: &Code, host: &Code) -> Option<SourceLine> {
        self.find((self.codes.find(code)?, Some(self.codes.find(host)?)))
    }

    fn find(&self, subject: Subject) -> Option<SourceLine> {
        Some(self.lines[self.lines.binary_search_by_key(&subject, |entry| entry.0).ok()?].1)
    }
}

/// The own and the total period of each location. It visits only the event's stacks.
fn by_location(profile: &Profile, event: usize) -> Vec<(f64, f64)> {
    let mut sums = vec![(0.0, 0.0); profile.locations.len()];
    let (mut totals, mut is_reached) =
        (vec![0.0; profile.stacks.len()], vec![false; profile.stacks.len()]);
    // Callers come before their callees.
    let mut reached = Vec::new();
    for bucket in profile.buckets_of(event) {
        let (leaf, period, start) = (bucket.key.stack, bucket.cost.period as f64, reached.len());
        let path = std::iter::successors(Some(leaf), |&it| profile.stacks[it as usize].parent());
        reached
            .extend(path.take_while(|&it| !std::mem::replace(&mut is_reached[it as usize], true)));
        reached[start..].reverse();
        totals[leaf as usize] += period;
        sums[profile.stacks[leaf as usize].location as usize].0 += period;
    }
    for &id in reached.iter().rev() {
        let (stack, total) = (profile.stacks[id as usize], totals[id as usize]);
        sums[stack.location as usize].1 += total;
        stack.parent().inspect(|&caller| totals[caller as usize] += total);
    }
    sums
}

/// `weights` are those of one subject, by ascending line. The first line wins a tie.
fn heaviest(weights: &[Weight], whole: f64) -> Option<(Subject, SourceLine)> {
    let sum = |weights: &[Weight], part: fn(&Weight) -> f64| weights.iter().map(part).sum::<f64>();
    let [own, total]: [fn(&Weight) -> f64; 2] = [|weight| weight.own, |weight| weight.total];
    // Recursion can count a sample in a total many times.
    let has_own_cost = sum(weights, own) >= LEAST_OWN_FRACTION * sum(weights, total).min(whole);
    let lines = weights.chunk_by(|one, next| one.line == next.line).rev();
    let weighed = lines.map(|line| (sum(line, if has_own_cost { own } else { total }), &line[0]));
    let (_, best) = weighed.max_by(|one, other| one.0.total_cmp(&other.0))?;
    Some((best.subject, best.line))
}
