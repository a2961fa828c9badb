//! perfmon counts and samples performance events.
//!
//! This library is the implementation of the `perfmon` command, and has no interface of its own.

// Some shared code serves only perf events, which no other system has.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod arch;
mod backend;
mod binary;
mod child;
mod cli;
mod command;
mod counts;
mod event;
mod host;
mod intern;
mod profile;
mod quantity;
mod recorder;
mod recording;
mod space;
mod statistics;
mod symbols;
mod unwind;
mod usage;
mod view;

/// The `perfmon` binary's entry point. It is not part of the library's interface.
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    command::run()
}
