//! Call trees over the rows of a breakdown.

mod layout;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use self::layout::{Candidate, Pruning};
use super::Cost;
use crate::intern::Linked;

pub type RowId = u32;
pub type NodeId = u32;

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub parent: Option<NodeId>,
    pub row: RowId,
    /// Whether this call was inlined into its parent.
    pub inlined: bool,
    pub own: Cost,
    /// Including everything beneath.
    pub total: Cost,
}

/// What tells a node from every other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub parent: Option<NodeId>,
    pub row: RowId,
    pub inlined: bool,
}

impl Linked for Call {
    fn parent(&self) -> Option<NodeId> {
        self.parent
    }
}

/// From the outermost callers down. Parents come before their children.
#[derive(Default)]
pub struct CallTree {
    pub nodes: Vec<Node>,
}

/// A row's cost in one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowCost {
    pub own: Cost,
    /// Of the samples with the row anywhere on their stack, each counted once.
    pub total: Cost,
}

/// One line of a tree as it is shown.
#[derive(Debug)]
pub struct Branch {
    pub row: RowId,
    pub inlined: bool,
    pub cost: RowCost,
    /// More than 1 for a folded recursion: the most frames that any of its stacks has there.
    pub frames: usize,
    pub depth: usize,
    /// How many branches share its parent, and its place among them.
    pub siblings: usize,
    pub rank: usize,
}

impl CallTree {
    pub(super) fn new(calls: &[Call], costs: impl IntoIterator<Item = (NodeId, Cost)>) -> Self {
        let (own, total) = (Cost::default(), Cost::default());
        let node = |&Call { parent, row, inlined }| Node { parent, row, inlined, own, total };
        let mut nodes: Vec<Node> = calls.iter().map(node).collect();
        costs.into_iter().for_each(|(node, cost)| nodes[node as usize].own += cost);
        for index in (0..nodes.len()).rev() {
            let node = &mut nodes[index];
            node.total += node.own;
            if let Node { parent: Some(parent), total, .. } = *node {
                nodes[parent as usize].total += total;
            }
        }
        Self { nodes }
    }

    /// The same calls, with only the own costs of the rows that are `kept`.
    pub(super) fn keeping(&self, kept: impl Fn(RowId) -> bool) -> Self {
        let call = |&Node { parent, row, inlined, .. }| Call { parent, row, inlined };
        let costs = (0..).zip(&self.nodes).filter(|(_, node)| kept(node.row));
        Self::new(
            &Vec::from_iter(self.nodes.iter().map(call)),
            costs.map(|(id, node)| (id, node.own)),
        )
    }

    /// The children of each node, and at the end the roots.
    fn children(&self) -> Children {
        let slot = |node: &Node| node.parent.map_or(self.nodes.len(), |parent| parent as usize);
        let mut children = Children {
            first: vec![None; self.nodes.len() + 1],
            next: vec![None; self.nodes.len()],
        };
        for (index, node) in self.nodes.iter().enumerate().rev() {
            children.next[index] = children.first[slot(node)].replace(index as NodeId);
        }
        children
    }

    /// Adds the nodes up by `group_of`, which gives numbers below `groups`. A group that recurses
    /// has each sample in its total once.
    pub fn costs_by(
        &self,
        groups: usize,
        group_of: impl Fn(NodeId) -> Option<u32>,
    ) -> Vec<RowCost> {
        let (mut costs, mut open) = (vec![RowCost::default(); groups], vec![0u32; groups]);
        let children = self.children();
        let mut next = children.first[self.nodes.len()];
        while let Some(mut id) = next {
            if let Some(group) = group_of(id).map(|group| group as usize) {
                let node = &self.nodes[id as usize];
                costs[group].own += node.own;
                if open[group] == 0 {
                    costs[group].total += node.total;
                }
                open[group] += 1;
            }
            next = children.first[id as usize];
            while next.is_none() {
                if let Some(group) = group_of(id) {
                    open[group as usize] -= 1;
                }
                next = children.next[id as usize];
                let Some(parent) = self.nodes[id as usize].parent else { break };
                id = parent;
            }
        }
        costs
    }

    /// The tree from the roots down, costliest first, without the branches below `least_period`.
    pub fn callees(&self, least_period: u64, order: &[u32]) -> Vec<Branch> {
        self.top_down(Pruning { least_period, order, folds_recursion: false })
    }

    /// The same, with one branch for each recursion from which no other branch is shown.
    pub fn folded_callees(&self, least_period: u64, order: &[u32]) -> Vec<Branch> {
        self.top_down(Pruning { least_period, order, folds_recursion: true })
    }

    fn top_down(&self, pruning: Pruning) -> Vec<Branch> {
        let children = self.children();
        let candidate = |id: NodeId| {
            let Node { row, inlined, own, total, .. } = self.nodes[id as usize];
            Candidate { row, inlined, cost: RowCost { own, total }, beyond: smallvec![id as usize] }
        };
        let expand = |slots: &[usize]| {
            let ids = slots.iter().flat_map(|&slot| {
                std::iter::successors(children.first[slot], |&id| children.next[id as usize])
            });
            let candidates = ids.map(candidate).collect();
            if slots.len() > 1 { Candidate::merged(candidates) } else { candidates }
        };
        pruning.branches(expand(&[self.nodes.len()]), expand)
    }

