//! The real binary, against the real kernel, on programs with known answers.

#[macro_use]
mod harness;

mod dev_perfmon;
mod powerquicc;
