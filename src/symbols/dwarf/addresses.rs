//! The addresses that have yet to be found in a unit or in a function.

use std::collections::BTreeSet;

use gimli::Range;

#[derive(Clone)]
pub struct Addresses {
    pub set: BTreeSet<u64>,
    /// Linkers leave the code that they discard at 0 or 1, from where it can reach over real code.
    pub code_start: u64,
}

impl Addresses {
    pub fn is_in(&self, range: &Range) -> bool {
        range.begin >= self.code_start
            && self.set.range(range.begin..).next().is_some_and(|&first| first < range.end)
    }

    /// Moves those that lie in `ranges` to a set of their own.
    pub fn take(&mut self, ranges: impl IntoIterator<Item = Range>) -> Self {
        let mut set = BTreeSet::new();
        for range in ranges {
            if self.is_in(&range) {
                set.extend(self.set.extract_if(range.begin..range.end, |_| true));
            }
        }
        Self { set, code_start: self.code_start }
    }
}

/// The ranges that can be read.
pub fn ranges<R: gimli::Reader>(
    list: gimli::Result<gimli::RangeIter<R>>,
) -> impl Iterator<Item = Range> {
    let mut list = list.ok();
    std::iter::from_fn(move || list.as_mut()?.next().ok()?)
}
