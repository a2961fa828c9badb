//! Several commands, run in turn and measured against the first.

mod gate;
mod measurements;
mod runner;
mod schedule;
#[cfg(test)]
mod simulation;

pub use gate::{ACCOUNTED, Doubt, Judgement, Limit};
pub use measurements::{Measurements, Metric, PEAK_RSS, Quality};
pub use runner::{Options, Stage, compare};
pub use schedule::Length;

use crate::backend::Caveat;

pub struct Comparison {
    pub contenders: Vec<Contender>,
    pub rounds: u64,
    pub warmup: u64,
    pub limits: Vec<Limit>,
    pub caveats: Vec<Caveat>,
    /// The signal that ended it early.
    pub interruption: Option<i32>,
}

pub struct Contender {
    pub command: String,
    pub measurements: Measurements,
    /// Runs that were measured although they failed.
    pub failures: u64,
    pub changed_credentials: bool,
    /// The most processes that a run left running, warm-ups included.
    pub left_running: u32,
    /// Whether the usage of some run leaves out descendants.
    pub is_partial: bool,
}
