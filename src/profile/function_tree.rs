//! One call tree of functions and their lines for all events, threads and times, for a view that does its own weighing.

use super::breakdown::Code;
use super::{Caller, Profile, StackId};
use crate::intern::Interner;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub parent: Option<u32>,
    /// An index into [`FunctionTree::sites`].
    pub site: u32,
    pub inlined: bool,
}

#[derive(Default)]
pub struct FunctionTree {
    /// `None` stands for the callers that a truncated stack lacks.
    pub sites: Interner<Option<Code>>,
    /// In preorder, in which a pass over millions of them finds most parents in the CPU's cache.
    pub calls: Vec<Call>,
    by_stack: Vec<Option<u32>>,
}

impl FunctionTree {
    /// It has nothing of the stacks that the filters dropped.
    pub fn new(profile: &Profile, inlined: bool) -> Self {
        let mut tree = Self { by_stack: vec![None; profile.stacks.len()], ..Self::default() };
        let (mut calls, mut new_stacks) = (Interner::default(), Vec::new());
        let mut add = |parent, site, inlined| {
            calls.intern(Call { parent, site: tree.sites.intern(site), inlined })
        };
        for bucket in &profile.buckets {
            let mut next = Caller::Stack(bucket.key.stack);
            while let Caller::Stack(stack) = next
                && tree.by_stack[stack as usize].is_none()
            {
                new_stacks.push(stack as usize);
                next = profile.stacks[stack as usize].caller;
            }
            let mut call = match next {
                Caller::Root => None,
                Caller::Truncated => Some(add(None, None, false)),
                Caller::Stack(known) => tree.by_stack[known as usize],
            };
            while let Some(stack) = new_stacks.pop() {
                let location = profile.stacks[stack].location;
                for (depth, frame) in
                    profile.shown_frames(location, inlined).iter().rev().enumerate()
                {
                    let binary = Some(profile.locations[location as usize].binary);
                    let site = Code { function: Some(frame.function), binary, line: frame.line };
                    call = Some(add(call, Some(site), depth > 0));
                }
                tree.by_stack[stack] = call;
            }
        }
        let places = preorder(&calls);
        let placed = |call: Option<u32>| call.map(|call| places[call as usize]);
        tree.by_stack.iter_mut().for_each(|call| *call = placed(*call));
        tree.calls = calls.to_vec();
        for (&call, &place) in calls.iter().zip(&places) {
            tree.calls[place as usize] = Call { parent: placed(call.parent), ..call };
        }
        tree
    }

    /// The innermost call of a stack that has samples.
    pub fn call_of(&self, stack: StackId) -> Option<u32> {
        self.by_stack[stack as usize]
    }
}

/// The place of each call. Parents must come first.
fn preorder(calls: &[Call]) -> Vec<u32> {
    let slot = |call: &Call| call.parent.map_or(calls.len(), |parent| parent as usize);
    let mut sizes = vec![1; calls.len() + 1];
    calls.iter().enumerate().rev().for_each(|(index, call)| sizes[slot(call)] += sizes[index]);
    // By call, the place of its next child.
    let mut next = vec![0; calls.len() + 1];
    let place = |(index, call)| {
        let place = next[slot(call)];
        (next[slot(call)], next[index]) = (place + sizes[index], place + 1);
        place
    };
    calls.iter().enumerate().map(place).collect()
}