    /// The tree turned over: each row that has a cost of its own, with its callers beneath it.
    /// Recursion is folded.
    pub fn callers(&self, least_period: u64, order: &[u32]) -> Vec<Branch> {
        let group = |cursors: &[(NodeId, Cost)], is_top: bool| {
            let mut by_row = HashMap::default();
            for &(id, cost) in cursors {
                let Node { row, inlined, parent, .. } = self.nodes[id as usize];
                let candidate = by_row.entry(row).or_insert_with(|| Candidate {
                    row,
                    inlined,
                    cost: RowCost::default(),
                    beyond: SmallVec::new(),
                });
                candidate.inlined &= inlined;
                candidate.cost.total += cost;
                candidate.cost.own += if is_top { cost } else { Cost::default() };
                candidate.beyond.extend(parent.map(|parent| (parent, cost)));
            }
            by_row.into_values().collect()
        };
        let leaves = (0..).zip(&self.nodes).filter(|(_, node)| !node.own.is_zero());
        let leaves: Vec<_> = leaves.map(|(id, node)| (id, node.own)).collect();
        Pruning { least_period, order, folds_recursion: true }
            .branches(group(&leaves, true), |cursors| group(cursors, false))
    }
}

struct Children {
    first: Vec<Option<NodeId>>,
    next: Vec<Option<NodeId>>,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// main(0) calls a(1), which recurses through b(2).
    fn tree() -> CallTree {
        let mut calls = crate::intern::Trie::default();
        let paths = [(&[0, 1][..], 10), (&[0, 1, 2, 1], 20), (&[0, 2], 5), (&[3], 1)];
        let costs = paths.map(|(path, period)| {
            let call = |parent, &row| Some(calls.intern(Call { parent, row, inlined: false }));
            (path.iter().fold(None, call).unwrap(), Cost { samples: 1, period })
        });
        CallTree::new(&calls, costs)
    }

    #[test]
    fn a_recursive_function_counts_once_in_its_total() {
        let tree = tree();
        let costs = tree.costs_by(4, |node| Some(tree.nodes[node as usize].row));
        let periods: Vec<_> =
            costs.iter().map(|cost| (cost.own.period, cost.total.period)).collect();
        assert_eq!(periods, [(0, 35), (30, 30), (5, 25), (1, 1)]);
    }

    #[test]
    fn a_recursion_is_one_branch_unless_something_is_shown_to_leave_it() {
        // main(0) calls rec(1) three deep. Each level calls side(2), and the last calls leaf(3).
        let mut calls = crate::intern::Trie::default();
        let mut call = |parent, row| calls.intern(Call { parent, row, inlined: false });
        let cost = |period| Cost { samples: 1, period };
        let (mut node, mut costs) = (call(None, 0), Vec::new());
        for own in [1, 2, 3] {
            node = call(Some(node), 1);
            costs.extend([(node, cost(own)), (call(Some(node), 2), cost(4))]);
        }
        costs.push((call(Some(node), 3), cost(20)));
        let (tree, order) = (CallTree::new(&calls, costs), [0, 1, 2, 3]);
        let lines = |branches: Vec<Branch>| -> Vec<_> {
            let line = |it: &Branch| (it.row, it.frames, it.cost.own.period, it.cost.total.period);
            branches.iter().map(line).collect()
        };
        assert_eq!(
            lines(tree.folded_callees(5, &order)),
            [(0, 1, 0, 38), (1, 3, 6, 38), (3, 1, 20, 20), (2, 1, 12, 12)]
        );
        assert_eq!(
            lines(tree.callers(7, &order)),
            [
                (3, 1, 20, 20),
                (1, 3, 0, 20),
                (0, 1, 0, 20),
                (2, 1, 12, 12),
                (1, 3, 0, 12),
                (0, 1, 0, 12)
            ]
        );
        for unfolded in [tree.folded_callees(4, &order), tree.callees(5, &order)] {
            assert_eq!(unfolded.iter().filter(|branch| branch.row == 1).count(), 3);
        }
    }

    #[test]
    fn both_directions_list_the_costliest_branch_first_and_prune() {
        let lines = |branches: Vec<Branch>| -> Vec<_> {
            branches.iter().map(|line| (line.depth, line.row, line.cost.total.period)).collect()
        };
        let order = [0, 1, 2, 3];
        assert_eq!(
            lines(tree().callees(2, &order)),
            [(0, 0, 35), (1, 1, 30), (2, 2, 20), (3, 1, 20), (1, 2, 5)]
        );
        assert_eq!(
            lines(tree().callers(6, &order)),
            [(0, 1, 30), (1, 2, 20), (2, 1, 20), (3, 0, 20), (1, 0, 10)]
        );
    }
}
