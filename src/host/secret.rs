//! Secrets that come in the environment.
#![allow(unsafe_code)]

/// Reads a variable, and keeps it from the commands that we start. Call before any run begins.
pub fn take(name: &str) -> Option<String> {
    let value = std::env::var(name).ok();
    // SAFETY: before a run, no other thread calls C code that could read the environment.
    unsafe { std::env::remove_var(name) };
    value
}
