//! The library's interface: counting events over a region of the caller's own code.

mod counters;
mod counts;
mod error;
mod hardware;

pub use counters::{Counters, Span};
pub use counts::{Counts, Passes};
pub use error::Error;
pub use hardware::Hardware;
