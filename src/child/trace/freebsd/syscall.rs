//! FreeBSD's ptrace requests, and its table of processes.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::io;
use std::ptr::{null, null_mut, without_provenance_mut};

use crate::sample::Pid;

const I386_REGISTER_WORDS: usize = 19;
/// Room for threads that are born between asking for the table's size and for the table.
const SPARE_THREADS: usize = 8;

/// # Safety
/// `address` must be valid for whatever the request reads or writes through it.
unsafe fn request<T>(request: c_int, id: Pid, address: *mut T, data: c_int) -> io::Result<c_int> {
    // SAFETY: the caller vouches for `address`.
    match unsafe { libc::ptrace(request, id, address.cast(), data) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

fn command(command: c_int, pid: Pid, signal: c_int) -> io::Result<c_int> {
    // SAFETY: these requests ignore the address, or take 1 for "from where it stopped".
    unsafe { request(command, pid, without_provenance_mut::<c_char>(1), signal) }
}

/// The process then stops with SIGSTOP.
pub fn attach(pid: Pid) -> io::Result<()> {
    command(libc::PT_ATTACH, pid, 0).map(drop)
}

/// Asks for stops at execs, at forks, and at the birth and death of threads.
pub fn follow_all(pid: Pid) -> io::Result<()> {
    let mut events = libc::PTRACE_EXEC | libc::PTRACE_FORK | libc::PTRACE_LWP;
    // SAFETY: the request reads one `int`.
    unsafe { request(libc::PT_SET_EVENT_MASK, pid, &raw mut events, size_of::<c_int>() as c_int) }
        .map(drop)
}

/// This fails only if the process has been killed meanwhile, which waiting for it will show.
pub fn resume(pid: Pid, signal: c_int) {
    let _ = command(libc::PT_CONTINUE, pid, signal);
}

pub fn detach(pid: Pid, signal: c_int) {
    let _ = command(libc::PT_DETACH, pid, signal);
}

/// The signal goes to one thread, so that no other is woken from a system call to take it.
pub fn halt(pid: Pid, tid: Pid) -> bool {
    // SAFETY: the call takes only numbers.
    unsafe { libc::thr_kill2(pid, tid as libc::c_long, libc::SIGSTOP) == 0 }
}

/// Of a thread, or given a process, of the thread that made it stop.
pub fn stop_info(id: Pid) -> Option<libc::ptrace_lwpinfo> {
    let size = size_of::<libc::ptrace_lwpinfo>() as c_int;
    // SAFETY: zero is valid for the structure, and the kernel writes no more than `size` bytes.
    unsafe {
        let mut info: libc::ptrace_lwpinfo = std::mem::zeroed();
        request(libc::PT_LWPINFO, id, &raw mut info, size).ok().map(|_| info)
    }
}

pub fn is_own_signal(info: &libc::ptrace_lwpinfo) -> bool {
    info.pl_flags & libc::PL_FLAG_SI != 0 && info.pl_siginfo.si_pid == std::process::id() as Pid
}

/// `struct reg`, which `libc` lacks. The driver exists on no other architecture.
pub fn i386_registers(tid: Pid) -> Option<[u32; I386_REGISTER_WORDS]> {
    let mut words = cfg!(target_arch = "x86").then_some([0; I386_REGISTER_WORDS])?;
    // SAFETY: on i386 the request writes exactly that many words.
    unsafe { request(libc::PT_GETREGS, tid, &raw mut words, 0) }.ok()?;
    Some(words)
}

pub fn read_memory(pid: Pid, address: usize, bytes: &mut [u8]) -> bool {
    let mut transfer = libc::ptrace_io_desc {
        piod_op: libc::PIOD_READ_D,
        piod_offs: without_provenance_mut(address),
        piod_addr: bytes.as_mut_ptr().cast(),
        piod_len: bytes.len(),
    };
    // SAFETY: the kernel keeps within the transfer, which describes `bytes`.
    unsafe { request(libc::PT_IO, pid, &raw mut transfer, 0) }.is_ok()
        && transfer.piod_len == bytes.len()
}

pub fn map_timestamp(pid: Pid) -> Option<u32> {
    command(libc::PT_VM_TIMESTAMP, pid, 0).ok().map(c_int::cast_unsigned)
}

/// An entry of the memory map with its path, which is empty for anonymous memory. `cursor` starts at 0.
pub fn next_map_entry(pid: Pid, cursor: &mut c_int) -> Option<(libc::ptrace_vm_entry, Vec<u8>)> {
    let mut path = [0u8; libc::PATH_MAX as usize];
    // SAFETY: zero is valid for the structure, and the kernel writes at most `pve_pathlen` of `path`.
    let entry = unsafe {
        let mut entry: libc::ptrace_vm_entry = std::mem::zeroed();
        entry.pve_entry = *cursor;
        (entry.pve_path, entry.pve_pathlen) = (path.as_mut_ptr().cast(), path.len() as u32);
        request(libc::PT_VM_ENTRY, pid, &raw mut entry, 0).ok()?;
        entry
    };
    *cursor = entry.pve_entry;
    Some((entry, path.into_iter().take_while(|&byte| byte != 0).collect()))
}

/// The kernel's entry for each thread of a process; none if it is gone.
pub fn threads(pid: Pid) -> Vec<libc::kinfo_proc> {
    let by_thread = libc::KERN_PROC_PID | libc::KERN_PROC_INC_THREAD;
    let name = [libc::CTL_KERN, libc::KERN_PROC, by_thread, pid];
    let (entry_bytes, mut bytes) = (size_of::<libc::kinfo_proc>(), 0);
    // SAFETY: the first call only asks for the size. The second writes at most `bytes`, which the
    // vector has room for, and says how many whole entries that was.
    unsafe {
        libc::sysctl(name.as_ptr(), 4, null_mut(), &raw mut bytes, null(), 0);
        let mut entries =
            Vec::<libc::kinfo_proc>::with_capacity(bytes / entry_bytes + SPARE_THREADS);
        bytes = entries.capacity() * entry_bytes;
        let table = entries.as_mut_ptr().cast();
        if libc::sysctl(name.as_ptr(), 4, table, &raw mut bytes, null(), 0) == 0 {
            entries.set_len(bytes / entry_bytes);
        }
        entries
    }
}

pub fn is_traced(pid: Pid) -> bool {
    threads(pid).first().is_some_and(|info| info.ki_flag & libc::P_TRACED as libc::c_long != 0)
}

pub fn is_pending(pid: Pid, signal: c_int) -> bool {
    threads(pid).iter().any(|info| holds(&info.ki_siglist, signal))
}

/// Whether the signal would stop the process if it were not traced.
pub fn would_suspend(pid: Pid, signal: c_int) -> bool {
    let by_default = |info: &libc::kinfo_proc| {
        !holds(&info.ki_sigcatch, signal) && !holds(&info.ki_sigignore, signal)
    };
    matches!(signal, libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU)
        && threads(pid).first().is_some_and(by_default)
}

fn holds(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: the call only reads the set.
    unsafe { libc::sigismember(set, signal) == 1 }
}
