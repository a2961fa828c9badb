//! The real binary, against the real kernel, on programs with known answers.

#[macro_use]
mod harness;

mod binaries;
mod branches;
mod calls;
mod causes;
mod command_line;
mod compare;
mod completions;
mod continuous;
mod dev_perfmon;
mod doctor;
mod faults;
mod foreign;
mod gates;
mod interactive;
mod launching;
mod layers;
mod manual;
mod metrics;
mod names;
mod notes;
mod outputs;
mod own_code;
mod packages;
mod page;
mod perf_dialects;
mod perf_habits;
mod perf_options;
mod perf_reads_ours;
mod powerquicc;
mod record;
mod region;
mod repeats;
mod report;
mod scope;
mod scripts;
mod shares;
mod stacks;
mod stat;
mod terminal;
mod tracepoints;
mod views;
mod wall;
