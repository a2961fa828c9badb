//! What each measuring command does.

pub mod calls;
pub mod compare;
mod queue;
pub mod record;
pub mod self_test;
pub mod stat;
pub mod top;
mod workload;

pub use workload::Workload;
