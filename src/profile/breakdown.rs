//! Divides a profile into rows by a choice of keys, with a call tree over those rows for each event.

use foldhash::HashMap;

use super::tree::{CallTree, NodeId, RowCost, RowId};
use super::{Bucket, Caller, Frame, LocationId, Profile, SourceLine, StackId, StringId};
use crate::intern::Interner;
use crate::recording::record::Pid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Symbol,
    Dso,
    Srcline,
    Comm,
    Pid,
    Tid,
    Cpu,
}

impl Key {
    pub const ALL: [Self; 7] =
        [Self::Symbol, Self::Dso, Self::Srcline, Self::Comm, Self::Pid, Self::Tid, Self::Cpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Symbol => "symbol",
            Self::Dso => "dso",
            Self::Srcline => "srcline",
            Self::Comm => "comm",
            Self::Pid => "pid",
            Self::Tid => "tid",
            Self::Cpu => "cpu",
        }
    }

    /// Whether it changes from frame to frame of one sample.
    pub fn is_code(self) -> bool {
        matches!(self, Self::Symbol | Self::Dso | Self::Srcline)
    }
}

/// The part of a row that comes from a frame. A field that is not among the keys is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    pub function: Option<StringId>,
    /// Also set for a frame without a line when lines are a key.
    pub binary: Option<StringId>,
    pub line: Option<SourceLine>,
}

/// The part of a row that comes from the sample.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context {
    pub comm: Option<std::sync::Arc<str>>,
    pub pid: Option<Pid>,
    pub tid: Option<Pid>,
    pub cpu: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Row {
    context: u32,
    /// `None` stands for the callers that a truncated stack lacks.
    code: Option<u32>,
}

pub struct Breakdown<'p> {
    pub profile: &'p Profile,
    pub keys: Vec<Key>,
    /// Whether inlined functions are rows of their own, or part of the function that holds their code.
    pub inlined_rows: bool,
    codes: Interner<Code>,
    contexts: Interner<Context>,
    rows: Interner<Row>,
    /// By event.
    pub trees: Vec<CallTree>,
    costs: Vec<Vec<RowCost>>,
}

impl<'p> Breakdown<'p> {
    pub fn new(profile: &'p Profile, keys: &[Key], inlined_rows: bool) -> Self {
        let mut breakdown = Self {
            profile,
            keys: keys.to_vec(),
            inlined_rows,
            codes: Interner::default(),
            contexts: Interner::default(),
            rows: Interner::default(),
            trees: Vec::new(),
            costs: Vec::new(),
        };
        let codes: Vec<Vec<u32>> = (0..profile.locations.len() as LocationId)
            .map(|location| {
                let frames = breakdown.frames(location).iter().rev();
                let codes: Vec<Code> =
                    frames.map(|frame| breakdown.code_of(location, frame)).collect();
                codes.into_iter().map(|code| breakdown.codes.intern(code)).collect()
            })
            .collect();
        for event in 0..profile.events.len() {
            let tree = breakdown.grow_tree(profile.buckets_of(event), &codes);
            let rows = if tree.nodes.is_empty() { 0 } else { breakdown.rows.len() };
            breakdown.costs.push(tree.costs_by(rows, |node| Some(tree.nodes[node as usize].row)));
            breakdown.trees.push(tree);
        }
        breakdown
    }

    pub fn has(&self, key: Key) -> bool {
        self.keys.contains(&key)
    }

