//! What the limits on regressions say, in `stat`, `diff` and `compare` alike.

use super::terminal::Terminal;
use super::tint::Tint;
use crate::statistics::{Growth, Noise};

pub fn label(holds: Option<bool>) -> &'static str {
    match holds {
        Some(true) => "ok: ",
        Some(false) => "regression: ",
        None => "in doubt: ",
    }
}

pub fn message(holds: Option<bool>, sentence: &str, terminal: Terminal) -> String {
    let tint = holds.map_or(Tint::Caution, |holds| if holds { Tint::Good } else { Tint::Bad });
    terminal.message(tint, label(holds), sentence)
}

/// "+5%", as it was typed.
pub fn allowance(fraction: f64) -> String {
    format!("+{}%", (fraction * 1e8).round() / 1e6)
}

pub fn interval((low, high): (f64, f64)) -> String {
    let [least, most] = [low, high].map(|end| format!("{:+.1}%", 100.0 * end));
    match high {
        f64::INFINITY => format!("{least} or more"),
        _ if least == most => least,
        _ => format!("between {least} and {most}"),
    }
}

/// For a limit that noise leaves in doubt. `verb` is how to measure again.
pub fn remedy(growth: &Growth, limit: f64, verb: &str) -> String {
    const COMPARE: &str = "`perfmon compare --max-regression`";
    let shows_runs = growth.before.deviation.and(growth.after.deviation).is_some();
    match (growth.runs_to_settle(limit), growth.noise) {
        (Some(runs), _) => format!("{verb} both with --repeat {runs}"),
        (None, Noise::Timing) if !shows_runs => format!(
            "more runs alone will not settle it, as the samples do not show how much runs vary; \
             record at a higher rate (-F) and with --repeat, or use {COMPARE}"
        ),
        (None, Noise::Timing) => format!(
            "no number of runs will settle a change this near the limit, as a machine's speed drifts; \
             {COMPARE} cancels the drift, and counts such as instructions have none"
        ),
        (None, _) => "that is too near the limit for any number of runs to settle it".into(),
    }
}
