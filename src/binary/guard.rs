//! Keeps a mapped file that is truncated under us from killing the process.
//!
//! Touching a page beyond the new end raises SIGBUS. The handler maps zeros there and flags the
//! mapping, so the parser carries on with harmless data and its results are then discarded.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// Near the kernel's default limit on the mappings of a process. Untouched slots cost no memory.
const CAPACITY: usize = 1 << 16;

struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
    tripped: AtomicBool,
}

static SLOTS: [Slot; CAPACITY] = [const {
    Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), tripped: AtomicBool::new(false) }
}; CAPACITY];
static SLOTS_USED: AtomicUsize = AtomicUsize::new(0);
static FREED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// Guards a range of addresses until dropped, which must be before the range is unmapped.
pub struct Guard(usize);

impl Guard {
    /// `None` if too many ranges are guarded already.
    pub fn new(range: Range<usize>) -> Option<Self> {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            PAGE_SIZE.store(crate::host::page_size(), Ordering::SeqCst);
            let action = SigAction::new(
                SigHandler::SigAction(on_bus_error),
                SaFlags::empty(),
                SigSet::empty(),
            );
            // SAFETY: the handler uses only atomics and async-signal-safe system calls.
            let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
        });
        let reused = FREED.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let index = reused.unwrap_or_else(|| SLOTS_USED.fetch_add(1, Ordering::SeqCst));
        let slot = SLOTS.get(index)?;
        slot.tripped.store(false, Ordering::SeqCst);
        slot.start.store(range.start, Ordering::SeqCst);
        slot.end.store(range.end, Ordering::SeqCst);
        Some(Self(index))
    }

    pub fn tripped(&self) -> bool {
        SLOTS[self.0].tripped.load(Ordering::SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        SLOTS[self.0].end.store(0, Ordering::SeqCst);
        FREED.lock().unwrap_or_else(PoisonError::into_inner).push(self.0);
    }
}

extern "C" fn on_bus_error(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `info` under SA_SIGINFO.
    let address = unsafe { (*info).si_addr() } as usize;
    let holds = |slot: &&Slot| {
        (slot.start.load(Ordering::SeqCst)..slot.end.load(Ordering::SeqCst)).contains(&address)
    };
    if let Some(slot) = SLOTS.iter().take(SLOTS_USED.load(Ordering::SeqCst)).find(holds) {
        slot.tripped.store(true, Ordering::SeqCst);
        let page = address & !(PAGE_SIZE.load(Ordering::SeqCst) - 1);
        let length = slot.end.load(Ordering::SeqCst) - page;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
        // SAFETY: this replaces only the dead end of a read-only mapping of our own.
        if unsafe { libc::mmap(page as *mut _, length, libc::PROT_READ, flags, -1, 0) }
            != libc::MAP_FAILED
        {
            return;
        }
    }
    // Not ours: the instruction runs again and gets the default action.
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGBUS, libc::SIG_DFL) };
}
