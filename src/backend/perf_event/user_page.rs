//! Reads a counter without a system call: `rdpmc` on x86, and `mrs` on aarch64.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::{Ordering, compiler_fence};

use memmap2::{MmapOptions, MmapRaw};

use crate::host;

/// The start of `perf_event_mmap_page`.
#[repr(C)]
struct Fields {
    _versions: [u32; 2],
    /// Changes whenever the kernel changes the rest.
    lock: u32,
    /// One more than the number of the event's counter, or 0 if it cannot be read now.
    index: u32,
    offset: i64,
    _times: [u64; 2],
    capabilities: u64,
    counter_bits: u16,
}

/// On the little-endian machines for which there is a `read_counter`.
const CAP_USER_RDPMC: u64 = 1 << 2;

/// The page of an event that counts the calling thread, and must be read by that thread.
pub struct UserPage(MmapRaw);

macro_rules! field {
    ($page:expr, $name:ident) => {
        // SAFETY: the mapping is a whole aligned page, and any bits are valid for every field.
        unsafe { (&raw const (*$page.0.as_ptr().cast::<Fields>()).$name).read_volatile() }
    };
}

impl UserPage {
    /// `None` unless the kernel lets this event be read directly now.
    pub fn map(event: &File) -> Option<Self> {
        let map = MmapOptions::new().len(host::page_size()).map_raw_read_only(event).ok()?;
        Some(Self(map)).filter(|page| page.count().is_some())
    }

    /// What `read` on the event would give, or `None` if it takes that to know.
    #[inline]
    pub fn count(&self) -> Option<u64> {
        // SAFETY: the number comes from this thread's own event, for which the kernel has just
        // said that the instruction is allowed.
        self.count_with(|counter| unsafe { read_counter(counter) })
    }

    #[inline]
    fn count_with(&self, mut read: impl FnMut(u32) -> Option<u64>) -> Option<u64> {
        loop {
            // The kernel writes only while it has interrupted this thread, so no CPU fence is needed.
            let lock = field!(self, lock);
            compiler_fence(Ordering::SeqCst);
            if field!(self, capabilities) & CAP_USER_RDPMC == 0 {
                return None;
            }
            let counter = field!(self, index).checked_sub(1)?;
            let spare_bits = 64u32.checked_sub(field!(self, counter_bits).into())?;
            let signed = read(counter)?.cast_signed().checked_shl(spare_bits)? >> spare_bits;
            let count = field!(self, offset).wrapping_add(signed);
            compiler_fence(Ordering::SeqCst);
            if field!(self, lock) == lock {
                return Some(count.cast_unsigned());
            }
        }
    }
}

/// # Safety
/// The kernel must have allowed this thread to read this counter, or the instruction faults.
#[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2"))]
#[inline]
unsafe fn read_counter(counter: u32) -> Option<u64> {
    let (low, high): (u32, u32);
    // SAFETY: the caller has the permission. The fences keep the measured code on its own side.
    unsafe {
        std::arch::asm!(
            "lfence", "rdpmc", "lfence",
            in("ecx") counter, out("eax") low, out("edx") high,
            options(nostack, preserves_flags),
        );
    }
    Some(u64::from(high) << 32 | u64::from(low))
}

/// # Safety
/// The kernel must have allowed this thread to read this counter, or the instruction faults.
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
#[inline]
unsafe fn read_counter(counter: u32) -> Option<u64> {
    const CYCLE_COUNTER: u32 = 31;
    macro_rules! read {
        ($($register:tt)+) => {{
            let value: u64;
            // SAFETY: the caller has the permission. The barrier lets the measured code finish.
            unsafe {
                std::arch::asm!(
                    "isb", concat!("mrs {}, ", $($register),+),
                    out(reg) value, options(nostack, preserves_flags),
                );
            }
            Some(value)
        }};
    }
    // The register is part of the instruction.
    macro_rules! choose {
        ($($number:tt)+) => {
            match counter {
                $($number => read!("pmevcntr" $number "_el0"),)+
                CYCLE_COUNTER => read!("pmccntr_el0"),
                _ => None,
            }
        };
    }
    choose!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30)
}

#[cfg(not(any(
    all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2"),
    all(target_arch = "aarch64", target_endian = "little"),
)))]
unsafe fn read_counter(_: u32) -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    /// Plays the kernel, with the offsets of `<linux/perf_event.h>`.
    fn publish(file: &File, lock: u32, index: u32, offset: i64, capabilities: u64) {
        file.write_all_at(&lock.to_ne_bytes(), 8).unwrap();
        file.write_all_at(&index.to_ne_bytes(), 12).unwrap();
        file.write_all_at(&offset.to_ne_bytes(), 16).unwrap();
        file.write_all_at(&capabilities.to_ne_bytes(), 40).unwrap();
        file.write_all_at(&48u16.to_ne_bytes(), 48).unwrap();
    }

    #[test]
    fn a_read_is_sign_extended_repeated_if_disturbed_and_never_made_without_leave() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(host::page_size() as u64).unwrap();
        let page = UserPage(MmapOptions::new().map_raw_read_only(&file).unwrap());

        publish(&file, 2, 1, 1000, CAP_USER_RDPMC);
        assert_eq!(page.count_with(|_| Some((1 << 48) - 300)), Some(700));

        let moved_meanwhile = |counter| {
            publish(&file, 4, 3, 5000, CAP_USER_RDPMC);
            Some(if counter == 2 { 7 } else { 99 })
        };
        assert_eq!(page.count_with(moved_meanwhile), Some(5007));

        for (index, capabilities) in [(0, CAP_USER_RDPMC), (1, 0)] {
            publish(&file, 6, index, 0, capabilities);
            assert_eq!(page.count_with(|_| panic!("this would fault")), None);
        }
    }
}
