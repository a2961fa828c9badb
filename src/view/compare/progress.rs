//! How far a comparison has got, on standard error if that is a terminal.

use std::cell::Cell;
use std::io;
use std::time::Instant;

use crate::measure::compare::Stage;
use crate::progress::Status;
use crate::view::progress::{self, BAR_WIDTH};
use crate::view::{number, terminal};

/// It is drawn only between runs: a thread that kept it moving would disturb them. Dropping it
/// clears its line.
pub struct Progress {
    is_visible: bool,
    began: Instant,
    /// Whether it was warming up, the length of the bar, and the second.
    drawn: Cell<Option<(bool, usize, u64)>>,
}

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        let is_visible = is_wanted && terminal::is_capable(io::stderr());
        Self { is_visible, began: Instant::now(), drawn: Cell::new(None) }
    }

    pub fn show(&self, stage: Stage) {
        let (is_warming_up, activity, share) = match stage {
            Stage::WarmingUp { share } => (true, "warming up".into(), share),
            Stage::Measuring { rounds, share } => {
                (false, format!("round {}", number::grouped(rounds + 1)), share)
            }
        };
        // A line for each round of quick commands would keep the terminal busy beside them.
        let (elapsed, fraction) = (self.began.elapsed(), share.min(1.0));
        let state =
            Some((is_warming_up, (fraction * BAR_WIDTH as f64) as usize, elapsed.as_secs()));
        if self.is_visible && self.drawn.replace(state) != state {
            progress::show(|| Some(Status { activity, fraction: Some(fraction), elapsed }));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        progress::show(|| None);
    }
}
