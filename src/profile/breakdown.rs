//! Divides a profile into rows by a choice of keys, with a call tree over those rows for each event.

use std::hash::Hash;

use foldhash::HashMap;

use super::tree::{Call, CallTree, NodeId, RowCost, RowId};
use super::{Bucket, Caller, Frame, Label, LocationId, Profile, SourceLine, StringId, Value};
use crate::intern::{Interner, Trie};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Symbol,
    Dso,
    Srcline,
    Label(Label),
}

impl Key {
    /// All but the fields of tracepoints.
    pub fn all() -> impl Iterator<Item = Self> {
        let others = [Label::Arguments, Label::Addr, Label::Trace];
        let labels = Label::USUAL.into_iter().chain(others).chain(Label::OF_BRANCH);
        [Self::Symbol, Self::Dso, Self::Srcline].into_iter().chain(labels.map(Self::Label))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Symbol => "symbol",
            Self::Dso => "dso",
            Self::Srcline => "srcline",
            Self::Label(label) => label.names().0,
        }
    }

    pub fn label(self) -> Option<Label> {
        if let Self::Label(label) = self { Some(label) } else { None }
    }

    /// Whether it changes from frame to frame of one sample.
    pub fn is_code(self) -> bool {
        !matches!(self, Self::Label(_))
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

/// The part of a row that comes from the sample: those of its labels that are among the keys.
type Context = Vec<Value>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Row {
    context: u32,
    /// `None` stands for the callers that a truncated stack lacks.
    code: Option<u32>,
}

/// The codes of each location's frames, outermost first.
struct LocationCodes {
    starts: Vec<usize>,
    codes: Vec<u32>,
}

impl LocationCodes {
    fn of(&self, location: LocationId) -> &[u32] {
        &self.codes[self.starts[location as usize]..self.starts[location as usize + 1]]
    }
}

/// Numbers by index, which hold only for the context that they were set in.
struct PerContext(Vec<[u32; 2]>);

impl PerContext {
    fn new(length: usize) -> Self {
        Self(vec![[0; 2]; length])
    }

    fn get(&self, context: u32, index: u32) -> Option<u32> {
        let [set_in, number] = self.0[index as usize];
        (set_in == context + 1).then_some(number)
    }

    fn set(&mut self, context: u32, index: u32, number: u32) -> u32 {
        self.0[index as usize] = [context + 1, number];
        number
    }
}

pub struct Breakdown<'p> {
    pub profile: &'p Profile,
    pub keys: Vec<Key>,
    /// Whether inlined functions are rows of their own, or part of the function that holds their code.
    pub inlined_rows: bool,
    codes: Interner<Code>,
    contexts: Interner<Context>,
    /// By the profile's labels.
    context_of: Vec<u32>,
    rows: Interner<Row>,
    /// By event.
    pub trees: Vec<CallTree>,
    costs: Vec<Vec<RowCost>>,
}

impl<'p> Breakdown<'p> {
    pub fn new(profile: &'p Profile, keys: &[Key], inlined_rows: bool) -> Self {
        let mut contexts = Interner::default();
        let context_of = profile.labels.iter().map(|labels| {
            contexts.intern(keys.iter().filter_map(|key| Some(key.label()?.of(labels))).collect())
        });
        let mut breakdown = Self {
            profile,
            keys: keys.to_vec(),
            inlined_rows,
            codes: Interner::default(),
            context_of: context_of.collect(),
            contexts,
            rows: Interner::default(),
            trees: Vec::new(),
            costs: Vec::new(),
        };
        let mut codes = LocationCodes { starts: vec![0], codes: Vec::new() };
        for location in 0..profile.locations.len() as LocationId {
            for frame in breakdown.frames(location).iter().rev() {
                codes.codes.push(breakdown.codes.intern(breakdown.code_of(location, frame)));
            }
            codes.starts.push(codes.codes.len());
        }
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
        self.profile.shown_frames(location, self.inlined_rows)
    }

    pub fn code_of(&self, location: LocationId, frame: &Frame) -> Code {
        let needs_binary = self.has(Key::Dso) || (self.has(Key::Srcline) && frame.line.is_none());
        Code {
            function: self.has(Key::Symbol).then_some(frame.function),
            binary: needs_binary.then_some(self.profile.locations[location as usize].binary),
            line: frame.line.filter(|_| self.has(Key::Srcline)),
        }
    }

