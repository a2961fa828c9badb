//! The probes for one state of a process's address space.

use std::collections::BTreeMap;

use crate::sample::Mapping;

/// Each hit is a record that holds the counts of all of a thread's probes, and the kernel takes some
/// 40 ms to remove each uprobe.
pub const MAX_PROBES: usize = 256;

/// An index into [`super::Planner::functions`].
pub type FunctionId = usize;

/// In the order in which those of one instruction take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Entry,
    Return,
    /// That of a function which it may have jumped to, and which others call as well.
    TailReturn,
    /// What follows a jump back to the start that was not taken.
    LoopEnd,
    /// A jump that cannot be followed. If it leaves the function, it is the last that is seen of the call.
    Jump,
    /// A jump back to the start, so that the entry which follows is no new call.
    Repeat,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// An index into the image's mappings.
    pub mapping: usize,
    pub is_emulated: bool,
    /// Whether it is in Go code, whose stack can move and can change threads.
    pub is_go: bool,
    pub roles: Vec<(Role, FunctionId)>,
}

impl Probe {
    pub fn entered(&self) -> impl Iterator<Item = FunctionId> {
        self.roles.iter().filter(|(role, _)| *role == Role::Entry).map(|&(_, function)| function)
    }

    pub fn is_entry(&self) -> bool {
        self.entered().next().is_some()
    }
}

/// The dynamic loader's hook for debuggers.
#[derive(Clone, Copy)]
pub struct Loader {
    pub mapping: usize,
    /// Of the function that it calls before and after it changes what is loaded.
    pub address: u64,
    /// Of the word that is 0 unless it is in the middle of that.
    pub state: Option<u64>,
}

#[derive(Default)]
pub struct Image {
    /// Of code from files.
    pub mappings: Vec<Mapping>,
    /// By address.
    pub probes: BTreeMap<u64, Probe>,
    pub loader: Option<Loader>,
}
