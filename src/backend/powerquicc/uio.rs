//! Linux's user-space I/O devices, which bring the block's interrupt to a program.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

/// How long after the first overflow an interrupt may come before the line is given up.
const FIRST_INTERRUPT_MILLISECONDS: u16 = 500;

/// The device whose first mapping begins at this physical address.
pub fn find(address: u64) -> Option<PathBuf> {
    fs::read_dir("/sys/class/uio").ok()?.flatten().find_map(|device| {
        let text = fs::read_to_string(device.path().join("maps/map0/addr")).ok()?;
        let mapped = u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()?;
        (mapped == address).then(|| Path::new("/dev").join(device.file_name()))
    })
}

/// A line that the kernel masks each time it is raised, until we unmask it.
pub struct Interrupt {
    device: File,
    has_fired: bool,
}

impl Interrupt {
    /// `None` if the device has no interrupt.
    pub fn new(device: File) -> Option<Self> {
        let interrupt = Self { device, has_fired: false };
        interrupt.unmask().is_ok().then_some(interrupt)
    }

    pub fn unmask(&self) -> Result<()> {
        (&self.device).write_all(&1u32.to_ne_bytes()).context("cannot unmask the UIO interrupt")
    }

    /// Takes any pending interrupt. Returns false if an overflow shows the line to be dead.
    pub fn acknowledge(&mut self, overflowed: bool) -> Result<bool> {
        let is_on_trial = overflowed && !self.has_fired;
        let timeout = if is_on_trial { FIRST_INTERRUPT_MILLISECONDS } else { 0 };
        match poll(&mut [PollFd::new(self.as_fd(), PollFlags::POLLIN)], timeout) {
            Ok(0) => return Ok(!is_on_trial),
            Err(Errno::EINTR) => return Ok(true),
            result => result.context("cannot wait for the UIO interrupt")?,
        };
        self.device.read_exact(&mut [0; 4]).context("cannot read the UIO interrupt")?;
        self.has_fired = true;
        // After an overflow this must wait until the top bit is cleared, or it would fire again.
        if !overflowed {
            self.unmask()?;
        }
        Ok(true)
    }
}

impl AsFd for Interrupt {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.device.as_fd()
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        // The kernel starts with the line unmasked. Its next user will unmask it in any case.
        let _ = self.unmask();
    }
}
