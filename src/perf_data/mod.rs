//! The `perf.data` format, which is also the format of the kernel's rings.
//!
//! The layouts are those of perf_event_open(2) and of `perf.data-file-format.txt` in the Linux
//! source tree. Byte order and architecture are data here and never come from the host.

pub mod appendix;
mod attr;
mod branches;
mod chain;
pub mod decoder;
mod deferred;
mod features;
mod footer;
mod framing;
mod header;
mod off_cpu;
mod piped_names;
pub mod reader;
pub mod record_header;
pub mod sample;
mod sideband;
pub mod sorter;
mod totals;
pub mod tracepoint_format;
pub mod tracing_data;
pub mod writer;

#[cfg(test)]
mod tests;

pub use features::{Clocks, Host};
