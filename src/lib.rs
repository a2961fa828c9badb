//! Counts performance events over a region of your own code.
//!
//! ```
//! # if perfmon::Counters::open("task-clock").is_err() { return Ok(()); }
//! let mut counters = perfmon::Counters::open("task-clock,page-faults,instructions:u")?;
//! let (text, counts) = counters.measure(|| "perfmon".repeat(100_000))?;
//! println!("{} bytes took\n{counts}", text.len());
//! match counts.get("instructions:u") {
//!     Some(instructions) => println!("{} for each byte", instructions / text.len() as f64),
//!     None => println!("{}", counters.notes().join("\n")),
//! }
//! # Ok::<(), perfmon::Error>(())
//! ```
//!
//! [`Counters`] measure a closure or a [`Span`], and subtract what measuring itself costs.
//! [`Counters::repeat`] tells the cold first pass from the steady cost. Hardware counters are read
//! without a system call where the kernel allows it. [`Hardware`] chooses another backend.
//!
//! To measure whole programs, use the `perfmon` command of the same package.

mod address_space;
mod arch;
mod binary;
mod bytes;
mod child;
mod cli;
mod command;
mod finding;
#[cfg(fuzzing)]
pub mod fuzzing;
mod intern;
mod measure;
mod metric;
mod output_file;
mod profile;
mod progress;
#[cfg(feature = "push")]
mod push;
mod quantity;
mod region;
mod resolve;
mod runtime;
mod statistics;
mod symbols;
mod thread_pool;
mod tsv;
mod unwind;
mod usage;
mod view;

// Parts of these serve only perf events, which no other system has.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod backend;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod counts;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod event;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod host;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod perf_data;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod probe;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod sample;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod scope;

pub use region::{Counters, Counts, Error, Hardware, Passes, Span};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// The `perfmon` binary's entry point. It is not part of the library's interface.
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    command::run()
}
