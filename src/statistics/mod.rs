//! What can be said of measurements that were repeated.

mod summary;

pub use summary::Summary;
