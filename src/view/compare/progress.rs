//! How far a comparison has got, on standard error if that is a terminal.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::view::number;

const STEPS: u64 = 1000;
const REDRAWS_PER_SECOND: u8 = 5;

/// It is drawn only between runs: a thread that kept it moving would disturb them. Dropping it
/// clears its line.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        let target = match is_wanted {
            true => ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND),
            false => ProgressDrawTarget::hidden(),
        };
        let style = ProgressStyle::with_template("{msg:12} [{wide_bar}] {percent:>3}%")
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(Some(STEPS), target);
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn warm_up(&self, done: u64, rounds: u64) {
        self.show("warming up".into(), done as f64 / rounds as f64);
    }

    pub fn measure(&self, done: u64, share: f64) {
        self.show(format!("round {}", number::grouped(done + 1)), share);
    }

    fn show(&self, message: String, share: f64) {
        self.0.set_message(message);
        self.0.set_position((share * STEPS as f64) as u64);
    }
}