    /// The row of one of a bucket's frames.
    pub fn row_of(&self, bucket: &Bucket, location: LocationId, frame: &Frame) -> Option<RowId> {
        let context = self.context_of[bucket.key.labels as usize];
        self.rows
            .find(&Row { context, code: Some(self.codes.find(&self.code_of(location, frame))?) })
    }

    fn grow_tree(&mut self, buckets: &[Bucket], codes: &LocationCodes) -> CallTree {
        if buckets.is_empty() {
            return CallTree::default();
        }
        let (stacks, by_frame) =
            (&self.profile.stacks, self.has(Key::Symbol) || self.has(Key::Srcline));
        // One context at a time, so that what is known of it fits plain arrays.
        let mut leaves: Vec<(u32, &Bucket)> = buckets
            .iter()
            .map(|bucket| (self.context_of[bucket.key.labels as usize], bucket))
            .collect();
        leaves.sort_by_key(|(context, _)| *context);
        let (mut node_of, mut row_of) =
            (PerContext::new(stacks.len()), PerContext::new(self.codes.len()));

        let (mut calls, mut new_stacks) = (Trie::<Call>::default(), Vec::new());
        let leaves = leaves.into_iter().filter_map(|(context, bucket)| {
            let mut next = Caller::Stack(bucket.key.stack);
            let mut node: Option<NodeId> = loop {
                match next {
                    Caller::Root => break None,
                    Caller::Truncated => {
                        let row = self.rows.intern(Row { context, code: None });
                        break Some(calls.intern(Call { parent: None, row, inlined: false }));
                    }
                    Caller::Stack(stack) => match node_of.get(context, stack) {
                        known @ Some(_) => break known,
                        None => {
                            new_stacks.push(stack);
                            next = stacks[stack as usize].caller;
                        }
                    },
                }
            };
            while let Some(stack) = new_stacks.pop() {
                for (depth, &code) in codes.of(stacks[stack as usize].location).iter().enumerate() {
                    let row = row_of.get(context, code).unwrap_or_else(|| {
                        row_of.set(
                            context,
                            code,
                            self.rows.intern(Row { context, code: Some(code) }),
                        )
                    });
                    // Calls within one binary are no step in a tree of binaries.
                    if by_frame || node.is_none_or(|caller| calls[caller as usize].row != row) {
                        node = Some(calls.intern(Call { parent: node, row, inlined: depth > 0 }));
                    }
                }
                node = node.map(|node| node_of.set(context, stack, node));
            }
            Some((node?, bucket.cost))
        });
        let leaves: Vec<_> = leaves.collect();
        CallTree::new(&calls, leaves)
    }

    /// `None` for the row that stands for the missing callers of truncated stacks.
    pub fn code(&self, row: RowId) -> Option<&Code> {
        self.rows[row as usize].code.map(|code| &self.codes[code as usize])
    }

    pub fn label(&self, row: RowId, label: Label) -> &Value {
        let place = self.keys.iter().filter_map(|key| key.label()).position(|own| own == label);
        place.map_or(&Value::Unknown, |place| &self.context(row)[place])
    }

    fn context(&self, row: RowId) -> &Context {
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

    /// The cost of inlined rows in one event, added up by a key that is made of the row and of the
    /// function that holds its code.
    pub fn inlined_costs<K: Copy + Eq + Hash>(
        &self,
        event: usize,
        key: impl Fn(RowId, RowId) -> Option<K>,
    ) -> HashMap<K, RowCost> {
        let tree = &self.trees[event];
        let (mut keys, mut hosts, mut key_of) =
            (Interner::default(), Vec::<RowId>::new(), Vec::new());
        for node in &tree.nodes {
            let host = node.parent.filter(|_| node.inlined).map(|parent| hosts[parent as usize]);
            hosts.push(host.unwrap_or(node.row));
            key_of.push(host.and_then(|host| key(node.row, host)).map(|key| keys.intern(key)));
        }
        keys.iter().copied().zip(tree.costs_by(keys.len(), |node| key_of[node as usize])).collect()
    }
}
