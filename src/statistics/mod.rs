//! What can be said of measurements that were repeated.

mod change;
mod growth;
#[cfg(test)]
mod simulation;
mod summary;

pub use change::{Change, Verdict};
pub use growth::{Growth, Measured, Noise, holds};
pub use summary::Summary;
