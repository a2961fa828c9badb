//! Loops whose counts are known beforehand.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::time::Duration;

use anyhow::Result;
use memmap2::MmapMut;
use nix::time::{ClockId, clock_gettime};

use crate::host;

/// Made ready before the counters start.
pub type Loop = Box<dyn FnMut()>;

pub const ROUNDS: usize = 10_000_000;
pub const COIN_TOSSES: usize = 2_000_000;
pub const PAGES: usize = 2_000;
pub const SPIN: Duration = Duration::from_millis(50);
pub const SWEPT_BYTES: usize = 16 << 20;
/// That of the PowerQUICC's caches, and no larger than any other's.
pub const LINE_BYTES: usize = 32;

/// Two instructions in each round, of which one is a branch.
pub fn countdown() -> Result<Loop> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"))]
    macro_rules! count_down {
        ($($line:literal),*) => {
            // SAFETY: it changes only its own register and the flags, and ends as that reaches zero.
            Ok(Box::new(|| unsafe { std::arch::asm!("2:", $($line),*, inout(reg) ROUNDS => _, options(nomem, nostack)) }))
        };
    }
    std::cfg_select! {
        any(target_arch = "x86", target_arch = "x86_64") => { count_down!("sub {0}, 1", "jnz 2b") }
        target_arch = "aarch64" => { count_down!("subs {0}, {0}, 1", "b.ne 2b") }
        any(target_arch = "powerpc", target_arch = "powerpc64") => {
            // SAFETY: as above; the condition and carry bits that it sets are named.
            Ok(Box::new(|| unsafe {
                std::arch::asm!("2:", "addic. {0}, {0}, -1", "bne 2b", inout(reg) ROUNDS => _, out("cr0") _, out("xer") _)
            }))
        }
        _ => { anyhow::bail!("there is no such loop for this architecture") }
    }
}

/// A branch in each round that goes either way at random.
pub fn coin_tosses() -> Result<Loop> {
    let mut random = fastrand::Rng::new();
    let tosses: Vec<_> = std::iter::repeat_with(|| random.bool()).take(COIN_TOSSES).collect();
    Ok(Box::new(move || {
        tosses.iter().filter(|&&is_heads| is_heads).for_each(|it| _ = black_box(it))
    }))
}

/// Each load misses the caches, and gives the address of the next.
pub fn pointer_chase() -> Result<Loop> {
    const LINKS: usize = 16 << 20;
    let (mut next, mut random) = (Vec::from_iter(0..LINKS as u32), fastrand::Rng::new());
    // Sattolo's shuffle, which makes one cycle.
    (1..LINKS).rev().for_each(|link| next.swap(link, random.usize(..link)));
    let mut link = 0;
    Ok(Box::new(move || {
        link = black_box((0..LINKS / 64).fold(link, |link, _| next[link as usize]))
    }))
}

pub fn first_touches() -> Result<Loop> {
    let (mut memory, page) = (MmapMut::map_anon(PAGES * host::page_size())?, host::page_size());
    // A kernel without huge pages refuses this.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::NoHugePage);
    Ok(Box::new(move || {
        black_box(&mut *memory).iter_mut().step_by(page).for_each(|byte| *black_box(byte) = 1)
    }))
}

pub fn spin() -> Result<Loop> {
    let now =
        || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::MAX, Duration::from);
    Ok(Box::new(move || {
        let end = now().saturating_add(SPIN);
        while now() < end {}
    }))
}

/// Reads each line of far more memory than the caches hold.
pub fn sweep() -> Result<Loop> {
    let memory = vec![1u8; SWEPT_BYTES];
    Ok(Box::new(move || memory.iter().step_by(LINE_BYTES).for_each(|byte| _ = black_box(*byte))))
}
