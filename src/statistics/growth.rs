//! How much a cost grew between two measurements that were made one after the other.
//!
//! Unlike the pairs of `change`, these share no noise. Besides sampling error and the spread of the
//! runs there is drift: caches, clock rates and neighbours stay as they are for many runs, so the
//! mean of a series moves about as much as its runs differ, however many there are.

/// The interval's reach in standard deviations. Most runs of a gate see no regression, so false
/// alarms (0.5%) must be rarer than passes of a rise that is just over the limit (2.5%).
const REACH_DOWN: f64 = 2.58;
const REACH_UP: f64 = 1.96;
/// How much times are assumed to differ from run to run, as on a shared virtual machine.
const ASSUMED_DEVIATION: f64 = 0.05;
/// The assumption counts for this many runs, so that a few that agree by chance do not undo it.
const ASSUMED_RUNS: f64 = 4.0;
/// What advice expects of runs that have not been seen yet.
const QUIET_DEVIATION: f64 = 0.01;
/// Address randomisation alone moves a program's page faults by about this many.
const COUNT_DEVIATION: f64 = 2.0;
const FEWEST_RUNS_ADVISED: u32 = 10;
const MAX_RUNS_ADVISED: u32 = 10_000;

/// What makes an event's count differ between runs of the same program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// Nothing but the program itself.
    None,
    /// Where the kernel places its memory.
    Layout,
    /// The speed of the machine, and what else it runs.
    Timing,
}

impl Noise {
    /// `name` may have a PMU and modifiers, as in `cpu_core/instructions/u`.
    pub fn of_event(name: &str) -> Self {
        let of_word = |word| match word {
            "instructions"
            | "branches"
            | "branch-instructions"
            | "syscalls"
            | "raw-syscalls"
            | "mem" => Some(Self::None),
            "faults" | "page-faults" | "minor-faults" => Some(Self::Layout),
            _ => None,
        };
        let name = name.to_lowercase().replace('_', "-");
        name.split([':', '/']).find_map(of_word).unwrap_or(Self::Timing)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Measured {
    /// The cost of one run.
    pub mean: f64,
    pub runs: u32,
    /// The standard deviation of the runs as a fraction of the mean. `None` if it cannot be told,
    /// and would not be with more runs. A single run has `Some(0.0)` if further ones would show it.
    pub deviation: Option<f64>,
    /// The variance that sampling gives the mean, as a fraction of its square.
    pub sampling_variance: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub before: Measured,
    pub after: Measured,
    pub noise: Noise,
    /// The least cost that a run can be seen to have. None at all is taken for half of it.
    pub resolution: f64,
}

/// Whether a rise within `interval` is at most `limit`. `None` if that depends on where it is.
pub fn holds((low, high): (f64, f64), limit: f64) -> Option<bool> {
    (high <= limit || low > limit).then_some(high <= limit)
}

impl Growth {
    /// The least and the most that the cost can have risen by, as fractions.
    pub fn interval(&self) -> (f64, f64) {
        let (before, after) = (self.before.mean, self.after.mean);
        if (before, after) == (0.0, 0.0) {
            return (0.0, 0.0);
        }
        let (ratio, error) = (self.seen(after) / self.seen(before), self.variance().sqrt());
        let low = if after > 0.0 { ratio * (-REACH_DOWN * error).exp() } else { 0.0 };
        let high = if before > 0.0 { ratio * (REACH_UP * error).exp() } else { f64::INFINITY };
        (low - 1.0, high - 1.0)
    }

    pub fn holds(&self, limit: f64) -> Option<bool> {
        holds(self.interval(), limit)
    }

    /// How many runs of each should settle the limit. `None` if no practical number would.
    pub fn runs_to_settle(&self, limit: f64) -> Option<u32> {
        let repeated = |side: Measured, runs: u32| Measured {
            runs,
            deviation: match (side.runs, self.noise) {
                (1, Noise::Timing) => side.deviation.and(Some(QUIET_DEVIATION)),
                _ => side.deviation,
            },
            sampling_variance: side.sampling_variance * f64::from(side.runs) / f64::from(runs),
            ..side
        };
        let settles = |&runs: &u32| {
            let [before, after] = [self.before, self.after].map(|side| repeated(side, runs));
            let resolution = self.resolution * f64::from(self.before.runs) / f64::from(runs);
            Self { before, after, resolution, ..*self }.holds(limit).is_some()
        };
        // Twice the least, since the estimate will move too.
        let fewest = self.before.runs.min(self.after.runs).saturating_add(1);
        (fewest..=MAX_RUNS_ADVISED / 2).find(settles).map(|runs| FEWEST_RUNS_ADVISED.max(2 * runs))
    }

    fn seen(&self, mean: f64) -> f64 {
        if mean > 0.0 { mean } else { self.resolution / 2.0 }
    }

    /// Of the logarithm of the ratio.
    fn variance(&self) -> f64 {
        let sides = [self.before, self.after];
        let (mut weight, mut squares) = match self.noise {
            Noise::Timing => (ASSUMED_RUNS, ASSUMED_RUNS * ASSUMED_DEVIATION.powi(2)),
            Noise::None | Noise::Layout => (0.0, 0.0),
        };
        for Measured { runs, deviation, .. } in sides {
            let freedom = deviation.map_or(0.0, |_| f64::from(runs - 1));
            weight += freedom;
            squares += freedom * deviation.unwrap_or(0.0).powi(2);
        }
        let of_one_run = squares / f64::max(weight, 1.0);
        let drift = if self.noise == Noise::Timing { of_one_run } else { 0.0 };
        let of_side = |side: Measured| {
            let of_count = match self.noise {
                Noise::None => 0.0,
                _ => (COUNT_DEVIATION / self.seen(side.mean)).powi(2).min(1.0),
            };
            side.sampling_variance + of_one_run.max(of_count) / f64::from(side.runs) + drift
        };
        sides.into_iter().map(of_side).sum()
    }
}
