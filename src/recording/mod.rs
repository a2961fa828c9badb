//! The `perf.data` format, which is also the format of the kernel's rings.
//!
//! The layouts are those of perf_event_open(2) and of `perf.data-file-format.txt` in the Linux
//! source tree. Byte order and architecture are data here and never come from the host.

pub mod appendix;
pub mod attr;
pub mod bytes;
pub mod chain;
pub mod decoder;
mod features;
mod framing;
mod header;
pub mod marker;
pub mod names;
pub mod reader;
pub mod record;
mod sample;
mod sideband;
pub mod sorter;
pub mod tally;
mod totals;
pub mod tracing_data;
pub mod writer;

#[cfg(test)]
mod tests;

pub use features::{Clocks, EventDescription, Host};
