//! The dev-perfmon backend, and sampling by stopping the command, against a model of the driver.
#![cfg(target_os = "linux")]

mod counting;
mod machine;
mod model;
mod planning;
mod region;
mod sampling;
mod seccomp;
mod tracing;
