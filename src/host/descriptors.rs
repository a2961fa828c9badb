//! The limit on open files, which events on many CPUs soon reach.

use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};

static INHERITED: OnceLock<(rlim_t, rlim_t)> = OnceLock::new();

/// Raises our soft limit as far as it goes. Should that fail, opening an event will report it.
pub fn raise_limit() {
    if let Ok(current) = getrlimit(Resource::RLIMIT_NOFILE) {
        let (_, hard) = *INHERITED.get_or_init(|| current);
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// Undoes [`raise_limit`]. Safe between fork and exec.
pub fn restore_limit() {
    if let Some(&(soft, hard)) = INHERITED.get() {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
    }
}
