//! How long operations take, from how many of them outlast each of several thresholds.

/// The counts of one run: each threshold in cycles, rising, with the operations that outlasted it.
/// The first threshold is so low that all of them did.
pub type Outlasting = Vec<(u64, u64)>;

/// The operations that took more than `from` cycles, and at most `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub from: u64,
    pub to: Option<u64>,
    pub count: u64,
    /// The operations of the same run that took longer still.
    pub slower: u64,
    /// All the operations of that run.
    pub operations: u64,
}

impl Bucket {
    pub fn share(&self) -> Option<f64> {
        self.share_of(self.count)
    }

    /// The share of operations that took at most `to` cycles.
    pub fn cumulative_share(&self) -> Option<f64> {
        self.share_of(self.operations.saturating_sub(self.slower))
    }

    fn share_of(&self, count: u64) -> Option<f64> {
        (self.operations > 0).then(|| count as f64 / self.operations as f64)
    }
}

/// After its first threshold, each later run must carry on from the last of the run before.
pub fn buckets(runs: &[Outlasting]) -> Vec<Bucket> {
    let mut buckets = Vec::new();
    for (position, run) in runs.iter().enumerate() {
        let (Some(&(_, operations)), Some(&(from, count))) = (run.first(), run.last()) else {
            continue;
        };
        let steps = run.array_windows().skip(usize::from(position > 0));
        buckets.extend(steps.map(|&[(from, at_least), (to, slower)]| {
            // Each counter times one operation at once, so they can disagree by a few.
            let count = at_least.saturating_sub(slower);
            Bucket { from, to: Some(to), count, slower, operations }
        }));
        if position + 1 == runs.len() {
            buckets.push(Bucket { from, to: None, count, slower: 0, operations });
        }
    }
    buckets
}

/// The first bucket by whose end this share of the operations was over.
pub fn quantile(buckets: &[Bucket], share: f64) -> Option<&Bucket> {
    buckets.iter().find(|bucket| bucket.cumulative_share().is_some_and(|over| over >= share))
}
