//! What can be said of measurements that were repeated.

mod change;
mod summary;

pub use change::{Change, Verdict};
pub use summary::Summary;
