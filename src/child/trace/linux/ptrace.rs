//! Linux's ptrace requests. `nix` has no real-time signals, which must be passed on like any other.
#![allow(unsafe_code)]

use std::ffi::{c_long, c_ulong, c_void};
use std::io;
use std::ptr::without_provenance_mut;

use crate::sample::Pid;

pub const EVENT_STOP: i32 = 128;
const NT_PRSTATUS: usize = 1;
/// More than the general registers of any architecture.
const MAX_REGISTER_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub enum Resumption {
    Continue,
    Deliver(i32),
    /// Job control has stopped the thread, and only SIGCONT may wake it.
    StayStopped,
}

impl Resumption {
    fn signal(self) -> usize {
        if let Self::Deliver(signal) = self { signal as usize } else { 0 }
    }
}

/// # Safety
/// `data` must be valid for whatever the request reads or writes through it.
unsafe fn request(request: c_long, tid: Pid, address: usize, data: *mut c_void) -> io::Result<()> {
    // SAFETY: the caller vouches for `data`, and no request of ours takes `address` for a pointer.
    match unsafe { libc::syscall(libc::SYS_ptrace, request, tid as c_long, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn command(command: c_long, tid: Pid, value: usize) -> io::Result<()> {
    // SAFETY: the requests that come this way take `data` as a number.
    unsafe { request(command, tid, 0, without_provenance_mut(value)) }
}

fn options(stops_at_exit: bool) -> usize {
    let starts = libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACEEXEC;
    (starts | if stops_at_exit { libc::PTRACE_O_TRACEEXIT } else { 0 }) as usize
}

/// Traces the thread, and all that it starts, without stopping it.
pub fn seize(tid: Pid, stops_at_exit: bool) -> io::Result<()> {
    command(libc::PTRACE_SEIZE as _, tid, options(stops_at_exit))
}

/// For a thread that is stopped.
pub fn stop_at_exit(tid: Pid) {
    let _ = command(libc::PTRACE_SETOPTIONS as _, tid, options(true));
}

/// Whether the signal that has stopped the thread was raised by a descriptor, under `F_SETSIG`.
pub fn signal_is_from_descriptor(tid: Pid) -> bool {
    const POLL_IN_TO_POLL_HUP: std::ops::RangeInclusive<i32> = 1..=6;
    // SAFETY: zero is a valid `siginfo_t`, and the request writes one.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        request(libc::PTRACE_GETSIGINFO as _, tid, 0, (&raw mut info).cast()).is_ok()
            && POLL_IN_TO_POLL_HUP.contains(&info.si_code)
    }
}

/// Returns whether the stopped thread did block it.
pub fn block_signal(tid: Pid, signal: i32, blocks: bool) -> io::Result<bool> {
    const GET_MASK: c_long = 0x420a;
    const SET_MASK: c_long = 0x420b;
    let (mut mask, bit) = (0u64, 1 << (signal - 1));
    // SAFETY: these write and read as many bytes as they are told to.
    unsafe {
        request(GET_MASK, tid, size_of_val(&mask), (&raw mut mask).cast())?;
        let mut new = if blocks { mask | bit } else { mask & !bit };
        request(SET_MASK, tid, size_of_val(&new), (&raw mut new).cast())?;
    }
    Ok(mask & bit != 0)
}

pub fn interrupt(tid: Pid) -> io::Result<()> {
    command(libc::PTRACE_INTERRUPT as _, tid, 0)
}

/// This fails only if the thread has been killed meanwhile, which waiting for it will show.
pub fn resume(tid: Pid, resumption: Resumption) {
    let _ = match resumption {
        Resumption::StayStopped => command(libc::PTRACE_LISTEN as _, tid, 0),
        _ if is_stepping_over_breakpoint(tid) => {
            command(libc::PTRACE_SINGLESTEP as _, tid, resumption.signal())
        }
        _ => command(libc::PTRACE_CONT as _, tid, resumption.signal()),
    };
}

/// On arm64 the kernel turns a thread's breakpoints off at a hit, and on again after a single step, of
/// which the tracer is not told. To continue the thread would cancel that step, and leave them off.
fn is_stepping_over_breakpoint(tid: Pid) -> bool {
    cfg!(target_arch = "aarch64") && registers(tid).is_some_and(|bytes| has_software_step(&bytes))
}

/// Whether PSTATE.SS is set in these arm64 registers.
pub fn has_software_step(registers: &[u8]) -> bool {
    const PSTATE_WORD: usize = 33;
    const SOFTWARE_STEP: u64 = 1 << 21;
    let pstate = registers.as_chunks().0.get(PSTATE_WORD);
    pstate.is_some_and(|&pstate| u64::from_ne_bytes(pstate) & SOFTWARE_STEP != 0)
}

/// The kernel itself puts a thread back into its job-control stop.
pub fn detach(tid: Pid, resumption: Resumption) {
    let _ = command(libc::PTRACE_DETACH as _, tid, resumption.signal());
}

/// The thread that a fork or exec stop is about.
pub fn event_thread(tid: Pid) -> Option<Pid> {
    let mut message: c_ulong = 0;
    // SAFETY: the request writes one unsigned long.
    unsafe { request(libc::PTRACE_GETEVENTMSG as _, tid, 0, (&raw mut message).cast()) }.ok()?;
    Some(message as Pid)
}

/// The event and the signal of a ptrace stop that has not been waited for, and still is not.
pub fn stop_code(pid: Pid) -> Option<i32> {
    let options = libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zero is a valid `siginfo_t`, and with CLD_TRAPPED its status has been filled in.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, pid as libc::id_t, &raw mut info, options);
        (info.si_code == libc::CLD_TRAPPED).then(|| info.si_status())
    }
}

/// The general registers, laid out as for the thread's own architecture.
pub fn registers(tid: Pid) -> Option<Vec<u8>> {
    let mut bytes = vec![0; MAX_REGISTER_BYTES];
    let length = transfer_registers(libc::PTRACE_GETREGSET as _, tid, &mut bytes).ok()?;
    bytes.truncate(length);
    Some(bytes)
}

pub fn set_registers(tid: Pid, bytes: &mut [u8]) {
    let _ = transfer_registers(libc::PTRACE_SETREGSET as _, tid, bytes);
}

fn transfer_registers(direction: c_long, tid: Pid, bytes: &mut [u8]) -> io::Result<usize> {
    let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel keeps within the vector, which describes `bytes`.
    unsafe { request(direction, tid, NT_PRSTATUS, (&raw mut vector).cast()) }?;
    Ok(vector.iov_len)
}
