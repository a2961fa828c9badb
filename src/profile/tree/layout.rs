//! Puts a tree's branches in the order in which they are shown, whichever way up it is.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Branch, RowCost, RowId};

/// A branch that has no place yet.
pub struct Candidate<T> {
    pub row: RowId,
    pub inlined: bool,
    pub cost: RowCost,
    /// What the candidates beneath it are found from.
    pub beyond: SmallVec<[T; 1]>,
}

impl<T> Candidate<T> {
    /// One candidate for each row.
    pub fn merged(mut candidates: Vec<Self>) -> Vec<Self> {
        candidates.sort_by_key(|candidate| candidate.row);
        candidates.dedup_by(|candidate, kept| {
            if candidate.row == kept.row {
                kept.inlined &= candidate.inlined;
                kept.cost.own += candidate.cost.own;
                kept.cost.total += candidate.cost.total;
                kept.beyond.append(&mut candidate.beyond);
            }
            candidate.row == kept.row
        });
        candidates
    }
}

pub struct Pruning<'o> {
    pub least_period: u64,
    /// Ranks the rows, to settle ties.
    pub order: &'o [u32],
    pub folds_recursion: bool,
}

impl Pruning<'_> {
    /// Depth first and without recursion, since stacks can be thousands deep.
    pub fn branches<T>(
        &self,
        roots: Vec<Candidate<T>>,
        expand: impl Fn(&[T]) -> Vec<Candidate<T>>,
    ) -> Vec<Branch> {
        let (mut lines, mut pending) = (Vec::new(), Vec::new());
        let mut level = Some((0, roots));
        while let Some((depth, mut candidates)) = level {
            candidates.retain(|candidate| self.shows(candidate));
            candidates.sort_by_key(|candidate| {
                (
                    Reverse(candidate.cost.total.period),
                    self.order[candidate.row as usize],
                    candidate.inlined,
                )
            });
            let siblings = candidates.len();
            let ranked = candidates.into_iter().enumerate().rev();
            pending.extend(ranked.map(|(rank, Candidate { row, inlined, cost, beyond })| {
                (Branch { row, inlined, cost, frames: 1, depth, siblings, rank }, beyond)
            }));
            level = pending.pop().map(|(mut branch, beyond)| {
                let mut candidates = expand(&beyond);
                if self.folds_recursion {
                    candidates = self.fold_into(&mut branch, candidates, &expand);
                }
                let depth = branch.depth + 1;
                lines.push(branch);
                (depth, candidates)
            });
        }
        lines
    }

    fn shows<T>(&self, candidate: &Candidate<T>) -> bool {
        candidate.cost.total.period >= self.least_period
    }

    /// Takes in the frames that repeat `branch`, and gives the candidates beneath them all. Those that are
    /// too small to show at any one depth may be most of the cost together.
    fn fold_into<T>(
        &self,
        branch: &mut Branch,
        mut candidates: Vec<Candidate<T>>,
        expand: impl Fn(&[T]) -> Vec<Candidate<T>>,
    ) -> Vec<Candidate<T>> {
        let (row, mut passed) = (branch.row, Vec::new());
        while candidates.iter().any(|candidate| candidate.row == row)
            && candidates.iter().all(|candidate| candidate.row == row || !self.shows(candidate))
        {
            let mut beyond = Vec::new();
            for candidate in candidates {
                if candidate.row == row {
                    branch.cost.own += candidate.cost.own;
                    beyond.extend(candidate.beyond);
                } else {
                    passed.push(candidate);
                }
            }
            branch.frames += 1;
            candidates = expand(&beyond);
        }
        if passed.is_empty() {
            return candidates;
        }
        passed.extend(candidates);
        Candidate::merged(passed)
    }
}