    /// The frames of a location that are rows, innermost first.
    pub fn frames(&self, location: LocationId) -> &'p [Frame] {
        let frames = self.profile.frames(location);
        if self.inlined_rows { frames } else { &frames[frames.len().saturating_sub(1)..] }
    }

    pub fn code_of(&self, location: LocationId, frame: &Frame) -> Code {
        let needs_binary = self.has(Key::Dso) || (self.has(Key::Srcline) && frame.line.is_none());
        Code {
            function: self.has(Key::Symbol).then_some(frame.function),
            binary: needs_binary.then_some(self.profile.locations[location as usize].binary),
            line: frame.line.filter(|_| self.has(Key::Srcline)),
        }
    }

    fn context_of(&mut self, bucket: &Bucket) -> u32 {
        let thread = &self.profile.threads[bucket.key.thread as usize];
        self.contexts.intern(Context {
            comm: self.has(Key::Comm).then(|| thread.name.clone()),
            pid: self.has(Key::Pid).then_some(thread.pid),
            tid: self.has(Key::Tid).then_some(thread.tid),
            cpu: bucket.key.cpu.filter(|_| self.has(Key::Cpu)),
        })
    }

    /// `codes` has each location's frames, outermost first.
    fn grow_tree(&mut self, buckets: &[Bucket], codes: &[Vec<u32>]) -> CallTree {
        let by_frame = self.has(Key::Symbol) || self.has(Key::Srcline);
        let mut tree = CallTree::default();
        let mut node_of: HashMap<(u32, StackId), NodeId> = HashMap::default();
        let mut new_stacks = Vec::new();
        for bucket in buckets {
            let context = self.context_of(bucket);
            let mut next = Caller::Stack(bucket.key.stack);
            let mut node = loop {
                match next {
                    Caller::Root => break None,
                    Caller::Truncated => {
                        break Some(tree.child(
                            None,
                            self.rows.intern(Row { context, code: None }),
                            false,
                        ));
                    }
                    Caller::Stack(stack) => match node_of.get(&(context, stack)) {
                        Some(&known) => break Some(known),
                        None => {
                            new_stacks.push(stack);
                            next = self.profile.stacks[stack as usize].caller;
                        }
                    },
                }
            };
            while let Some(stack) = new_stacks.pop() {
                for (depth, &code) in
                    codes[self.profile.stacks[stack as usize].location as usize].iter().enumerate()
                {
                    let row = self.rows.intern(Row { context, code: Some(code) });
                    // Calls within one binary are no step in a tree of binaries.
                    if by_frame || node.is_none_or(|caller| tree.nodes[caller as usize].row != row)
                    {
                        node = Some(tree.child(node, row, depth > 0));
                    }
                }
                node_of.extend(node.map(|node| ((context, stack), node)));
            }
            if let Some(leaf) = node {
                tree.nodes[leaf as usize].own += bucket.cost;
            }
        }
        tree.add_up();
        tree
    }

    /// `None` for the row that stands for the missing callers of truncated stacks.
    pub fn code(&self, row: RowId) -> Option<&Code> {
        self.rows[row as usize].code.map(|code| &self.codes[code as usize])
    }

    pub fn context(&self, row: RowId) -> &Context {
        &self.contexts[self.rows[row as usize].context as usize]
    }

    pub fn cost(&self, event: usize, row: RowId) -> RowCost {
        self.costs[event].get(row as usize).copied().unwrap_or_default()
    }

    pub fn rows(&self) -> impl Iterator<Item = RowId> + use<> {
        0..self.rows.len() as RowId
    }

    /// Each row's place in alphabetical order, which settles ties the same way every time.
    pub fn alphabetical_order(&self) -> Vec<u32> {
        let text = |id: Option<StringId>| id.map(|id| self.profile.string(id));
        let mut rows: Vec<RowId> = self.rows().collect();
        rows.sort_by_key(|&row| {
            let Code { function, binary, line } = self.code(row).copied().unwrap_or_default();
            (
                text(function),
                text(binary),
                line.map(|line| (self.profile.string(line.file), line.number)),
                self.context(row),
            )
        });
        let mut order = vec![0; rows.len()];
        (0..).zip(rows).for_each(|(place, row)| order[row as usize] = place);
        order
    }

    /// The cost of each inlined row within each function that holds its code, for one event.
    pub fn inlined_costs(&self, event: usize) -> HashMap<(RowId, RowId), RowCost> {
        let tree = &self.trees[event];
        let (mut pairs, mut hosts, mut pair_of) =
            (Interner::default(), Vec::<RowId>::new(), Vec::new());
        for node in &tree.nodes {
            let host = node.parent.filter(|_| node.inlined).map(|parent| hosts[parent as usize]);
            hosts.push(host.unwrap_or(node.row));
            pair_of.push(host.map(|host| pairs.intern((node.row, host))));
        }
        pairs
            .iter()
            .copied()
            .zip(tree.costs_by(pairs.len(), |node| pair_of[node as usize]))
            .collect()
    }
}
