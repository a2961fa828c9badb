//! The profiled command: started, held until the counters are ready, and waited for.
//!
//! Its world stays as it would be without us: streams, environment, limits, signal mask and
//! dispositions. The one difference is that its orphans become our children.

mod descendants;
mod launch;
mod repetition;
mod running;
mod signals;
pub mod trace;
mod usage;

pub use launch::{ExecError, HeldChild};
pub use repetition::Repetition;
pub use running::{Outcome, RunningChild, Status};
pub use signals::{Signals, signal_name};
pub use usage::Usage;
