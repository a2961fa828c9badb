//! The x86 time-stamp counter.
#![allow(unsafe_code)]

/// `None` on a machine without one.
pub fn read() -> Option<u64> {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::_rdtsc;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::_rdtsc;

    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    // SAFETY: every CPU that Rust targets on x86 has the instruction, and it touches no memory.
    return Some(unsafe { _rdtsc() });
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    None
}
