//! The system calls, and the seam at which tests replace them.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use nix::errno::Errno;

use crate::bytes::{ByteOrder, Encoder};
use crate::sample::Pid;
use crate::sample::attr::Attr;

const FLAG_PID_CGROUP: libc::c_ulong = 1 << 2;
const FLAG_FD_CLOEXEC: libc::c_ulong = 1 << 3;

/// Whom an event watches.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// 0 for ourselves, and -1 for every task.
    pub pid: Pid,
    /// `None` follows the task to every CPU.
    pub cpu: Option<u32>,
    /// The open folder of a cgroup, to narrow every task down to.
    pub cgroup: Option<RawFd>,
}

impl Target {
    pub const OURSELVES: Self = Self::task(0);

    pub const fn task(pid: Pid) -> Self {
        Self { pid, cpu: None, cgroup: None }
    }

    /// Whatever runs on a CPU.
    pub fn cpu(cpu: u32) -> Self {
        Self::task(-1).on(cpu)
    }

    pub fn on(self, cpu: u32) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    pub fn is_task(self) -> bool {
        self.pid >= 0
    }
}

pub trait Kernel {
    /// Reading the returned file gives the event's values, laid out as `attr.read_format` asks.
    fn open(&self, attr: &Attr, target: Target, leader: Option<&File>) -> Result<File, Errno>;

    /// Switches an event on or off, and with it the rest of its group and its inherited copies.
    fn switch(&self, event: &File, on: bool) -> io::Result<()> {
        // SAFETY: these requests take flags by value.
        unsafe { if on { enable(event.as_raw_fd(), 0) } else { disable(event.as_raw_fd(), 0) } }?;
        Ok(())
    }

    /// A counting event's value, time enabled and time running.
    fn read(&self, event: &File) -> io::Result<Option<[u64; 3]>> {
        read_values(event)
    }
}

pub struct Linux;

impl Kernel for Linux {
    fn open(&self, attr: &Attr, target: Target, leader: Option<&File>) -> Result<File, Errno> {
        let mut encoded = Encoder::new(ByteOrder::NATIVE);
        attr.encode(&mut encoded);
        let cpu = target.cpu.map_or(-1, u32::cast_signed);
        let fd = Errno::result(perf_event_open(
            &mut encoded.bytes,
            target.cgroup.unwrap_or(target.pid),
            cpu,
            leader.map_or(-1, File::as_raw_fd),
            FLAG_FD_CLOEXEC | target.cgroup.map_or(0, |_| FLAG_PID_CGROUP),
        ))?;
        // SAFETY: the call has just returned this descriptor, so nothing else owns it.
        Ok(unsafe { File::from_raw_fd(fd) })
    }
}

std::cfg_select! {
    any(
        target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64",
        target_arch = "powerpc64", target_arch = "loongarch64", target_arch = "s390x",
    ) => {
        fn perf_event_open(encoded: &mut [u8], pid: Pid, cpu: i32, leader: i32, flags: libc::c_ulong) -> i32 {
            let mut attr = perf_event_open_sys::bindings::perf_event_attr::default();
            assert!(encoded.len() <= size_of_val(&attr));
            // SAFETY: the bytes fit, and any bytes make a valid attribute, which outlives the call.
            unsafe {
                (&raw mut attr).cast::<u8>().copy_from_nonoverlapping(encoded.as_ptr(), encoded.len());
                perf_event_open_sys::perf_event_open(&raw mut attr, pid, cpu, leader, flags)
            }
        }
    }
    // perf-event-open-sys has no bindings for the rest, 32-bit PowerPC among them.
    _ => {
        fn perf_event_open(encoded: &mut [u8], pid: Pid, cpu: i32, leader: i32, flags: libc::c_ulong) -> i32 {
            // SAFETY: the kernel touches no more of `encoded` than the size stated within it.
            unsafe { libc::syscall(libc::SYS_perf_event_open, encoded.as_mut_ptr(), pid, cpu, leader, flags) as i32 }
        }
    }
}

nix::ioctl_write_int_bad!(enable, nix::request_code_none!(b'$', 0));
nix::ioctl_write_int_bad!(disable, nix::request_code_none!(b'$', 1));
nix::ioctl_write_int_bad!(set_output, nix::request_code_none!(b'$', 5));
nix::ioctl_write_int_bad!(pause_output, nix::request_code_write!(b'$', 9, size_of::<u32>()));
nix::ioctl_write_ptr_bad!(
    set_filter,
    nix::request_code_write!(b'$', 6, size_of::<usize>()),
    libc::c_char
);
nix::ioctl_read_bad!(read_id, nix::request_code_read!(b'$', 7, size_of::<usize>()), u64);

/// Sends the records of `event` to the ring of `owner`, which must be on the same CPU.
pub fn redirect(event: &File, owner: &File) -> io::Result<()> {
    // SAFETY: this request takes a descriptor by value.
    unsafe { set_output(event.as_raw_fd(), owner.as_raw_fd()) }?;
    Ok(())
}

/// A tracepoint then counts only where `filter` holds for its fields.
pub fn filter(event: &File, filter: &CStr) -> io::Result<()> {
    // SAFETY: this request reads a C string.
    unsafe { set_filter(event.as_raw_fd(), filter.as_ptr()) }?;
    Ok(())
}

/// While a ring is paused, the kernel drops its records before it has copied anything.
pub fn pause_ring(owner: &File, is_paused: bool) -> io::Result<()> {
    // SAFETY: this request takes a flag by value.
    unsafe { pause_output(owner.as_raw_fd(), is_paused.into()) }?;
    Ok(())
}

/// Has each of the event's samples raise `signal` in the thread.
pub fn signal_at_each_sample(event: &File, tid: Pid, signal: i32) -> io::Result<()> {
    const F_SETSIG: i32 = 10;
    const F_SETOWN_EX: i32 = 15;
    const F_OWNER_TID: i32 = 0;
    let (fd, owner) = (event.as_raw_fd(), [F_OWNER_TID, tid]);
    // SAFETY: `owner` is laid out as `struct f_owner_ex`, and the other requests take numbers.
    unsafe {
        Errno::result(libc::fcntl(fd, F_SETOWN_EX, &raw const owner))?;
        Errno::result(libc::fcntl(fd, F_SETSIG, signal))?;
        Errno::result(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
    }
    Ok(())
}

/// The id that the event's records carry.
pub fn id(event: &File) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: this request writes one u64.
    unsafe { read_id(event.as_raw_fd(), &raw mut id) }?;
    Ok(id)
}

/// The values of an event that is not read as a group. `None` from a pinned one that lost its counter.
pub fn read_values<const N: usize>(mut event: &File) -> io::Result<Option<[u64; N]>> {
    let mut words = [[0; 8]; N];
    let length = io::Read::read(&mut event, words.as_flattened_mut())?;
    Ok((length == 8 * N).then(|| words.map(u64::from_ne_bytes)))
}
