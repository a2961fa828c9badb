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
    /// Parents come first.
    pub calls: Interner<Call>,
    by_stack: Vec<Option<u32>>,
}

impl FunctionTree {
    /// It has nothing of the stacks that the filters dropped.
    pub fn new(profile: &Profile, inlined: bool) -> Self {
        let mut tree = Self { by_stack: vec![None; profile.stacks.len()], ..Self::default() };
        let mut new_stacks = Vec::new();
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
                Caller::Truncated => Some(tree.call(None, None, false)),
                Caller::Stack(known) => tree.by_stack[known as usize],
            };
            while let Some(stack) = new_stacks.pop() {
                let location = profile.stacks[stack].location;
                for (depth, frame) in
                    profile.shown_frames(location, inlined).iter().rev().enumerate()
                {
                    let binary = Some(profile.locations[location as usize].binary);
                    let site = Code { function: Some(frame.function), binary, line: frame.line };
                    call = Some(tree.call(call, Some(site), depth > 0));
                }
                tree.by_stack[stack] = call;
            }
        }
        tree
    }

    fn call(&mut self, parent: Option<u32>, site: Option<Code>, inlined: bool) -> u32 {
        self.calls.intern(Call { parent, site: self.sites.intern(site), inlined })
    }

    /// The innermost call of a stack that has samples.
    pub fn call_of(&self, stack: StackId) -> Option<u32> {
        self.by_stack[stack as usize]
    }
}
